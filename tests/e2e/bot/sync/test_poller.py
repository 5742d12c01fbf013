"""Reading GitHub as it really behaves; and crashes."""
import shutil
import signal
import sqlite3
import time

import pytest

from support.base import SANITIZED, wait_for
from support.commands import ON_REQUEST, QUICK, only_reply, outcomes, record, runs, say
from support.github import ADMIN, STRANGER
from support.site import Project, Site


def test_commands_are_read_from_all_four_places_though_their_ids_collide(github, quiet):
    github.labels.extend(["a", "b", "c", "d"])
    pull = github.open_pull(body="bot:label:a")
    asked = [pull.comment("bot:label:b"), pull.inline("bot:label:c"), pull.review("bot:label:d")]
    pull.review("bot:label:bug", state="PENDING")
    pull.review(None)
    assert len({each.id for each in asked}) == 1
    quiet.serve_until_idle()
    assert sorted(pull.labels) == ["a", "b", "c", "d"]
    assert pull.reactions and asked[0].reactions and asked[1].reactions
    pull.labels.clear()
    github.advance(5)
    pull.update(body="bot:label:a bot:label:enhancement")
    quiet.serve_until_idle()
    assert pull.labels == []


@pytest.mark.parametrize("earlier", [0, 100])
def test_a_review_in_the_second_of_the_last_poll_and_change_is_read(github, quiet, earlier):
    github.freeze()
    pull = github.open_pull()
    for _ in range(earlier):
        pull.review("A remark")
    quiet.serve_until_idle()
    pull.review("bot:label:bug")
    github.advance(5)
    quiet.serve_until_idle()
    assert pull.labels == ["bug"]


def test_a_second_look_at_reviews_is_conditional(github, quiet):
    github.freeze()
    github.open_pull()
    quiet.serve_until_idle()
    github.advance(5)
    quiet.serve_until_idle()
    quiet.serve_until_idle()
    assert [each.status for each in github.sent("GET", "/reviews$")] == [200, 304]


@pytest.mark.parametrize("seconds_before", [0, 60])
def test_the_first_start_acts_on_nothing_earlier(github, site, seconds_before):
    pull = github.open_pull(body="bot:label:bug")
    old = [pull.comment("bot:retest", kind=kind) for kind in ("conversation", "inline", "review")]
    github.advance(seconds_before)
    github.configure(site, QUICK)
    site.serve_until_idle()
    github.advance(5)
    old[0].edit("bot:retest bot:label:bug")
    pull.update(title="Another title")
    site.serve_until_idle()
    assert runs(site) == [] and github.writes() == []
    pull.push({"more": "x"})
    site.serve_until_idle()
    assert len(runs(site)) == 1


def test_what_comes_straight_after_the_first_start_is_news(github, site):
    github.configure(site, QUICK)
    site.serve_until_idle()
    pull = github.open_pull()
    say(site, pull, "bot:label:bug")
    assert len(runs(site)) == 1 and pull.labels == ["bug"]


def test_a_long_downtime_is_caught_up_with_in_order(github, bot):
    pull, issue = github.open_pull(), github.open_issue()
    issue.comment("bot:label:bug bot:label:enhancement")
    for number in range(250):
        github.advance(600)
        issue.comment(f"Remark {number}")
    issue.comment("bot:nolabel:bug", by=ADMIN)
    github.open_idle_pulls(40)
    bot.serve_until_idle()
    assert [run["pr"] for run in runs(bot)] == [pull.number] and issue.labels == ["enhancement"]


@pytest.mark.parametrize("count, seconds_apart", [(100, 1), (100, 0), (200, 0)])
def test_a_comment_after_an_exactly_full_page_is_seen(github, quiet, count, seconds_apart):
    issue = github.open_issue()
    for number in range(count):
        github.advance(seconds_apart)
        issue.comment(f"Remark {number}")
    quiet.serve_until_idle()
    say(quiet, issue, "bot:label:bug")
    assert issue.labels == ["bug"]


def test_a_comment_that_turns_up_minutes_late_is_not_missed(github, quiet):
    issue = github.open_issue()
    github.advance(3600)
    late = issue.comment("bot:label:bug", hidden=True)
    github.advance(300)
    say(quiet, issue, "bot:label:enhancement")
    late.hidden = False
    quiet.serve_until_idle()
    assert issue.labels == ["enhancement", "bug"] and len(github.writes("/labels")) == 2


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_only_the_forges_clock_counts(github, site, skew):
    github.advance(skew)
    github.attach(site, QUICK)
    pull = github.open_pull(by=STRANGER, fork=True)
    site.serve_until_idle()
    say(site, pull, "ok to test")
    assert len(runs(site)) == 1


