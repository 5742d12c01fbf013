"""Who gets code run."""
import pytest

from support.base import wait_for
from support.commands import ENDLESS, QUICK, only_reply, outcomes, record, runs, say
from support.github import MAINTAINER, STRANGER


@pytest.fixture
def seen(github, bot):
    """A stranger's pull request, which the site has seen."""
    pull = github.open_pull(by=STRANGER, fork=True)
    bot.serve_until_idle()
    return pull


def heads(site):
    return [run["head"] for run in runs(site)]


def assert_offered(site, pull):
    assert runs(site) == [] and f"sha={pull.head}`" in only_reply(pull)


def test_a_strangers_code_does_not_run_by_itself_or_on_their_word(github, bot):
    pull = github.open_pull(by=STRANGER, fork=True, body="ok to test")
    say(bot, pull, f"bot:retest sha={pull.head}", by=STRANGER)
    assert runs(bot) == [] and github.fetches == []
    assert "its author does not have" in record(bot, pull)[0]["detail"]


@pytest.mark.parametrize("seconds_later", [0, 5, 7200])
def test_a_command_approves_the_head_that_was_seen_and_no_later_one(github, bot, seen,
                                                                    seconds_later):
    approved = seen.head
    github.advance(seconds_later)
    say(bot, seen, "ok to test")
    seen.push({"more": "x"})
    bot.serve_until_idle()
    assert heads(bot) == [approved] and seen.replies() == []
    assert "success" not in seen.statuses().values()


@pytest.mark.parametrize("kind", ["conversation", "inline", "review"])
def test_a_push_after_the_comment_runs_nothing_and_the_offered_line_works(github, bot, seen, kind):
    seen.comment("ok to test", kind=kind)
    seen.push({"more": "x"})
    bot.serve_until_idle()
    assert_offered(bot, seen)
    say(bot, seen, only_reply(seen).split("comment: `")[1].split("`")[0])
    assert heads(bot) == [seen.head]


def test_a_push_that_is_seen_before_a_late_comment_is_still_after_it(github, bot, seen):
    late = seen.comment("bot:retest", hidden=True)
    github.advance(2)
    seen.push({"more": "x"})
    bot.serve_until_idle()
    late.hidden = False
    bot.serve_until_idle()
    assert_offered(bot, seen)


def test_a_push_and_a_poll_in_the_second_of_a_late_comment_run_nothing(github, bot, seen):
    github.freeze()
    github.advance(60)
    late = seen.comment("bot:retest", hidden=True)
    seen.push({"more": "x"})
    bot.serve_until_idle()
    late.hidden = False
    bot.serve_until_idle()
    assert_offered(bot, seen)


def test_a_comment_in_the_second_of_a_poll_approves_an_older_push(github, bot, seen):
    github.freeze()
    seen.push({"more": "x"})
    seen.pushed = None
    github.advance(1)
    bot.serve_until_idle()
    say(bot, seen, "bot:retest")
    assert heads(bot) == [seen.head]


def test_a_comment_after_the_site_is_idle_approves_the_push_that_it_saw(github, bot, seen):
    seen.push({"more": "x"})
    bot.serve_until_idle()
    say(bot, seen, "bot:retest")
    assert heads(bot) == [seen.head]


def test_a_push_while_the_comment_is_being_read_runs_nothing(github, bot, seen):
    def push(call):
        seen.push({"more": "x"})

    github.fail("GET", "/issues/comments", push)
    say(bot, seen, "bot:retest")
    assert_offered(bot, seen)


def test_a_push_after_the_decision_does_not_change_what_is_fetched(github, bot, seen):
    approved = seen.head

    def push(call):
        seen.push({"more": "x"})

    github.fail("GET", "/maintainer/permission", push)
    say(bot, seen, "bot:retest")
    bot.serve_until_idle()
    assert heads(bot) == [approved] and "success" not in seen.statuses().values()


@pytest.mark.parametrize("kind", ["conversation", "review"])
def test_an_unseen_head_is_approved_where_nothing_happened_after_the_comment(github, bot, kind):
    pull = github.open_pull(by=STRANGER, fork=True)
    github.advance(3600)
    comment = pull.comment("ok to test", kind=kind)
    pull.updated = comment.created
    bot.serve_until_idle()
    assert heads(bot) == [pull.head] and pull.replies() == []


