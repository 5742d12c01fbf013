"""`mpitally parse` on logs: formats, ranks, saved forms, detection, and every false green."""
import gzip
import re

import pytest
from support.base import FIXTURES, mpitally
from support.parsing import failures, fixture_log, parse, statuses

RING = {"test_copy": "skipped", "test_a_size": "passed", "test_b_documented": "passed",
        "test_c_chatty": "passed", "test_d_known": "xfail", "test_e_fault": "passed",
        "test_f_parts": "passed", "test_g_last": "passed"}
LOGS = sorted(FIXTURES.glob("logs/*/*.log"))
RAN = "\n" + "-" * 70 + "\nRan {} tests in 0.100s\n\n{}\n"


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_fixture_is_detected_and_reads_as_when_its_format_is_given(path):
    detected = parse(path)
    assert detected["format"] == path.parent.name
    assert statuses(detected) == statuses(parse(path, "--format", path.parent.name))
    if path.stem.startswith(("pass", "fail")):
        assert detected["ok"] == path.stem.startswith("pass")


@pytest.mark.parametrize("name", ["one-rank", "tagged", "untagged"])
def test_unittest_gives_one_result_for_all_ranks(name):
    assert statuses(parse(log=fixture_log(f"unittest/pass-{name}"))) == RING
    suite = parse(log=fixture_log(f"unittest/fail-{name}"))
    assert statuses(suite) == {**RING, "test_e_fault": "failed", "test_f_parts": "failed"}
    fault = suite["by_name"]["test_e_fault"]
    assert (fault["group"], fault["line"]) == ("test_ring.TestRing", 41)
    assert fault["message"] == "AssertionError: Lists differ: [0] != [1]"
    assert fault.get("ranks_failed") == ([1] if name == "tagged" else None)
    assert suite["by_name"]["test_copy"]["message"] == "no GPU"


def test_unittests_dots_are_counted_once():
    counts = parse("--ranks", 2, log=fixture_log("unittest/pass-dots"))["counts"]
    assert (counts["passed"], counts["skipped"], counts["xfail"]) == (6, 1, 1)


def test_a_failure_has_the_seed_that_it_printed():
    suite = parse(log=fixture_log("unittest/fail-one-rank"))
    assert suite["by_name"]["test_e_fault"]["seed"] == "4711"
    assert "seed" not in suite["by_name"]["test_f_parts"]


@pytest.mark.parametrize("log", ["Random seed: 9\n1..1\nnot ok 1\n", "1..1\n# seed=9\nnot ok 1\n"])
def test_a_seed_before_the_first_test_is_every_failures(log):
    assert parse(log=log)["by_name"]["1"]["seed"] == "9"


@pytest.mark.parametrize("name, cause", [("crash-tagged", "crash"), ("abort-untagged", "abort")])
def test_a_death_is_laid_to_its_test_and_rank(name, cause):
    suite = parse("--exit-code", 0, log=fixture_log(f"unittest/{name}"))
    assert failures(suite) == {"test_e_fault": [1]}
    assert suite["by_name"]["test_e_fault"]["cause"] == cause


def test_a_word_that_a_test_prints_is_not_its_verdict():
    log = "test_a (m.C.test_a) ... \nrate (m.s) ... high\nERROR\nok\n" + RAN.format(1, "OK")
    assert statuses(parse(log=log)) == {"test_a": "passed"}


def test_unbuffered_ranks_may_glue_their_words_together():
    start = "test_a (m.C.test_a) ... "
    log = f"{start}{start}okok\n\n{'-' * 140}\n\nRan 1 test in 0.1sRan 1 test in 0.1s\n\nOKOK\n"
    suite = parse(log=log)
    assert suite["ok"] and statuses(suite) == {"test_a": "passed"}


