"""The embedded forge, through `mpitally comment`."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.base import wait_for

JOBS = {"app": {"suites": {"check": {"run": "echo 1..2; test -e broken && printf 'not '; "
                                            "echo 'ok 1 works'; echo ok 2", "format": "tap"}}}}


@pytest.fixture
def local(project, site):
    project.commit({"README": "A project.\n"})
    project.commit({"broken": ""}, "fix")
    site.configure_local(project, JOBS, retries=0)
    return site


def statuses(site, branch="fix"):
    return {each["context"]: each["state"] for each in site.json("comment", branch)["statuses"]}


def test_a_comment_before_the_first_start_gives_one_run_and_an_answer(local):
    assert "No daemon is running" in local.cli("comment", "fix", "bot:retest").stdout
    local.serve_until_idle()
    local.serve_until_idle()
    assert [(run["pr"], run["state"]) for run in local.status()["runs"]] == [(1, "failed")]
    asked, answer = local.json("comment", "fix")["comments"]
    assert asked["reactions"] and answer["bot"] and "1 new failure" in answer["body"]
    shown = local.cli("comment", "fix").stdout
    assert "lab/app#1: fix at " in shown and "failure  lab/app: " in shown and "<!--" not in shown


def test_a_comment_wakes_the_daemon_and_a_commit_is_a_push(local, project):
    local.configure(**{**local.config, "forge": {"kind": "local", "poll": "1h"}})
    local.start()
    local.cli("comment", "fix", "please have a look")
    wait_for(lambda: statuses(local).get("lab") == "failure")
    local.stop()
    project.commit({"broken": None}, "fix")
    assert statuses(local) == {}
    local.serve_until_idle()
    assert statuses(local) == {"lab": "success", "lab/app": "success"}


def test_a_deleted_branch_closes_its_pull_request_and_a_base_can_be_changed(local, project):
    project.commit({"broken": ""}, "v1")
    local.cli("comment", "fix", "bot:retest")
    local.serve_until_idle()
    assert local.json("comment", "fix", "--base", "v1", "bot:retest")["base"] == "v1"
    local.serve_until_idle()
    assert statuses(local)["lab"] == "success" and "also fails on" in local.cli("comment",
                                                                                "fix").stdout
    project.git("branch", "-D", "fix")
    local.serve_until_idle()
    assert local.json("comment", "fix")["open"] is False


def test_labels_milestones_and_assignees_are_kept(local):
    local.cli("comment", "fix", "--new-milestone", "v2.0", "--new-label", "Target: v5",
              'bot:milestone:v2.0 bot:label:"target: v5" bot:label:bug bot:assign:someone',
              "bot:label:unheard-of")
    local.serve_until_idle()
    pull = local.json("comment", "fix")
    assert (pull["milestone"], pull["labels"], pull["assignees"]) == (
        "v2.0", ["bug", "Target: v5"], ["someone"])
    assert any("unheard-of" in each["body"] for each in pull["comments"] if each["bot"])
    local.cli("comment", "fix", "bot:nomilestone bot:nolabel:bug bot:unassign")
    local.serve_until_idle()
    pull = local.json("comment", "fix")
    assert (pull["milestone"], pull["labels"], pull["assignees"]) == (None, ["Target: v5"], [])


def test_branches_commented_on_at_once_get_numbers_of_their_own(local, project):
    branches = [f"topic/{number}" for number in range(6)]
    for branch in branches:
        project.git("branch", branch)
    with ThreadPoolExecutor(12) as pool:
        numbers = list(pool.map(lambda name: local.json("comment", name, "hi")["pr"], branches * 2))
    assert sorted(numbers[:6]) == [1, 2, 3, 4, 5, 6] and numbers[:6] == numbers[6:]


def test_a_comment_stays_text_in_the_terminal(local):
    local.cli("comment", "fix", "\x1b]0;title\x07\x1b[31mred'; DROP TABLE runs; --")
    shown = local.cli("comment", "fix").stdout
    assert "red'; DROP TABLE runs; --" in shown and "\x1b" not in shown


@pytest.mark.parametrize("args, complaint", [
    (["fixx", "hi"], 'did you mean "fix"'),
    (["fix", "hi", "--base", "nowhere"], 'no branch "nowhere"'),
    (["main", "hi"], "--base"),
    (["fix", " "], "empty"),
    (["fix", "x" * 70000], "limit of 65535 bytes"),
    (["fix"], "no pull request yet"),
], ids=range(6))
def test_a_mistake_is_named_and_opens_nothing(local, args, complaint):
    assert complaint in local.cli("comment", *args, expect=2).stderr
    local.cli("comment", "fix", expect=2)


def test_other_forges_and_folders_are_refused(github, local, tmp_path):
    local.config["repos"]["lab/app"]["clone"] = str(tmp_path)
    local.configure(**local.config)
    assert "needs a git folder" in local.cli("comment", "fix", "hi", expect=2).stderr
    github.configure(local)
    assert "mpitally start" in local.cli("comment", "fix", "hi", expect=2).stderr
