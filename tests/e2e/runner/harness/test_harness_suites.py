"""Suites with `harness`, against the real harnesses and one real collector."""
import json

import pytest

from support.base import need, wait_for
from support.build_dir import OPEN_MPI

# Notes that it ran, and behaves as its name says.
TEST = """#!/bin/sh
name=${1:-${0##*/}}
echo "$name" >>"$MPITALLY_TREE/ran"
case $name in
bad*) echo "sum.c:7: error: got 3"; exit 1 ;;
hang*) echo "about to wait"; sleep 600 ;;
ok) echo "Expected 4, got 5" ;;
esac
"""
PYTHON = """import os, time, unittest
def note(name):
    with open(os.environ["MPITALLY_TREE"] + "/ran", "a") as ran:
        print(name, file=ran)
class T(unittest.TestCase):
    def test_1_bad(self): note("bad"); self.fail("got 3")
    def test_2_hang(self): note("hang"); time.sleep(600)
    def test_3_odd(self): note("odd")
    def test_4_ok(self): note("ok"); print("Expected 4, got 5")
"""
AUTOMAKE = {"configure.ac": """AC_INIT([app], [1])
AM_INIT_AUTOMAKE([foreign])
AC_CONFIG_FILES([Makefile a/Makefile a/b/Makefile])
AC_OUTPUT
""", "Makefile.am": "SUBDIRS = a\n"}
ODD = "odd [a.*]+ (1)"
# For each harness: files, build, the suite's keys, and the ids of bad, hang, odd and ok.
PROJECTS = {
    "ctest": ({"t": TEST, "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.19)
project(app NONE)
enable_testing()
foreach(name other bad hang "{ODD}" ok)
  add_test(NAME "${{name}}" COMMAND ${{CMAKE_SOURCE_DIR}}/t "${{name}}")
endforeach()
"""}, "cmake -B out", {"dir": "$MPITALLY_TREE/out", "args": ["-E", "^other$"]},
              ["bad", "hang", ODD, "ok"]),
    "meson": ({"t": TEST, "meson.build": f"""project('app')
foreach name : ['bad', 'hang', '{ODD}', 'ok']
  test(name, find_program('t'), args: name, suite: name == 'ok' ? 'x' : 'y')
endforeach
"""}, "meson setup out", {"dir": "out"},
              ["app:y.bad", "app:y.hang", f"app:y.{ODD}", "app:x.ok"]),
    "automake": ({**AUTOMAKE, "a/Makefile.am": "SUBDIRS = . b\nTESTS = bad hang.test\n",
                  "a/b/Makefile.am": "TESTS = ./odd+ c/ok\n",
                  **dict.fromkeys(["a/bad", "a/hang.test", "a/b/odd+", "a/b/c/ok"], TEST)},
                 "autoreconf -i && ./configure", {},
                 ["a/bad", "a/hang.test", "a/b/odd+", "a/b/c/ok"]),
    "pytest": ({"tests/test_a.py": PYTHON, "pytest.ini": "[pytest]\naddopts = -qx\n"}, ":", {},
               [f"tests/test_a.py::T::test_{name}" for name in "1_bad 2_hang 3_odd 4_ok".split()]),
    "unittest": ({"tests/test_a.py": PYTHON}, ":", {"args": ["discover", "-f", "-s", "tests"]},
                 [f"test_a.T.test_{name}" for name in "1_bad 2_hang 3_odd 4_ok".split()]),
}
SYSTEM_PYTHON = "export PYTHON=/usr/bin/python3"


def statuses(result):
    return {name: test["status"] for name, test in result["tests"].items()}


def run(job, suite="s", **request):
    """Returns the result, and the first words of the tests that really ran."""
    (job.tree / "ran").unlink(missing_ok=True)
    result = job.run(suite, **request)
    ran = (job.tree / "ran").read_text() if (job.tree / "ran").exists() else ""
    return result, [line.split()[0].split(".")[0].rstrip("+") for line in ran.splitlines()]


def progress(job):
    return json.loads((job.dir / "progress").read_text())


@pytest.mark.parametrize("harness", PROJECTS)
def test_a_harness_lists_chooses_limits_and_keeps_going(harness, build_dir):
    need("cmake", "meson", "autoreconf")
    files, build, keys, (bad, hang, odd, ok) = PROJECTS[harness]
    job = build_dir(files, {"s": {"harness": harness, "test_timeout_ms": 3000, **keys},
                            "slow": {"harness": harness, **keys},
                            "strict": {"harness": harness, "fail_on": "Expected .* got", **keys}},
                    build=build, setup=SYSTEM_PYTHON)

    whole, ran = run(job)
    for_its_output = ["hang"] * (harness == "pytest")
    assert ran == ["bad", "hang", *for_its_output, "odd", "ok"], job.log(1)
    assert list(statuses(whole).values()) == ["failed", "error", "passed", "passed"], job.log(1)
    failed, hung, _, passed = whole["tests"].values()
    assert whole["finished"] and whole["list_count"] == 4 and passed["seconds"] >= 0
    assert "got 3" in failed["message"]
    assert (hung["cause"], hung["message"]) == ("timeout", "hung for 3 s") and hung["stacks"]

    chosen, ran = run(job, tests=[odd, bad, "gone"], reset_to=1)
    assert ran == ["bad", "odd"] and list(statuses(chosen).values()) == ["failed", "passed"]
    strict, ran = run(job, "strict", pattern="*ok")
    assert ran == ["ok"] and list(statuses(strict).values()) == ["failed"], job.log(job.tasks)
    assert statuses(run(job, tests=["gone"])[0]) == {"(no tests)": "error"}

    shards = [run(job, shard=number, shard_count=2, times={bad: 9, hang: 2, ok: 2, odd: 2},
                  known_hangs=[hang]) for number in (1, 2)]
    assert [ran for _, ran in shards] == [["bad"], ["odd", "ok"]]
    assert sorted(statuses(shards[1][0]).values()) == ["passed", "passed", "skipped"]
    assert {result["list_digest"] for result, _ in shards} == {whole["list_digest"]}

    job.add("slow")
    wait_for(lambda: progress(job)["running"] == [hang] and progress(job)["task"] == job.tasks and
             progress(job)["failures"][0].get("message"), "the hang to show")
    now = progress(job)
    assert (now["planned"], now["counts"]["failed"]) == (4, 1)
    assert "got 3" in now["failures"][0]["message"]


def test_ctest_runs_what_a_test_needs_and_shards_keep_it_together(build_dir):
    need("cmake")
    job = build_dir({"t": TEST, "CMakeLists.txt": """cmake_minimum_required(VERSION 3.19)
project(app NONE)
enable_testing()
foreach(name up down write read a b)
  add_test(${name} ${CMAKE_SOURCE_DIR}/t ${name})
endforeach()
set_tests_properties(up PROPERTIES FIXTURES_SETUP db)
set_tests_properties(down PROPERTIES FIXTURES_CLEANUP db)
set_tests_properties(a b PROPERTIES FIXTURES_REQUIRED db LABELS mpi)
set_tests_properties(read PROPERTIES DEPENDS write)
"""}, {"s": {"harness": "ctest", "dir": "out"},
       "mpi": {"harness": "ctest", "dir": "out", "args": ["-L", "mpi"], "parallel": True},
       "none": {"harness": "ctest"},
       "lost": {"harness": "ctest", "dir": "nowhere"}}, host={"cores": 1}, build="cmake -B out")

    assert run(job, tests=["read"])[1] == ["write", "read"]
    assert run(job, "mpi", tests=["b"])[1] == ["up", "b", "down"]
    shards = [run(job, shard=number, shard_count=4) for number in (1, 2, 3, 4)]
    assert all(result["ok"] for result, _ in shards)
    assert sorted(name for result, _ in shards for name in statuses(result)) == [
        "a", "b", "down", "read", "up", "write"]
    for _, ran in shards:
        assert ("read" in ran) == ("write" in ran)
        assert not {"a", "b"} & set(ran) or {"up", "down"} <= set(ran)
    assert "lists no tests" in job.run("none")["tests"]["(no tests)"]["message"]
    assert "nowhere" in job.run("lost")["tests"]["(test list)"]["message"]


def test_automake_launches_each_test_and_names_those_that_never_ran(build_dir):
    need("autoreconf", "mpirun.openmpi")
    job = build_dir({**AUTOMAKE, "a/ok": TEST, "a/b/late": TEST,
                     "a/Makefile.am": "SUBDIRS = . b\nTESTS = ok\n",
                     "a/b/Makefile.am": "TESTS = late\ncheck_DATA = data\ndata:\n\ttest -e fine\n"},
                    {"s": {"harness": "automake"}}, build="autoreconf -i && ./configure",
                    setup=OPEN_MPI)

    result, ran = run(job, ranks=2)
    assert ran == ["ok", "ok"] and not result["finished"]
    assert result["tests"]["(no result)"]["message"] == (
        "1 of 2 listed tests gave no result: a/b/late")


def test_a_tap_test_under_automake_is_chosen_by_a_point_and_can_be_stopped(build_dir):
    need("autoreconf")
    job = build_dir({
        **AUTOMAKE, "a/Makefile.am": "SUBDIRS = b\n",
        "configure.ac": AUTOMAKE["configure.ac"].replace(
            "AC_OUTPUT", "AC_REQUIRE_AUX_FILE([tap-driver.sh])\nAC_OUTPUT"),
        "a/b/Makefile.am": "TEST_LOG_DRIVER = $(SHELL) $(top_srcdir)/tap-driver.sh\n"
                           "TESTS = other.test x.test\n",
        "a/b/x.test": "#!/bin/sh\necho 1..2; echo not ok 1 - sum; sleep 600\n"},
        {"s": {"harness": "automake", "dir": "out", "test_timeout_ms": 3000,
               "args": ["AM_MAKEFLAGS=--no-print-directory"]}},
        build="autoreconf -i && mkdir out && cd out && ../configure && touch a/b/other.test")

    first, *rest = job.run("s", tests=["a/b/x.test 1 - sum"])["tests"].values()
    assert (first["group"], first["name"], first["status"]) == ("a/b", "x.test 1 - sum", "failed")
    assert {(test["selector"], test["cause"]) for test in rest} == {("a/b/x.test", "timeout")}


def test_python_tests_go_on_after_a_crash_on_one_rank(build_dir):
    need("mpirun.openmpi")
    job = build_dir({"test_a.py": """import os, unittest
from mpi4py import MPI
class A(unittest.TestCase):
    def test_crash(self):
        if MPI.COMM_WORLD.rank == 1:
            os.abort()
        MPI.COMM_WORLD.Barrier()
    def test_size(self):
        self.assertEqual(MPI.COMM_WORLD.size, 2)
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest("no GPU")
    def test_gpu(self):
        pass
""", "broken/test_b.py": "import absent\n", "broken/test_c.py": "def test_c(): pass\n"},
                    suites={"s": {"harness": "unittest"}, "broken": {"harness": "pytest", "dir": "broken"}},
                    setup=f"{OPEN_MPI}; {SYSTEM_PYTHON}")

    result = job.run("s", ranks=2)
    assert statuses(result).items() >= {"test_crash": "error", "test_size": "passed",
                                        "test_gpu": "skipped"}.items(), job.log(1)
    assert result["finished"] and result["tests"]["test_crash"]["ranks_failed"] == [1]
    assert statuses(job.run("broken")) == {"test_b.py": "error", "test_c": "passed"}
    assert job.run("broken", pattern="test_c")["ok"]
    assert statuses(job.run("broken", tests=["test_b.py"])) == {"test_b.py": "error"}


@pytest.mark.parametrize("harness", ["pytest", "unittest"])
def test_a_python_test_that_dies_takes_no_output_with_it(harness, build_dir):
    job = build_dir({"test_a.py": """import os, unittest
class A(unittest.TestCase):
    def tearDown(self):
        raise OSError("still open")
    def test_sum(self):
        print("buf[3] is 0", flush=True)
        self.fail("got 3")
class B(unittest.TestCase):
    def test_dies(self):
        os.write(2, b"no lustre\\n")
        os._exit(1)
"""}, {"s": {"harness": harness}}, setup=SYSTEM_PYTHON)

    tests = job.run("s")["tests"]
    assert set(tests) == {"test_sum", "test_dies"}, job.log(1)
    for words in ("buf[3] is 0", "AssertionError: got 3", "OSError: still open"):
        assert words in tests["test_sum"]["output"]
    assert "no lustre" in tests["test_dies"]["output"]


@pytest.mark.parametrize("parallel", [False, True])
def test_pytest_gives_what_a_test_printed_before_it_hung_or_crashed(parallel, build_dir):
    job = build_dir({"test_a.py": """import os, signal
def test_hangs():
    os.write(2, b"no lustre\\n")
    signal.pause()
def test_dies():
    os.write(2, b"wrong sum\\n")
    os.abort()
def test_fine():
    pass
"""}, {"s": {"harness": "pytest", "parallel": parallel, "test_timeout_ms": 3000}}, setup=SYSTEM_PYTHON)

    tests = job.run("s")["tests"]
    assert set(tests) == {"test_hangs", "test_dies", "test_fine"}, job.log(1)
    assert "no lustre" in tests["test_hangs"]["output"] and "wrong sum" in tests["test_dies"]["output"]


def test_unittests_subtests_fixtures_and_unexpected_passes_outlive_a_crash(build_dir):
    job = build_dir({"test_a.py": """import os, unittest
class A(unittest.TestCase):
    @classmethod
    def tearDownClass(cls):
        raise OSError("still open")
    def test_sizes(self):
        for size in (1, 2):
            with self.subTest(size=size):
                self.fail()
        self.fail("at the end")
class B(unittest.TestCase):
    @unittest.expectedFailure
    def test_broken(self):
        pass
    def test_crash(self):
        os.abort()
"""}, {"s": {"harness": "unittest"}}, setup=SYSTEM_PYTHON)

    tests = job.run("s")["tests"]
    assert "size=2" in tests["test_sizes"]["output"], job.log(1)
    assert "still open" in tests["tearDownClass"]["output"]
    assert "(unexpected passes)" in tests
    # Its last failure announces the test a second time.
    alone = job.run("s", pattern="test_sizes")
    assert alone["finished"] and set(alone["tests"]) == {"test_sizes", "tearDownClass"}


def test_mesons_tests_of_one_name_give_the_worst_result(build_dir):
    need("meson")
    job = build_dir({"t": TEST, "meson.build": """project('app')
test('good', find_program('t'), args: 'one')
test('good', find_program('t'), args: 'two')
test('mixed', find_program('t'), args: 'bad')
test('mixed', find_program('t'), args: 'three')
"""}, {"s": {"harness": "meson", "dir": "out"}}, build="meson setup out")

    assert statuses(job.run("s")) == {"good": "passed", "mixed": "failed"}


def test_mpichs_tests_are_named_by_their_arguments_and_environment(build_dir):
    job = build_dir({"testlist": "coll # the collectives\nhello\n", "runtests": "exit 0;\n",
                     "coll/testlist": "bcast 4 env=ALGO=tree timeLimit=9 arg=-n=1\n"
                                      "bcast 4 arg=-n=2\nsub/deep 8\n", "coll/sub/deep": ""},
                    {"s": {"harness": "mpich", "args": ["-maxnp=6"]}})

    assert job.run("s")["tests"]["(no result)"]["output"].splitlines() == [
        "./coll/bcast 4 -n=1 ALGO=tree", "./coll/bcast 4 -n=2", "./coll/sub/deep 6", "./hello 2"]
    assert not job.run("s", pattern="*=tree")["ok"]
    assert (job.tree / "testlist.mpitally").read_text() == "coll\n"
    assert (job.tree / "coll/testlist.mpitally").read_text() == (
        "bcast 4 env=ALGO=tree timeLimit=9 arg=-n=1\n")


def test_a_name_that_two_of_mpichs_lists_have_is_in_neither(build_dir):
    cases = "".join(f'<testcase name="{n} - ./{name} 2"><failure message="no"/></testcase>'
                    for n, name in enumerate(["own", "both", "both"], 1))
    report = f'<testsuites><testsuite name="summary_junit_xml">{cases}</testsuite></testsuites>'
    runtests = f'open F, ">", "$ENV{{MPITALLY_HARNESS}}/report.xml"; print F q({report}); close F;\n'
    job = build_dir({"testlist": "both 2\n", "testlist.dtp": "own 2\nboth 2\n", "runtests": runtests},
                    {"s": {"harness": "mpich", "args": ["-tests=testlist,testlist.dtp"]}})

    assert {name: test.get("list") for name, test in job.run("s")["tests"].items()} == {
        "own 2": "testlist.dtp", "both 2": "testlist,testlist.dtp", "both 2 #2": "testlist,testlist.dtp"}


def test_programs_have_shards_and_rerun_takes_a_pattern(build_dir):
    job = build_dir(dict.fromkeys(["t/a", "t/b", "t/c d"], TEST), {
        "s": {"programs": ["t/*"]}, "typo": {"programs": ["t/*", "u/*"]},
        "r": {"run": "printf '1..2\\nok 1 - a\\nok 2 - b\\n'",
              "rerun": "[ $MPITALLY_TEST = a ] && printf '1..1\\nok 1 - a\\n'"}})

    assert [run(job, shard=number, shard_count=4, times={"t/b": 5, "t/a": 1})[1]
            for number in (1, 2, 3, 4)] == [["b"], ["c"], ["a"], []]
    assert "u/*" in job.run("typo", shard=1, shard_count=2)["tests"]["(no tests)"]["message"]
    gone = job.run("s", tests=["t/gone"], tests_optional=True)
    assert gone["finished"] and not gone["tests"]
    assert list(job.run("r", pattern="a")["tests"]) == ["a"]
    assert list(job.run("r", pattern="b")["tests"]) == ["a", "b"]
