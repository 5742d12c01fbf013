"""Hosts of kind batch, against task-spooler and against Slurm."""
import os
import signal
import subprocess

import pytest
import yaml

from support.base import BUILD, ROOT, mpitally, wait_for
from support.remote import PASS
from support.spooler import QUERY, SUBMIT

QUICK = {"app": {"suites": {"tap": {"run": PASS}}}}


def shown(remote):
    return remote.site.cli("status", 1, expect=None).stdout


def test_a_job_waits_in_the_queue_and_runs_once_through_a_killed_daemon(spooler, remote):
    # A script's own files are beside the configuration, and it may say more than the id.
    remote.configure({"hpc": spooler.host(submit=f"echo Submitting; {SUBMIT}; echo", query="sh ./ask")})
    (remote.site.path / "ask").write_text(QUERY)
    spooler.fill()
    remote.start()
    wait_for(lambda: "queue (behind another job)" in shown(remote), "the reason")
    spooler.free()
    remote.wait_until_held()
    remote.site.stop(signal.SIGKILL)
    remote.release()
    remote.site.start()
    assert remote.finish()["state"] == "passed"
    assert remote.noted("built") == remote.noted("held") == ["app"]
    assert spooler.states() == ["finished", "finished"]
    remote.assert_nothing_left()


def test_the_scripts_run_on_a_login_node_and_an_id_stays_text(sshd, spooler, remote):
    odd = "ƒ $(touch odd) '"
    remote.configure({"hpc": spooler.host(
        address=sshd.address, ssh_options=sshd.options, agent=str(BUILD / "mpitally-agent"),
        env={**spooler.env, "ODD": odd}, sandbox=True,
        submit=f'[ -n "$SSH_CONNECTION" ] && echo "$ODD$({SUBMIT})"',
        query=f'echo "$MPITALLY_BATCH_ID" >{remote.path}/id; '
              f'MPITALLY_BATCH_ID=${{MPITALLY_BATCH_ID#"$ODD"}}; {QUERY}')}, QUICK)
    assert remote.run()["state"] == "passed"
    assert (remote.path / "id").read_text() == f"{odd}0\n"
    remote.assert_nothing_left()


@pytest.mark.parametrize("queued", [False, True], ids=["starts at once", "starts later"])
def test_a_job_whose_id_was_lost_does_nothing(spooler, remote, queued):
    remote.configure({"hpc": spooler.host(
        submit=f"if mkdir {remote.path}/once; then WHO=lost {SUBMIT} >/dev/null; exit 1; fi; "
               f"WHO=known {SUBMIT}")},
        {"app": {"build": f"echo $WHO >>{remote.path}/built", "suites": {"tap": {"run": PASS}}}})
    if queued:
        spooler.fill()
    remote.start()
    wait_for(lambda: len(spooler.states()) == 2 + queued, "the second submission")
    spooler.free()
    run = remote.finish()
    assert run["state"] == "passed" and remote.noted("built") == ["known"]
    assert spooler.states() == ["finished"] * (2 + queued)


def test_a_job_that_starts_in_the_moment_of_its_acceptance_runs(spooler, remote):
    # Between its two reads of a file, this cat lets the submission end.
    cat = remote.path / "cat"
    cat.write_text('#!/bin/sh\nexec <"$1"; dd bs=1k count=1 status=none; touch "$0.read"\n'
                   'until grep -q accepted "$1"; do sleep 0.05; done; exec /bin/cat\n')
    cat.chmod(0o755)
    remote.configure({"hpc": spooler.host(
        submit=f"PATH={remote.path}:$PATH {SUBMIT}; until rm {cat}.read; do sleep 0.05; done")}, QUICK)
    assert remote.run()["state"] == "passed"
    assert spooler.states() == ["finished"]


def test_a_daemon_that_dies_while_submit_runs_does_not_submit_again(spooler, remote):
    remote.configure({"hpc": spooler.host(
        submit=f"{SUBMIT}; {remote.note('sent')}; until [ -e {remote.path}/go ]; do sleep 0.1; done")}, QUICK)
    remote.start()
    wait_for((remote.path / "sent").exists, "the submission")
    remote.site.stop(signal.SIGKILL)
    remote.site.start()
    remote.release()
    assert remote.finish()["state"] == "passed"
    assert spooler.states() == ["finished"]


def test_a_job_runs_to_its_end_while_the_query_fails(spooler, remote):
    remote.configure({"hpc": spooler.host(query=f"touch {remote.path}/missed; exit 255")})
    remote.start()
    remote.wait_until_held()
    wait_for((remote.path / "missed").exists, "the outage to be noticed")
    remote.release()
    assert remote.finish()["state"] == "passed"
    remote.assert_nothing_left()