@pytest.mark.parametrize("doubt", ["push in that second", "later change", "no time of pushing"])
def test_any_other_unseen_head_needs_its_commit_named(github, bot, doubt):
    pull = github.open_pull(by=STRANGER, fork=True)
    github.advance(60)
    comment = pull.comment("test:app repeat=2")
    if doubt == "push in that second":
        pull.push({"more": "x"})
        pull.pushed = pull.updated = comment.created
    elif doubt == "later change":
        pull.updated += 1
    else:
        pull.pushed = None
    bot.serve_until_idle()
    assert_offered(bot, pull)
    assert "`test:app repeat=2 sha=" in only_reply(pull)


def test_a_time_of_pushing_that_lags_approves_nothing(github, bot, seen):
    github.advance(60)
    comment = seen.comment("ok to test")
    seen.push({"more": "x"})
    seen.pushed, seen.updated = seen.created, comment.created
    bot.serve_until_idle()
    assert_offered(bot, seen)


def test_further_talk_during_downtime_does_not_undo_an_approval(github, bot, seen):
    github.advance(3600)
    seen.comment("ok to test")
    github.advance(60)
    say(bot, seen, "Thank you!", by=STRANGER)
    assert heads(bot) == [seen.head] and seen.replies() == []


def test_a_head_that_was_swapped_and_put_back_during_downtime_is_not_approved(github, bot, seen,
                                                                              project):
    first = seen.head
    seen.push({"fix.txt": "Harmless.\n"})
    github.advance(3600)
    seen.comment("ok to test")
    github.advance(60)
    project.git("reset", "-q", "--hard", first)
    seen.push()
    bot.serve_until_idle()
    assert_offered(bot, seen)


def test_editing_a_comment_does_not_approve_a_later_head(github, bot, seen):
    comment = say(bot, seen, "bot:retset")
    github.advance(5)
    seen.push({"more": "x"})
    bot.serve_until_idle()
    github.advance(5)
    comment.edit("bot:retest")
    bot.serve_until_idle()
    assert runs(bot) == [] and "may have moved" in seen.replies()[-1]


def test_a_review_of_an_earlier_commit_does_not_approve_the_head(github, bot, seen):
    reviewed = seen.head
    seen.push({"more": "x"})
    bot.serve_until_idle()
    github.advance(5)
    say(bot, seen, "ok to test", kind="review", commit=reviewed)
    assert_offered(bot, seen)


def test_sha_runs_that_head_only(github, bot, seen):
    old = seen.head
    seen.push({"more": "x"})
    say(bot, seen, f"bot:retest sha={old[:8]}")
    assert_offered(bot, seen)
    say(bot, seen, f"bot:retest sha={seen.head[:7].upper()}")
    assert heads(bot) == [seen.head]


def test_a_short_hash_that_fits_two_heads_runs_neither(github, bot, seen):
    seen.comment(f"bot:retest sha={seen.head[:7]}")
    seen.update(head=seen.head[:7] + "0" * 33)
    bot.serve_until_idle()
    assert_offered(bot, seen)


def test_a_short_hash_does_not_name_a_head_that_came_and_was_approved_in_a_downtime(github, bot):
    pull = github.open_pull(by=STRANGER, fork=True)
    github.advance(3600)
    say(bot, pull, f"bot:retest sha={pull.head[:7]}")
    assert_offered(bot, pull)


def test_a_trusted_authors_command_runs_the_present_head(github, quiet):
    pull = github.open_pull()
    pull.comment("test:app", by="admin")
    pull.push({"more": "x"})
    quiet.serve_until_idle()
    assert heads(quiet) == [pull.head] and pull.replies() == []


def test_a_deleted_author_is_a_stranger_and_a_deleted_fork_can_be_tested(github, bot):
    pull = github.open_pull(by=None, fork=True)
    pull.fork_deleted = True
    bot.serve_until_idle()
    assert runs(bot) == []
    say(bot, pull, "ok to test")
    assert [run["state"] for run in runs(bot)] == ["passed"]


