"""From `mpitally init` to a per-test answer, for each kind of project."""
import json
import os
import subprocess

import pytest

from support.base import mpitally, need
from support.site import results_of

GOOD = """#include <mpi.h>
int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Finalize();
    return 0;
}
"""
SOURCES = {"tests/good.c": GOOD, "tests/bad.c": GOOD.replace("return 0", "return rank == 1")}
PROGRAMS = "all: tests/good tests/bad\n"
UNITTEST = """import unittest
from mpi4py import MPI
import ring
class Ring(unittest.TestCase):
    def test_good(self):
        self.assertEqual(ring.FIRST, 0)
    def test_bad(self):
        self.assertEqual(MPI.COMM_WORLD.rank, ring.FIRST)
"""
KINDS = {
    "CMake": ("cmake", {**SOURCES, "CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
project(app C)
find_package(MPI REQUIRED)
enable_testing()
foreach(name good bad)
  add_executable(${name} tests/${name}.c)
  target_link_libraries(${name} MPI::MPI_C)
  add_test(NAME c++.${name} COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:${name}>)
endforeach()
"""}),
    "meson": ("meson", {**SOURCES, "meson.build": """project('app', 'c')
foreach name : ['good', 'bad']
  test(name, find_program('mpiexec'), args: ['-n', '2', executable(name, 'tests/' + name + '.c')])
endforeach
"""}),
    "autotools": ("autoreconf", {**SOURCES, "configure.ac": """AC_INIT([app], [1])
AM_INIT_AUTOMAKE([foreign subdir-objects no-dependencies])
AC_PROG_CC
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""", "Makefile.am": """check_PROGRAMS = tests/good tests/bad
TESTS = $(check_PROGRAMS)
LOG_COMPILER = mpiexec -n 2
"""}),
    "make": ("make", {**SOURCES, "Makefile": PROGRAMS}),
    "Python unittest": ("python3", {"pyproject.toml": "", "src/ring.py": "FIRST = 0\n",
                                    "tests/test_ring.py": UNITTEST}),
    "Python pytest": ("python3", {"test_ring.py": """from mpi4py import MPI
def test_good():
    assert MPI.COMM_WORLD.size
def test_bad():
    assert MPI.COMM_WORLD.rank == 0
"""}),
}


@pytest.fixture
def cli(project, tmp_path):
    env = {"XDG_STATE_HOME": str(tmp_path / "state"), "PATH": "/usr/bin:" + os.environ["PATH"]}
    return lambda *args, **options: mpitally(*args, cwd=project.path, env=env, timeout=600,
                                             **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_configuration_finds_the_failing_test(kind, project, cli):
    tool, files = KINDS[kind]
    need("mpicc", tool)
    if tool == "python3" and subprocess.run(["/usr/bin/python3", "-c", "import mpi4py"]).returncode:
        pytest.skip("mpi4py is not installed")
    project.commit(files)
    assert f"{kind.split()[0]} project" in cli("init").stdout
    tests = results_of(json.loads(cli("run", "--json", expect=1).stdout)).values()
    assert any(test["name"].endswith("good") and test["status"] == "passed" for test in tests)
    bad, = [test for test in tests if test["status"] != "passed"]
    assert bad["name"].endswith("bad") and bad["failures"] == bad["tries"] == 3
    assert bad["ranks_failed"] == [1] and "Primary job" not in bad["message"]
    assert project.git("status", "--porcelain") == "?? mpitally.yml"


def test_it_takes_the_projects_own_tests_and_not_a_submodules(project, cli):
    need("autoreconf")
    script = "#!/bin/sh\n"
    project.write({"configure.ac": """AC_INIT([app], [1])
AM_INIT_AUTOMAKE([foreign])
AC_CONFIG_FILES([Makefile lib/Makefile tests/Makefile])
AC_OUTPUT
""", "Makefile.am": "SUBDIRS = lib\nDIST_SUBDIRS = lib \\\n  tests\ndist_bin_SCRIPTS = tool\n",
                   ".gitmodules": '[submodule "lib"]\n\tpath = lib\n', "tool": script,
                   "lib/Makefile.am": "TESTS = theirs\n", "lib/theirs": script,
                   "tests/Makefile.am": "TESTS = own\n", "tests/own": script + "tool\n"})
    for name in ("tool", "lib/theirs", "tests/own"):
        (project.path / name).chmod(0o755)
    project.commit({})
    assert "tests/Makefile.am has TESTS, which `make check` at the top does not" in cli("init").stdout
    assert [test["name"] for test in results_of(json.loads(cli("run", "--json").stdout)).values()
            ] == ["own"]


def test_it_reaches_unittests_in_every_folder_and_names_a_file_that_is_left_out(project, cli):
    case = "import unittest\nclass T(unittest.TestCase):\n    def test_{}(self): pass\n"
    project.commit({"setup.py": "", "tests/test_a.py": case.format("a"),
                    "tests/coll/test_b.py": case.format("b"),
                    "tests/io_tests/__init__.py": "", "tests/io_tests/test_c.py": case.format("c"),
                    "tests/d_test.py": case.format("d")})
    warning, = json.loads(cli("init", "--json").stdout)["warnings"]
    assert "tests/d_test.py" in warning
    tests = results_of(json.loads(cli("run", "--json").stdout)).values()
    assert sorted(test["name"] for test in tests) == ["test_a", "test_b", "test_c"]


def test_it_turns_on_mpi_tests_and_lines_and_says_what_looks_wrong(project, cli):
    project.write({"CMakeLists.txt": """option(APP_ENABLE_MPI "Use MPI" OFF)
option(APP_BUILD_TESTS "Build the tests")
option(APP_NO_MPI "Never use MPI" OFF)
option(APP_WITH_CUDA "Use CUDA" OFF)
""", "third_party/zip/CMakeLists.txt": "add_test(zip true)\n"})
    answer = json.loads(cli("init", "--json").stdout)
    text = (project.path / "mpitally.yml").read_text()
    assert "mpitally-build -DAPP_ENABLE_MPI=ON -DAPP_BUILD_TESTS=ON &&" in text
    assert "CFLAGS: -g" in text and "harness: ctest" in text
    no_tests, others = answer["warnings"]
    assert "add_test" in no_tests and "third_party/zip" in others


def test_it_works_with_the_local_forge_at_once(project, cli):
    project.commit({"Makefile": "all:\ncheck:\n\ttest -e fine\n", "fine": ""})
    project.commit({"fine": None}, "fix")
    project.git("checkout", "-q", "main")
    cli("init")
    cli("check")
    cli("run")
    cli("comment", "fix", "bot:retest")
    cli("serve", "--until-idle")
    assert json.loads(cli("status", "--pr", 1, "--json").stdout)["state"] == "failed"


def test_it_never_overwrites(project, cli):
    project.write({"Makefile": "all:\n", "mpitally.yml": "mine"})
    assert "left as it is" in cli("init", expect=2).stderr
    assert "make -B" in cli("init", "--print").stdout
    assert (project.path / "mpitally.yml").read_text() == "mine"


def test_a_folder_without_a_project_is_refused(project, cli):
    assert "top of a project" in cli("init", expect=2).stderr
    assert not (project.path / "mpitally.yml").exists()


@pytest.mark.parametrize("name", ["it's: a #1 \"é\"", "-", "null"])
def test_any_name_of_a_folder_gives_a_valid_file(name, cli, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "Makefile").write_text("all:\n")
    file = tmp_path / "a new folder/elsewhere.yml"
    assert "only builds" in cli("init", "-c", file, tmp_path / name).stdout
    assert len(json.loads(cli("check", "-c", file, "--offline", "--json").stdout)["jobs"]) == 1
