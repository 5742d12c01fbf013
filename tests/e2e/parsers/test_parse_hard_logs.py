"""`mpitally parse` where a log misleads: lost ranks, runs in sequence, padding, stray bytes."""
import pytest
from support.base import FIXTURES, mpitally
from support.parsing import failures, fixture_log, parse, statuses


def report(output):
    return (b"<testsuite name='s'><testcase name='a'><system-out>" + output + b"</system-out>"
            b"</testcase><testcase name='b'><skipped message='1 &lt; 2'>" + output
            + b"</skipped></testcase></testsuite>")


@pytest.mark.parametrize("noise", [b"\033[1;31m", b"\033[K", b"\0", b"\1", b"\377", b"&#27;[0m",
                                   b"&#x1B;", b"&#0;", b"&#xFFFE;", b"<![CDATA[\033[0m\b]]>"])
def test_illegal_characters_leave_a_report_as_the_clean_one(noise):
    # Long enough that some of them lie across the reader's blocks.
    suite = parse(log=report((b"xy" + noise) * 40_000))
    assert suite["ok"] and suite == parse(log=report(b"x"))


def test_an_illegal_reference_is_dropped_from_text_but_is_text_in_cdata():
    suite = parse(log="<testcase name='a&#27;[1m'><failure>&#27;[31mb&#10;&amp;<![CDATA[&#27;]]>"
                      "&#1;</failure></testcase>")
    assert suite["by_name"]["a"]["output"] == "b\n&&#27;\n"


@pytest.mark.parametrize("before", [b"<!-- wrapped in <![CDATA[ sections -->", b"<?note <![CDATA[ ?>"])
def test_only_markup_opens_cdata(before):
    assert parse(log=b"<?xml version='1.0'?>" + before + report(b"x&#27;" * 20_000))["ok"]


def test_cdata_may_be_longer_than_libxml2_allows():
    assert parse(log=report(b"<![CDATA[" + b"a]] >" * 2_200_000 + b"]]>"))["ok"]


@pytest.mark.parametrize("encoding, name", [("windows-1252", "caf\u20ac"), ("Shift_JIS", "\u8a66")])
def test_a_byte_that_the_declared_encoding_lacks_loses_no_case(encoding, name):
    log = f"<?xml version='1.0' encoding='{encoding}'?>".encode() + report(b"\x81 " * 20_000)
    log = log.replace(b"'b'", f"'{name}'".encode(encoding))
    assert statuses(parse(log=log)) == {"a": "passed", name: "skipped"}


def test_a_hole_in_a_report_may_have_held_a_failure():
    assert "(malformed report)" in failures(parse(log=report(b"\0" * 4096)))


@pytest.mark.parametrize("log", [
    "Making check in coll\nFAIL: ring\nTestsuite summary for x\n# FAIL: 1\n# ERROR: 0\n",
    "# MPICH test suite results\nnot ok 1 - coll/ring 2\n1..1\n"])
def test_a_program_in_a_folder_is_named_by_its_path(log):
    assert "FAILED coll/ring" in mpitally("parse", input=log, expect=1).stdout


@pytest.mark.parametrize("width", [0, 132])
@pytest.mark.parametrize("harness", ["hdf5", "mpich", "pytest"])
def test_trailing_spaces_change_no_result(harness, width):
    for path in FIXTURES.glob(f"logs/{harness}/*.log"):
        log = b"".join(line.rstrip().ljust(width) + b"\n" for line in path.read_bytes().splitlines())
        clean, padded = parse(path), parse(log=log)
        assert (statuses(padded), padded["counts"]) == (statuses(clean), clean["counts"]), path


REPORTS = {"unittest": "test_a (m.C.test_a) ... ok\nRan 1 test in 0.1s\nOK",
           "pytest": "=== test session starts ===\nt.py . [100%]\n=== 1 passed in 0.1s ===",
           "gtest": "[==========] Running 1 test\n[ RUN      ] A.b\n[       OK ] A.b (0 ms)\n"
                    "[  PASSED  ] 1 test.",
           "tap": "1..1\nok 1 - a"}


