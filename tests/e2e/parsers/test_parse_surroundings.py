"""`mpitally parse` on what stands around a harness: launchers, make, compilers and prefixes."""
import pytest
from support.parsing import failures, fixture_log, parse, statuses

PASSING = "1..1\nok 1 - a\n"
FAILING = "1..1\nnot ok 1 - a\n"
# Each with the error that it gives after a pass, and whether a failed test explains it.
ENDINGS = {
    "srun: error: n1: tasks 0-2: Killed": ("(killed)", True),
    "srun: error: n1: task 1: Out Of Memory": ("(crash)", False),
    "srun: error: n1: task 1: Exited with exit code 139": ("(crash)", False),
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 ***": ("(killed)", False),
    "n1.hsn: rank 2 exited with code 1": ("(exit status)", True),
    "n1.hsn: rank 2 died from signal 15": ("(killed)", True),
    "n1.hsn: rank 2 died from signal 11 and dumped core": ("(crash)", False),
    "flux-job: task(s) exited with exit code 2": ("(exit status)", True),
    "flux-job: task(s) Segmentation fault": ("(crash)", False),
    "9.1s: job.exception type=timeout severity=0 resource allocation expired": ("(timeout)", False),
    "=>> PBS: job killed: walltime 70 exceeded limit 60": ("(timeout)", False),
    "MPICH ERROR [Rank 1] [job id 7.0] [n1] - Abort(3) (rank 1 in comm 0): Fatal error in PMPI_Wait:":
        ("(abort)", False),
    "Abort(1) on node 0 (rank 0 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1) - "
    "process 0": ("(abort)", True),
    "Attempting to use an MPI routine (internal_Barrier) before initializing or after finalizing "
    "MPICH": ("(abort)", False),
    "*** The MPI_Barrier() function was called after MPI_FINALIZE was invoked.": ("(abort)", False),
    "forrtl: severe (408): fort: (2): Subscript #1 of the array A has value 9": ("(crash)", False),
    "Program received signal SIGFPE: Floating-point exception": ("(crash)", False),
    "==7==ERROR: LeakSanitizer: detected memory leaks": ("(crash)", False),
    "a.c:3:9: runtime error: signed integer overflow": ("(crash)", False),
    "free(): invalid pointer": ("(crash)", False),
    "terminate called after throwing an instance of 'int'": ("(crash)", False),
    "##[error]Process completed with exit code 1.": ("(exit status)", True),
    "ERROR: script returned exit code 134": ("(crash)", False),
    "ERROR: Job failed: exit code 1": ("(exit status)", True),
}


@pytest.mark.parametrize("line", ENDINGS)
def test_a_bad_end_after_the_harness_shows_unless_a_failure_explains_it(line):
    error, explained = ENDINGS[line]
    assert list(failures(parse(log=f"{PASSING}{line}\n"))) == [error]
    assert list(failures(parse(log=f"{FAILING}{line}\n"))) == ["a"] + [error] * (not explained)


def test_a_crash_is_found_amid_much_output():
    noise = "step 1 of the clean-up\n" * 10_000
    assert list(failures(parse(log=f"{PASSING}{noise}Bus error (core dumped)\n{noise}"))) == ["(crash)"]


def test_a_ranks_report_counts_while_another_is_still_running():
    log = "0: 1..1\n1: 1..1\n0: not ok 1 - a\n0: ==7==ERROR: AddressSanitizer: SEGV\n1: ok 1 - a\n"
    assert list(failures(parse(log=log))) == ["a", "(crash)"]


def error(target, level=0):
    return f"make{f'[{level}]' if level else ''}: *** [Makefile:3: {target}] Error 1\n"


WENT_ON = "make: Target 'check' not remade because of errors.\n"
AUTOMAKE = ("make  check-TESTS\nFAIL: a\nTestsuite summary for x\n# FAIL: 1\n# ERROR: 0\n"
            + error("test-suite.log", 3) + error("check-TESTS", 2) + error("check-am", 1))
CTEST = ("Test project /b\n1/{} Test #1: a ....***Failed    0.1 sec\n"
         "0% tests passed, 1 tests failed out of 1\n")
GTEST = ("[==========] Running 2 tests\n[ RUN      ] T.a\n[  FAILED  ] T.a (0 ms)\n[ RUN      ] T.b\n"
         "t.cc:2: Skipped\n{}\n[  SKIPPED ] T.b (0 ms)\n[  PASSED  ] 0 tests.\n")
