"""ssh hosts, against a private sshd."""
import os
import signal

import pytest

from support.base import BUILD, need, wait_for
from support.remote import PASS, SPLIT_C, WORLD_C, assert_split_stacks
from support.site import results_of

AGENT = str(BUILD / "mpitally-agent")
QUICK = {"app": {"suites": {"tap": {"run": PASS}}}}


def assert_ran_once_and_passed(remote, run):
    assert run["state"] == "passed", run
    assert sorted(name for *_, name in results_of(run)) == ["after", "before"]
    assert remote.noted("built") == remote.noted("held") == ["app"]
    remote.assert_nothing_left()


def test_the_agent_is_compiled_once_and_one_connection_serves_all_jobs(sshd, remote):
    # A greeting from a login script must not be taken for an answer.
    (sshd.home / ".bashrc").write_text("printf 'Welcome'; echo 'Quota low' >&2\n")
    host = sshd.host(slots=4)
    del host["workdir"]
    remote.configure({"far": host}, {"app": {
        "matrix": {"cell": ["a", "b", "c", "d"]}, "build": "test -x run.sh && git rev-parse HEAD",
        "suites": {"tap": {"run": './run.sh && test -n "$SSH_CONNECTION"'}}}},
        {"run.sh": f"#!/bin/sh\n{PASS}\n"})
    before = sshd.logins()

    run = remote.run()
    assert [(job["host"], job["state"]) for job in run["jobs"]] == [("far", "passed")] * 4
    assert sshd.logins() - before == 1
    [agent] = sshd.home.glob(".cache/mpitally/agents/*/mpitally-agent")
    assert (agent.parent / "libmpitally-recorder.so").exists()
    made = agent.stat().st_ino
    assert remote.run()["state"] == "passed"
    assert agent.stat().st_ino == made
    assert not list(sshd.home.glob(".cache/mpitally/jobs/*"))


def test_a_configuration_meant_for_a_person_does_not_get_in_the_way(sshd, remote):
    with (sshd.path / "client").open("a") as client:
        client.write("RemoteCommand tmux attach\nRequestTTY force\nStdinNull yes\nSessionType none\n"
                     "ForkAfterAuthentication yes\nIgnoreUnknown UseKeychain\nUseKeychain yes\n")
    remote.configure({"far": sshd.host(agent=AGENT)}, QUICK)
    assert remote.run()["state"] == "passed"


@pytest.mark.parametrize("shell", ["bash", "tcsh"])
def test_shell_characters_stay_text_under_any_login_shell(sshd, remote, shell):
    need(shell)
    sshd.settings = f'ForceCommand exec {shell} -c "$SSH_ORIGINAL_COMMAND"'
    sshd.restart()
    odd = "it's $(x) \\ 100% é!"
    remote.configure({"far": sshd.host(agent=AGENT, workdir=f"~/{odd}", env={"ODD": odd + "\n."})},
                     {"app": {"build": f'printf "%s|" "$ODD" "$PWD" >{remote.path}/seen'}})
    assert remote.run()["state"] == "passed"
    assert (remote.path / "seen").read_text().startswith(f"{odd}\n.|{sshd.home}/{odd}/jobs/")


def test_a_job_survives_a_dropped_connection_a_new_sshd_and_a_killed_daemon(sshd, remote):
    remote.configure({"far": sshd.host(agent=AGENT)})
    remote.start()
    remote.wait_until_held()
    for mishap in (sshd.relay.drop, sshd.restart):
        before = sshd.logins()
        mishap()
        wait_for(lambda: sshd.logins() > before, "a new connection")
    remote.site.stop(signal.SIGKILL)
    sshd.relay.drop()
    remote.release()
    remote.site.start()
    assert_ran_once_and_passed(remote, remote.finish())


def test_a_tree_that_was_cut_off_on_its_way_is_sent_again(sshd, remote):
    data = os.urandom(1 << 20).hex()
    remote.configure({"far": sshd.host(agent=AGENT)}, {"app": {
        "build": f"{remote.note('built')}; test $(wc -c <big) = {len(data)} && git fsck"}},
        {"big": data})
    sshd.relay.drop_after_bytes = 500_000
    assert remote.run()["state"] == "passed"
    assert sshd.relay.drop_after_bytes is None
    assert remote.noted("built") == ["app"]


def test_a_cancel_leaves_nothing_on_the_host(sshd, remote):
    remote.configure({"far": sshd.host(agent=AGENT)})
    remote.start()
    remote.wait_until_held()
    assert remote.leftovers()
    remote.site.cli("cancel", 1)
    assert remote.finish()["state"] == "cancelled"
    remote.assert_nothing_left()


def test_a_host_that_falls_silent_loses_its_job_and_is_cleaned_once_back(sshd, remote):
    remote.configure({"far": sshd.host(agent=AGENT, lost_timeout="3s"),
                      "here": {"kind": "local", "sandbox": False}})
    remote.probe_often()
    remote.start()
    remote.wait_until_held()
    sshd.relay.fall_silent()
    remote.wait_until_held(2)
    remote.release()
    run = remote.site.wait_for_run()
    assert (run["state"], run["jobs"][0]["host"]) == ("passed", "here")
    assert "far" in remote.site.cli("status", 1).stdout
    sshd.relay.come_back()
    remote.assert_nothing_left()


@pytest.mark.parametrize("fault, cause", [
    ("key", "Permission denied"), ("host key", "Host key verification failed"),
    ("workdir", "cannot use the workdir"), ("agent", "/no/agent is not a program"),
    ("compiler", "cannot install the agent: cc: broken")])
def test_a_host_that_cannot_be_used_ends_the_job_with_the_cause(sshd, remote, fault, cause):
    host = sshd.host()
    if fault == "key":
        (sshd.path / "id.pub").write_text("")
    elif fault == "host key":
        (sshd.path / "known").write_text("")
    elif fault == "compiler":
        for name in ("cc", "gcc", "clang"):
            (sshd.home / name).write_text("#!/bin/sh\necho 'cc: broken'; exit 1\n")
            (sshd.home / name).chmod(0o755)
        host["env"] = {"PATH": f"{sshd.home}:/usr/bin:/bin"}
    else:
        host[fault] = {"workdir": "/dev/null/ci", "agent": "/no/agent"}[fault]
    remote.configure({"far": host}, QUICK)
    [job] = remote.run()["jobs"]
    assert job["state"] == "error"
    assert cause in job["message"]


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_deadlock_comes_back_as_stacks_and_leaves_nothing(sshd, remote, mpi):
    remote.configure({"far": sshd.host(agent=AGENT)}, {"app": {
        "setup": f"export MPICC=mpicc.{mpi} MPIEXEC=mpiexec.{mpi}",
        "build": f"echo $TMPDIR >{remote.path}/temporary; "
                 "$MPICC -g split.c -o split.x && $MPICC world.c -o world.x",
        "suites": {"world": {"programs": "world.x", "ranks": [2]},
                   "split": {"programs": "split.x", "ranks": [4], "program_timeout": "8s"}}}},
        {"split.c": SPLIT_C, "world.c": WORLD_C})
    tests = {suite: test for (_, suite, *_), test in results_of(remote.run()).items()}
    assert tests["world"]["status"] == "passed"
    assert_split_stacks(tests["split"])
    remote.assert_nothing_left()