def test_idle_polls_are_four_conditional_requests_however_many_pull_requests(github, site):
    github.open_idle_pulls(150)
    github.attach(site, ON_REQUEST)
    github.advance(7200)
    say(site, github.open_pull(), "Nothing to do")
    site.start()
    wait_for(lambda: len(github.sent("GET", "/issues/comments")) > 8)
    with github.lock:
        github.requests.clear()
        github.advance(1800)
    wait_for(lambda: len(github.sent("GET", "/issues/comments")) >= 4)
    sent = github.sent()
    assert {each.status for each in sent} == {304}
    assert len({each.target for each in sent}) == 4


def test_the_last_poll_is_shown_while_one_is_always_due(github, site, tmp_path):
    github.add_repo("lab/other", Project(tmp_path / "other"))
    github.configure(site, ON_REQUEST, forge={"poll": "100ms"})
    github.fail("GET", "/pulls$", lambda call: time.sleep(0.15), times=None)  # a slow forge
    site.start()
    wait_for(lambda: "polled" in site.cli("status").stdout, "the time of the last poll")


def test_a_closed_pull_request_is_not_tested_until_it_is_reopened(github, site):
    before = github.open_pull("before")
    before.close()
    github.attach(site, QUICK)
    after = github.open_pull("after")
    after.close()
    say(site, after, "bot:retest bot:label:bug")
    assert runs(site) == [] and "is closed" in only_reply(after) and after.labels == ["bug"]
    before.reopen()
    after.reopen()
    site.serve_until_idle()
    assert sorted(run["pr"] for run in runs(site)) == [1, 2]


def test_a_list_that_lags_does_not_take_a_pull_request_back(github, bot):
    pull = github.open_pull()
    old = pull.head, pull.updated
    github.advance(5)
    pull.push({"more": "x"})
    new = pull.head, pull.updated
    bot.serve_until_idle()

    def show(state):
        def change(call):
            pull.head, pull.updated = state
        return change

    github.fail("GET", "/pulls$", show(old))
    github.fail("GET", "/pulls/1$", show(new))
    bot.serve_until_idle()
    assert github.failures[0].times == 0 and [run["head"] for run in runs(bot)] == [new[0]]


def test_a_pull_requests_title_and_milestone_stay_current(github, bot):
    github.add_milestone("v5")
    pull = github.open_pull(title="[skip ci]")
    say(bot, pull, "bot:milestone:v5")
    assert "#1" in bot.cli("status", "--milestone", "v5").stdout
    pull.update(title="A better title [skip ci]")
    bot.serve_until_idle()
    assert "A better title" in bot.cli("status", "--milestone", "v5").stdout


def test_a_deleted_comment_or_issue_holds_nothing_up(github, quiet):
    gone, issue = github.open_issue(), github.open_issue()
    gone.comment("bot:label:bug")
    deleted = issue.comment("bot:label:bug")
    github.fail("GET", f"/issues/{gone.number}$", 404, times=None)
    github.fail("POST", "/labels$", lambda call: deleted.delete())
    quiet.serve_until_idle()
    assert issue.labels == ["bug"] and outcomes(quiet, gone) == ["ignored"]


def test_losing_access_for_a_moment_loses_no_command(github, quiet):
    issue = github.open_issue()

    def lose_access(call):
        github.fail("GET", "", 404, times=2)
        return 404

    github.fail("GET", "/issues/1$", lose_access)
    say(quiet, issue, "bot:label:bug")
    assert issue.labels == ["bug"]


@pytest.mark.parametrize("status", [403, 404])
def test_a_change_and_a_reply_wait_while_access_is_lost(github, quiet, status):
    issue = github.open_issue()

    def lose_access(call):
        github.fail(None, "", status, times=None)
        return status

    github.fail("POST", "", lose_access)
    issue.comment("bot:label:bug bot:label:bgu")
    quiet.serve_until_idle(expect=3)
    github.mend()
    quiet.serve_until_idle()
    assert issue.labels == ["bug"] and only_reply(issue).count("\n- ") == 1


def test_a_change_that_has_failed_for_a_day_is_given_up_with_a_reply(github, quiet):
    issue = github.open_issue()
    github.fail("POST", "/labels$", 500, times=None)
    issue.comment("bot:label:bug")
    quiet.serve_until_idle(expect=3)
    assert outcomes(quiet, issue) == ["pending"] and issue.replies() == []
    with sqlite3.connect(next(quiet.state.glob("*.db"))) as database:
        database.execute("UPDATE outbox SET created_ms = created_ms - 25 * 3600 * 1000")
    database.close()
    quiet.serve_until_idle()
    assert outcomes(quiet, issue) == ["refused"] and "HTTP 500" in only_reply(issue)


