"""The commands of the manage role; roles; edits; and how much the bot says."""
import re
import subprocess

import pytest

from support.base import need
from support.commands import ON_REQUEST, only_reply, outcomes, record, runs, say
from support.github import ADMIN, MAINTAINER, STRANGER


def test_three_commands_on_a_line_work_on_an_issue_too(github, quiet):
    github.add_milestone("v1.8.5")
    for where in (github.open_pull(), github.open_issue()):
        asked = say(quiet, where, "bot:assign:@Admin bot:label:BUG bot:milestone:v1.8.5")
        assert (where.assignees, where.labels) == ([ADMIN], ["bug"])
        assert where.milestone == "v1.8.5" and asked.reactions and where.replies() == []
        say(quiet, where, "bot:unassign\nbot:nolabel:bug\nbot:nomilestone\nbot:nolabel:enhancement")
        assert (where.assignees, where.labels, where.milestone) == ([], [], None)
        assert where.replies() == []


def test_a_test_command_on_an_issue_is_told_so(github, quiet):
    issue = github.open_issue()
    say(quiet, issue, "test:app")
    assert "only on a pull request" in only_reply(issue) and runs(quiet) == []


def test_a_reviewer_is_asked_and_one_assignee_removed(github, quiet):
    pull = github.open_pull()
    say(quiet, pull, "bot:reviewer:admin\nbot:assign: @admin, @maintainer\nbot:unassign:admin")
    assert pull.reviewers == [ADMIN] and pull.assignees == [MAINTAINER]


def test_labels_are_found_as_people_type_them_even_on_page_two(github, quiet):
    github.repo.labels[:0] = [f"area {number}" for number in range(120)]
    github.labels.extend(["Target: v5.0.x", "Target", "c", "c++", "why?", "why", "a/b #1", "Größe"])
    for text, label in [("bot:label:\u201cTarget: v5.0.x\u201d now", "Target: v5.0.x"),
                        ("bot:label:target: V5.0.X", "Target: v5.0.x"),
                        ("bot:label:c++", "c++"), ("bot:label:c++.", "c++"), ("bot:label:c.", "c"),
                        ("bot:label:why?", "why?"), (":bot:label:bug:", "bug"),
                        ("bot\U0001f3f7\ufe0fbug", "bug"), ("bot:label:bug as it crashes", "bug"),
                        ("bot:label:a/b #1", "a/b #1"), ("bot:label:GRÖSSE", "Größe"),
                        ("Done. bot:label:Target: v5.0.x", "Target: v5.0.x"),
                        ("See above. bot:label:bug is what to type", None)]:
        issue = github.open_issue(title=label or "")
        issue.comment(text)
    quiet.serve_until_idle()
    for issue in github.issues.values():
        assert (issue.labels, issue.replies()) == ([issue.title] if issue.title else [], [])


def test_all_mistakes_get_one_reply_and_the_good_command_is_carried_out(github, quiet):
    github.add_milestone("v2.0.0")
    pull = github.open_pull()
    asked = say(quiet, pull, "bot:milestome:v1.8.8\nbot:milestone:v2.00\nbot:label:bgu\n"
                             "bot:label:enhancement\nbot:assign:../x")
    reply = only_reply(pull)
    for nearest in ("bot:milestone:NAME", "bot:milestone:v2.0.0", "bot:label:bug"):
        assert f"Did you mean `{nearest}`?" in reply
    assert pull.labels == ["enhancement"] and pull.milestone is None and asked.reactions
    assert github.labels == ["bug", "enhancement"]
    assert outcomes(quiet, pull) == ["refused"] * 3 + ["done", "refused"]


def test_two_milestones_are_an_error_until_an_edit_leaves_one(github, quiet):
    github.add_milestone("v1", state="closed")
    pull = github.open_pull()
    asked = say(quiet, pull, "bot:milestone:v1 bot:nomilestone")
    assert "only once" in only_reply(pull) and pull.milestone is None and not asked.reactions
    asked.edit("bot:milestone:v1")
    quiet.serve_until_idle()
    assert pull.milestone == "v1"


