"""What a suite's result says about the rest of its script; fail_on and pass_on."""
import sys

import pytest

from support.base import need

FAIL = "#!/bin/sh\necho 1..1; echo not ok 1 - a; exit 1\n"
PASS = "#!/bin/sh\necho 1..1; echo ok 1 - b\n"
FILES = {"bad": FAIL, "good": PASS, "stops.sh": "#!/bin/sh\nset -e\n./bad\n./good\n",
         "ends.sh": "#!/bin/sh\nset -e\ncd .\n./bad\n", "goes-on.sh": "./bad\n./good\n"}
PYTEST = f"{sys.executable} -m pytest -v -p no:cacheprovider"


def failures(result):
    return sorted(name for name, test in result["tests"].items() if test["status"] in ("failed", "error"))


def test_a_script_is_cut_short_unless_it_came_to_its_last_command(build_dir):
    stopped = ["./bad\n./good", "./bad && ./good", "./bad || exit 1; ./good", "./stops.sh",
               "for t in bad good; do ./$t; done", "all() { ./bad; ./good; }\nall",
               "{ ./bad; ./good; } | cat", "bash -ec './bad; ./good'", "sh -e goes-on.sh",
               ". ./goes-on.sh", "./bad && ./good\necho done", "./bad &&\n  ./good || status=1\nexit $status",
               "./bad || exit 0\n./good", "if ./bad; then ./good; fi",
               "for t in bad good; do ./$t || break; done",
               "for t in bad good; do\nif ! ./$t; then\nstatus=1\nbreak\nfi\ndone\nexit $status"]
    whole = ["./bad", "cd . && ./bad # the tests", "./good\n./bad 2>&1 | cat\n\n# end\n", "sh ends.sh",
             "./bad || status=$?\n./good\nexit $status", "if true; then (cd . && ./bad); fi",
             "./bad || status=1; [[ -z $status ]]", "cat <<'END' >x\ndone; it's\nEND\nexec ./bad \"a;b\"",
             "for t in bad good; do ./$t || true; done", "./bad || true\n./good",
             "./good && ./good &&\n./bad",
             "./bad && echo fine || status=1\n./good\nexit $status", "sh goes-on.sh"]
    scripts = dict(enumerate(stopped + whole))
    job = build_dir(FILES, suites={f"s{n}": {"run": script} for n, script in scripts.items()})
    for n, script in scripts.items():
        result = job.run(f"s{n}")
        assert failures(result) == ["a"], script
        assert ("cut_short" in result) == (script in stopped), script


def check_cut_short(build_dir, files, stopped, whole, **job_keys):
    scripts = dict(enumerate(stopped + whole))
    job = build_dir(files, suites={f"s{n}": {"run": script} for n, script in scripts.items()}, **job_keys)
    wrong = {}
    for n, script in scripts.items():
        result = job.run(f"s{n}")
        assert len(failures(result)) == 1, script
        if ("cut_short" in result) != (script in stopped):
            wrong[script] = result.get("cut_short")
    assert not wrong, str(wrong)


def test_a_command_behind_a_condition_must_have_run(build_dir):
    check_cut_short(build_dir, FILES, stopped=[
        "./bad && { cd .; ./good; }\necho done", "(./bad || exit 1; ./good) || s=1\nexit $s",
        "./bad || s=1\n[ -n \"$s\" ] || ./good\nexit $s", "(cd . && ./bad) && ./good; true",
        "./bad || s=1\nif [ -z $s ]; then\n./good\nfi\nexit $s",
        "./bad || s=1\ncase $s in\n1) ;;\n*) ./good ;;\nesac\nexit $s",
        "if ./bad; then ./good; echo fine; fi", "./bad || exit 0\n./good\necho done",
        "all() { ./bad || return; ./good; }\nall || s=1\nexit $s",
    ], whole=[
        "./good && ./bad || s=1\nexit $s", "[ -e absent ] && ./good\n./bad", "./good || ./good\n./bad",
        "for t in bad good; do (cd . && ./$t) || s=1; done\nexit $s",
        "if ./good; then ./bad || s=1; fi\nexit $s",
        "./good\nif ! ./bad; then echo '# oh'; else echo '# fine'; fi",
    ])


