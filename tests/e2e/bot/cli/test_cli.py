"""status, log, junit, history, flaky and hosts, on runs of the real daemon with real ranks."""
import fcntl
import json
import os
import pty
import re
import shlex
import shutil
import sqlite3
import struct
import subprocess
import tempfile
import termios
import xml.etree.ElementTree as ET
from contextlib import closing
from pathlib import Path

import pytest

from support.base import PROGRAM, mpitally, need, wait_for
from support.site import Project, Site, results_of

pytestmark = pytest.mark.xdist_group("cli")

RANKED = """#!/bin/sh
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
printf '\\033[31mhello\\033[0m from %s\\n' "$rank"
[ "$rank" != BROKEN ] || { echo "size is 10, not 100"; exit 1; }
"""
# `flaky` fails the first time that the pull request's tree runs it.
TAP = """#!/bin/sh
echo 1..5
echo "ok 1 - fine"
echo "not ok 2 - old"
echo "# it was always so"
echo "not ok 3 - expected"
if [ -e changed ] && mkdir "$MARKS/once" 2>/dev/null; then echo "not ok 4 - flaky"
else echo "ok 4 - flaky"; fi
if [ -e changed ]; then echo "not ok 5 - -it's \\$(new)"; else echo "ok 5 - -it's \\$(new)"; fi
"""
ODD = "-it's $(new)"
HERE = {"here": {"kind": "local", "sandbox": False}}


@pytest.fixture(scope="module")
def lab():
    """One finished run, in a folder that another user may read. Tests must not change it."""
    need("mpiexec")
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        top.chmod(0o755)
        project, site = Project(top / "app"), Site(top / "site")
        project.commit({"t/io.x": RANKED, "tap": TAP})
        project.commit({"t/io.x": RANKED.replace("BROKEN", "1"), "changed": ""}, branch="fix")
        job = {"setup": f"export MARKS={top}", "build": "echo building | tee config.log",
               "artifacts": ["config.log"],
               "suites": {"mpi": {"programs": "t/*.x", "ranks": [1, 2]},
                          "tap": {"run": "./tap", "format": "tap"}}}
        hosts = {"bad": {**HERE["here"], "preflight": "echo no fabric; false"}, **HERE}
        site.configure_local(project, {"app": {**job, "hosts": ["bad", "here"]}}, hosts, retries=1,
                             race_tries=2,
                             expected_failures=[{"test": "expected", "reason": "see the FAQ"}])
        site.cli("comment", "fix", "bot:retest bot:milestone:v2", "--new-milestone", "v2")
        site.cli("comment", "fix", "bot:milestome:v3")
        site.serve_until_idle()
        site.project = project
        yield site
        site.close()


@pytest.fixture
def copy(lab, tmp_path):
    made = Site(tmp_path / "copy")
    made.configure(**lab.config)
    shutil.copytree(lab.state, made.state, ignore=shutil.ignore_patterns("*.wake"))
    return made