def test_a_garbled_announcement_adds_no_test():
    names = [f"test_{letter} (m.C.test_{letter})" for letter in "ab"]
    log = "".join(f"{name}noise\n ... ok\n{name} ... ok\n" for name in names)
    assert parse(log=log + RAN.format(2, "OK") * 2)["counts"]["passed"] == 2


TAGS = {"open mpi 4": "[1,{}]<stdout>:", "open mpi 5": "[1,{}]<stdout>: ",
        "full name": "[prterun-node01-7@1,{}]<stdout>: ", "detailed": "[1,{}][node01:77]<stdout>: ",
        "timestamped": "Fri Jan  2 03:04:05 2026[1,{}]<stdout>:", "hydra": "[{}] ",
        "srun": "{:2}: "}


@pytest.mark.parametrize("tag", TAGS.values(), ids=TAGS)
def test_each_launchers_tags_name_the_rank(tag):
    log = "".join(f"{tag.format(rank)}{line}\n" for line in ("1..2", "ok 1 - a", "{} 2 - b")
                  for rank in range(12)).replace("{}", "ok", 11).replace("{}", "not ok")
    suite = parse(log=log)
    assert failures(suite) == {"b": [11]} and len(suite["tests"]) == 2


@pytest.mark.parametrize("tag", [TAGS["open mpi 4"], TAGS["hydra"]])
def test_tags_in_mid_word_are_taken_apart(tag):
    zero, one = tag.format(0), tag.format(1)
    log = f"{zero}1..1\n{one}1..1\n{one}no{zero}ok 1 - li{one}t ok 1 - list\n{zero}st\n"
    suite = parse(log=log)
    assert failures(suite) == {"list": [1]} and len(suite["tests"]) == 1


def test_under_hydra_the_crashed_rank_is_known_by_its_own_words():
    log = ("[0] test_a (m.C) ... [1] test_a (m.C) ... [1] Fatal Python error: Segmentation fault\n"
           "YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Segmentation fault (signal 11)\n")
    assert failures(parse(log=log)) == {"test_a": [1]}


def test_a_rank_that_had_finished_is_not_blamed_for_a_slower_ranks_test():
    log = ("0: test_a (m.C) ... \n1: test_a (m.C) ... ok\n1: Ran 1 test in 0.1s\n1: OK\n"
           "srun: error: n1: task 1: Exited with exit code 1\n")
    suite = parse(log=log)
    assert failures(suite) == {"test_a": None} and suite["tests"][0]["cause"] == "killed"


def test_under_srun_killed_tasks_are_not_blamed():
    log = ("0: test_a (m.C) ... \n1: test_a (m.C) ... \nsrun: error: n1: task 0: Killed\n"
           "srun: error: n1: task 1: Segmentation fault\n")
    assert failures(parse(log=log)) == {"test_a": [1]}


def each_line(before, after=b""):
    return lambda log: b"".join(before + line + after + b"\n" for line in log.splitlines())


SAVED = {"colour": each_line(b"\x1b[1;31m", b"\x1b[0m\x1b[K"), "crlf": each_line(b"", b"\r"),
         "padded": each_line(b"", b"   "), "crcrlf": each_line(b"", b"\r\r"),
         "jenkins": each_line(b"[2026-01-02T03:04:05.678Z] "), "classic": each_line(b"03:04:05  "),
         "jenkins notes": each_line(b"\x1b[8mha:////4Pz8AAAA\x1b[0m"),
         "actions": each_line(b"2026-01-02T03:04:05.6789012Z "), "ts": each_line(b"Jan  2 03:04:05 "),
         "bom": lambda log: b"\xef\xbb\xbf" + log, "nuls": each_line(b"\0\0", b"\0"),
         "utf-16": lambda log: log.decode().encode("utf-16"),
         "utf-16-be": lambda log: ("\ufeff" + log.decode()).encode("utf-16-be"),
         "gzip": gzip.compress, "no last newline": bytes.rstrip,
         "gzip members": lambda log: gzip.compress(log[:99]) + gzip.compress(log[99:]),
         "padded gzip": lambda log: gzip.compress(log) + bytes(100_000),
         "gzip of utf-16": lambda log: gzip.compress(log.decode().encode("utf-16"))}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_saved_log_reads_exactly_as_the_clean_one(save):
    for name in ("unittest/fail-tagged", "tap/fail-prove-verbose", "automake/fail-verbose"):
        assert parse(log=save(fixture_log(name))) == parse(log=fixture_log(name))