def test_wrappers_are_followed_to_any_depth(build_dir):
    files = {**FILES, "ci/outer.sh": '#!/bin/sh\ncd "$(dirname "$0")/.."\nexec sh "$1"\n',
             "to-stops.sh": "#!/bin/sh\n./stops.sh\n", "to-ends.sh": "#!/bin/sh\nT=ends.sh\n./$T\n",
             "asks.sh": "#!/bin/sh\n./bad\nif [ $? != 0 ]; then\nexit 1\nfi\n./good\n",
             "counts.sh": "#!/bin/sh\nset -e\nfor t in bad good; do ./$t || s=1; done\nexit $s\n",
             "plan.sh": "#!/bin/sh\necho 1..2\nenv true && echo ok 1\nenv false || echo not ok 2\nexit 1\n",
             "traps.sh": "#!/bin/bash\ntrap 'exit 1' ERR\n./bad\n./good\n",
             "dies.sh": "#!/bin/sh\ndie() { exit 1; }\n./bad || die\n./good\n",
             "strict.sh": "cd .; set -e\n", "sources.sh": ". ./strict.sh\n./bad\n./good\n",
             "compares.sh": "#!/bin/sh -e\n./bad\ndiff bad good\n",
             "drive.py": "import subprocess\nfor t in 'bad', 'good': subprocess.check_call('./' + t)\n",
             "plan.py": "print('1..1'); print('not ok 1')\n"}
    check_cut_short(build_dir, files, stopped=[
        "./to-stops.sh", "cd ci && ./outer.sh to-stops.sh", "./stops.sh || s=1\n./good\nexit $s",
        "timeout 60 ./stops.sh", "./asks.sh", f"{sys.executable} drive.py", "./$(echo stops).sh",
        "./dies.sh", "./traps.sh", "sh sources.sh", "./compares.sh", "bash -o errexit goes-on.sh",
    ], whole=["./to-ends.sh", "ci/outer.sh to-ends.sh", "./counts.sh", "./plan.sh",
              f"{sys.executable} plan.py"])


MAKEFILE = """\
ONE = one
lines: first good.run
first:
\t@./bad
\t@./good
chain: joined
joined:
\t./bad && \\
\t  ./good
after: $(ONE)
\t./good
through: middle
middle: $(ONE)
\t./good
wrapped: wrapper
wrapper: ; ./stops.sh
nested: outer
outer:
\t$(MAKE) one
\t$(MAKE) good.run
each: bad.run good.run
\t@echo all passed
%.run:
\t@echo running $*
\t./$*
\t@rm -f junk
quiet:
\t./bad && ./good; true
ignored:
\t-./bad
\t./good
stem: stops.sh.run
ends: last
last:
\t./good
\t./bad
one:
\t./bad
"""


def test_make_k_is_whole_only_if_no_recipe_was_left(build_dir):
    check_cut_short(build_dir, {**FILES, "Makefile": MAKEFILE},
                    stopped=[f"make -k {goal}"
                             for goal in "lines chain after through wrapped nested quiet stem".split()]
                    + ["make -s lines 2>/dev/null"],
                    whole=["make -k each", "make -k ends", "make ignored"])


def test_a_harness_as_the_last_command_is_whole(build_dir):
    need("ctest")
    files = {**FILES, "CTestTestfile.cmake": "add_test(a ./bad)\nadd_test(b ./good)\n",
             "test_a.py": "import subprocess\ndef test_a(): assert 0\n",
             "ci.sh": "#!/bin/sh\nset -eu\nnproc\ncommand -v ctest\nctest\n",
             "twice.sh": "#!/bin/sh\nset -eu\nctest -R a\nctest -R b\n"}
    check_cut_short(build_dir, files, stopped=["./twice.sh", "ctest -R a && ctest -R b\necho done"],
                    whole=["ctest", "nproc || true\nctest -j$(nproc)", "./ci.sh", f"{PYTEST} test_a.py"])


