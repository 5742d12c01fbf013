"""Scenes for the fault tests, which CI plays briefly and `make soak` at length."""
import glob
import os
import random
import signal
import time
from pathlib import Path

import pytest

from support.base import PROGRAM, SANITIZED, wait_for
from support.lab import PASS, PROGRAMS, fails, verdicts
from support.stand_in.world import MAINTAINER, STRANGER

NOTED = {"build": 'echo "$MPITALLY_RUN $MPITALLY_SIDE" >>"$LAB/builds"', **PROGRAMS}
MAIN = {"bug.t": PASS, "old.t": fails("extent is 16"), "fine.t": PASS}


def faketime(**settings):
    """The environment of a process whose clocks libfaketime sets."""
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not library:
        pytest.skip("libfaketime is not installed")
    return {"LD_PRELOAD": library[0], "NO_FAKE_STAT": "1", **settings}


def wall_clock_from(file):
    """The file holds an offset, such as +400d. The monotonic clock is left alone."""
    return faketime(FAKETIME_TIMESTAMP_FILE=str(file), FAKETIME_NO_CACHE="1",
                    FAKETIME_DONT_FAKE_MONOTONIC="1")


def set_clock(file, offset):
    """For wall_clock_from, which must never find the file empty."""
    file.with_suffix(".next").write_text(offset)
    file.with_suffix(".next").rename(file)


def start_with_own_clock(site, file):
    """Starts the daemon, and so its children, on a wall clock that set_clock can move."""
    if not file.exists():
        set_clock(file, "+0")
    usual = site.env
    site.env = {**usual, **wall_clock_from(file)}
    site.start()
    site.env = usual


def open_and_approve(github, lab, branch, change):
    lab.project.commit(change, branch=branch)
    pull = github.open_pull(branch=branch, by=STRANGER)
    return pull, pull.comment(f"bot:retest sha={lab.project.git('rev-parse', branch)}", by=MAINTAINER)


def crash_the_daemon_at(point, github, lab):
    """One command's whole way, with a crash at that durable step. Returns whether there was one."""
    lab.project.commit(MAIN)
    github.attach(lab.site, {"app": NOTED}, top={"hosts": {"here": lab.host()}}, retries=1)
    pull, asked = open_and_approve(github, lab, "work", {"bug.t": fails()})

    lab.site.program = SANITIZED
    first = lab.site.serve_until_idle(
        env={"MPITALLY_CRASH_AT": str(point), "MPITALLY_CRASH_IN": "serve"}, expect=None)
    assert first.returncode in (0, -signal.SIGKILL), first.stderr
    lab.site.program = PROGRAM
    lab.site.serve_until_idle()

    assert len(lab.site.status()["runs"]) == 1
    assert verdicts(lab.site.status(1)) == {"bug.t": "new", "old.t": "base"}
    assert lab.lines("builds") == ["1 head", "1 base"]
    assert pull.statuses() == {"lab": "failure", "lab/app": "failure"}
    assert len(github.sent("POST", r"/issues/\d+/comments$")) == 1
    assert "1 new failure" in pull.summary() and asked.reactions
    return first.returncode != 0


def processes_of(lab):
    """Collectors and agents that work in this site's own state folder, by process id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text(errors="replace").split("\0")
        except OSError:
            continue
        ours = any(word.startswith(f"{lab.site.state}/") for word in words[1:])
        if ours and (words[0].endswith("mpitally-agent") or words[1:2] == ["collect"]):
            found[int(folder.name)] = words
    return found


def kill_at_random(github, lab, pulls, kills, seed):
    """SIGKILLs under load. A job may end as an error when its agent is lost twice, never wrongly."""
    chance = random.Random(seed)
    lab.project.commit(MAIN)
    github.limits_writes = False
    github.attach(lab.site, {"app": NOTED}, top={"hosts": {"here": lab.host(slots=3)}},
                  forge={"writes_per_hour": 0})
    buggy = [number % 2 == 0 for number in range(pulls)]
    opened = [open_and_approve(github, lab, f"b{number}",
                               {"x": str(number), **({"bug.t": fails()} if bug else {})})[0]
              for number, bug in enumerate(buggy)]
    lab.site.start()
    wait_for(lambda: lab.lines("builds"), "the first build")
    agents_killed = 0
    for _ in range(kills):
        time.sleep(chance.uniform(0, 0.2))  # when the fault strikes; nothing waits on it
        targets = processes_of(lab)
        if not targets or chance.random() < 0.3:
            lab.site.stop(signal.SIGKILL)
            lab.site.start()
            continue
        target = chance.choice(sorted(targets))
        agents_killed += targets[target][0].endswith("agent")
        try:
            os.kill(target, signal.SIGKILL)
        except ProcessLookupError:
            pass
    lab.site.stop()
    lab.site.serve_until_idle(timeout=900)

    assert len(lab.site.json("status", "--limit", 1000)["runs"]) == pulls
    for pull, bug in zip(opened, buggy):
        states = set(pull.statuses().values())
        assert states in ([{"failure"}, {"error"}] if bug else [{"success"}, {"error"}, {"failure"}])
        assert bug or states != {"failure"} or agents_killed, "an innocent one is red for no reason"
        assert pull.summary()
    assert len(github.sent("POST", r"/issues/\d+/comments$")) == pulls
    builds = lab.lines("builds")
    assert len(builds) - len(set(builds)) <= agents_killed
    wait_for(lambda: not processes_of(lab), "every process to end")