def test_a_failing_repository_lookup_or_write_holds_up_no_other(github, site, tmp_path):
    other = github.add_repo("lab/other", Project(tmp_path / "other"))
    github.attach(site, ON_REQUEST)
    github.fail(None, "/lab/app", 500, times=None)
    github.fail("GET", "/admin/permission", 500, times=None)
    github.fail("POST", "/issues/1/labels", 500, times=None)
    first, second = other.open_issue(), other.open_issue()
    first.comment("bot:label:bug")
    second.comment("bot:label:enhancement", by=ADMIN)
    second.comment("bot:label:bug")
    assert "lab/app" in site.serve_until_idle(expect=3).stderr
    assert (first.labels, second.labels) == ([], ["bug"])
    assert record(site, first, "--repo", "lab/other")[0]["outcome"] == "pending"
    github.mend()
    site.serve_until_idle()
    assert (first.labels, second.labels) == (["bug"], ["bug", "enhancement"])


def test_a_renamed_repository_is_followed_and_a_replaced_one_starts_anew(github, quiet):
    issue = github.open_issue()
    github.rename("lab/renamed")
    say(quiet, issue, "bot:label:bug")
    assert issue.labels == ["bug"]
    github.repo.name, github.repo.id = "lab/app", github.next_id()
    say(quiet, issue, "bot:label:enhancement")
    assert issue.labels == ["bug"]
    say(quiet, issue, "bot:nolabel:bug")
    assert issue.labels == []


@pytest.mark.parametrize("how", ["lost", "lost as 502", "drop", 500])
def test_a_reply_whose_answer_is_lost_is_posted_once(github, quiet, how):
    issue = github.open_issue()
    github.fail("POST", "/comments$", how)
    say(quiet, issue, "bot:label:bgu")
    assert "Did you mean" in only_reply(issue)


def test_a_lost_reply_that_is_listed_late_is_posted_once(github, quiet):
    issue = github.open_issue()

    def hide_and_show(call):
        issue.comments()[-1].hidden = not issue.comments()[-1].hidden

    github.fail("POST", "/comments$", "lost")
    github.fail("GET", "/issues/1/comments$", hide_and_show, times=2)
    say(quiet, issue, "bot:label:bgu")
    assert "Did you mean" in only_reply(issue)


def test_a_dry_run_spends_no_answer_and_takes_no_write_of_a_real_one(github, quiet):
    issue = github.open_issue()
    github.fail("POST", "/labels$", 500, times=None)
    issue.comment("bot:label:bug")
    quiet.serve_until_idle(expect=3)
    github.mend()
    issue.comment("bot:label:enhancement")
    issue.comment("bot:help bot:cancel", by=STRANGER)
    printed = quiet.serve_until_idle("--dry-run").stdout
    assert "label enhancement" in printed and "label bug" not in printed
    assert "Dry run, not sent" in record(quiet, issue)[1]["detail"]
    say(quiet, issue, "bot:help bot:cancel", by=STRANGER)
    assert issue.labels == ["bug"]
    assert "The commands of" in only_reply(issue) and "does not have" in only_reply(issue)


def test_a_locked_conversation_drops_the_reply_and_keeps_the_record(github, quiet):
    issue = github.open_issue()
    github.fail("POST", "/comments$", 403, times=None, message="Issue is locked")
    say(quiet, issue, "bot:label:bgu bot:label:bug")
    assert outcomes(quiet, issue) == ["refused", "done"]


def test_a_kill_at_any_step_neither_loses_nor_repeats_a_command_or_reply(github, site, tmp_path):
    if not SANITIZED.exists():
        pytest.skip("only the sanitized build has crash points")
    github.attach(site, ON_REQUEST)
    pull = github.open_pull()
    # The cancel keeps the job from starting, so that the crash points are the commands' own.
    asked = pull.comment("bot:label:bug bot:assign:stranger bot:label:bgu test:app")
    stop = pull.comment("bot:cancel")
    github.limits_writes = False
    for point in range(1, 200):
        pull.all_comments, pull.labels, asked.reactions = [asked, stop], [], []
        github.repo.statuses.clear()
        crashing = Site(tmp_path / f"crash{point}")
        shutil.copytree(site.state, crashing.state, ignore=lambda folder, names: [
            name for name in names if (site.state / folder / name).is_fifo()])
        github.configure(crashing, ON_REQUEST)
        crashing.program = SANITIZED
        status = crashing.serve_until_idle(env={"MPITALLY_CRASH_AT": str(point)},
                                           expect=None).returncode
        crashing.program = site.program
        crashing.serve_until_idle()
        assert len(runs(crashing)) == 1 and pull.labels == ["bug"] and len(asked.reactions) == 1
        assert only_reply(pull).count("\n- ") == 2
        assert outcomes(crashing, pull) == ["done", "refused", "refused", "done", "done"]
        if status != -signal.SIGKILL:
            break
    assert status == 0 and point > 8
