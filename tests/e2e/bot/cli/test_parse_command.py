"""`mpitally parse` as a command: its files, its reports, and the command that it runs."""
import os
import signal
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from support.base import FIXTURES, PROGRAM, mpitally, need, wait_for
from support.parsing import failures, parse, statuses

GOOD = "1..1\nok 1 - a\n"
BAD = "1..1\nnot ok 1 - a\n"
REPORT = '<testsuite><testcase name="a"/></testsuite>'
LAUNCH = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "FAULT": "fail"}
MPIRUN = ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "w") as file:
            file.write(text)


def test_the_summary_says_what_failed_where_and_why():
    done = mpitally("parse", FIXTURES / "logs/unittest/fail-tagged.log", expect=1)
    assert done.stdout.startswith("FAILED test_ring.TestRing.test_e_fault on rank 1\n"
                                  "    AssertionError: Lists differ: [0] != [1]\n"
                                  "    at /home/ci/unittest/test_ring.py:41\n")
    assert done.stdout.endswith("FAILED: unittest: 4 passed, 2 failed, 1 skipped, 1 xfail\n")


def test_junit_goes_into_a_new_folder_under_the_given_name():
    mpitally("parse", "--junit", "out/r.xml", "--name", "ring", input=BAD, expect=1)
    suite = ET.parse("out/r.xml").getroot()
    assert (suite.get("name"), suite.get("failures")) == ("ring", "1")
    assert ET.fromstring(mpitally("parse", "--junit", "-", input=GOOD).stdout).get("tests") == "1"


@pytest.mark.parametrize("args, cause", [
    (["missing.log"], "missing.log: No such file"), (["--format", "unitest"], '"unittest"?'),
    (["--ranks", "0"], "--ranks"), (["--", "no-such-program"], "cannot run no-such-program"),
    (["--exit-code", "1", "--", "true"], "--exit-code"), (["--"], "a command must follow"),
    (["."], "the folder has no")])
def test_bad_usage_names_the_cause_and_leaves_no_old_report(args, cause):
    write({"old.xml": REPORT})
    assert cause in mpitally("parse", "--junit", "old.xml", *args, expect=2).stderr
    assert not os.path.exists("old.xml")


def test_the_report_may_not_replace_an_input():
    write({"in.xml": REPORT})
    assert "overwrite" in mpitally("parse", "in.xml", "--junit", "./in.xml", expect=2).stderr
    assert os.path.exists("in.xml")


def test_several_files_make_one_report():
    write({"one.log": GOOD, "two.log": BAD, "three.xml": REPORT, "empty.xml": "<testsuite/>"})
    suite = parse("one.log", "two.log", "three.xml", "empty.xml", "--exit-code", 1)
    assert statuses(suite) == {"a": "passed", "a #2": "failed", "a #3": "passed"}
    assert list(failures(parse("one.log", "three.xml", "--exit-code", 1))) == ["(exit status)"]


def test_a_log_without_tests_is_not_covered_by_another_file():
    write({"one.log": GOOD, "two.log": "0: Ran 2 tests in 0.1s\n0: OK\n1: Ran 0 tests in 0.1s\n1: OK\n"})
    assert list(failures(parse("one.log", "two.log"))) == ["(no tests)"]


@pytest.mark.parametrize("name", ["d/" + "deep/" * 12 + "r.tap", "d/R.TAP", "d/r.tap.gz"])
def test_no_report_in_a_folder_is_passed_over(name):
    write({"d/good.tap": GOOD, name: BAD})
    assert not parse("d")["ok"]


def test_a_broken_link_to_a_report_is_refused():
    write({"d/good.tap": GOOD})
    os.symlink("gone", "d/r.xml")
    assert "d/r.xml: No such file" in mpitally("parse", "d", expect=2).stderr


def test_one_unreadable_file_among_several_is_named():
    write({"one.log": GOOD, "two.log": "Killed\n"})
    assert parse("*.log")["by_name"]["(no tests)"]["message"].startswith("two.log: ")