@pytest.mark.parametrize("harness, nothing", [
    ("unittest", "Ran 0 tests in 0.000s\n\nOK"),
    ("pytest", "=== test session starts ===\n=== no tests ran in 0.01s ==="),
    ("gtest", "[==========] Running 0 tests from 0 test suites.\n"
              "[==========] 0 tests from 0 test suites ran. (0 ms total)\n[  PASSED  ] 0 tests.")],
    ids=["unittest", "pytest", "gtest"])
def test_a_rank_that_ran_nothing_is_not_covered_by_the_others(harness, nothing):
    suite = parse(log="".join(f"[1,{rank}]<stdout>:{line}\n" for rank, report in
                              enumerate((REPORTS[harness], nothing)) for line in report.split("\n")))
    assert failures(suite) == {"(no tests)": None}
    assert suite["by_name"]["(no tests)"]["message"] == "rank 1 ran no test, though others did"


@pytest.mark.parametrize("harness", REPORTS)
def test_ranks_report_all_or_only_the_first(harness):
    def of(*ranks):
        return "".join(f"[1,{rank}]<stdout>:{line}\n" for rank in ranks
                       for line in REPORTS[harness].split("\n"))

    assert parse("--ranks", 3, log=of(0, 1, 2))["ok"] and parse(log=of(0))["ok"]
    assert failures(parse("--ranks", 3, log=of(0, 1))) == {"(missing ranks)": [2]}
    assert failures(parse(log=of(0, 2))) == {"(missing ranks)": [1]}
    assert failures(parse(log=of(1))) == {"(missing ranks)": [0]}
    assert parse("--ranks", 2, log=of(0))["ok"] == (harness in ("gtest", "tap"))


@pytest.mark.parametrize("harness", ["unittest", "pytest", "gtest"])
def test_untagged_reports_are_counted_against_the_ranks_given(harness):
    log = (REPORTS[harness] + "\n") * 2
    assert parse("--ranks", 2, log=log)["ok"]
    assert failures(parse("--ranks", 3, log=log)) == {"(missing ranks)": None}


def test_a_rank_whose_file_is_empty_is_missed(tmp_path):
    for rank in range(3):
        (tmp_path / f"rank{rank}.log").write_text(REPORTS["unittest"] if rank < 2 else "")
    assert failures(parse(tmp_path)) == {"(missing ranks)": [2]}


def verdict(title, word=" PASSED"):
    return f"Testing {title:62}{word}\n"


def make_check(programs, heading="Test log for {} "):
    rule = "=" * 28 + "\n"
    body = "".join(f"{rule}Testing  {name} \n{rule}{heading.format(name)}\n{rule}{text}\n"
                   + (f"Finished testing {name} \n{rule}" if finished else "")
                   for name, text, finished in programs)
    return ("make  check-TESTS\n===Serial tests in test begin Fri===\n" + body
            + "===Serial tests in test ended Fri===\n")


@pytest.mark.parametrize("heading", ["Test log for {} ", " {}  Test Log"])
def test_hdf5s_make_check_groups_tests_by_program(heading):
    log = make_check([("links", verdict("open") + "All link tests passed.", True),
                      ("frame", "Testing  -- Ring (ring) \nAll tests were successful. ", True),
                      ("flush1", verdict("open"), True)], heading)
    suite = parse(log=log)
    assert suite["ok"] and [(test.get("group") or "") + test["name"] for test in suite["tests"]] == [
        "links", "links/open", "frame", "frame/ring", "flush1", "flush1/open"]
    assert not parse(log=log[:log.index("Testing  frame")])["ok"]


@pytest.mark.parametrize("text, finished", [(verdict("open"), False), ("*** Error ignored", True)])
def test_a_program_that_fails_hdf5s_make_check_without_a_word_is_named(text, finished):
    log = make_check([("ohdr", text, finished), ("links", "All link tests passed.", True)])
    assert list(failures(parse(log=log))) == ["ohdr"]


DIED = "mpirun noticed that process rank 1 with PID 0 on node n exited on signal 11.\n"
PHDF5 = "PHDF5 TESTS START\nTesting  -- One ({}) \n"
PHDF5_END = "PHDF5 tests finished with no errors\n"
SEQUENCES = {
    "serial": (verdict("a") + "Segmentation fault\n" + verdict("b") + "All b tests passed.\n",
               "(crash)"),
    "frame": (PHDF5.format("a") + DIED + "Testing  -- Two (b) \nAll tests were successful.\n"
              + PHDF5_END, "a"),
    "silent frame": (PHDF5.format("a") + PHDF5.format("b") + PHDF5_END, "a"),
}


