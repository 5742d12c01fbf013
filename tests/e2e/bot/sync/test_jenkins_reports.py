"""The three ways in which Jenkins gets results, with the commands of configs/jenkins/."""
import os
import re
import signal
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from support.base import BUILD, ROOT, mpitally, need, wait_for
from support.lab import PASS, PROGRAMS, fails

EXAMPLES = ROOT / "configs" / "jenkins"
NOTIFY = (EXAMPLES / "Jenkinsfile.notify").read_text()
DECLARED = re.findall(r"string\(name: '(\w+)'", NOTIFY)


def shell(command, workspace, env=None):
    return subprocess.run(["sh", "-xec", command], cwd=workspace, timeout=180, env={
        **os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", **(env or {})}).returncode


def failed_cases(workspace, pattern):
    return {case.get("name"): case.find("failure") is not None or case.find("error") is not None
            for path in workspace.glob(pattern) for case in ElementTree.parse(path).iter("testcase")}


def play(jenkinsfile, workspace, env):
    """Runs a pipeline's sh steps. Returns whether all passed, and what its junit step finds."""
    passed = all(shell(command, workspace, env) == 0
                 for command in re.findall(r"^ +sh '(.*)'$", jenkinsfile, re.M))
    return passed, failed_cases(workspace, re.search(r"junit '(.*)'", jenkinsfile)[1])


@pytest.fixture
def job(lab, jenkins):
    """A site whose runs are told to a job that starts at once."""
    lab.branch({"a.t": PASS, "b.t": PASS}, {"b.t": fails()})
    lab.configure(notify=jenkins.settings("ci/results"), retries=0)
    return jenkins.add_job("ci/results", DECLARED, on_build=lambda build: build.finish())


def runs_told(job):
    return [build.parameters["MPITALLY_RUN"] for build in job.builds]


@pytest.mark.parametrize("recipe, status, cases", [
    ("printf '1..2\\nok 1 - a\\nok 2 - b\\n'", 0, {"a": False, "b": False}),
    ("printf '1..2\\nok 1 - a\\nnot ok 2 - b\\n'; false", 1, {"a": False, "b": True}),
    ("printf '1..1\\nok 1 - a\\n'; false", 1, {"a": False, "(exit status)": True})])
def test_a_script_that_ends_in_parse(tmp_path, recipe, status, cases):
    (tmp_path / "Makefile").write_text(f"all:\ncheck:\n\t@{recipe}\n")
    assert shell(str(EXAMPLES / "test-and-parse.sh"), tmp_path) == status
    assert failed_cases(tmp_path, "results.xml") == cases


def test_a_pipeline_that_runs_the_matrix_and_triggers_nothing(lab, site, project, jenkins, job):
    pipeline = (EXAMPLES / "Jenkinsfile").read_text()
    env = {"MPITALLY_CONFIG": str(site.file)}

    assert play(pipeline, project.path, env) == (False, {"a.t": False, "b.t": True})
    project.write({"b.t": None})
    assert play(pipeline, project.path, env) == (True, {"a.t": False})
    site.serve_until_idle()
    assert jenkins.requests == []


def test_a_triggered_job_fetches_the_junit_of_its_run(lab, site, web, job, tmp_path):
    need("curl")
    web.start(public_url="https://ci.example.org/mpi")
    site.cli("comment", "work", "bot:retest")
    given = wait_for(lambda: job.builds, "the build")[0].parameters

    assert given == {"MPITALLY_ID": given["MPITALLY_ID"], "MPITALLY_REPO": "lab/app",
                     "MPITALLY_RUN": "1", "MPITALLY_PR": "1", "MPITALLY_STATE": "failed",
                     "MPITALLY_JUNIT_URL": "https://ci.example.org/mpi/runs/1/junit.xml"}
    direct = given["MPITALLY_JUNIT_URL"].replace("https://ci.example.org", web.url())
    assert play(NOTIFY, tmp_path, {**given, "MPITALLY_JUNIT_URL": direct}) == \
        (False, {"a.t": False, "b.t": True})

    (tmp_path / "log").write_text("1..1\nok 1 - elsewhere\n")
    site.cli("import", "--pr", 1, "--sha", site.status(1)["head"], "--job", "far", tmp_path / "log")
    wait_for(lambda: runs_told(job) == ["1", "2"], "the build for the import")


def test_each_run_is_told_once_even_when_a_reply_is_lost(lab, site, jenkins, job):
    jenkins.lose_trigger_replies = 1
    lab.ask()
    assert runs_told(job) == ["1"]
    lab.ask()
    site.serve_until_idle()
    assert runs_told(job) == ["1", "2"]


def test_a_silent_jenkins_holds_up_no_run_and_a_kill_repeats_no_build(lab, site, jenkins, job):
    answer = threading.Event()
    job.on_build = lambda build: answer.wait(120)
    site.start()
    site.cli("comment", "work", "bot:retest")
    wait_for(lambda: job.builds, "the request")
    site.cli("comment", "work", "bot:retest")
    assert site.wait_for_run(2)["state"] == "failed"

    site.stop(signal.SIGKILL)
    answer.set()
    site.serve_until_idle()
    assert runs_told(job) == ["1", "2"]


def test_an_outage_is_reported_and_then_made_up_for(lab, site, web, jenkins, job):
    jenkins.down = True
    site.cli("comment", "work", "bot:retest")
    assert "cannot tell Jenkins of run 1" in site.serve_until_idle(expect=3).stderr.splitlines()[-1]
    assert lab.statuses()["lab"] == "failure" and len(jenkins.requests) < 20

    web.start()
    wait_for(lambda: "status 503" in web.get("/"), "the page to say so")
    assert "mpitally_notify_waiting 1\n" in web.get("/metrics")
    jenkins.down = False
    wait_for(lambda: "status 503" not in web.get("/"), "the page to clear")
    assert runs_told(job) == ["1"]


def test_a_dry_run_sends_nothing_then_or_later_and_loses_nothing(lab, site, jenkins, job, tmp_path):
    lab.configure({**PROGRAMS, "automatic": False}, notify=jenkins.settings("ci/results"))
    site.cli("comment", "work", "hello")
    site.serve_until_idle()
    (tmp_path / "log").write_text("1..1\nok 1 - elsewhere\n")
    site.cli("import", "--pr", 1, "--sha", lab.page()["head"], "--job", "far", tmp_path / "log")
    site.cli("start", "--pr", 1, "app")

    assert "ci/results is not triggered" in site.serve_until_idle("--dry-run").stderr
    assert jenkins.requests == []
    site.serve_until_idle()
    assert runs_told(job) == ["1"]


def test_runs_from_before_notify_was_set_are_not_told(lab, site, jenkins, job):
    lab.configure()
    lab.ask()
    lab.configure(notify=jenkins.settings("ci/results"))
    lab.ask()
    assert runs_told(job) == ["2"]


def test_the_manuals_configuration_loads(tmp_path):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/guides/jenkins.md").read_text(), re.S)[1]
    (tmp_path / "mpitally.yml").write_text(example)
    assert "no runs yet" in mpitally("status", cwd=tmp_path).stdout