@pytest.mark.parametrize("settings, cause", [
    ({"queue_timeout": "1s"}, "still in the queue after 1 s"),
    ({"submit": "echo 'no such queue' >&2; exit 255"}, "the submit script failed: no such queue"),
    ({"submit": "true", "lost_timeout": "1s"}, "it printed no id"),
    ({"query": "echo PD", "lost_timeout": "1s"}, 'printed "PD", not pending, running or ended'),
    ({"query": "echo ended held by the operator"}, "without starting the agent: held by the operator")])
def test_a_job_that_cannot_start_ends_with_the_cause_and_leaves_the_queue(spooler, remote, settings, cause):
    spooler.fill()
    remote.configure({"hpc": spooler.host(**settings)}, QUICK)
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and cause in job["message"]
    assert spooler.states() == ["running"]
    remote.assert_nothing_left()


def test_a_job_that_is_only_said_to_run_is_given_up(spooler, remote):
    ended = f"{remote.path}/ended-$MPITALLY_BATCH_NAME"
    remote.configure({"hpc": spooler.host(submit="echo 7", cancel=f"touch {ended}", queue_timeout="1s",
                                          query=f"test -e {ended} && echo ended || echo running")}, QUICK)
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and "its agent has not started in 1 s" in job["message"]
    remote.assert_nothing_left()


def test_a_job_that_the_system_ends_is_run_anew_and_a_cancel_ends_that(spooler, remote):
    # The harness claims success when it is told to stop.
    remote.configure({"hpc": spooler.host()}, {"app": {"suites": {"tap": {
        "run": f"{PASS}; trap 'exit 0' TERM; {remote.hold}"}}}})
    remote.start()
    remote.wait_until_held()
    spooler.run("-k", 0)
    remote.wait_until_held(2)
    assert "batch job 0 ended before its work was done" in shown(remote)
    remote.site.cli("cancel", 1)
    assert remote.finish()["state"] == "cancelled"
    assert spooler.states() == ["finished", "finished"]
    remote.assert_nothing_left()


@pytest.mark.parametrize("sandbox, state", [(False, "passed"), (True, "error")])
def test_slurm_serves_too_and_several_nodes_are_never_sandboxed(slurm, remote, sandbox, state):
    remote.configure({"hpc": {
        "kind": "batch", "workdir": str(slurm.workdir), "env": slurm.env, "sandbox": sandbox,
        "submit": 'sbatch --parsable -N2 -o /dev/null "$MPITALLY_BATCH_SCRIPT"',
        "query": 'case $(squeue -h -j "$MPITALLY_BATCH_ID" -o %t) in PD) echo pending ;; R) echo running ;;'
                 "*) echo ended ;; esac",
        "cancel": 'scancel "$MPITALLY_BATCH_ID"'}},
        {"app": {"suites": {"tap": {"run": f"srun -N2 uname -n >{remote.path}/nodes; {PASS}"}}}})
    [job] = remote.run()["jobs"]
    assert job["state"] == state
    assert "cannot be sandboxed" in job["message"] if sandbox else remote.noted("nodes") == ["n1", "n2"]
    remote.assert_nothing_left(slurm)


def test_a_script_that_is_missing_is_named(tmp_path):
    (tmp_path / "mpitally.yml").write_text("hosts: {hpc: {kind: batch, submit: a, cancel: b}}")
    assert 'needs the key "query"' in mpitally("check", "--offline", cwd=tmp_path, expect=2).stderr


@pytest.mark.parametrize("system, command, answers", [
    ("flux", "flux", {"echo SCHED": "pending", "echo RUN": "running", "echo INACTIVE COMPLETED": "ended",
                      "echo INACTIVE CANCELED": "ended cancelled", "exit 1": None, "true": None}),
    ("grid-engine", "qstat", {"echo 7 0.5 n u qw": "pending", "echo 7 0.5 n u r": "running",
                              "echo 77 0.5 n u r": "ended", "exit 1": None}),
    ("pbs", "qstat", {"echo '    job_state = Q'": "pending", "echo '    job_state = R'": "running",
                      "exit 35": "ended", "exit 153": "ended", "exit 255": None, "true": None})])
def test_the_examples_load_and_read_the_answers_that_the_manuals_give(tmp_path, system, command, answers):
    example = yaml.safe_load((ROOT / f"configs/batch/{system}.yml").read_text())
    (tmp_path / "mpitally.yml").write_text(yaml.safe_dump(
        {**example, "repos": {"a/b": {"jobs": {"a": {"build": "make"}}}}}))
    mpitally("check", "--offline", cwd=tmp_path)
    for script, state in answers.items():
        (tmp_path / command).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / command).chmod(0o755)
        done = subprocess.run(["sh", "-c", example["hosts"]["cluster"]["query"]], text=True,
                              capture_output=True,
                              env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "MPITALLY_BATCH_ID": "7"})
        assert (done.stdout.strip() if done.returncode == 0 else None) == state, script