@pytest.mark.parametrize("log, blamed", SEQUENCES.values(), ids=SEQUENCES)
def test_a_whole_run_does_not_cover_for_one_that_died_before_it(log, blamed):
    assert list(failures(parse("--exit-code", 0, log=log))) == [blamed]


@pytest.mark.parametrize("name, end", [("meson/pass", b"Ok:"), ("mpich/pass", b" All "),
                                       ("ctest/pass", b"100%"), ("gtest/pass", b"[  PASSED"),
                                       ("tap/pass-prove", b"All tests")])
def test_a_run_without_its_summary_is_not_ended_by_the_next_runs(name, end):
    log = fixture_log(name)
    assert parse(log=log + log)["ok"]
    assert not parse(log=log[:log.index(end)] + log)["ok"]


def test_a_quiet_prove_counts_its_files():
    log = "Files=3, Tests=7,  1 wallclock secs\nResult: {}\n"
    suite = parse(log="All tests successful.\n" + log.format("PASS"))
    assert suite["ok"] and suite["counts"]["passed"] == 3
    assert not parse(log=log.format("FAIL"))["ok"] and not parse(log=log.format("NOTESTS"))["ok"]


@pytest.mark.parametrize("ranks", [(), ("--ranks", 3)])
def test_untagged_pytest_ranks_keep_their_skips(ranks):
    assert statuses(parse(*ranks, log=fixture_log("pytest/pass-three-ranks-mixed"))) == {
        "test_a": "passed", "test_b": "skipped", "test_c": "passed", "test_d": "skipped",
        "test_e": "passed", "test_f": "xfail", "test_g": "passed"}


def test_harnesses_in_sequence_merge_when_all_are_named():
    logs = [fixture_log(name) for name in ("ctest/pass", "pytest/pass", "unittest/pass-tagged")]
    assert "--format ctest,pytest" in mpitally("parse", input=b"".join(logs[:2]).decode(),
                                               expect=2).stderr
    named = ("--format", "unittest,ctest,pytest")
    suite = parse(*named, log=b"".join(logs))
    assert suite["ok"] and len(suite["tests"]) == sum(len(parse(log=log)["tests"]) for log in logs)
    assert list(failures(parse(*named, "--exit-code", 2, log=b"".join(logs)))) == ["(exit status)"]
    assert list(failures(parse(*named, log=b"".join(logs[:2])))) == ["(no tests)"]
    bad = fixture_log("unittest/fail-tagged")
    assert failures(parse(*named, "--exit-code", 1, log=bad + b"".join(logs[:2]))) == failures(
        parse(log=bad))
    mpitally("parse", "--format", "ctest,pytest", input=b"".join(logs).decode(), expect=2)


@pytest.mark.parametrize("name, text, blamed", [
    ("t_pread", verdict("a") + DIED, ["(crash)"]), ("testphdf5", PHDF5.format("a"), ["a"]),
    ("test_abort.sh", verdict("a") + DIED, [])])
def test_hdf5s_make_check_may_lose_a_programs_status_but_not_a_scripts(name, text, blamed):
    assert list(failures(parse(log=make_check([(name, text, True)])))) == blamed


def test_each_named_harness_that_is_absent_is_an_error_of_its_own():
    suite = parse("--format", "automake,ctest,pytest,tap", log=fixture_log("ctest/pass"))
    assert list(failures(suite)) == ["(no tests)", "(no tests #2)", "(no tests #3)"]
    assert suite["finished"]


def test_a_file_that_dies_in_a_subtest_does_not_fail_the_next_files_test():
    log = ("t/a.t .. \n    not ok 1\nNo subtests run\nt/b.t .. \n1..1\nok 1 - b\nok\n"
           "Files=2, Tests=1,\nResult: FAIL\n")
    assert statuses(parse(log=log)) == {"t/a.t": "failed", "b": "passed"}
