"""Slots, hosts, cancelling, restarts, and the commands that control runs."""
import os
import json
import signal
import sqlite3
import subprocess
from contextlib import closing

from support.base import PROGRAM, wait_for
from support.lab import GATE, PASS, PROGRAMS, fails

NOTE = 'echo "$MPITALLY_JOB $MPITALLY_HOST $MPITALLY_HEAD_REF" >>"$LAB/starts"'
GATED = {"build": f"{NOTE}; {GATE}", **PROGRAMS}


def started(lab, count=1):
    return wait_for(lambda: len(lab.lines("starts")) >= count and lab.lines("starts"), "jobs to start")


def test_jobs_fill_the_preferred_hosts_slots_first(lab):
    lab.configure(jobs={"app": {"matrix": {"n": ["a", "b", "c", "d"]}, "hosts": ["fast", "slow"], **GATED}},
                  hosts={"slow": lab.host(), "big": lab.host(slots=2, labels=["fast"]), "other": lab.host()})
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    assert sorted(started(lab, 3)) == ["app/a big work", "app/b big work", "app/c slow work"]
    assert lab.site.status(1)["jobs"][3]["state"] == "queued"
    lab.open_gate()
    assert lab.site.wait_for_run()["state"] == "passed"


def test_a_large_matrix_does_not_keep_another_pull_request_waiting(lab):
    own_gate = 'while [ ! -e "$LAB/go" ] && [ ! -e "$LAB/go-$n" ]; do sleep 0.05; done'
    lab.configure(jobs={"app": {"matrix": {"n": list("abcd")}, **PROGRAMS, "build": f"{NOTE}; {own_gate}"}},
                  hosts={"here": lab.host(slots=2)})
    lab.branch({"a.t": PASS}, {"one": ""})
    lab.project.commit({"two": ""}, branch="late")
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    started(lab, 2)
    lab.site.cli("comment", "late", "bot:retest")
    wait_for(lambda: len(lab.site.status()["runs"]) == 2 and lab.site.status(2)["base"], "the second run")
    (lab.folder / "go-b").touch()
    assert started(lab, 3)[2] == "app/a here late"


def test_pull_requests_take_turns_on_a_single_slot(lab):
    lab.configure(jobs={"app": {"matrix": {"n": list("abc")}, **GATED}})
    lab.branch({"a.t": PASS}, {"one": ""})
    lab.project.commit({"two": ""}, branch="late")
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    started(lab)
    lab.site.cli("comment", "late", "test:app/a")
    wait_for(lambda: len(lab.site.status()["runs"]) == 2 and lab.site.status(2)["base"], "the second run")
    assert lab.site.status(2)["jobs"][0]["queue_place"] == 2
    lab.open_gate()
    assert started(lab, 3)[1:3] == ["app/b here work", "app/a here late"]


def test_a_broken_host_is_benched_and_comes_back_after_a_probe(lab):
    lab.configure(hosts={"sick": lab.host(preflight=f"test -e {lab.folder}/cured"), "well": lab.host()})
    lab.site.configure(**lab.site.config, bench_time="1s")
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    run = lab.site.wait_for_run()
    assert (run["state"], run["jobs"][0]["host"]) == ("passed", "well")
    assert "benched" in lab.site.cli("hosts").stdout
    (lab.folder / "cured").touch()
    wait_for(lambda: "benched" not in lab.site.cli("hosts").stdout, "the probe")
    lab.project.commit({"so that no kept build serves": ""}, branch="work")
    assert lab.site.wait_for_run(2)["jobs"][0]["host"] == "sick"


def test_with_no_host_left_the_job_is_an_error_with_each_cause(lab):
    lab.configure(hosts={"sick": lab.host(preflight="echo no fabric; false"), "resting": lab.host()})
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.cli("hosts", "drain", "resting")
    assert lab.ask()["state"] == "error"
    assert lab.statuses() == {"lab": "error", "lab/app": "error"}
    assert "no fabric" in lab.summary() and "drained" in lab.summary()
    lab.site.cli("hosts", "resume", "resting")
    assert lab.ask()["state"] == "passed"


