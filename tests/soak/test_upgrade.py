"""An upgrade from each released version, built from this repository's history, while it has work in hand."""
import subprocess

import pytest

from support.base import PROGRAM, ROOT, wait_for
from support.faults import open_and_approve, processes_of
from support.lab import GATE, PASS, PROGRAMS, fails, verdicts
from support.upgrade import contains

RELEASED = ["d49c291"]
JOB = {"build": f'echo "$MPITALLY_RUN $MPITALLY_SIDE" >>"$LAB/builds"; [ ! -e slow ] || {{ {GATE}; }}',
       **PROGRAMS}


@pytest.fixture(params=RELEASED, scope="module")
def released(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    source = subprocess.run(["git", "archive", request.param], cwd=ROOT, check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "x"], cwd=folder, check=True, input=source.stdout)
    subprocess.run(["make", "CFLAGS=-O0"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder / "build" / "mpitally"


def test_nothing_is_lost_or_doubled(released, github, lab):
    site = lab.site
    site.program = released
    lab.project.commit({"bug.t": PASS, "old.t": fails("extent is 16"), "fine.t": PASS})
    github.attach(site, {"app": JOB}, top={"hosts": {"here": lab.host(slots=1)}})
    answered, _ = open_and_approve(github, lab, "answered", {"bug.t": fails()})
    site.serve_until_idle()
    first, log, history = site.status(1), site.cli("log", 1, "app").stdout, site.json("history", "old.t")
    summary = answered.summary()

    site.start()
    running, _ = open_and_approve(github, lab, "running", {"slow": ""})
    wait_for(lambda: "2 head" in lab.lines("builds"), "the second run's build")
    queued, _ = open_and_approve(github, lab, "queued", {"other": ""})
    wait_for(lambda: len(site.status()["runs"]) == 3, "the third run")

    site.program = PROGRAM
    assert contains(site.status(1), first) and contains(site.json("history", "old.t"), history)
    assert "older mpitally" in site.cli("cancel", 3, expect=None).stderr
    site.stop()
    unread, _ = open_and_approve(github, lab, "unread", {"more": ""})
    site.start()
    wait_for(lambda: lab.lines("builds").count("2 head") == 2, "the build to start again")
    lab.open_gate()
    site.wait_for_run(4)
    site.stop()
    site.serve_until_idle()

    assert contains(site.status(1), first) and site.cli("log", 1, "app").stdout == log
    assert [run["state"] for run in site.status()["runs"]] == ["passed", "passed", "passed", "failed"]
    assert [build["outcome"] for build in site.status(2)["jobs"][0]["attempts"]][:2] == ["restarted", "done"]
    assert verdicts(site.status(2)) == {"old.t": "base"}
    assert answered.statuses()["lab"] == "failure"
    assert [pull.statuses()["lab"] for pull in (running, queued, unread)] == ["success"] * 3
    assert len(github.sent("POST", r"/issues/\d+/comments$")) == 4
    assert summary.splitlines()[:3] == answered.summary().splitlines()[:3]
    assert not processes_of(lab)


@pytest.mark.parametrize("build, expected", [("true", {"old.t": "base"}),
                                             ("test ! -e change", {"(build)": "new"})])
def test_a_job_that_waits_for_its_base_gets_its_verdict(released, lab, build, expected):
    site = lab.site
    site.program = released
    lab.configure({"build": f'[ $MPITALLY_SIDE != base ] || {{ touch "$LAB/base"; {GATE}; }}; {build}',
                   **PROGRAMS})
    lab.branch({"old.t": fails(), "fine.t": PASS}, {"change": ""})
    site.cli("comment", "work", "bot:retest")
    site.start()
    wait_for((lab.folder / "base").exists, "the base's build")
    site.stop()
    site.program = PROGRAM
    lab.open_gate()
    site.serve_until_idle()
    assert verdicts(site.status(1)) == expected