@pytest.mark.parametrize("names", [
    ("d/1/rank.00/stdout", "d/1/rank.10/stderr"), ("d/o.0", "d/e.10"), ("d/rank0.log", "d/rank10.log"),
    ("d/f.prterun-n-7@1.0.out", "d/f.prterun-n-7@1.10.err"), ("d/0.out", "d/10.out")])
def test_files_of_ranks_are_one_suite(names):
    write(dict(zip(names, (GOOD, BAD))))
    for args in (names, ["d"]):
        suite = parse(*args)
        assert failures(suite) == {"a": [10], "(missing ranks)": list(range(1, 10))}
        assert len(suite["tests"]) == 2


@pytest.mark.parametrize("second, wrong", [
    (REPORT, {}), (REPORT.replace("/>", "><failure/></testcase>"), {"a": [1]}),
    ("", {"(missing ranks)": [1]}), ("Segmentation fault\n", {"(crash)": None}),
    ("<testsuite/>", {"(no tests)": None}), (REPORT[:-3], {"(unfinished)": None})])
def test_every_ranks_own_report_counts(second, wrong):
    write({"out-rank0.xml": REPORT + "\n" * 1024, "out-rank1.xml": second})
    suite = parse("out-rank*.xml")
    assert failures(suite) == wrong and "a #2" not in suite["by_name"]


def test_reports_are_ranks_only_where_there_is_a_rank_0():
    write({"test_rank2.xml": REPORT, "test_rank3.xml": REPORT})
    assert statuses(parse("*.xml")) == {"a": "passed", "a #2": "passed"}


def test_a_ranks_two_streams_do_not_run_together():
    write({"d/rank.0/stdout": GOOD.rstrip(), "d/rank.0/stderr": "warning\n"})
    assert statuses(parse("d")) == {"a": "passed"}


def test_a_jobs_number_is_not_a_rank():
    write({"slurm-811.out": GOOD, "slurm-812.out": BAD})
    assert failures(parse("slurm-811.out", "slurm-812.out")) == {"a #2": None}


@pytest.mark.parametrize("flags, files", [(["--tag-output"], []),
                                          (["--output-filename", "d"], ["d"])])
def test_real_ranks_under_open_mpi(flags, files):
    need("mpirun.openmpi")
    suite = parse(*files, "--", *MPIRUN, *flags, "--mca", "orte_abort_on_non_zero_status", "0",
                  "-n", 2, sys.executable, "-B", "-m", "unittest", "discover", "-v",
                  "-s", FIXTURES / "suites/unittest", env=LAUNCH)
    assert failures(suite) == {"test_e_fault": [1], "test_f_parts": [0, 1]}


def test_real_ranks_under_mpich():
    need("mpiexec.mpich")
    script = 'echo 1..1; [ "$PMI_RANK" = 1 ] && printf "not "; echo ok 1 - a'
    for flags, files in ((["-prepend-rank"], []), (["-outfile-pattern", "o.%r"], ["o.*"])):
        suite = parse(*files, "--", "mpiexec.mpich", *flags, "-n", 3, "sh", "-c", script)
        assert failures(suite) == {"a": [1]}


def test_a_commands_output_passes_through_and_its_status_counts():
    script = "echo 1..1; echo note >&2; echo ok 1; exit 7"
    done = mpitally("parse", "--", "sh", "-c", script, expect=1)
    assert done.stdout.startswith("1..1\nnote\nok 1\nERROR  (exit status)\n")
    assert "status was 7" in done.stdout
    assert mpitally("parse", "--json", "--", "printf", GOOD).stderr == GOOD


def test_a_process_that_the_command_leaves_does_not_hold_up_the_result():
    os.mkfifo("gate")
    try:
        assert parse("--", "sh", "-c", f"cat gate & printf '{GOOD}'")["ok"]
    finally:
        open("gate", "w").close()