def on_terminal(site, *args, columns=200, env=None):
    """Starts a command on a terminal; returns it, and a function that reads until it ends."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    child = subprocess.Popen([PROGRAM, *args], cwd=site.path, stdin=subprocess.DEVNULL,
                             stdout=theirs, env={**os.environ, "TERM": "xterm", **(env or {})})
    os.close(theirs)
    seen = bytearray()

    def read(until=None):
        try:
            while not until or until.encode() not in seen:
                seen.extend(os.read(ours, 65536))
        except OSError:
            os.close(ours)
            assert child.wait() == 0 and not until, seen
        return seen.decode(errors="replace")
    return read


def hints(lab, title):
    return [shlex.split(line) for line in
            re.findall(rf"^ +{title}: +mpitally (.*)", lab.cli("status", 1).stdout, re.M)]


def test_a_run_has_every_test_and_each_failure_has_its_verdict(lab):
    run = lab.status(1)
    tests = results_of(run)
    assert (run["repo"], run["pr"], run["state"]) == ("lab/app", 1, "failed")
    assert {name: test.get("verdict") for (_, _, ranks, name), test in tests.items()
            if ranks is None} == {"fine": None, "old": "base", "expected": "known",
                                  "flaky": "flaky", ODD: "new"}
    assert tests["app", "tap", None, "flaky"]["failures"] == 1
    assert [test.get("ranks_failed") for key, test in tests.items() if key[2]] == [None, [1]]
    listed = lab.status()["runs"][0]["jobs"][0]["suites"]
    for brief, suite in zip(listed, run["jobs"][0]["suites"], strict=True):
        assert "tests" not in brief and brief["counts"] == suite["counts"]
        for status, count in suite["counts"].items():
            assert count == sum(test["status"] == status for test in suite["tests"])


def test_status_tells_the_failures_and_the_host_that_was_left(lab):
    text = lab.cli("status", 1).stdout
    assert "2 new failures" in text and "on rank 1, only at 2 ranks" in text
    assert text.count("size is 10, not 100") == 1 and "\033" not in text
    assert "hello from 1" in text and "hello from 0" not in text
    assert re.search(r"bad was broken \(.*no fabric.*\); moved to here", text)
    assert text.index("io.x") < text.index("do not block") < text.index("failed 1 of 2")


def test_the_printed_log_commands_work(lab):
    shown = [mpitally(*command).stdout for command in hints(lab, "log")]
    assert len(shown) == 5 and all(shown)
    assert "hello from 1\nsize is 10, not 100\n" in shown


def test_the_printed_commands_reproduce_the_failures_on_a_site_of_two_repositories(lab, copy):
    copy.configure(**{**copy.config, "repos": {**copy.config["repos"], "lab/other": {}}})
    for command in hints(copy, "reproduce")[:2]:
        done = mpitally(*command, "--json", cwd=lab.project.path, expect=1)
        wanted = command[-1].removeprefix("--only=") if "tap" in command else "io.x"
        tests = results_of(json.loads(done.stdout)).values()
        assert any(test["name"].endswith(wanted) and test.get("blocking") for test in tests)


def test_log_picks_a_rank_a_try_and_a_side(lab):
    def log(*args):
        return lab.cli("log", 1, "app", *args)
    whole = log()
    assert "==> build <==\nbuilding" in whole.stdout and "not ok 4" in whole.stdout
    assert "config.log" in whole.stderr and "\033" not in whole.stdout
    assert log("io.x", "--rank", 0).stdout == "hello from 0\n"
    assert "\033[31m" in log("io.x", "--rank", 0, "--raw").stdout
    assert "\nok 4" in log("--suite", "tap", "--try", 2).stdout
    assert "size is 10" not in log("io.x", "--base", "--ranks", 2).stdout
    assert "no fabric" in log("--host", "bad").stdout
    [entry] = json.loads(log("io.x", "--rank", 1, "--json").stdout)["logs"]
    assert "size is 10" in entry["text"] and entry["ranks"] == 2


def test_log_says_when_the_logs_were_removed(copy):
    shutil.rmtree(copy.state / "runs")
    assert "removed by gc" in copy.cli("log", 1, "app", expect=2).stderr
    kept = copy.cli("log", 1, "app", "io.x")
    assert "size is 10" in kept.stdout and "removed by gc" in kept.stderr


@pytest.mark.parametrize("args, message", [
    ("status 99", "no run 99"), ("status 1x", "not the number of a run"),
    ("status --pr 0", "not the number of a pull"), ("status --pr 9", "nothing is known"),
    ("status 1 --pr 1", "only one of"), ("status --repo a/b", "lab/app"),
    ("log 1 apq", 'did you mean "app"'), ("log 1 app flakx", 'did you mean "flaky"'),
    ("log 1 app z*", "no test"), ("log 1 app *e*", "several tests"),
    ("log 1 app io.x --rank 7", "no output of rank 7"), ("log 1 app --rank -1", "from 0"),
    ("log 1 app --suite py", "mpi at 2 ranks"), ("log 1 app --try 9", "no try 9"),
    ("log 1", "or --all"), ("log 1 --all --rank 0", "only a JOB"), ("log 1 apq --all", "did you mean"),
    ("history nothing", "no test like"), ("history e", "several tests"),
    ("flaky --days 0", "at least 1"), ("junit 1 --json", "--out"),
    ("hosts drain hree", 'did you mean "here"'), ("hosts drian here", 'did you mean "drain"'),
    ("hosts drain", "which host"),
])
def test_a_mistake_is_named(lab, args, message):
    done = lab.cli(*args.split(), expect=2)
    assert message in done.stderr and not done.stdout


def test_junit_is_honest_and_replaces_only_its_own_files(lab, tmp_path):
    out = tmp_path / "out"
    lab.cli("junit", 1, "--out", out)
    shutil.copy(out / "app.tap.xml", out / "gone.tap.xml")
    (out / "theirs.xml").write_text("<testsuite/>")
    assert len(lab.json("junit", 1, "--out", out)["files"]) == 3
    assert sorted(path.name for path in out.iterdir()) == [
        "app.mpi.np1.xml", "app.mpi.np2.xml", "app.tap.xml", "theirs.xml"]
    cases = {case.get("name"): case for case in ET.parse(out / "app.tap.xml").iter("testcase")}
    assert cases["old"].find("failure").get("message").startswith("[base: also fails on main]")
    assert len(cases["old"].findall("rerunFailure")) == 1
    assert cases["expected"].find("skipped").get("message") == "see the FAQ"
    assert cases["flaky"].find("failure") is None
    assert len(cases["flaky"].findall("flakyFailure")) == 1
    everything = ET.fromstring(lab.cli("junit", 1).stdout.encode())
    names = [(case.get("classname"), case.get("name")) for case in everything.iter("testcase")]
    assert len(set(names)) == len(names) == 7


def test_history_and_flaky_keep_the_branch_apart_from_its_pull_requests(lab):
    record = lab.json("history", "flaky")
    assert {row["name"]: row["failures"] for row in record["branches"]} == {
        "main": 0, "pull requests into main": 1}
    assert [row["name"] for row in record["jobs"] + record["hosts"]] == ["app", "here"]
    assert "failed 1 of 2, flaky" in lab.cli("history", "fla*").stdout
    assert lab.json("history", "flaky", "--host", "bad")["tries"] == 0
    assert [test["test"] for test in lab.json("flaky")["tests"]] == ["flaky"]
    assert re.search(r"flaky +once +1 of 2 +main +app +here", lab.cli("flaky").stdout)
    assert lab.json("flaky", "--job", "APP") == lab.json("flaky")
    assert lab.json("flaky", "--job", "other")["tests"] == []


def test_a_pull_request_shows_its_commands_and_a_milestone_its_state(lab):
    pull = lab.status("--pr", 1)
    assert (pull["id"], pull["current"]["state"]) == (1, "red")
    assert "bot:milestone" in pull["commands"][-1]["detail"]
    assert "bot:milestome:v3" in lab.cli("status", "--pr", "#1").stdout
    assert [each["state"] for each in lab.status("--milestone", "V2")["pulls"]] == ["red"]
    assert "v2: 1 red" in lab.cli("status", "--milestone", "v2").stdout


def test_a_milestone_tells_green_from_stale_and_untested(site, project):
    project.commit({"a": ""})
    site.configure_local(project, {"app": {"build": "true", "automatic": False}}, HERE)
    for branch in ("green", "stale", "untested"):
        project.commit({branch: ""}, branch=branch)
        site.cli("comment", branch, "bot:milestone:v2" + ("\ntest:app" * (branch != "untested")),
                 "--new-milestone", "v2")
    site.serve_until_idle()
    project.commit({"more": ""}, branch="stale")
    site.serve_until_idle()
    assert [each["state"] for each in site.status("--milestone", "v2")["pulls"]] == [
        "green", "stale", "untested"]
    untested = site.status("--pr", 3)
    assert untested["id"] is None and untested["commands"]


def test_resuming_a_host_ends_a_drain_and_a_bench(copy):
    def states(*args):
        return [host["state"] for host in copy.json("hosts", *args)["hosts"]]
    assert re.search(r"bad +local +benched .*no fabric", copy.cli("status").stdout)
    assert states("drain", "here") == ["benched", "drained"]
    assert states("resume", "bad") == ["idle", "drained"]
    assert states("resume", "here") == ["idle", "idle"]


def test_start_approves_only_a_head_that_is_named_beyond_doubt(lab, copy):
    head = lab.status(1)["head"]
    for sha in ("", head[:6], head + "0"):
        assert "7 digits" in copy.cli("start", "--pr", 1, "--sha", sha, expect=2).stderr
    assert copy.json("start", "--pr", 1, "--sha", head[:7].upper())["head"] == head


def test_status_tells_that_jenkins_cannot_be_reached(copy):
    with closing(sqlite3.connect(copy.state / "mpitally.db")) as db, db:
        db.execute("INSERT INTO meta VALUES ('notify.error', 'no answer')")
    assert copy.status()["daemon"]["notify"]["error"] == "no answer"
    assert "Jenkins: no answer" in copy.cli("status").stdout


def test_only_a_terminal_gets_colour_and_tables_cut_to_its_width(lab):
    assert "\033[31m" in on_terminal(lab, "status")()
    plain = on_terminal(lab, "hosts", columns=50, env={"NO_COLOR": "1"})()
    assert "\033" not in plain and "…" in plain
    assert max(map(len, plain.splitlines())) <= 50


def test_a_narrow_terminal_loses_minor_columns_before_a_state_is_cut(lab):
    runs = on_terminal(lab, "status", columns=44, env={"NO_COLOR": "1"})().split("RUN ")[-1]
    assert "✗ failed" in runs and "RESULT" in runs and "AGE" not in runs
    assert max(map(len, runs.splitlines())) <= 44


def test_it_all_works_for_a_user_who_may_only_read(lab):
    before = lab.status(1)
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    program = shutil.copy(PROGRAM, lab.path / "program")
    try:
        subprocess.run(["true"], user=65534, group=65534)
    except OSError:
        pytest.skip("there is no other user in this namespace")

    def other(*args, **options):
        return mpitally(*args, program=program, cwd=lab.path, user=65534, group=65534, **options)
    assert json.loads(other("status", 1, "--json").stdout) == before
    for args in ("status", "status --pr 1", "log 1 app", "junit 1", "history old", "flaky"):
        assert other(*args.split()).stdout
    assert "state" in other("hosts", "drain", "here", expect=3).stderr


def test_reading_makes_no_state(site, project):
    site.configure_local(project, {"app": {"build": "true"}})
    assert site.status()["runs"] == [] and site.status()["daemon"]["running"] is False
    assert "no runs yet" in site.cli("status").stdout
    assert site.json("flaky")["tests"] == [] and site.json("hosts")["hosts"]
    assert not site.state.exists()


def test_a_job_is_followed_live_and_is_an_error_in_junit_until_it_ends(site, project, tmp_path):
    gate = tmp_path / "gate"
    project.commit({"a": ""})
    project.commit({"b": ""}, branch="fix")
    script = f"echo 1..1; until [ -e {gate} ]; do sleep 0.05; done; echo ok 1 - late"
    site.configure_local(project, {"app": {"build": "echo built",
                                           "suites": {"slow": {"run": script}}}}, HERE)
    site.cli("comment", "fix", "bot:retest")
    site.start()
    wait_for(lambda: site.status()["runs"])
    watch = on_terminal(site, "status", "1", "--watch")
    follow = on_terminal(site, "log", "1", "app", "--follow", env={"NO_COLOR": "1"})
    suite = on_terminal(site, "log", "1", "app", "--follow", "--suite", "slow")
    try:
        watch(until="running slow")
        follow(until="1..1")
        suite(until="1..1")
        overview = site.status()
        assert overview["daemon"]["running"] and overview["queue"][0]["state"] == "running"
        assert overview["hosts"][0]["busy"] == 1
        assert ET.fromstring(site.cli("junit", 1).stdout.encode()).find(".//error") is not None
    finally:
        gate.touch()
    assert re.search(r"\033\[\d+A.*Run 1 .*passed", watch(), re.S)
    assert follow() == "==> build <==\r\nbuilt\r\n==> slow <==\r\n1..1\r\nok 1 - late\r\n"
    assert "built" not in suite()
    assert ET.fromstring(site.cli("junit", 1).stdout.encode()).find(".//error") is None


def test_a_conflict_is_an_error_in_junit(site, project):
    project.commit({"a": "1\n"})
    project.commit({"a": "2\n"}, branch="fix")
    project.commit({"a": "3\n"})
    site.configure_local(project, {"app": {"build": "true"}}, HERE)
    site.cli("comment", "fix", "bot:retest")
    site.serve_until_idle()
    assert "conflict" in ET.fromstring(site.cli("junit", 1).stdout.encode()).find(".//error").text
    assert site.cli("status", 1).stdout.count(site.status(1)["message"].splitlines()[0]) == 1


def test_a_junit_folder_that_cannot_be_made_is_told_before_anything_runs(site, project):
    project.commit({"a": ""})
    site.configure_local(project, {"app": {"build": "true"}}, HERE)
    for folder in ("a", "a/reports"):
        done = site.cli("run", "--junit", folder, cwd=project.path, expect=3)
        assert "Not a directory" in done.stderr
    assert site.status()["runs"] == []


@pytest.mark.parametrize("both", ["tap, unittest", ["TAP", "unittest"]])
def test_a_suite_reads_both_of_its_harnesses(site, project, both):
    project.commit({"test_a.py": "import unittest\nclass A(unittest.TestCase):\n"
                                 "    def test_b(self): pass\n"})
    suite = {"run": "echo 1..1; echo ok 1 - a; /usr/bin/python3 -m unittest -v", "format": both}
    site.configure_local(project, {"app": {"suites": {"s": suite}}}, HERE)
    assert {key[3] for key in results_of(site.json("run", cwd=project.path))} == {"a", "test_b"}
