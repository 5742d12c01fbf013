"""Slurm hosts, against a private cluster of two nodes. The slow endings are in tests/soak."""
import signal

import pytest

from support.base import BUILD, wait_for
from support.faults import set_clock, start_with_own_clock
from support.remote import PASS, SPLIT_C, WORLD_C, assert_split_stacks
from support.site import results_of

QUICK = {"app": {"suites": {"tap": {"run": PASS}}}}
# A command gives up on an absent controller after this long.
impatient = pytest.mark.parametrize("slurm", ["MessageTimeout=3"], indirect=True)


@pytest.fixture
def cluster(slurm, remote):
    remote.site.env.update(slurm.env)
    return slurm


def fill(cluster, *options):
    """Takes both nodes, as another user's job would. Returns its id."""
    return cluster.run("sbatch", "--parsable", "-N2", "--exclusive", "-o/dev/null", *options,
                       "--wrap=sleep 1000")


def shown(remote):
    return remote.site.cli("status", 1, expect=None).stdout


@pytest.mark.parametrize("mpi, launcher", [("openmpi", "srun"), ("mpich", "srun"),
                                           ("openmpi", "mpirun.openmpi"), ("mpich", "mpiexec.mpich")])
def test_ranks_on_two_nodes_form_one_world_and_give_their_stacks(cluster, remote, mpi, launcher):
    recorded = (mpi, launcher) != ("openmpi", "srun")
    remote.configure({"hpc": cluster.host("--nodes=2", "--ntasks-per-node=2")}, {"app": {
        "setup": f"export MPICC=mpicc.{mpi} MPIEXEC={launcher}", "record": recorded,
        "build": f"echo $TMPDIR >{remote.path}/temporary; "
                 "$MPICC -g split.c -o split.x && $MPICC world.c -o world.x",
        "suites": {"world": {"programs": "world.sh", "ranks": [4]},
                   "split": {"programs": "split.x", "ranks": [4], "program_timeout": "8s"}}}},
        {"split.c": SPLIT_C, "world.c": WORLD_C,
         "world.sh": f"#!/bin/sh\nuname -n >>{remote.path}/nodes\nexec ./world.x\n"})
    run = remote.run()
    tests = {name: test for (*_, name), test in results_of(run).items()}
    assert [each["kind"] for each in tests["split.x"].get("diagnoses", [])] == ["deadlock"] * recorded
    assert_split_stacks(tests.pop("split.x"))
    assert {name: test["status"] for name, test in tests.items()} == {"world.sh": "passed"}
    assert remote.noted("nodes") == ["n1", "n1", "n2", "n2"]
    assert len(cluster.jobs()) == 1
    remote.assert_nothing_left(cluster)


def test_ranks_that_descend_from_slurm_are_tied_to_their_ctest_test(cluster, remote):
    remote.configure({"hpc": cluster.host("--nodes=2", "--ntasks-per-node=2")}, {"app": {
        "build": "mpicc.mpich -g split.c -o split.x", "suites": {"all": {"run": "ctest"}}}},
        {"split.c": SPLIT_C, "CTestTestfile.cmake":
         'add_test(hangs sh -c "srun --mpi=pmi2 -n 4 ./split.x")\nadd_test(fails false)\n'
         "add_test(next true)\n"})
    tests = {name: test for (*_, name), test in results_of(remote.run()).items()}
    assert_split_stacks(tests["hangs"])
    assert tests["next"]["status"] == "passed"
    remote.assert_nothing_left(cluster)


def test_a_job_through_a_login_node_survives_its_loss_and_a_killed_daemon(sshd, slurm, remote):
    remote.configure({"hpc": slurm.host(login=sshd, agent=str(BUILD / "mpitally-agent"))})
    remote.start()
    remote.wait_until_held()
    before = sshd.logins()
    sshd.restart()
    wait_for(lambda: sshd.logins() > before, "a new connection")
    remote.site.stop(signal.SIGKILL)
    remote.release()
    remote.site.start()
    assert remote.finish()["state"] == "passed"
    assert remote.noted("built") == remote.noted("held") == ["app"]
    assert list(slurm.jobs().values()) == ["COMPLETED"]
    remote.assert_nothing_left(slurm)


