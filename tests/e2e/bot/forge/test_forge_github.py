"""Reading from GitHub: its paging, its limits, its failures, and the way there."""
import itertools
import selectors
import shutil
import socket
import socketserver
import threading

import pytest

from support.base import free_port, mpitally, wait_for
from support.github import ADMIN, BOT, MAINTAINER, STRANGER, TOKEN, GitHub, openssl
from support.site import Project

GREEN = {"lab": "success", "lab/app": "success"}
SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def labelled(github, text="bot:label:bug"):
    """A command that costs no run."""
    issue = github.open_issue()
    issue.comment(text)
    return issue


def test_idle_polls_are_a_fixed_number_of_304s(github, site):
    github.open_idle_pulls(200)
    github.attach(site, watch=[{"branch": "main"}])
    issue = github.open_issue()
    for number in range(150):
        github.advance(1)
        issue.comment(f"remark {number}")
    github.advance(60)
    site.serve_until_idle()
    site.start()
    wait_for(lambda: len(github.sent("GET", "^/repos/lab/app$")) > 4)
    github.requests.clear()
    remaining = github.remaining
    wait_for(lambda: len(github.sent("GET", "^/repos/lab/app$")) > 3)
    site.stop()
    assert {each.status for each in github.requests} == {304}
    assert len({each.target for each in github.requests}) <= 6
    assert github.remaining == remaining
    assert f"{remaining:,}" in site.cli("status").stdout


def test_an_edit_that_shifts_the_pages_hides_no_command(github, bot):
    issue = github.open_issue()
    comments = []
    for number in range(230):
        github.advance(1)
        comments.append(issue.comment("bot:label:bug" if number == 100 else "a remark"))
    pages = itertools.count(1)
    github.fail("GET", "/issues/comments$",
                lambda call: comments[0].edit("edited") if next(pages) == 2 else None, times=2)
    github.advance(1000)
    bot.serve_until_idle()
    assert issue.labels == ["bug"]


def test_pages_of_comments_in_one_second_are_read_also_after_a_full_one(github, bot):
    issue = github.open_issue()
    second = github.now()
    for texts in (["a remark"] * 200, ["bot:label:bug"]):
        for comment in map(issue.comment, texts):
            comment.created = comment.updated = second
        bot.serve_until_idle()
    assert issue.labels == ["bug"]


def test_a_comment_that_turns_up_late_is_acted_on(github, bot):
    issue = github.open_issue()
    late = issue.comment("bot:label:bug", hidden=True)
    github.advance(90)
    issue.comment("a later remark")
    bot.serve_until_idle()
    late.hidden = False
    bot.serve_until_idle()
    assert issue.labels == ["bug"]


def test_odd_comments_do_not_stop_the_feed(github, bot):
    issue = github.open_issue()
    issue.comment("half an emoji \ud83d and a NUL \0")
    issue.comment(None)
    issue.comment("bot:label:enhancement", by=None)
    issue.comment("\0\nbot:label:bug")
    bot.serve_until_idle()
    assert issue.labels == ["bug"]


def test_labels_and_milestones_are_found_on_later_pages_and_encoded(github, bot):
    github.repo.labels += [f"area {number}" for number in range(120)] + ["a/b? 100% #1"]
    for number in range(110):
        github.add_milestone(f"v{number}", state="closed")
    issue = labelled(github, 'bot:label:"a/b? 100% #1" bot:milestone:v109')
    bot.serve_until_idle()
    assert (issue.labels, issue.milestone) == (["a/b? 100% #1"], "v109")
    issue.comment('bot:nolabel:"a/b? 100% #1" bot:nolabel:bug bot:nomilestone')
    bot.serve_until_idle()
    assert (issue.labels, issue.milestone, issue.replies()) == ([], None, [])


def test_a_label_that_was_deleted_meanwhile_is_not_created(github, bot):
    issue = labelled(github)
    github.fail("GET", "/labels/bug", lambda call: github.labels.remove("bug"))
    bot.serve_until_idle()
    assert issue.labels == [] and "no such label" in issue.replies()[0]


def test_changes_that_are_dropped_in_silence_are_reported(github, site):
    github.attach(site, allow={"manage": [f"user:{MAINTAINER}"]})
    github.add_milestone("v1")
    github.access[BOT] = "read"
    issue = labelled(github, f"bot:milestone:v1 bot:assign:{ADMIN}")
    site.serve_until_idle()
    reply, = issue.replies()
    assert "did not change the milestone" in reply and "did not assign" in reply


def test_a_renamed_repository_is_followed(github, bot):
    github.rename("lab/newer")
    pull = github.open_pull()
    github.add_milestone("v1")
    pull.comment("bot:milestone:v1")
    bot.serve_until_idle()
    assert pull.statuses() == GREEN and pull.milestone == "v1"
    assert len(github.sent(None, "^/repos/lab/app")) == 1
    assert "now called lab/newer" in bot.cli("check", expect=None).stdout


