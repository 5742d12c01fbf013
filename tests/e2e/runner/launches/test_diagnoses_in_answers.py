"""Diagnoses in the comment, the checks, the terminal and the page; and `shake`."""
import pytest

from support.base import need, wait_for
from support.lab import GATE, PASS, result
from support.launches import EXCHANGE, JOB, SOURCES, branch_with_a_second_error, line_of, runs

UNMATCHED = "unmatched: rank 0 sends a message with tag 7 that rank 1 never receives"


@pytest.fixture(autouse=True)
def tools():
    need("mpicc.mpich", "addr2line")


def test_an_error_that_passes_shows_only_where_the_base_lacks_it(lab, web):
    branch_with_a_second_error(lab, new_lines="\n")
    run = lab.ask()
    assert run["state"] == "passed" and result(run, "old.t")["diagnoses"]
    assert [(change["kind"], change["test"]) for change in run["jobs"][0]["changes"]] == [
        ("diagnosis", "new.t")]
    call = f"rank 0  MPI_Send  faults.c:{line_of('unmatched') + 1}"
    assert f"`new.t` in `app`\n```\n{UNMATCHED}\n  {call}" in lab.summary()
    assert lab.summary().count(UNMATCHED) == 1
    assert UNMATCHED in lab.site.cli("status", 1).stdout

    web.start()
    page = web.get("/runs/1")
    assert UNMATCHED in page
    link = page.split(UNMATCHED)[1].split('href="')[1].split('"')[0].lstrip(".")
    assert "<th>rank 0</th><th>rank 1</th>" in web.get(link)


def test_checks_annotate_a_deadlock_and_an_error_that_passes(github, site):
    github.use_app()
    github.push(files=SOURCES)
    github.attach(site, {"app": JOB}, retries=0, compare_base=False)
    pull = github.open_pull(files={"a.t": runs("deadlock"), "b.t": runs("unmatched")})
    site.serve_until_idle()
    check, = pull.checks()
    assert [(each["path"], each["start_line"], each["message"].split(":")[0])
            for each in check.annotations] == [("faults.c", 24, "deadlock"),
                                               ("faults.c", line_of("unmatched"), "unmatched")]


def test_a_deadlock_is_told_while_its_suite_runs_and_once_in_its_log(lab):
    lab.configure({**JOB, "suites": {"all": {"harness": "ctest"}}}, retries=0, compare_base=False)
    lab.branch(SOURCES, {"gate": f"#!/bin/sh\n{GATE}\n", "CTestTestfile.cmake":
                         "add_test(a mpiexec.mpich -n 2 ./faults deadlock)\nadd_test(b ./gate)\n"})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: "(provisional): deadlock: rank " in lab.site.cli("comment", "work").stdout)
    lab.open_gate()
    sentence = result(lab.site.wait_for_run(), "a")["diagnoses"][0]["text"]
    assert lab.site.cli("log", 1, "app", "a").stdout.count(sentence) == 1


def test_shake_fails_what_needs_buffering_with_the_seed_that_it_is_given(lab):
    lab.configure({**JOB, "build": "$MPICC -g -DSEND_FIRST=1 a.c -o a.t"}, retries=0)
    lab.project.commit({"a.c": EXCHANGE})
    shown = lab.site.cli("run", "--shake", 1, "--shake-seed", 77, cwd=lab.project.path, expect=1)
    assert "deadlock: " in shown.stdout and "--shake 1 --shake-seed 77" in shown.stdout
    assert shown.stdout.count("failed 1 of 2") == 1
    assert "needs --shake" in lab.site.cli("run", "--shake-seed", 1, cwd=lab.project.path,
                                           expect=2).stderr


def test_a_rerun_of_what_shake_brought_out_is_shaken_too(lab):
    lab.configure({**JOB, "build": "$MPICC -g -DSEND_FIRST=1 a.c -o a.t"}, retries=0, compare_base=False)
    lab.branch({"a.c": EXCHANGE, "ok.t": PASS}, {"new": "file"})
    assert lab.ask("test:app shake=1")["state"] == "failed"
    for comment in "test:app only=ok.t", "bot:retest:failed", "bot:retest":
        assert lab.ask(comment)["state"] == "failed"
        assert lab.statuses()["lab"] == "failure"


def test_a_run_after_a_shaken_one_that_passed_is_not_shaken(lab):
    lab.configure(compare_base=False)
    lab.branch({"ok.t": PASS}, {"new": "file"})
    assert lab.ask("test:app shake=1")["jobs"][0]["shake"] == 1
    assert not lab.ask()["jobs"][0].get("shake")
