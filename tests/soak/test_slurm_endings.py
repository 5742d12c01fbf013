"""The endings of a Slurm job that take Slurm a minute or so to notice."""
import signal

import pytest

from support.base import wait_for
from support.remote import PASS


def start_held(slurm, remote, *sbatch, **settings):
    remote.site.env.update(slurm.env)
    remote.configure({"hpc": slurm.host(*sbatch, **settings)})
    remote.start()
    remote.wait_until_held()


def assert_run_anew(slurm, remote, cause):
    wait_for(lambda: len(remote.noted("held")) == 2, "the second try", timeout=300)
    assert cause in remote.site.cli("status", 1).stdout
    remote.release()
    assert remote.finish()["state"] == "passed"
    assert remote.noted("built") == ["app", "app"]
    remote.assert_nothing_left(slurm)


def test_a_job_that_reaches_its_time_limit_is_not_a_pass(slurm, remote):
    start_held(slurm, remote, "--time=1")
    assert_run_anew(slurm, remote, "reached its time limit of 1:00")


def test_a_suspended_job_is_given_up_before_its_tests_can_time_out(slurm, remote):
    start_held(slurm, remote)
    slurm.run("scontrol", "suspend", 1)
    assert_run_anew(slurm, remote, "was suspended")


@pytest.mark.parametrize("slurm", ["SlurmdTimeout=10"], indirect=True)
def test_a_node_that_dies_silently_is_not_a_pass(slurm, remote):
    start_held(slurm, remote, "--nodes=2")
    slurm.stop("n2", kill=True)
    wait_for(lambda: slurm.jobs()[1] != "RUNNING", "Slurm to miss the node", timeout=300)
    slurm.start_node("n2")
    assert_run_anew(slurm, remote, "lost a node")


@pytest.mark.parametrize("slurm", ["MinJobAge=2"], indirect=True)
def test_a_cancel_is_understood_after_slurm_has_forgotten_the_job(slurm, remote):
    start_held(slurm, remote)
    remote.site.stop(signal.SIGKILL)
    slurm.run("scancel", 1)
    wait_for(lambda: not slurm.jobs(), "Slurm to forget the job", timeout=300)
    remote.site.start()
    assert remote.finish()["state"] == "cancelled"
    remote.assert_nothing_left(slurm)


@pytest.mark.parametrize("slurm", ["MessageTimeout=3"], indirect=True)
def test_a_controller_that_stays_away_ends_a_queued_job_as_an_error(slurm, remote):
    remote.site.env.update(slurm.env)
    remote.configure({"hpc": slurm.host("--hold", lost_timeout="5s")},
                     {"app": {"suites": {"tap": {"run": PASS}}}})
    remote.start()
    wait_for(slurm.jobs, "the job")
    slurm.stop("controller")
    [job] = remote.site.wait_for_run(timeout=600)["jobs"]
    assert job["state"] == "error" and "controller" in job["message"]
    remote.site.stop()