def test_what_the_forge_drops_or_refuses_joins_the_one_reply(github, quiet):
    pull = github.open_pull()
    asked = say(quiet, pull, "bot:assign:stranger bot:reviewer:maintainer bot:label:nothing")
    assert len(re.findall("^- ", only_reply(pull), re.M)) == 3
    assert outcomes(quiet, pull) == ["refused"] * 3 and not asked.reactions
    issue = github.open_issue()
    say(quiet, issue, "bot:assign:stranger")
    assert "did not make the change" in only_reply(issue)


def test_thumbs_swap_two_labels_where_they_are_configured(github, site):
    github.labels.extend(["reviewed", "pushed-back"])
    github.attach(site, ON_REQUEST, thumbs={"up": "reviewed", "down": "pushed-back"})
    pull = github.open_pull()
    say(site, pull, "\U0001f44e")
    assert pull.labels == ["pushed-back"]
    say(site, pull, "Better now. :+1:")
    say(site, pull, ":-1:", by=STRANGER)
    assert pull.labels == ["reviewed"] and pull.replies() == []
    say(site, pull, ":+1:\n:-1:")
    assert pull.labels == ["reviewed"] and "a thumb up and a thumb down" in only_reply(pull)


@pytest.mark.parametrize("role, holders", [
    ("write", {MAINTAINER, ADMIN}), ("admin", {ADMIN}), ("user:Ada", {"ada"}),
    ("org:lab", {MAINTAINER, ADMIN, "bob"}), ("team:lab/release", {"bob"}),
])
def test_a_role_is_held_by_exactly_those_that_it_names(github, site, role, holders):
    github.orgs["lab"].append("bob")
    github.teams["lab/release"] = {"bob": "active", "ada": "pending"}
    github.attach(site, ON_REQUEST, allow={"manage": [role]})
    issues = {who: github.open_issue() for who in (MAINTAINER, ADMIN, STRANGER, "ada", "bob")}
    for who, issue in issues.items():
        issue.comment("bot:label:bug", by=who)
    site.serve_until_idle()
    assert {who for who, issue in issues.items() if issue.labels} == holders


def test_somebody_without_the_role_is_told_once_for_each_pull_request(github, quiet):
    pulls = github.open_pull("one"), github.open_pull("two")
    for pull in pulls * 2:
        pull.comment("test:app\nbot:label:bug\nbot:retset", by=STRANGER)
    quiet.serve_until_idle()
    for pull in pulls:
        assert only_reply(pull).count("does not have") == 1 and pull.labels == []
    assert runs(quiet) == [] and set(outcomes(quiet, pulls[0])) == {"ignored"}
    assert "does not have the `test` role" in quiet.cli("status", "--pr", 1).stdout


def test_a_deleted_account_commands_nothing(github, site):
    github.access["ghost"] = "write"
    github.attach(site, ON_REQUEST, allow={"manage": ["write", "user:ghost"]})
    pull = github.open_pull()
    for who in (None, "ghost"):
        pull.comment("test:app bot:label:bug", by=who)
    site.serve_until_idle()
    assert runs(site) == [] and github.writes() == []
    assert {each["detail"] for each in record(site, pull)} == {"The account was deleted."}


def test_an_edit_repeats_nothing_but_its_correction_is_carried_out(github, quiet):
    pull = github.open_pull()
    asked = say(quiet, pull, "test:app\nbot:label:bug\nbot:label:enhansement\nbot:label:other")
    pull.labels.clear()
    github.advance(3600)
    asked.edit("Again:\nTest:app.\nbot:label:Bug, really\nbot:label:enhancement\nbot:label:other")
    quiet.serve_until_idle()
    assert len(runs(quiet)) == 1 and pull.labels == ["enhancement"] and len(pull.replies()) == 1


@pytest.mark.parametrize("before, seen", [("bot:lable:bug", True), ("Hello", True),
                                          ("Hello", False)])
