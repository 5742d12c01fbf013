"""The whole way of a pull request on a real Gitea."""
import email.utils
import time
import urllib.request

import pytest

from support.base import wait_for

pytestmark = pytest.mark.xdist_group("gitea")

JOBS = {"app": {"suites": {"check": {"run": "echo 1..1; test -e broken && printf 'not '; "
                                            "echo 'ok 1 works'", "format": "tap"}}}}


def forge_second(gitea):
    with urllib.request.urlopen(f"{gitea.url}/version") as reply:
        return email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp()


def next_second(gitea):
    """Gitea's times are whole seconds, and within one it cannot say what came first."""
    start = max(forge_second(gitea), int(time.time()))
    wait_for(lambda: forge_second(gitea) > start, "the next second")


def statuses(gitea, repo, sha):
    combined = gitea.api("GET", f"/repos/{repo}/commits/{sha}/status")
    return {each["context"]: each["status"] for each in combined["statuses"] or []}


def bot_comments(gitea, repo):
    return [each for each in gitea.api("GET", f"/repos/{repo}/issues/1/comments")
            if each["user"]["login"] == "bot"]


def test_a_forks_pull_request_is_approved_tested_labelled_and_answered(gitea, site):
    repo = "maintainer/demo"
    gitea.api("POST", "/user/repos", name="demo", auto_init=True, default_branch="main")
    gitea.api("PUT", f"/repos/{repo}/collaborators/bot", permission="admin")
    for number in range(55):
        gitea.api("POST", f"/repos/{repo}/labels", name=f"area {number}", color="#eeeeee")
    gitea.api("POST", f"/repos/{repo}/labels", name="Target: v5.0.x", color="#eeeeee")
    gitea.api("POST", f"/repos/{repo}/milestones", title="v5.0.1")
    gitea.configure(site, repo, JOBS)
    assert "bot has write access" in site.cli("check", expect=None).stdout
    site.serve_until_idle()
    next_second(gitea)

    gitea.api("POST", f"/repos/{repo}/forks", "stranger")
    head = gitea.add_file("stranger/demo", "broken", "x", "stranger", branch="main",
                          new_branch="fix")
    gitea.api("POST", f"/repos/{repo}/pulls", "stranger", head="stranger:fix", base="main",
              title="A fix")
    site.serve_until_idle()
    assert site.status()["runs"] == []

    next_second(gitea)
    asked = gitea.api("POST", f"/repos/{repo}/issues/1/comments", body=(
        'ok to test\r\nbot:label:"target: v5.0.x" bot:milestone:v5.0.1 bot:assign:maintainer\r\n'
        "bot:assign:nobody-at-all"))
    site.serve_until_idle()
    issue = gitea.api("GET", f"/repos/{repo}/issues/1")
    assert [label["name"] for label in issue["labels"]] == ["Target: v5.0.x"]
    assert issue["milestone"]["title"] == "v5.0.1"
    assert [user["login"] for user in issue["assignees"]] == ["maintainer"]
    assert statuses(gitea, repo, head) == {"lab": "failure", "lab/app": "failure"}
    assert gitea.api("GET", f"/repos/{repo}/issues/comments/{asked['id']}/reactions")
    summary, = [each for each in bot_comments(gitea, repo) if "mpitally summary" in each["body"]]
    assert "1 new failure" in summary["body"] and "works" in summary["body"]
    assert any("nobody-at-all" in each["body"] for each in bot_comments(gitea, repo))

    gitea.api("DELETE", f"/repos/{repo}/issues/comments/{summary['id']}")
    gitea.api("POST", f"/repos/{repo}/issues/1/comments",
              body='bot:nolabel:"Target: v5.0.x" bot:nomilestone bot:unassign\nbot:retest')
    site.serve_until_idle()
    issue = gitea.api("GET", f"/repos/{repo}/issues/1")
    assert not (issue["labels"] or issue["milestone"] or issue["assignees"])
    assert sum("mpitally summary" in each["body"] for each in bot_comments(gitea, repo)) == 1


def test_a_team_member_of_a_private_repository_gets_pushes_and_reviews_acted_on(gitea, site):
    repo = "lab/app"
    gitea.api("POST", "/orgs", username="lab")
    gitea.api("POST", "/orgs/lab/repos", name="app", auto_init=True, default_branch="main",
              private=True)
    gitea.api("POST", "/orgs/lab/labels", name="shared", color="#eeeeee")
    gitea.api("PUT", f"/repos/{repo}/collaborators/bot", permission="admin")
    team = gitea.api("POST", "/orgs/lab/teams", name="testers", permission="read",
                     units=["repo.code"])["id"]
    for login in ("maintainer", "bot"):
        gitea.api("PUT", f"/teams/{team}/members/{login}")
    gitea.configure(site, repo, JOBS, allow={"test": ["team:lab/testers"], "manage": ["org:lab"]},
                    watch=[{"branch": "main"}])
    site.serve_until_idle()
    assert [run["state"] for run in site.status()["runs"]] == ["passed"]
    next_second(gitea)

    first = gitea.add_file(repo, "a", "x", branch="main", new_branch="topic/fix")
    gitea.api("POST", f"/repos/{repo}/pulls", head="topic/fix", base="main", title="A fix")
    site.start()
    wait_for(lambda: statuses(gitea, repo, first).get("lab") == "success", "the first commit")
    second = gitea.add_file(repo, "broken", "x", branch="topic/fix")
    wait_for(lambda: statuses(gitea, repo, second).get("lab") == "failure", "the second commit")

    gitea.api("POST", f"/repos/{repo}/pulls/1/reviews", event="COMMENT", body="bot:label:shared",
              comments=[{"path": "a", "new_position": 1, "body": "bot:reviewer:bot"}])

    def acted():
        pull = gitea.api("GET", f"/repos/{repo}/pulls/1")
        return pull["labels"] and pull["requested_reviewers"]
    wait_for(acted, "the review's commands")
    assert "cannot" not in site.logged()
