"""A suite that is spread over slots and hosts."""
import os
import signal

from support.base import wait_for
from support.faults import processes_of
from support.lab import GATE, result, verdicts

NAMES = [f"t{n}.t" for n in range(6)]
SHARDED = {"suites": {"all": {"programs": "*.t", "shards": 3}}}
# No test ends before each host has begun one, so the head cannot take every shard.
MEET = 'touch "$LAB/on-$MPITALLY_HOST"; until [ -e "$LAB/on-one" -a -e "$LAB/on-two" ]; do sleep 0.05; done'


def noted(then=""):
    return f'#!/bin/sh\necho "${{0##*/}} $MPITALLY_SIDE $MPITALLY_HOST" >>"$LAB/calls"\n{MEET}\n{then}\n'


def two_hosts(lab):
    lab.configure(SHARDED, hosts={"one": lab.host(), "two": lab.host()}, race_tries=3)


def test_every_test_runs_once_and_the_answer_has_one_suite(lab):
    two_hosts(lab)
    lab.branch({name: noted("echo I am $0") for name in NAMES}, {"other": ""})
    run = lab.ask()
    calls = [line.split() for line in lab.lines("calls")]
    assert sorted(call[0] for call in calls) == NAMES
    assert {(side, host) for _, side, host in calls} == {("head", "one"), ("head", "two")}
    [suite] = run["jobs"][0]["suites"]
    assert (run["state"], suite["counts"]["passed"], len(suite["tests"])) == ("passed", 6, 6)
    for name in NAMES:
        assert name in lab.site.cli("log", 1, "app", name).stdout
    assert lab.site.cli("log", 1, "--all").stdout.count("I am") == len(NAMES)
    assert lab.site.json("history", NAMES[0])["tries"] == 1


def test_a_failure_on_another_host_is_not_cleared_by_passes_on_the_heads(lab):
    two_hosts(lab)
    wrong = noted('[ $MPITALLY_HOST = one ] || { echo "error: $0 is wrong"; exit 1; }')
    lab.branch({name: noted() for name in NAMES}, {name: wrong for name in NAMES})
    run = lab.ask()
    assert run["state"] == "failed" and set(verdicts(run).values()) == {"unknown"}
    name = next(iter(verdicts(run)))
    assert "another host" in result(run, name)["note"]
    assert f"{name} is wrong" in lab.site.cli("log", 1, "app", name).stdout


def test_a_lost_shard_is_run_again(lab):
    two_hosts(lab)
    held = f'if [ $MPITALLY_HOST = two ]; then pwd >"$LAB/held"; {GATE}; fi'
    lab.branch({name: noted(held) for name in NAMES}, {"other": ""})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    [folder] = wait_for(lambda: lab.lines("held"), "the second host's shard")
    [agent] = [pid for pid, words in processes_of(lab).items()
               if words[1] == "work" and os.path.dirname(folder).startswith(words[2])]
    os.kill(agent, signal.SIGKILL)
    run = lab.site.wait_for_run()
    assert (run["state"], run["counts"]["passed"]) == ("passed", 6)
    assert sorted(line.split()[0] for line in lab.lines("calls") if line.endswith("one")) == NAMES