PYTEST = "=== test session starts ===\nt.py::a FAILED\n{}=== 1 failed in 0.1s ===\n"
# Each with the errors beside the failed test, and a word of why the suite is cut short.
AROUND = {
    "make -k": (FAILING + error("run-a") + WENT_ON, [], None),
    "make -k, twice the same test": ((FAILING + error("run")) * 2 + WENT_ON, ["a #2"], None),
    "make": (FAILING + error("run-a"), [], "make -k"),
    "a silent recipe": (FAILING + error("run-a") + error("run-b") + WENT_ON, ["(make error)"], None),
    "no rule": (FAILING + "make: *** No rule to make target 'b'.\n" + error("run-a") + WENT_ON,
                ["(make error)"], None),
    "compiler": ("b.c:1:7: error: no x\n" + FAILING, ["(compile error)"], None),
    "a test's own error": ("a.c:1: error: no x\n" + FAILING, [], None),
    "one folder": (AUTOMAKE + error("check"), [], None),
    "check-local": (AUTOMAKE.replace("TESTS\n", "TESTS check-local\n", 1) + error("check"), [], "make"),
    "folders": (AUTOMAKE + error("check-recursive"), [], "make -k"),
    "folders with -k": (AUTOMAKE + error("check-recursive") + WENT_ON, [], None),
    "a later folder": (AUTOMAKE + error("b.o", 2) + error("check-am", 1) + error("check-recursive")
                       + WENT_ON, ["(make error)"], None),
    "make test of CMake": (CTEST.format(1) + error("test"), [], None),
    "ctest stops": (CTEST.format(2), [], "--stop-on-failure"),
    "gtest stops": (GTEST.format(""), [], "fail_fast"),
    "gtest skips": (GTEST.format("no GPU"), [], None),
    "pytest": (PYTEST.format(""), [], None),
    "pytest stops": (PYTEST.format("!!!!! stopping after 1 failures !!!!!\n"), [], "-x"),
    "an earlier crash": ("t.sh: line 1:  77 Segmentation fault      ./b\n" + FAILING, [], "before"),
}


@pytest.mark.parametrize("log, more, why", AROUND.values(), ids=AROUND)
def test_a_failed_test_explains_nothing_else(log, more, why):
    suite = parse("--exit-code", 2, log=log)
    assert list(failures(suite)) == ["a", *more]
    assert why in suite["cut_short"] if why else "cut_short" not in suite


PREFIXES = ["build\tRun the tests\t2026-01-02T03:04:05.1234567Z ", "[   12s] ", " \u2502 \u2502 ",
            "2026-01-02T03:04:05.1234567Z  \u2502 ", "#14 3.141 ", "node-1  | ",
            "2026-01-02T03:04:05.123456Z 01O "]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_builders_prefix_changes_nothing(prefix):
    for name in ("unittest/fail-tagged", "pytest/interrupted", "automake/fail-verbose"):
        log = b"".join(prefix.encode() + line for line in fixture_log(name).splitlines(True))
        assert parse(log=log) == parse(log=fixture_log(name))


def test_automake_may_echo_a_programs_tap():
    log = ("1..2\nok 1 - a\nPASS: t.t 1 - a\nnot ok 2 - b\nFAIL: t.t 2 - b\n"
           "Testsuite summary for x\n# PASS: 1\n# FAIL: 1\n# ERROR: 0\n")
    assert statuses(parse(log=log)) == {"t.t 1 - a": "passed", "t.t 2 - b": "failed"}


def test_ctests_own_log_is_read_alone_or_after_the_console():
    assert statuses(parse(log=fixture_log("ctest/fail-last-test"))) == {
        "ring": "passed", "sums": "failed", "gpu": "passed", "off": "skipped", "absent": "error",
        "wanted": "passed", "banned": "failed", "skipre": "skipped", "slow": "failed"}
    console = CTEST.format(1).replace(": a ", ": sums ").encode()
    suite = parse(log=console + fixture_log("ctest/fail-last-test"))
    assert suite["by_name"]["sums"]["message"] == "Expected 3 got 4" and len(suite["tests"]) == 9


@pytest.mark.parametrize("after, blamed", [("1/1 MemCheck: #1: a ....   Defects: 3\n", "a"),
                                           ("Memory checking results:\nMemory Leak - 1\n", "(memory check)")])
def test_defects_fail_a_memory_check(after, blamed):
    log = "1/1 MemCheck #1: a ....   Passed    1.0 sec\n100% tests passed, 0 tests failed out of 1\n"
    assert parse(log=log + "Memory checking results:\n")["ok"]
    assert list(failures(parse(log=log + after))) == [blamed]


