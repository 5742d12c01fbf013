"""One daemon through an outage of SOAK_OUTAGE_MINUTES (70), with its usual poll and write gap. Its
clocks, the monotonic one too, and the forge's run SPEED times as fast as the real one."""
import re
import time
from datetime import datetime

import pytest

from support.base import wait_for
from support.commands import only_reply, runs
from support.faults import faketime
from support.usage import size_setting

MINUTES = size_setting("OUTAGE_MINUTES", 70)
SPEED = 100
GREEN = {"lab": "success", "lab/app": "success"}
# No deadline may pass only because this machine is slow.
PATIENT = {"timeout": "10h", "fetch_timeout": "10h"}
GATED = {"app": {"suites": {"tap": {"timeout": "100h", "run": (
    'echo >>"$LAB/starts"; until [ -e "$LAB/go" ]; do sleep 5; done; echo 1..1; echo ok 1')}}}}
# The poll and the login; and for each of two runs, two statuses, a comment and a check run.
WAITING = 2 + 2 * 4
# Before the waits between the tries of one thing have grown to a minute.
EARLY_TRIES = 10


def start_fast(github, site):
    then, start = github.now(), time.monotonic()
    github.now = lambda: then + int((time.monotonic() - start) * SPEED)
    site.env = faketime(FAKETIME=f"+0 x{SPEED}", FAKETIME_DONT_FAKE_MONOTONIC="0")
    site.start()
    site.env = {}


def let_pass(github, minutes):
    end = github.now() + 60 * minutes
    wait_for(lambda: github.now() >= end, timeout=120 + 60 * minutes / SPEED)


def logged_at(site, words):
    stamp = re.search(rf"^(\S+)Z .*{words}", site.logged(), re.M)[1]
    return datetime.fromisoformat(stamp).timestamp()


@pytest.mark.parametrize("how", [503, "drop"])
def test_an_hour_without_the_forge_only_delays(github, lab, how):
    site = lab.site
    github.use_app()
    github.repo.private, github.limits_writes = True, False
    github.attach(site, GATED, top={"hosts": {"here": lab.host(slots=3)}},
                  forge={"poll": None, "write_gap": None, **PATIENT})
    running, asked = github.open_pull("running"), github.open_pull("asked", title="[skip ci]")
    start_fast(github, site)
    wait_for(lambda: lab.lines("starts") and running.summary(), "the first job")
    github.git_is_down = True
    unfetched = github.open_pull("unfetched")
    wait_for(unfetched.summary, "the second run")

    with github.lock:
        github.fail(None, "", how, times=None)
        began, before = github.now(), len(github.requests)
    lab.open_gate()
    assert site.wait_for_run(1)["state"] == "passed"
    command = asked.comment("bot:retest bot:label:bug bot:label:bgu")
    let_pass(github, MINUTES)
    assert max(github.app.tokens.values()) < github.now()
    assert "Polling fails" in site.cli("status").stdout
    # git comes back first, while the only token has expired.
    github.git_is_down = False
    let_pass(github, 3)
    with github.lock:
        github.mend()
        minutes, tries = (github.now() - began) / 60, len(github.requests) - before

    pulls = running, unfetched, asked
    for pull in pulls:
        wait_for(lambda: pull.statuses().get("lab", "pending") != "pending", "the results")
    wait_for(lambda: command.reactions and asked.replies(), "the answer to the command")
    assert site.stop() == 0
    print(f"{tries} requests in an outage of {minutes:.0f} minutes")
    assert logged_at(site, "stopped") - logged_at(site, "run 1 passed") > 60 * MINUTES
    assert tries <= WAITING * (minutes + EARLY_TRIES)
    assert [run["state"] for run in runs(site)] == ["passed"] * 3 and len(lab.lines("starts")) == 3
    site.serve_until_idle()
    assert asked.labels == ["bug"] and "Did you mean" in only_reply(asked)
    for pull in pulls:
        assert pull.statuses() == GREEN and "passed" in pull.summary()
        assert [each.conclusion for each in pull.checks()] == ["success"]
        for context in GREEN:
            assert [each.state for each in pull.history(context)].count("success") == 1
    assert "Polling fails" not in site.cli("status").stdout
