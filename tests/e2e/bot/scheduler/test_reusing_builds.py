"""Which runs build, which use a kept build, and what the answer says of it."""
from pathlib import Path

import pytest

from support.base import BUILD
from support.lab import PASS, verdicts

MAKEFILE = "all: a.t b.t\n%.t: %.src\n\t@echo $@ >>$(LAB)/made; cp $< $@; chmod +x $@\n"
MAIN = {"Makefile": MAKEFILE, "a.src": PASS, "b.src": PASS}
FAIL = "#!/bin/sh\necho 'error: wrong sum'; exit 1\n"
JOB = {"build": "make", "suites": {"all": {"programs": "*.t"}}}


def origins(run):
    return [(build["side"], build["origin"]) for build in run["jobs"][0]["attempts"]]


def test_a_retest_builds_nothing_and_no_pull_request_gets_anothers_build(lab):
    lab.configure(JOB, hosts={"here": lab.host(slots=2, sandbox={"write": [str(lab.folder)]})})
    head = lab.branch(MAIN, {"b.src": FAIL})
    first = lab.ask()
    assert verdicts(first) == {"b.t": "new"}
    assert origins(first) == [("head", "fresh"), ("base", "fresh")]
    again = lab.ask("bot:retest:failed")
    assert verdicts(again) == {"b.t": "new"} and origins(again)[0] == ("head", "reused")
    assert len(lab.lines("made")) == 4

    lab.project.git("branch", "twin", head)
    assert origins(lab.ask(branch="twin"))[0] == ("head", "fresh")
    assert len(lab.lines("made")) == 6

    lab.configure(JOB, hosts={"here": lab.host(env={"LAB": str(lab.folder), "CC": "other"})})
    assert origins(lab.ask())[0] == ("head", "fresh")


def test_an_incremental_job_builds_the_base_once_and_then_only_changes(lab):
    lab.configure({**JOB, "incremental": True}, hosts={"here": lab.host(slots=2)})
    lab.branch(MAIN, {"b.src": PASS + "# changed\n"})
    run = lab.ask()
    assert run["state"] == "passed" and origins(run) == [("base", "fresh"), ("head", "incremental")]
    assert "the build was incremental" in lab.summary()
    assert lab.lines("made") == ["a.t", "b.t", "b.t"]

    lab.project.commit({"a.src": FAIL}, branch="other")
    run = lab.ask(branch="other")
    assert verdicts(run) == {"a.t": "new"} and origins(run)[0] == ("head", "incremental")
    assert lab.lines("made")[3:] == ["a.t"] and origins(run)[1:] == [("base", "reused")]


def test_a_base_that_does_not_build_holds_up_no_incremental_job(lab):
    lab.configure({**JOB, "incremental": True})
    lab.branch({"Makefile": MAKEFILE, "a.src": PASS}, {"b.src": PASS})
    run = lab.ask()
    assert run["state"] == "passed" and origins(run) == [("base", None), ("head", "fresh")]


def test_a_retest_goes_to_the_free_host_that_has_its_build_until_gc_removes_that(lab):
    lab.configure(JOB, hosts={"one": lab.host(), "two": lab.host()})
    lab.branch(MAIN, {"README": "words"})
    lab.site.cli("hosts", "drain", "one")
    assert lab.ask()["jobs"][0]["host"] == "two"
    lab.site.cli("hosts", "resume", "one")
    run = lab.ask()
    assert (run["jobs"][0]["host"], origins(run)) == ("two", [("head", "reused")])

    assert lab.site.json("gc")["caches"] == []
    [kept] = lab.site.json("gc", "--builds", "--dry-run")["caches"]
    assert Path(kept).exists()
    assert lab.site.json("gc", "--builds")["caches"] == [kept]
    assert origins(lab.ask()) == [("head", "fresh")]


@pytest.mark.parametrize("kind", ["sshd", "slurm"])
def test_another_machine_keeps_builds_until_gc_removes_them(request, remote, kind):
    service = request.getfixturevalue(kind)
    remote.site.env.update(service.env if kind == "slurm" else {})
    host = service.host(agent=str(BUILD / "mpitally-agent"))
    remote.configure({"far": host}, {"app": {
        "build": remote.note("built") + '; echo "cat $PWD/data" >tool; echo 1..1 >data',
        "suites": {"tap": {"run": "sh tool; echo ok 1; echo 'not ok 2' >>data"}}}})
    for origin in "fresh", "reused":
        run = remote.run()
        assert (run["state"], origins(run)) == ("passed", [("head", origin)])
    assert remote.noted("built") == ["app"]
    remote.assert_nothing_left(service if kind == "slurm" else None)
    assert len(remote.site.json("gc", "--builds")["caches"]) == 1
    assert not list(Path(host["workdir"]).glob("builds/*/*"))