def test_time_in_the_queue_is_shown_and_is_not_test_time(cluster, remote):
    remote.configure({"hpc": cluster.host("--begin=now+1hour")}, {"app": {
        "build": "true", "build_timeout": "4s", "suites": {"tap": {"run": PASS, "timeout": "4s"}}}})
    remote.start()
    wait_for(lambda: "waiting in Slurm's queue (BeginTime)" in shown(remote), "the reason")
    wait_for(lambda: int(cluster.run("squeue", "-h", "-OPendingTime")) > 5, "a long wait")
    cluster.run("scontrol", "update", "job=1", "StartTime=now")
    assert remote.finish()["state"] == "passed"


def test_a_clock_that_jumps_ahead_takes_no_job_from_the_queue(cluster, remote):
    clock = remote.path / "clock"
    # Only the daemon's machine has the wrong time; Slurm would refuse its credentials.
    for command in ("sbatch", "squeue", "scancel"):
        cluster.wrap(command, f'echo x >>{remote.path}/{command}; exec env -u LD_PRELOAD "$real" "$@"')
    remote.configure({"hpc": cluster.host("--hold")}, QUICK)
    remote.site.cli("comment", "fix", "bot:retest")
    start_with_own_clock(remote.site, clock)
    wait_for(lambda: "waiting in Slurm's queue" in shown(remote), "the job to be queued")
    set_clock(clock, "+400d")
    remote.site.stop(signal.SIGKILL)
    looks = len(remote.noted("squeue"))
    start_with_own_clock(remote.site, clock)
    wait_for(lambda: len(remote.noted("squeue")) > looks + 1, "two more looks at the queue")
    assert not remote.noted("scancel")
    cluster.run("scontrol", "release", 1)
    assert remote.finish()["state"] == "passed"
    assert len(cluster.jobs()) == 1


@pytest.mark.parametrize("submits", ['"$real" "$@" >/dev/null', "true"])
def test_a_lost_reply_from_sbatch_leads_to_one_job(cluster, remote, submits):
    cluster.wrap("sbatch", f"""
        mkdir {remote.path}/once 2>/dev/null || exec "$real" "$@"
        {submits}
        echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv' >&2
        exit 1""")
    # In the queue, the job has not yet left a trace in its folder.
    other = fill(cluster)
    remote.configure({"hpc": cluster.host()}, QUICK)
    remote.start()
    wait_for(lambda: "waiting in Slurm's queue" in shown(remote), "the job to be found")
    cluster.run("scancel", other)
    assert remote.finish()["state"] == "passed"
    assert len(cluster.jobs()) == 2


def test_a_daemon_that_dies_while_sbatch_runs_does_not_submit_again(cluster, remote):
    cluster.wrap("sbatch", f'"$real" "$@"; until [ -e {remote.path}/go ]; do sleep 0.1; done')
    remote.configure({"hpc": cluster.host("--hold")}, QUICK)
    remote.start()
    wait_for(cluster.jobs, "the job")
    remote.site.stop(signal.SIGKILL)
    remote.site.start()
    remote.release()
    wait_for(lambda: "waiting in Slurm's queue" in shown(remote), "the job to be found")
    cluster.run("scontrol", "release", 1)
    assert remote.finish()["state"] == "passed"
    assert len(cluster.jobs()) == 1


def test_a_job_on_one_node_can_be_sandboxed(cluster, remote):
    remote.configure({"hpc": cluster.host(sandbox=True)}, {"app": {"suites": {"tap": {
        "run": f'test "$(uname -n)" = n1 && ! test -e {cluster.path}/munge.sock && {{ {PASS}; }}'
    }}}})
    assert remote.run()["state"] == "passed"
    remote.assert_nothing_left(cluster)


@pytest.mark.parametrize("option, settings, cause", [
    ("--partition=absent", {}, "invalid partition"),
    ("--nodes=3", {}, "can never start (Partition"),
    ("--nodes=2", {"sandbox": True}, "several nodes cannot be sandboxed"),
    ("--hold", {"queue_timeout": "1s"}, "still in the queue after 1 s")])