def test_an_aborted_build_still_gets_its_report():
    script = "echo 'test_a (m.C.test_a) ... '; touch started; exec sleep 600"
    with subprocess.Popen([PROGRAM, "parse", "--junit", "r.xml", "--", "sh", "-c", script],
                          stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: os.path.exists("started"))
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    assert ET.parse("r.xml").find("testcase[@name='test_a']/error").get("type") == "killed"


def test_only_a_report_that_the_command_wrote_counts():
    write({"source.xml": REPORT})
    assert list(failures(parse("r.xml", "--", "true"))) == ["(no report)"]
    assert parse("r.xml", "--", "cp", "source.xml", "r.xml")["ok"]
    assert list(failures(parse("r.xml", "--", "true"))) == ["(stale report)"]
    os.utime("source.xml", (1, 1))
    assert list(failures(parse("s.xml", "--", "cp", "-p", "source.xml", "s.xml"))) == [
        "(stale report)"]


SITE = r"""
formats:
  nightly:
    start: '^== running (?<name>\S+)'
    pass: '^== passed'
    fail: '^== FAILED(: (?<message>.*))?'
    skip: '^== skipping (?<name>\S+): (?<message>.*)'
    end: '^== done'
"""
SCRIPT = ("== running ring\n== passed\n== skipping gpu: no device\n== running halo\n"
          "[1,0]<stdout>:== passed\n[1,1]<stdout>:halo.c:9: error: 3 is not 4\n"
          "[1,1]<stdout>:== FAILED\n")


def test_a_sites_own_format_comes_from_the_configuration():
    write({"mpitally.yml": SITE})
    suite = parse("--format", "nightly", log=SCRIPT + "== done\n")
    assert statuses(suite) == {"ring": "passed", "gpu": "skipped", "halo": "failed"}
    halo = suite["by_name"]["halo"]
    assert (halo["ranks_failed"], halo["file"], suite["format"]) == ([1], "halo.c", "nightly")


@pytest.mark.parametrize("log, blamed", [("== running a\n== passed\n", "(unfinished)"),
                                         ("== running a\n== running b\n== passed\n== done\n", "a")])
def test_a_sites_own_format_shows_no_false_green(log, blamed):
    write({"site.yml": SITE})
    assert list(failures(parse("-c", "site.yml", "--format", "nightly", log=log))) == [blamed]


def test_markdown_has_the_comments_answer_and_never_an_old_one():
    write({"log": "1..3\nok 1 - a\nnot ok 2 - @all `b`\n# sum.c:7: got 3\nok 3 - c # SKIP\n",
           "good": GOOD, "cut": "1..2\nok 1 - a\n"})
    mpitally("parse", "log", "--name", "unit", "--markdown", "out/answer.md", "--junit", "r.xml", expect=1)
    with open("out/answer.md") as file:
        text = file.read()
    assert text.startswith("### unit: 1 failure\n1 passed · 1 failed · 1 skipped\n\n**`` @all `b` ``**")
    assert "got 3" in text and "Every test: 3 results" in text and os.path.exists("r.xml")

    assert mpitally("parse", "good", "--markdown", "-").stdout.startswith("### tap: passed\n1 passed")
    assert "passed\n1" not in mpitally("parse", "cut", "--markdown", "-", expect=1).stdout[:20]
    mpitally("parse", "absent", "--markdown", "out/answer.md", expect=2)
    assert not os.path.exists("out/answer.md")
    for args in ["good"], ["-", "--json"], ["r.xml", "--junit", "r.xml"]:
        mpitally("parse", "good", "--markdown", *args, expect=2)
    nameless = mpitally("parse", "--markdown", "-", "--", "true", expect=1)
    assert nameless.stdout.startswith("### log: 1 failure")


def test_an_empty_name_for_a_report_is_refused_before_the_command_runs():
    for option in "--junit", "--markdown":
        assert "empty" in mpitally("parse", option, "", "--", "touch", "ran", expect=2).stderr
    assert not os.path.exists("ran")