def test_a_queued_job_ends_when_its_only_host_is_drained_while_full(lab):
    lab.configure(jobs={"app": {"matrix": {"n": ["a", "b"]}, **GATED}})
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    started(lab)
    lab.site.cli("hosts", "drain", "here")
    wait_for(lambda: [job["state"] for job in lab.site.status(1)["jobs"]] == ["running", "error"],
             "the error")


def test_a_log_that_looks_like_a_hosts_fault_moves_the_job(lab):
    build = 'if [ $MPITALLY_HOST = one ]; then echo "ld: No space left on device"; exit 1; fi'
    lab.configure({"build": build, **PROGRAMS}, hosts={"one": lab.host(), "two": lab.host()})
    lab.branch({"a.t": PASS}, {"other": ""})
    run = lab.ask()
    assert (run["state"], run["jobs"][0]["host"]) == ("passed", "two")
    assert "benched" not in lab.site.cli("hosts").stdout


def test_a_push_cancels_the_old_head_and_cancel_stops_the_new_one(lab):
    lab.configure(GATED)
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    started(lab)
    lab.project.commit({"more": ""}, branch="work")
    lab.site.cli("comment", "work", "Pushed.")
    assert lab.site.wait_for_run(1)["state"] == "cancelled"
    started(lab, 2)
    assert lab.site.json("cancel", 2)["cancelled"]
    assert lab.site.wait_for_run(2)["state"] == "cancelled"
    wait_for(lambda: lab.statuses().get("lab/app") == "error", "the status")
    assert not lab.site.json("cancel", 2)["cancelled"]
    lab.site.cli("cancel", 9, expect=2)


def test_a_killed_daemon_picks_its_job_up_and_a_second_one_is_refused(lab):
    lab.configure(GATED)
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    started(lab)
    assert "already running" in lab.site.serve_until_idle(expect=2).stderr
    lab.site.stop(signal.SIGKILL)
    lab.open_gate()
    lab.site.serve_until_idle()
    assert [run["state"] for run in lab.site.status()["runs"]] == ["passed"]
    assert len(lab.lines("starts")) == 1


def test_sighup_takes_a_good_configuration_and_refuses_a_broken_one(lab):
    lab.configure()
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.start()
    lab.site.file.write_text("sight: lab\n")
    lab.site.daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "stays in force" in lab.site.logged(), "the refusal")
    lab.configure(jobs={"renamed": PROGRAMS})
    lab.site.daemon.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in lab.site.logged(), "the reload")
    lab.site.cli("comment", "work", "bot:retest")
    assert [job["name"] for job in lab.site.wait_for_run()["jobs"]] == ["renamed"]
    assert lab.site.stop() == 0


def test_a_conflict_is_reported_with_its_files(lab):
    lab.configure()
    lab.branch({"a.t": PASS, "notes": "one\n"}, {"notes": "two\n"})
    lab.project.commit({"notes": "three\n"})
    assert lab.ask()["state"] == "failed"
    assert "conflicts with main in notes" in lab.summary()
    assert lab.statuses()["lab"] == "failure"


def test_an_interrupted_or_killed_run_is_cancelled(lab):
    lab.configure(GATED)
    lab.project.commit({"a.t": PASS})
    for number, how in enumerate((signal.SIGINT, signal.SIGKILL), 1):
        running = subprocess.Popen([PROGRAM, "run", "-c", lab.site.file], cwd=lab.project.path)
        started(lab, number)
        running.send_signal(how)
        assert running.wait(timeout=120) != 0
    lab.open_gate()
    lab.site.cli("run", cwd=lab.project.path)
    assert [run["state"] for run in lab.site.status()["runs"]] == ["passed", "cancelled", "cancelled"]