def test_progress_neither_hides_a_result_nor_becomes_one():
    suite = parse(log=b"1..2\n 10%\r 99%\rok 1 - caf\xe9\nnot ok 2 - b\r100%    \n")
    assert statuses(suite) == {"caf\ufffd": "passed", "b": "failed"}


def test_tap_subtests_directives_and_repeats():
    assert statuses(parse(log=fixture_log("tap/pass-tagged"))) == {
        "opens": "passed", "issue #12": "passed", "views": "passed", "4": "skipped",
        "locks": "xfail", "opens #2": "passed"}


@pytest.mark.parametrize("log", ["1..2\nok\nok\n", "ok\nok\n1..2\n", "ok\nok 2\n1..2\nok\n",
                                 "ok\nbuilt\nok 1\nok\nok 2\n1..2\n"])
def test_a_bare_ok_is_a_point_only_where_one_is_missing(log):
    assert statuses(parse(log=log)) == {"1": "passed", "2": "passed"}


def test_untagged_ranks_repeat_one_tap_stream():
    suite = parse(log="1..2\n1..2\nok 1 - a\nok 1 - a\nok 2 - b\nnot ok 2 - b\n")
    assert statuses(suite) == {"a": "passed", "b": "failed"}


def test_yaml_is_evidence_and_never_a_point():
    test = parse(log="TAP version 14\n1..1\nnot ok 1 - a\n  ---\n  message: 'no'\n  at:\n"
                 "    file: a.c\n    line: 7\n  out: |\n    ok 2\n  ...\n")["tests"]
    assert [(t["message"], t["file"], t["line"]) for t in test] == [("no", "a.c", 7)]


def test_prove_names_files_or_their_points():
    assert statuses(parse(log=fixture_log("tap/fail-prove"))) == {
        "t/bad.t": "failed", "t/good.t": "passed", "t/short.t": "failed", "t/skipped.t": "skipped"}
    suite = parse(log=fixture_log("tap/fail-prove-verbose"))
    assert list(failures(suite)) == ["sums", "views", "t/short.t"]
    assert "expected: '5'" in suite["by_name"]["sums"]["message"]


def test_automake_keeps_harnesses_inside_its_programs_as_output():
    suite = parse(log=fixture_log("automake/fail-verbose"))
    assert [(test["group"], test["name"]) for test in suite["tests"]] == [
        ("unit/", "open.test"), ("unit/", "device.test"), ("unit/", "sums.test"),
        ("unit/", "points.tap 1 - first"), ("unit/", "points.tap 2 - second"),
        ("mpi/", "nested.test"), ("mpi/", "open.test")]
    sums = suite["by_name"]["sums.test"]
    assert (sums["file"], sums["line"], sums["seed"], sums["exit_code"]) == ("sums.c", 12, "99", 3)
    assert suite["by_name"]["points.tap 2 - second"]["selector"] == "points.tap"


def test_test_suite_log_after_make_adds_evidence_and_no_tests():
    console = re.sub(rb"=+\n   ring.*?(=+\nTestsuite)", rb"\1", fixture_log("automake/fail-verbose"),
                     flags=re.S)
    suite = parse(log=console + fixture_log("automake/fail-suite-log"))
    assert statuses(suite) == statuses(parse(log=console)) and suite["finished"]
    assert suite["by_name"]["sums.test"]["seed"] == "99"