def test_a_job_that_cannot_start_ends_with_the_cause(cluster, remote, option, settings, cause):
    remote.configure({"hpc": cluster.host(option, **settings)}, QUICK)
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and cause in job["message"]
    remote.assert_nothing_left(cluster)


@pytest.mark.parametrize("where", ["mpitally", "slurm"])
@pytest.mark.parametrize("queued", [False, True])
def test_a_cancel_on_either_side_ends_both(cluster, remote, where, queued):
    # The harness claims success when it is told to stop, on every node.
    tidy = f"trap 'exit 0' TERM; {remote.hold}"
    remote.configure({"hpc": cluster.host("--nodes=2", *["--hold"] * queued)},
                     {"app": {"suites": {"tap": {"run": f"{PASS}; srun -N2 sh hold.sh; true"}}}},
                     {"hold.sh": tidy})
    remote.start()
    wait_for(cluster.jobs, "the job") if queued else remote.wait_until_held(2)
    remote.site.cli("cancel", 1) if where == "mpitally" else cluster.run("scancel", 1)
    assert remote.finish()["state"] == "cancelled"
    assert len(cluster.jobs()) == 1
    remote.assert_nothing_left(cluster)


def test_other_nodes_are_swept_though_the_daemon_restarts_after_an_scancel(cluster, remote):
    remote.configure({"hpc": cluster.host("--nodes=2")},
                     {"app": {"suites": {"tap": {"run": "srun -N2 sh hold.sh"}}}}, {"hold.sh": remote.hold})
    cleaning, restarted = remote.path / "cleaning", remote.path / "restarted"
    cluster.wrap("sbatch", f'case "$*" in *-sweep*) [ -e {restarted} ] || {{ touch {cleaning}; '
                           f'until [ -e {restarted} ]; do sleep 0.05; done; exit 1; }}; esac; '
                           'exec "$real" "$@"')
    remote.start()
    remote.wait_until_held(2)
    cluster.run("scancel", 1)
    wait_for(cleaning.exists, "the cleaning to start")
    remote.site.stop()
    restarted.touch()
    remote.site.serve_until_idle()
    remote.assert_nothing_left(cluster)


def lose_node(cluster):
    cluster.run("scontrol", "update", "node=n2", "state=down", "reason=test")
    # It may have come back by itself already.
    cluster.run("scontrol", "update", "node=n2", "state=resume", check=False)


def preempt(cluster):
    urgent = fill(cluster, "--partition=urgent")
    wait_for(lambda: cluster.jobs()[1] == "PREEMPTED", "the pre-emption")
    cluster.run("scancel", urgent)


def forget(cluster):
    cluster.stop("controller", kill=True)
    cluster.start_controller(forget=True)


@pytest.mark.parametrize("mishap, cause", [(lose_node, "lost a node"), (preempt, "was pre-empted"),
                                           (forget, "has forgotten")])
def test_a_job_that_slurm_ends_is_a_failed_try_and_is_run_anew(cluster, remote, mishap, cause):
    remote.configure({"hpc": cluster.host("--nodes=2")})
    remote.start()
    remote.wait_until_held()
    mishap(cluster)
    remote.wait_until_held(2)
    assert cause in shown(remote)
    remote.release()
    assert remote.finish()["state"] == "passed"
    assert remote.noted("built") == ["app", "app"]
    remote.assert_nothing_left(cluster)


@impatient
def test_a_job_runs_on_while_the_controller_is_away(cluster, remote):
    cluster.wrap("squeue", f'"$real" "$@" || {{ touch {remote.path}/missed; exit 1; }}')
    remote.configure({"hpc": cluster.host()})
    remote.start()
    remote.wait_until_held()
    cluster.stop("controller")
    wait_for((remote.path / "missed").exists, "the outage to be noticed")
    remote.release()
    assert remote.site.wait_for_run()["state"] == "passed"
    cluster.start_controller()
    remote.finish()
    assert remote.noted("built") == ["app"]
    remote.assert_nothing_left(cluster)