@pytest.mark.parametrize("how", [500, 403, "drop", "wrong"])
def test_a_failed_permission_lookup_is_neither_a_yes_nor_a_lasting_no(github, bot, how):
    pull = github.open_pull()
    label = pull.comment("bot:label:bug", by=STRANGER)
    github.fail("GET", "/permission", how, times=None)
    assert "cannot tell whether" in bot.serve_until_idle(expect=3).stderr
    assert runs(bot) == [] and github.writes() == [] and outcomes(bot, pull) == ["pending"] * 2
    github.mend()
    bot.serve_until_idle()
    assert heads(bot) == [pull.head] and pull.labels == [] and not label.reactions


def test_a_push_while_a_command_waits_for_its_lookup_runs_nothing(github, bot, seen):
    def push_and_fail(call):
        seen.push({"more": "x"})
        return 502

    github.fail("GET", f"/{MAINTAINER}/permission", push_and_fail)
    say(bot, seen, "ok to test")
    assert_offered(bot, seen)


@pytest.mark.parametrize("change", ["push", "close", "retarget"])
def test_a_change_cancels_the_runs_that_it_makes_pointless(github, site, change):
    github.attach(site, ENDLESS)
    github.push()
    github.push("v5")
    pull = github.open_pull(by=STRANGER, fork=True)
    old = pull.head
    pull.comment(f"ok to test sha={old}")
    site.start()
    wait_for(lambda: "pending" in pull.statuses().values())
    {"push": lambda: pull.push({"more": "x"}), "close": pull.close,
     "retarget": lambda: pull.update(base="v5")}[change]()
    assert site.wait_for_run()["state"] == "cancelled"
    wait_for(lambda: "pending" not in pull.statuses(old).values())
    assert len(runs(site)) == 1


def test_an_old_green_does_not_stand_for_a_new_base(github, bot, seen):
    github.push("v5")
    say(bot, seen, "ok to test")
    assert seen.statuses() == {"lab": "success", "lab/app": "success"}
    seen.update(base="v5")
    bot.serve_until_idle()
    assert "success" not in seen.statuses().values() and len(runs(bot)) == 1
    say(bot, seen, "ok to test")
    assert seen.statuses() == {"lab": "success", "lab/app": "success"}


def test_a_trusted_pull_request_is_tested_again_on_its_new_base(github, site):
    github.attach(site, {**QUICK, "asked": {"automatic": False, "build": "test ! -e broken"}},
                  compare_base=False)
    github.push()
    github.push("v5", {"broken": ""})
    pull = github.open_pull(body="test:asked")
    site.serve_until_idle()
    assert pull.statuses()["lab"] == "success"
    pull.update(base="v5")
    site.serve_until_idle()
    assert pull.statuses() == {"lab": "failure", "lab/app": "success", "lab/asked": "failure"}


@pytest.mark.parametrize("rerun", ["bot:retest:failed", "test:app only=first.sh"])
def test_a_narrow_rerun_on_a_new_base_does_not_build_on_the_old_result(github, site, rerun):
    passes, fails = "#!/bin/sh\n", "#!/bin/sh\nexit 1\n"
    github.attach(site, {"app": {"suites": {"each": {"programs": "*.sh"}}}}, retries=0,
                  compare_base=False)
    github.push(files={"first.sh": fails, "second.sh": passes})
    github.push("v5", {"first.sh": passes, "second.sh": fails})
    pull = github.open_pull(by=STRANGER, fork=True)
    say(site, pull, f"ok to test sha={pull.head}")
    pull.update(base="v5")
    say(site, pull, f"{rerun} sha={pull.head}")
    assert len(runs(site)) == 2 and "success" not in pull.statuses().values()


def test_a_strangers_earlier_commits_are_bisected_only_once_they_are_approved(github, site):
    github.attach(site, {"app": {"build": "test ! -e broken"}}, retries=0)
    pull = github.open_pull(by=STRANGER, fork=True, files={"broken": ""})
    say(site, pull, f"ok to test sha={pull.head}")
    say(site, pull, "bot:bisect")
    assert len(runs(site)) == 1 and "earlier commits" in only_reply(pull)
    say(site, pull, only_reply(pull).split("comment: `")[1].split("`")[0])
    assert len(runs(site)) == 2