def test_automakes_hung_test_is_named_by_its_log():
    suite = parse("--exit-code", 124, log=fixture_log("automake/hang"))
    assert suite["by_name"]["sums"]["cause"] == "timeout"


def test_the_format_is_found_after_megabytes_of_build_output():
    build = (b"checking whether it works... ok\nPASS: sanity\nTesting compiler\nok\n"
             b"lib/a.c ... ok\n12: note\n[1] 4242\n" + b"gcc -O2 -c solver.c\n" * 200_000)
    for name in ("unittest/pass-tagged", "tap/pass-plan-last", "tap/pass-prove"):
        suite = parse(log=build + fixture_log(name))
        assert suite["ok"] and statuses(suite) == statuses(parse(log=fixture_log(name)))


def test_two_harnesses_in_one_log_are_ambiguous():
    log = fixture_log("unittest/pass-one-rank") + fixture_log("tap/fail-subtest")
    message = mpitally("parse", input=log.decode(), expect=2).stderr
    assert "unittest and tap" in message and "--format" in message
    assert list(failures(parse("--format", "tap", log=log))) == ["sums", "views"]


def test_a_failure_inside_a_program_that_automake_passes_is_not_green():
    log = "make  check-TESTS\n1..1\nnot ok 1 - a\nPASS: program\n====\n1 test passed\n====\n"
    assert "--format" in mpitally("parse", input=log, expect=2).stderr


SUMMARY = "Testsuite summary for x\n# TOTAL: 2\n# PASS:  1\n# FAIL:  {}\n# XPASS: 0\n# ERROR: 0\n"
FALSE_GREENS = {
    "empty": ("", "(no tests)"),
    "no harness": ("all fine\n", "(no tests)"),
    "ran none": (RAN.format(0, "OK"), "(no tests)"),
    "planned none": ("1..0\n", "(no tests)"),
    "short plan": ("1..3\nok 1\nok 2\n", "(plan)"),
    "long plan": ("1..1\nok 1\nok 2\n", "(plan)"),
    "no plan": ("ok 1 - a\n", "(plan)"),
    "repeated number": ("1..2\nok 1 - a\nok 1 - b\n", "(plan)"),
    "one rank short": ("0: 1..2\n1: 1..2\n0: ok 1\n0: ok 2\n1: ok 1\n", "(plan)"),
    "bail out": ("1..1\nok 1\nBail out! no fabric\n", "(bail out)"),
    "failed subtest": ("1..1\n    1..1\n    not ok 1\nok 1 - whole\n", "whole"),
    "short subtest": ("1..1\n    1..2\n    ok 1\nok 1 - whole\n", "whole"),
    "dead subtest": ("1..2\nok 1\n# Subtest: io\n    ok 1\n", "io"),
    "failed skip": ("1..1\nnot ok 1 - a # SKIP\n", "a"),
    "escaped todo": ("1..1\nnot ok 1 - a \\# TODO\n", "a # TODO"),
    "endless yaml": ("1..2\nok 1\n  ---\n  a: 1\nnot ok 2 - b\n", "b"),
    "dubious file": ("t/a.t .. \n1..1\nok 1\nDubious, test returned 3 (wstat 768, 0x300)\n"
                     "Files=1, Tests=1,\nResult: FAIL\n", "t/a.t"),
    "mid-test": ("test_a (m.C.test_a) ... ", "test_a"),
    "chatter ends in ok": ("test_a (m.C.test_a) ... looks ok\n", "test_a"),
    "no summary": ("test_a (m.C.test_a) ... ok\n", "(unfinished)"),
    "one untagged rank gone": ("test_a (m.C) ... ok\n" * 2 + RAN.format(1, "OK"), "(unfinished)"),
    "unnamed failure": (RAN.format(3, "OK") + RAN.format(3, "FAILED (failures=1)"), "(totals)"),
    "unexpected pass": ("test_a (m.C) ... unexpected success\n"
                        + RAN.format(1, "FAILED (unexpected successes=1)"), "(unexpected passes)"),
    "automake totals": ("PASS: a\n" + SUMMARY.format(1), "(totals)"),
    "next directory broke": ("PASS: a\n" + SUMMARY.format(0) + "make: *** [b.o] Error 1\n",
                             "(exit status)"),
    "crash at finalize": ("1..1\nok 1\nmpirun noticed that process rank 1 with PID 0 on node n "
                          "exited on signal 11 (Segmentation fault).\n", "(crash)"),
    "text after gzip": (gzip.compress(b"1..1\nok 1\n") + b"not ok 2\n", "(damaged log)"),
    "cut gzip": (gzip.compress(b"1..1\nok 1\n")[:-4], "(damaged log)"),
}


