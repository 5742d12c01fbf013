"""`mpitally parse` where a log misleads: lost ranks, runs in sequence, padding, stray bytes."""
import pytest
from harness.base import FIXTURES, mpitally
from harness.parsing import failures, fixture_log, parse, statuses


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
