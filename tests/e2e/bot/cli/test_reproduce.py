"""The comment's scripts, run in a clone that has no mpitally and none of the site's configuration."""
import os
import re
import subprocess

from support.base import need
from support.site import GIT_ENV

# Notes that it ran. Those named bad fail, each in a way of its own.
TEST = """#!/bin/sh
name=${1:-${0##*/}}
echo "$name" >>"$NOTES"
case $name in bad*) echo "error: ${name#bad} went wrong"; exit 1 ;; esac
"""
PYTHON = """import os, unittest
class T(unittest.TestCase):
    def note(self, name):
        with open(os.environ["NOTES"], "a") as notes:
            print(name, file=notes)
    def test_bad(self): self.note("bad-KIND"); self.fail("KIND went wrong")
    def test_bad_luck(self): self.note("ok")
"""
FILES = {
    "t": TEST, "am/sub/bad-automake": TEST, "am/sub/ok": TEST, "bin/bad it's": TEST, "bin/ok": TEST,
    "tap/a b": '#!/bin/sh\necho bad-tap >>"$NOTES"\n'
               'echo 1..2; echo ok 1; echo not ok 2 - went wrong; exit 1\n',
    "cm/CMakeLists.txt": """cmake_minimum_required(VERSION 3.19)
project(app NONE)
enable_testing()
foreach(name "bad [c.*]" "ok bad [c.*]" bad-script)
  add_test(NAME "${name}" COMMAND ${CMAKE_SOURCE_DIR}/../t "${name}")
endforeach()
""",
    "am/configure.ac": "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                       "AC_CONFIG_FILES([Makefile sub/Makefile])\nAC_OUTPUT\n",
    "am/Makefile.am": "SUBDIRS = sub\n", "am/sub/Makefile.am": "TESTS = bad-automake ok\n",
    "meson.build": "project('app')\nforeach name : ['bad-meson', 'ok']\n"
                   "  test(name, find_program('t'), args: name, suite: 'x')\nendforeach\n",
    "py/test_a.py": PYTHON.replace("KIND", "pytest"), "ut/test_b.py": PYTHON.replace("KIND", "unittest"),
}
# For each job: its build, its suite, and what its script must run.
JOBS = {
    "ctest": ("cmake -S cm -B out", {"harness": "ctest", "dir": "$MPITALLY_TREE/out",
                                     "args": ["-E", "script"]}, "bad [c.*]"),
    "script": ("cmake -S cm -B out", {"run": "cd out && ctest -E '^bad '"}, "bad-script"),
    "automake": ("cd am\nautoreconf -i\n./configure", {"harness": "automake", "dir": "am"},
                 "bad-automake"),
    "meson": ("meson setup ms", {"harness": "meson", "dir": "ms"}, "bad-meson"),
    "pytest": (":", {"harness": "pytest", "args": ["-v", "py"]}, "bad-pytest"),
    "unittest": (":", {"harness": "unittest", "args": ["discover", "-s", "ut"]}, "bad-unittest"),
    "points": (":", {"programs": "tap/*", "format": "tap"}, "bad-tap"),
    "programs": (":", {"programs": "bin/*", "ranks": [3]}, "bad it's"),
}


def scripts_of(comment):
    return dict(re.findall(r"^\*\*.* in `(\w+)`(?s:.*?)in your clone</summary>\n\n```\n((?s:.*?))```",
                           comment, re.M))


def test_each_harness_runs_just_the_failed_test_in_a_clone(lab, tmp_path):
    need("cmake", "meson", "autoreconf", "mpiexec")
    notes = tmp_path / "notes"
    lab.branch({"README": "app"}, FILES)
    lab.configure(jobs={name: {"setup": "module load site || :; export PYTHON=/usr/bin/python3",
                               "env": {"NOTES": str(notes), "TESTS": "not automake's"},
                               "record": False, "build": build, "suites": {"s": suite}}
                        for name, (build, suite, _) in JOBS.items()},
                  retries=0, compare_base=False)
    lab.ask()
    lab.project.git("clone", "-q", "-b", "main", ".", tmp_path / "clone")

    scripts = scripts_of(lab.summary())
    assert sorted(scripts) == sorted(JOBS), lab.summary()
    for name, script in scripts.items():
        notes.unlink()
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path / "clone", stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, stdin=subprocess.DEVNULL, env={
                                  **os.environ, **GIT_ENV, "OMPI_ALLOW_RUN_AS_ROOT": "1",
                                  "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"})
        assert done.returncode and "went wrong" in done.stdout, script + done.stdout
        assert set(notes.read_text().splitlines()) == {JOBS[name][2]}, script


def test_a_script_that_may_hold_a_secret_is_not_published(lab):
    lab.branch({"README": "app"}, {"new": "file"})
    lab.configure({"setup": "export LICENSE_KEY=s3cret", "build": "cat absent",
                   "env": {"MIRROR": "https://ci:s3cret@example.org/"}}, compare_base=False)
    lab.ask()

    assert "s3cret" not in lab.summary()
    assert "Left out: the setup" in lab.summary() and "\ncat absent\n)" in lab.summary()
