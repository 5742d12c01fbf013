"""The spare checkout and the collector are started before their turn. What can befall them until then."""
import fcntl
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.base import wait_for
from support.faults import processes_of
from support.lab import GATE, PASS, PROGRAMS, fails, verdicts

GATED = {"build": f'echo $MPITALLY_RUN >>"$LAB/starts"; {GATE}', **PROGRAMS}


@contextmanager
def checkouts_held(lab):
    [path] = lab.site.state.glob("mirrors/*/lock")
    with path.open("r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield


def children(lab, command):
    """The ids of the daemon's own children that run this command."""
    daemon = lab.site.daemon.pid
    found = []
    for child in Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split():
        try:
            if Path(f"/proc/{child}/cmdline").read_text().split("\0")[1:2] == [command]:
                found.append(int(child))
        except OSError:
            pass
    return found


def assert_second_run_fails_once(lab):
    assert verdicts(lab.site.wait_for_run(2)) == {"a.t": "unknown"}
    assert lab.lines("starts") == ["1", "2"] and len(lab.site.status(2)["jobs"][0]["attempts"]) == 1
    wait_for(lambda: lab.statuses("bad") == {"lab": "failure", "lab/app": "failure"}, "the statuses")


@pytest.fixture
def busy(lab):
    """A daemon whose one slot is held by run 1."""
    lab.configure(GATED, compare_base=False, retries=0, hosts={"here": lab.host(slots=1)})
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.project.commit({"a.t": fails()}, branch="bad")
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: lab.lines("starts"), "the first build")


@pytest.mark.parametrize("event", ["killed", "restart", "reload", "cancel"])
def test_a_collector_that_waits_for_its_tree_runs_the_job_at_most_once(lab, busy, event):
    [first] = children(lab, "collect")
    lab.site.cli("comment", "bad", "bot:retest")
    wait_for(lambda: len(runs := lab.site.status()["runs"]) == 2 and runs[0]["merged"], "the merge")
    with checkouts_held(lab):
        lab.open_gate()
        [early] = wait_for(lambda: set(children(lab, "collect")) - {first}, "the collector")
        if event == "killed":
            os.kill(early, signal.SIGKILL)
        elif event == "restart":
            lab.site.stop(signal.SIGKILL)
            lab.site.start()
        elif event == "reload":
            lab.site.daemon.send_signal(signal.SIGHUP)
            wait_for(lambda: "reloaded" in lab.site.logged(), "the reload")
        else:
            lab.site.cli("cancel", 2)
            wait_for(lambda: lab.statuses("bad").get("lab/app") == "error", "the status")
            wait_for(lambda: not children(lab, "checkout"), "the checkout to be stopped")
    if event != "cancel":
        assert_second_run_fails_once(lab)
    wait_for(lambda: not processes_of(lab), "every process to end")
    assert event != "cancel" or lab.lines("starts") == ["1"]


def test_checkouts_that_are_killed_with_their_spare_only_delay(lab, busy):
    with checkouts_held(lab):
        lab.site.cli("comment", "bad", "bot:retest")
        wait_for(lambda: len(children(lab, "checkout")) == 2, "the checkout and the spare")
        for child in children(lab, "checkout"):
            os.kill(child, signal.SIGKILL)
        lab.open_gate()
    assert_second_run_fails_once(lab)
    wait_for(lambda: not children(lab, "checkout"), "no spare to be left")