@pytest.mark.parametrize("log, blamed", FALSE_GREENS.values(), ids=FALSE_GREENS)
def test_no_false_green_with_exit_status_0(log, blamed):
    assert blamed in failures(parse("--exit-code", 0, log=log))


def test_parentheses_make_no_test_synthetic():
    suite = parse(log="1..3\nnot ok 1 - (empty)\nnot ok 2 - (empty)\n")
    assert {test["name"]: test.get("synthetic") for test in suite["tests"]} == {
        "(empty)": None, "(empty) #2": None, "(plan)": True}


def test_a_bad_exit_status_is_a_test_only_where_none_explains_it():
    assert list(failures(parse("--exit-code", 3, log="1..1\nok 1\n"))) == ["(exit status)"]
    assert list(failures(parse("--exit-code", 3, log="1..1\nnot ok 1\n"))) == ["1"]


FAILING = "1..1\nnot ok 1 - a\n"
NOTICED = "mpirun noticed that process rank 1 with PID 0 on node n exited on signal 11.\n"
BLOCK = "=" * 70 + "\nFAIL: a (m.C.a)\n"


@pytest.mark.parametrize("log, status, more", [
    (FAILING, 139, ["(crash)"]), (FAILING, 124, ["(timeout)"]), (FAILING + NOTICED, 0, ["(crash)"]),
    (FAILING, 143, []), (FAILING + "MPI_ABORT was invoked on rank 0 in it\n", 1, []),
    (FAILING + "# Fatal Python error: quoted\n", 1, []),
    (BLOCK + RAN.format(3, "FAILED (failures=2)"), 1, ["(totals)"]),
    (BLOCK + RAN.format(3, "FAILED (failures=1, unexpected successes=1)"), 1,
     ["(unexpected passes)"]),
    ("FAIL: a\nXPASS: b\n" + SUMMARY.format(1), 2, ["(unexpected passes)"])])
def test_a_failure_that_may_be_excused_hides_nothing_else(log, status, more):
    assert list(failures(parse("--exit-code", status, log=log))) == ["a", *more]


def test_the_host_is_blamed_only_where_that_explains_every_failure():
    full = "not ok 1 - a\n# write: No space left on device\n"
    assert parse(log=f"1..1\n{full}")["host_fault"] == "disk_full"
    assert not parse(log=f"1..2\n{full}not ok 2 - b\n").get("host_fault")
    assert not parse(log="1..2\nNo space left on device\nok 1\nnot ok 2\n").get("host_fault")


def test_long_lines_and_output_are_bounded():
    log = "1..2\nfirst\n" + "noise\n" * 100_000 + "last\nnot ok 1 - a\nok 2 - " + "b" * 3_000_000
    first, second = parse(log=log)["tests"]
    assert first["output"].startswith("first\n") and first["output"].endswith("last\n")
    assert len(first["output"]) <= 65536 and "cut" in first["output"]
    assert second["status"] == "passed" and len(second["name"]) <= 1000


def test_too_many_tests_are_refused_by_name():
    done = mpitally("parse", input=RAN.format(5_000_001, "OK"), expect=2)
    assert "5,000,000" in done.stderr