def test_petsc_has_a_test_for_the_run_and_one_for_its_output():
    suite = parse(log=fixture_log("petsc/fail"))
    assert statuses(suite) == {
        "grid_tests-ex1_1": "passed", "diff-grid_tests-ex1_1": "passed", "grid_tests-ex2_cuda": "skipped",
        "grid_tests-ex3_1+n-2": "passed", "diff-grid_tests-ex3_1+n-2": "failed", "grid_tests-ex4_1": "failed"}
    assert suite["by_name"]["diff-grid_tests-ex3_1+n-2"]["selector"] == "grid_tests-ex3_1"
    assert suite["by_name"]["grid_tests-ex4_1"]["message"] == "Object is in wrong state"


def test_reports_mark_skips_and_allowed_failures_in_their_own_ways():
    log = ("<testsuite><testcase name='a' result='skipped'/><testcase name='b'>"
           "<skipped message='TEST_CASE tagged with !mayfail'/><failure/><failure/></testcase>"
           "<testcase name='c'><skipped message='later'/><failure/></testcase></testsuite>")
    assert statuses(parse(log=log)) == {"a": "skipped", "b": "xfail", "c": "failed"}


def test_gtest_counts_only_what_it_ran():
    skipped = "[==========] Running 1 test\n[----------] Global set-up.\n[  PASSED  ] 1 test.\n"
    assert list(failures(parse(log=skipped))) == ["(no tests)"]
    listener = GTEST.format("no GPU").replace("T.a\n", "T.a\n[  FAILED  ] 1 of 2 ranks failed\n")
    assert list(failures(parse(log=listener))) == ["a"]


@pytest.mark.parametrize("glued", ["-" * 74, "[n1:7] *** Process received signal ***",
                                   "Abort(1) on node 1: x", "srun: error: n1: task 1: Killed"])
@pytest.mark.parametrize("title", ["short", "a title that runs past its seventy columns, " * 2 + "too"])
def test_a_launchers_message_is_no_part_of_an_hdf5_title(title, glued):
    log = f"{'Testing open':70} PASSED\n{'Testing ' + title:70}{glued}\n"
    assert statuses(parse(log=log)) == {"open": "passed", title: "error"}


def test_hdf5s_count_of_errors_goes_to_the_test_that_complained():
    log = ("PHDF5 TESTS START\nTesting  -- one (a) \nTesting  -- two (b) \nVerify failed at [0]\n"
           "***PHDF5 tests detected 1 errors***\n")
    assert statuses(parse(log=log)) == {"a": "passed", "b": "failed"}


ABORT = "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD\n"


@pytest.mark.parametrize("log, blamed", [
    ("[0] test_a (m.C) ... [1] test_a (m.C) ... [1] ok\n[1] test_b (m.C) ... \n", "test_b"),
    ("[0] test_a (m.C) ... [1] test_a (m.C) ... [1] ok\n", "(abort)"),
    ("[1] test_a (m.C) ... [1] ok" + "-" * 74 + "\n", "(abort)")])
def test_a_test_that_passed_before_an_abort_has_passed(log, blamed):
    assert statuses(parse(log=log + ABORT)) == {"test_a": "passed", blamed: "error"}


@pytest.mark.parametrize("name", ["fail", "abort"])
def test_open_mpi_5_may_put_an_outcome_behind_another_ranks_test(name):
    suite = parse(log=fixture_log(f"unittest/{name}-open-mpi-5"))
    seen = {(test["group"][-2:], test["name"][-2:]): test["status"] for test in suite["tests"]}
    wanted = {(f"T{group}", str(number)): {15: "skipped", 19: "xfail"}.get(number, "passed")
              for group in range(3) for number in range(10, 22)}
    wanted.update({("T1", "17"): "failed", ("T2", "18"): "failed"})
    assert {key: status for key, status in seen.items() if key[0] != "T3"} == wanted
    assert sum(suite["counts"].values()) == len(seen)


def test_a_name_is_found_where_other_words_follow_it_at_once():
    log = ("[1,0]<stderr>: test_a (m.C.test_a)rank 1 is up\n[1,0]<stderr>:  ... ok\n"
           "[1,0]<stderr>: st_b (m.C.test_b) ... ok\n[1,0]<stderr>: Ran 2 tests in 0.1s\n[1,0]<stderr>: OK\n")
    assert statuses(parse(log=log)) == {"test_a": "passed", "test_b": "passed"}