def test_run_says_what_is_wrong_with_its_arguments(lab):
    lab.configure()
    lab.project.commit({"a.t": PASS})
    reports = lab.folder / "reports"
    lab.site.cli("run", "--junit", reports, cwd=lab.project.path)
    (reports / "other.xml").touch()
    lab.site.cli("run", "--junit", reports, "apq", cwd=lab.project.path, expect=2)
    assert [path.name for path in reports.iterdir()] == ["other.xml"]
    for args, words in [(["apq"], 'did you mean "app"'), (["--suite", "x"], "suite x"),
                        (["--source", "nowhere"], "not a folder"), (["--repeat", 0], "--repeat"),
                        (["--base", "nobranch"], "nobranch")]:
        done = lab.site.cli("run", *args, cwd=lab.project.path, expect=2)
        assert words in done.stderr


def test_run_says_at_once_that_bubblewrap_cannot_work(lab):
    lab.configure(hosts={"here": lab.host(sandbox=True)})
    lab.project.commit({"bwrap": fails("no permission")})
    done = lab.site.cli("run", cwd=lab.project.path, expect=None,
                        env={"PATH": f"{lab.project.path}:{os.environ['PATH']}"})
    assert done.returncode > 1 and "sandbox: false" in done.stderr
    assert not lab.site.state.exists()


def test_start_queues_a_run_of_the_head_that_was_read(lab):
    lab.configure(jobs={"app": PROGRAMS, "extra": {"automatic": False, **PROGRAMS}})
    head = lab.branch({"a.t": PASS}, {"other": ""})
    lab.ask()
    assert "#7" in lab.site.cli("start", "--pr", 7, expect=2).stderr
    lab.site.cli("start", "--pr", 1, "--sha", "0000000", expect=2)
    assert lab.site.json("start", "--pr", 1, "--sha", head[:7], "extra")["id"] == 2
    lab.site.serve_until_idle()
    assert lab.statuses()["lab/extra"] == "success"


def test_an_import_joins_the_report_and_a_second_one_replaces_it(lab, tmp_path):
    lab.configure()
    head = lab.branch({"a.t": PASS}, {"other": ""})
    lab.ask()
    log = tmp_path / "far.tap"
    arguments = ("import", "--pr", 1, "--sha", head, "--job", "far/cray", log)
    for line, state in (("not ok 1 - put", "failure"), ("ok 1 - put", "success")):
        log.write_text(f"1..1\n{line}\n")
        lab.site.cli(*arguments)
        lab.site.serve_until_idle()
        assert lab.statuses() == {"lab": state, "lab/app": "success", "lab/far/cray": state}
        assert "far/cray" in lab.summary()
    assert len(lab.site.status()["runs"]) == 2
    assert "far/cray" in lab.site.cli("history", "put").stdout
    log.write_text("1..2\nok 1 - put\n")
    assert lab.site.json(*arguments)["state"] == "failed"
    log.write_text("1..1\nok 1 - put\n")
    assert lab.site.json(*arguments, "--suite", "more")["state"] == "failed"
    run = lab.site.json(*arguments)
    assert run["state"] == "passed"
    assert [suite["name"] for suite in run["jobs"][0]["suites"]] == ["more", "tests"]


def test_a_replaced_import_leaves_no_notice_behind(lab, tmp_path):
    lab.configure()
    head = lab.branch({"a.t": PASS}, {"other": ""})
    lab.ask()
    (tmp_path / "far.tap").write_text("1..1\nok 1\n")
    for _ in range(2):
        lab.site.cli("import", "--pr", 1, "--sha", head, "--job", "far", tmp_path / "far.tap")
    with closing(sqlite3.connect(lab.site.state / "mpitally.db")) as database:
        assert database.execute("SELECT run_id FROM jenkins_triggers").fetchall() == [(3,)]


def test_an_import_alone_does_not_stand_for_the_sites_own_jobs(lab, tmp_path):
    lab.configure()
    head = lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.ask()
    (tmp_path / "far.tap").write_text("1..1\nok 1 - a\n")
    lab.site.cli("import", "--pr", 1, "--sha", head[:8], "--job", "far", tmp_path / "far.tap")
    lab.site.serve_until_idle()
    assert lab.statuses()["lab"] == "failure"


def test_serve_can_log_json(lab):
    lab.configure()
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.site.cli("comment", "work", "bot:retest")
    lines = map(json.loads, lab.site.serve_until_idle("--json").stderr.splitlines())
    assert "run 1 passed" in [line["message"] for line in lines]