def test_an_edit_cannot_borrow_a_role_above_write(github, site, before, seen):
    github.attach(site, ON_REQUEST, allow={"manage": ["admin"]})
    issue = github.open_issue()
    comment = issue.comment(before, by=ADMIN)
    if seen:
        site.serve_until_idle()
    else:
        github.advance(2)
    comment.edit("bot:label:bug")
    site.serve_until_idle()
    assert issue.labels == [] and "in a new comment" in issue.replies()[-1]


def test_submitting_a_review_is_no_edit_of_its_inline_comments(github, site):
    pull = github.open_pull()
    review = pull.review("", by=ADMIN, state="PENDING")
    pull.inline("bot:label:bug", by=ADMIN, review=review)
    tampered = pull.inline("A fine line", by=ADMIN, review=review)
    github.attach(site, ON_REQUEST, allow={"manage": ["admin"]})
    github.advance(600)
    review.submit()
    github.advance(2)
    tampered.edit("bot:label:enhancement")
    site.serve_until_idle()
    assert pull.labels == ["bug"] and outcomes(site, pull) == ["done", "refused"]
    assert "in a new comment" in only_reply(pull)


def test_the_bot_never_acts_on_its_own_comments(github, quiet):
    pull = github.open_pull()
    say(quiet, pull, "test:app bot:label:bug", by=github.bot)
    assert runs(quiet) == [] and github.writes() == []
    assert outcomes(quiet, pull) == ["ignored"] * 2
    assert "an account of its own" in quiet.cli("status", "--pr", pull.number).stdout


def test_notest_is_on_record_as_misplaced_only_in_a_comment(github, bot):
    pull = github.open_pull(body="bot:notest")
    say(bot, pull, "bot:notest")
    held, misplaced = bot.status("--pr", pull.number)["commands"]
    assert "No automatic run" in held["detail"] and "counts only in" in misplaced["detail"]


def test_a_reply_can_neither_mention_nor_command(github, site):
    need("cmark-gfm")
    github.attach(site, ON_REQUEST, match="anywhere")
    pull = github.open_pull()
    say(site, pull, "bot:label:a`` @victim <b>#1</b>\nbot:label:\"x. test:app\"\nbot:help")
    html = subprocess.run(["cmark-gfm", "-e", "table", "--unsafe"], input=only_reply(pull),
                          text=True, capture_output=True, check=True).stdout
    assert "@victim" in html
    assert not re.search("@|#1|<b>|bot:|test:", re.sub("<code>.*?</code>", "", html))
    say(site, pull, only_reply(pull))
    assert runs(site) == [] and len(pull.replies()) == 1


@pytest.mark.parametrize("name, varies, most", [("parrot", False, 3), ("parrot", True, 20),
                                                ("parrot[bot]", True, 0)])
def test_another_bot_cannot_keep_this_one_talking(github, quiet, name, varies, most):
    github.access[name] = "write"
    issue = github.open_issue()

    def answer(call=None):
        issue.comment(f"bot:label:no{len(issue.comments()) * varies}", by=name)

    github.fail("POST", "/comments$", answer, times=None)
    answer()
    for _ in range(most + 2):
        quiet.serve_until_idle()
    assert len(issue.replies()) == most


def test_commands_past_the_fiftieth_are_refused_by_name(github, quiet):
    github.labels.extend(f"l{number}" for number in range(60))
    issue = github.open_issue()
    labels = [f"bot:label:l{number}" for number in range(60)]
    say(quiet, issue, " ".join([*labels[:50], "test:elsewhere", *labels[50:]]))
    assert len(issue.labels) == 50 and "50 commands" in only_reply(issue)


def test_nobody_can_spend_the_write_budget(github, site):
    github.limits_writes = False
    github.attach(site, ON_REQUEST, forge={"writes_per_hour": 0})
    for number in range(100):
        issue = github.open_issue()
        issue.comment("bot:label:bug bot:label:enhancement")
        issue.comment("bot:help", by=STRANGER)
    site.serve_until_idle()
    assert len(github.writes()) <= 153 + 10
    assert any("150 writes an hour" in "".join(each.replies()) for each in github.issues.values())
    say(site, issue, "bot:label:bug", by=ADMIN)
    assert issue.labels == ["bug"]