def test_a_write_is_repeated_where_a_rename_sends_it(github, bot):
    issue = labelled(github)
    github.fail("POST", "/labels$", lambda call: github.rename("lab/newer"))
    bot.serve_until_idle()
    assert [each.status for each in github.writes("/labels$")] == [307, 200]
    assert issue.labels == ["bug"]


def test_the_token_follows_no_redirect_to_another_origin(github, bot, tmp_path):
    other = GitHub(tmp_path / "other", Project(tmp_path / "other-app"))
    github.fail("GET", "/pulls$", 301, times=None, headers={"Location": f"{other.url}/user"})
    done = bot.serve_until_idle(expect=3)
    other.close()
    assert "may not see the token" in done.stderr and other.requests == []


def test_a_reply_that_never_comes_is_given_up_on(github, bot):
    github.configure(bot, forge={"timeout": "2s"})
    issue = labelled(github)
    github.fail("POST", "/labels$", "slow")
    assert "timed out" in bot.serve_until_idle().stderr
    assert (issue.labels, issue.replies()) == (["bug"], [])


def test_every_kind_of_bad_reply_only_delays(github, site):
    github.attach(site)
    issue = labelled(github)
    site.start()
    wait_for(lambda: issue.labels)
    for how in ("cut", "wrong", "wrong items", "empty", "html", "short", "drop", "huge", 502):
        issue.update(labels=[])
        with github.lock:
            github.fail("GET", "/issues/comments$", how)
            issue.comment("bot:label:bug")
        wait_for(lambda: issue.labels, f"the label after a reply that is {how}")
    assert "limit of 32 MiB" in site.logged() and "not valid JSON" in site.logged()


@pytest.mark.parametrize("path", ["^/user", "/app$", "/pulls$", "/pulls/1$", "/permission$"])
def test_wrong_json_is_never_taken_for_an_answer(github, bot, path):
    pull = github.open_pull(by=STRANGER, fork=True)
    pull.comment("bot:label:bug")
    github.fail("GET", path, "wrong")
    bot.serve_until_idle()
    assert github.failures[0].times == 0
    assert (pull.labels, pull.replies()) == (["bug"], [])


def test_a_forge_that_is_down_is_named_and_caught_up_with(github, bot):
    issue = labelled(github)
    github.fail(None, "", 503, times=None, message=f"Down; you sent {TOKEN}")
    done = bot.serve_until_idle(expect=3)
    assert "HTTP 503" in done.stderr and TOKEN not in done.stderr
    assert "HTTP 503" in bot.cli("status").stdout
    github.mend()
    github.advance(3600)
    bot.serve_until_idle()
    assert issue.labels == ["bug"] and "HTTP 503" not in bot.cli("status").stdout


@pytest.mark.parametrize("status", [403, 429])
def test_retry_after_stops_every_request(github, bot, status):
    issue = labelled(github)
    github.fail("POST", "/labels$", status, headers={"Retry-After": 1})
    bot.serve_until_idle()
    assert (issue.labels, issue.replies()) == (["bug"], [])


def test_a_secondary_limit_without_a_time_is_waited_out_for_a_minute(github, bot):
    issue = labelled(github)
    github.fail("POST", "/labels$", 403, message="You have exceeded a secondary rate limit")
    bot.start()
    wait_for(lambda: "rate limit is reached: waiting" in bot.logged())
    bot.stop()
    assert "waiting 60 s" in bot.logged() or "waiting 59" in bot.logged()
    assert github.requests[-1].status == 403 and issue.replies() == []


def test_the_primary_limit_is_waited_out_by_githubs_clock(github, site):
    github.advance(-86400)
    github.reset = github.now() + 3600
    github.attach(site)
    issue = labelled(github)
    github.remaining = 3
    assert "rate limit holds for another" in site.serve_until_idle(expect=3).stderr
    assert len([each for each in github.requests if each.status != 304]) == 3
    github.reset = github.now() + 2
    site.serve_until_idle()
    assert issue.labels == ["bug"]


def test_an_api_version_that_has_ended_can_be_changed(github, bot):
    github.versions = ["2026-03-10"]
    assert "no longer supported" in bot.cli("check", expect=None).stdout
    github.configure(bot, forge={"api_version": "2026-03-10"})
    issue = labelled(github)
    bot.serve_until_idle()
    assert issue.labels == ["bug"]


def test_membership_is_asked_for_and_a_pending_one_is_none(github, site):
    github.orgs["other"], github.public_members["other"] = ["hidden", "public"], ["public"]
    github.teams["lab/release"] = {"active": "active", "invited": "pending"}
    github.attach(site, allow={"manage": ["org:other", "team:lab/release"]})
    issues = {login: github.open_issue() for login in ("hidden", "public", "active", "invited")}
    for login, issue in issues.items():
        issue.comment("bot:label:bug", by=login)
    site.serve_until_idle()
    assert [login for login, issue in issues.items() if issue.labels] == ["public", "active"]
    assert "sees only public members" in site.cli("check", expect=None).stdout