def test_a_target_of_cmake_is_whole_if_ctest_is_its_last_command(build_dir):
    need("cmake")
    lists = ("cmake_minimum_required(VERSION 3.10)\nproject(x NONE)\nenable_testing()\n"
             "add_test(a ./bad)\nadd_test(b ./good)\nadd_custom_target(check COMMAND ctest)\n"
             "add_custom_target(twice COMMAND ctest -R a COMMAND ctest -R b)\n")
    check_cut_short(build_dir, {**FILES, "CMakeLists.txt": lists}, build="cmake .",
                    stopped=["make -k twice"], whole=["make check", "make test"])


def test_a_run_that_writes_no_report_is_not_forgotten(build_dir):
    job = build_dir({"test_a.py": "import os\ndef test_dies(): os._exit(1)\n",
                     "test_b.py": "def test_fails(): assert 0\n"},
                    suites={"s": {"reports": ["*.xml"], "run": f"for t in a b; do {PYTEST} "
                                  "--junitxml=$t.xml test_$t.py || true; done"}})
    result = job.run("s")
    assert {"test_dies", "test_fails"} <= set(failures(result))
    assert not result["finished"] and result["tests"]["test_fails"]["status"] == "failed"


SAYS = {name: f"#!/bin/sh\n{body}\n" for name, body in {
    "fine.sh": "echo No Errors", "silent.sh": "true",
    "wrong.sh": "seq 30000; echo Expected 3 got 4; seq 30000; echo No Errors"}.items()}
PATTERNS = {"fail_on": "^Expected .* got", "pass_on": "^No Errors$"}


def test_patterns_fail_programs_and_the_tests_of_ctest_and_tap(build_dir):
    need("ctest")
    listed = "".join(f"add_test({name} ./{name})\n" for name in SAYS)
    points = "echo 1..3; " + "; ".join(f"./{name}; echo ok - {name}" for name in SAYS)
    suites = {"programs": {"programs": ["*.sh"]}, "ctest": {"run": "ctest"}, "verbose": {"run": "ctest -V"},
              "harness": {"harness": "ctest"}, "tap": {"run": points}}
    job = build_dir({**SAYS, "CTestTestfile.cmake": listed},
                    suites={name: {**suite, **PATTERNS} for name, suite in suites.items()})
    for name in suites:
        result = job.run(name)
        assert failures(result) == ["silent.sh", "wrong.sh"], name
        assert result["tests"]["wrong.sh"]["message"] == "Expected 3 got 4 (matches fail_on)"


def test_patterns_need_the_output_of_passed_tests(build_dir):
    suites = {"captured": {"run": PYTEST}, "shown": {"run": f"{PYTEST} -s"},
              "harness": {"harness": "pytest", "args": ["-s"]},
              "report": {"run": f"{PYTEST} --junitxml=r.xml -o junit_logging=all", "reports": ["r.xml"]}}
    job = build_dir({"test_a.py": "def test_a(): print('Expected 3 got 4')\ndef test_b(): pass\n"},
                    suites={name: {**suite, "fail_on": "^Expected"} for name, suite in suites.items()})
    assert failures(job.run("captured")) == ["(output not shown)"]
    for name in ("shown", "harness", "report"):
        assert [name[-6:] for name in failures(job.run(name))] == ["test_a"], name


@pytest.mark.parametrize("folders, make, is_whole",
                         [("a b", "make", False), ("b a", "make", True), ("a b", "make -k", True)])
def test_make_check_is_whole_where_no_folder_was_left(build_dir, folders, make, is_whole):
    need("autoreconf")
    files = {"configure.ac": "AC_INIT([x],[1])\nAM_INIT_AUTOMAKE([foreign])\nAM_MAINTAINER_MODE\n"
             "AC_CONFIG_FILES([Makefile a/Makefile b/Makefile])\nAC_OUTPUT\n",
             "Makefile.am": f"SUBDIRS = {folders}\n", "a/Makefile.am": "TESTS = bad.sh\n", "a/bad.sh": FAIL,
             "b/Makefile.am": f"TESTS = {' '.join(SAYS)}\n", **{f"b/{name}": SAYS[name] for name in SAYS}}
    job = build_dir(files, build="autoreconf -i && ./configure",
                    suites={"s": {"run": f"{make} check", **PATTERNS}})
    result = job.run("s")
    assert ("cut_short" not in result) == is_whole
    assert failures(result) == ["bad.sh"] + ["silent.sh", "wrong.sh"] * is_whole