def test_a_token_is_replaced_without_a_restart(github, bot):
    github.repo.private = True
    bot.start()
    github.tokens = {"ghp_next": "next-bot"}
    github.bot, github.access["next-bot"] = "next-bot", "write"
    wait_for(lambda: "Bad credentials" in bot.logged())
    (bot.path / "token").write_text("ghp_next\n")
    pull = github.open_pull()
    wait_for(lambda: pull.statuses() == GREEN and pull.summary())
    assert github.fetches[-1].token == "ghp_next"
    assert "ghp_" not in bot.logged()


def test_the_environments_token_reaches_no_job_and_no_file(github, site):
    jobs = {"app": {"build": "! env | grep ghp_", "suites": {"ok": {"run": "env",
                                                                    "format": "exit"}}}}
    site.env["GITHUB_TOKEN"] = TOKEN
    github.repo.private = True
    github.attach(site, jobs, forge={"token_file": None})
    pull = github.open_pull()
    site.serve_until_idle()
    assert pull.statuses() == GREEN
    assert not [path for path in site.state.rglob("*")
                if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_a_missing_or_malformed_token_is_named_before_any_request(github, site):
    github.configure(site)
    (site.path / "token").write_text("one\nX-Header: two\n")
    assert "only the token" in site.serve_until_idle(expect=2).stderr
    github.configure(site, forge={"token_file": None})
    assert "GITHUB_TOKEN" in site.serve_until_idle(expect=2).stderr
    assert github.requests == []


def test_check_says_how_to_mend_access(github, site):
    def checked():
        done = site.cli("check", expect=None)
        assert done.returncode != 0
        return done.stdout + done.stderr

    github.configure(site)
    assert "ci-bot has write access" in site.cli("check").stdout
    github.scopes = "repo:status"
    assert "needs the scope repo" in checked()
    github.access[BOT] = "read"
    assert "with write access" in checked()
    github.repo.private = True
    del github.access[BOT]
    assert "allowed to see this repository" in checked()
    github.prefix = "/api/v3"
    assert "/api/v3" in checked()
    github.configure(site, forge={"url": f"http://127.0.0.1:{free_port()}"})
    assert "forge.proxy" in checked()
    assert github.writes() == []


def test_check_finds_a_fine_grained_token_that_cannot_write(github, site):
    token = "github_pat_thisTokenOpensOnlyTheStandIn"
    github.tokens[token] = BOT
    github.configure(site)
    (site.path / "token").write_text(token)
    assert "ci-bot has write access" in site.cli("check").stdout
    github.token_owner = BOT
    done = site.cli("check", expect=None)
    assert done.returncode != 0 and "must have lab as its resource owner" in done.stdout
    github.orgs["lab"].remove(BOT)
    done = site.cli("check", expect=None)
    assert done.returncode != 0 and "cannot write as an outside collaborator" in done.stdout
    assert "has write access" not in done.stdout and github.writes() == []


class Tunnel(socketserver.StreamRequestHandler):
    """A proxy that connects to the stand-in, and to nothing else."""

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.asked.append(head)
        with socket.create_connection(self.server.target) as far, \
                selectors.DefaultSelector() as ready:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\nRetry-After: 3000\r\n\r\n")
            ready.register(far, selectors.EVENT_READ, self.request)
            ready.register(self.request, selectors.EVENT_READ, far)
            while True:
                key = ready.select()[0][0]
                if not (data := key.fileobj.recv(65536)):
                    return
                key.data.sendall(data)


@pytest.mark.parametrize("place", ["folder", "bundle"])
def test_the_systems_authorities_count_wherever_it_keeps_them(github, site, tmp_path, place):
    github.use_tls()
    github.configure(site, forge={"ca_file": None})
    system = tmp_path / "certs"
    system.mkdir()
    if place == "folder":
        shutil.copy(github.ca_file, system / "lab.pem")
        openssl("rehash", system)
    shutil.copy(github.ca_file if place == "bundle" else SYSTEM_BUNDLE, system / "ca-certificates.crt")
    mpitally("--dev-bind", "/", "/", "--bind", system, "/etc/ssl/certs", site.program, "check",
             "-c", site.file, program="bwrap", expect=None)
    assert github.requests


def test_an_enterprise_server_is_reached_through_a_proxy_with_the_sites_authority(github, site):
    github.use_tls()
    github.repo.private = True
    github.configure(site, forge={"ca_file": None})
    assert "ca_file" in site.cli("check", expect=None).stdout and github.requests == []

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.asked, proxy.target, proxy.daemon_threads = [], github.server.server_address, True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        github.attach(site, forge={"proxy": f"http://127.0.0.1:{proxy.server_address[1]}"})
        pull = github.open_pull()
        site.serve_until_idle()
        proxy.shutdown()
    assert pull.statuses() == GREEN and github.fetches[-1].token == TOKEN
    assert len(proxy.asked) >= 2 and TOKEN not in "".join(proxy.asked)
