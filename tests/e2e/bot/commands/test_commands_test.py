"""The commands of the test role, and automatic runs."""
import re

import pytest
import yaml

from support.base import ROOT, wait_for
from support.commands import ENDLESS, QUICK, job_names, only_reply, outcomes, record, runs, say
from support.github import MAINTAINER, STRANGER
from support.site import Site, results_of

MATRIX = {"app": {"matrix": {"cc": ["gnu", "xl"]}, "build": "true"},
          "extra": {"matrix": {"cc": ["gnu", "pgi"], "net": ["ofi"]}, "automatic": False,
                    "build": "true"},
          "old": {"branches": ["v*"], "build": "true"}}
PROGRAMS = {"app": {"suites": {"each": {"programs": "*.sh"}}},
            "other": {"build": "true"}}
PASSES, FAILS = "#!/bin/sh\n", "#!/bin/sh\necho wrong sum; exit 1\n"
CUSTOM = {"mpich/custom": {
    "automatic": False,
    "custom": {"args": "--[a-z=-]+", "netmod": "ch4:[a-z]+", "compiler": "gcc-[0-9]+",
               "env": "[A-Z_]+=[a-z]+", "testlist": "[A-Za-z0-9_/= ]+"},
    "suites": {"show": {"format": "tap", "run": """
        for key in ARGS NETMOD COMPILER ENV TESTLIST; do printenv MPITALLY_CUSTOM_$key; done |
            awk '{ print "ok", NR, "-", $0 } END { print "1.." NR }'"""}}}}


def test_opening_and_pushing_run_the_automatic_jobs_once_each(github, site):
    github.attach(site, MATRIX)
    pull = github.open_pull()
    first = pull.head
    site.serve_until_idle()
    pull.push({"more": "x"})
    site.serve_until_idle()
    site.serve_until_idle()
    assert [(run["head"], job_names(run)) for run in runs(site)] == \
        [(head, ["app/gnu", "app/xl"]) for head in (first, pull.head)]
    assert pull.statuses()["lab"] == "success"


def test_retest_runs_the_automatic_jobs_and_those_asked_for_before(github, site):
    github.attach(site, MATRIX)
    pull = github.open_pull(title="[skip ci]")
    say(site, pull, "test:extra/pgi")
    asked = say(site, pull, "Network glitch again. bot:retest")
    assert job_names(runs(site)[-1]) == ["app/gnu", "app/xl", "extra/pgi/ofi"]
    assert asked.reactions and pull.replies() == []
    assert {key: record(site, pull)[-1][key] for key in ("who", "text", "outcome")} == \
        {"who": MAINTAINER, "text": "bot:retest", "outcome": "done"}


@pytest.mark.parametrize("text, jobs", [
    ("bot:lab:gnu:retest", ["app/gnu"]),
    ("bot:lab:pgi:retest", ["extra/pgi/ofi"]),
    ("test:Most", ["app/xl", "extra/gnu/ofi"]),
    ("test:extra", ["extra/gnu/ofi", "extra/pgi/ofi"]),
    ("test:extra/*/ofi\r\ntest:app/xl\r\ntest:extra/gnu/ofi",
     ["app/xl", "extra/gnu/ofi", "extra/pgi/ofi"]),
    ("retest this please", ["app/gnu", "app/xl"]),
])
def test_a_comment_selects_the_jobs_of_one_run(github, site, text, jobs):
    github.attach(site, MATRIX, aliases={"most": ["app/xl", "extra/gnu/ofi"]})
    say(site, github.open_pull(body="bot:notest"), text)
    assert [job_names(run) for run in runs(site)] == [jobs]


def test_a_wrong_job_gets_the_nearest_and_the_right_one_still_runs(github, site):
    github.attach(site, MATRIX)
    pull = github.open_pull(title="[skip ci]")
    asked = say(site, pull, "test:extra/ofi/pgi\ntest:old\nbot:lab:cray:retest\n"
                            "test:app/xl repeat=101\ntest:app/gnu")
    reply = only_reply(pull)
    assert "Did you mean `test:extra/pgi/ofi`?" in reply
    assert "not for pull requests into `main`" in reply
    assert "the part `cray`" in reply and "from 1 to 100" in reply
    assert [job_names(run) for run in runs(site)] == [["app/gnu"]] and asked.reactions


def test_words_for_other_sites_and_bots_get_silence_and_cost_no_request(github, quiet):
    pull = github.open_pull()
    quiet.serve_until_idle()
    github.requests.clear()
    for text in ("bot:lanl:retest", "bot:notacherrypick", "bot: build repo:x", "test:mpich/ch4",
                 "test: it works for me", "> bot:retest", "you can use bot:retest to try again",
                 ":+1:"):
        pull.comment(text)
    quiet.serve_until_idle()
    assert github.writes() == [] and github.sent("GET", "/permission") == []
    assert runs(quiet) == [] and record(quiet, pull) == []


def test_match_anywhere_counts_a_command_in_mid_sentence(github, site):
    github.attach(site, QUICK, match="anywhere")
    say(site, github.open_pull(title="[skip ci]"), "let me bot:retest this")
    assert len(runs(site)) == 1


def test_two_sites_each_answer_their_own_commands(github, site, tmp_path):
    other = Site(tmp_path / "other")
    github.attach(site, QUICK)
    github.attach(other, QUICK, top={"site": "ibm"}, allow={"manage": []})
    pull = github.open_pull(title="[skip ci]")
    pull.comment("bot:ibm:retest bot:label:bug bot:lable:bug")
    other.serve_until_idle()
    assert len(runs(other)) == 1 and pull.labels == [] and pull.replies() == []
    site.serve_until_idle()
    other.serve_until_idle()
    assert runs(site) == [] and pull.labels == ["bug"] and len(pull.replies()) == 1


def test_the_list_of_jobs_has_those_for_this_base(github, site):
    github.attach(site, MATRIX, aliases={"most": ["app/xl"]})
    pull = github.open_pull(title="[skip ci]")
    say(site, pull, "test:?")
    reply = only_reply(pull)
    assert all(f"`test:{name}`" in reply for name in ("most", "app/gnu", "extra/pgi/ofi"))
    assert "old" not in reply and runs(site) == []


def test_anyone_gets_the_help_once_with_only_what_applies(github, site):
    github.attach(site, QUICK, allow={"manage": []})
    pull = github.open_pull(by=STRANGER, fork=True)
    say(site, pull, "bot:help", by=STRANGER)
    say(site, pull, "bot:help")
    reply = only_reply(pull)
    assert "`bot:retest`" in reply and "`test:app`" in reply and "bot:label" not in reply
    assert outcomes(site, pull)[-2:] == ["done", "ignored"]


def test_narrow_reruns_run_only_what_they_name(github, site):
    github.attach(site, PROGRAMS, retries=1, compare_base=False)
    pull = github.open_pull(files={"good.sh": PASSES, "bad.sh": FAILS})
    site.serve_until_idle()
    say(site, pull, "bot:retest:failed")
    assert job_names(site.status(2)) == ["app"]
    assert [key[-1] for key in results_of(site.status(2))] == ["bad.sh"]
    say(site, pull, "test:app only=bad* repeat=3")
    assert [(test["name"], test["tries"]) for test in results_of(site.status(3)).values()] == \
        [("bad.sh", 3)]
    say(site, pull, "test:app only=good*")
    assert results_of(site.status(4))["app", "each", None, "good.sh"]["status"] == "passed"
    assert pull.statuses()["lab/app"] == "failure"


def test_with_no_failure_there_is_nothing_to_rerun_or_bisect(github, bot):
    pull = github.open_pull()
    bot.serve_until_idle()
    asked = say(bot, pull, "bot:retest:failed\nbot:bisect")
    assert "Nothing has failed" in only_reply(pull) and "no new failure" in only_reply(pull)
    assert len(runs(bot)) == 1 and not asked.reactions


def test_bisect_searches_in_the_job_that_has_the_named_failure(github, site, project):
    github.push(files={"one.sh": PASSES, "two.sh": PASSES})
    github.attach(site, {name: {"suites": {"each": {"programs": f"{name}.sh"}}}
                         for name in ("one", "two")}, retries=0)
    project.commit({"one.sh": FAILS}, "fix")
    culprit = project.commit({"two.sh": FAILS}, "fix")
    pull = github.open_pull(files={"notes": "x"})
    site.serve_until_idle()
    say(site, pull, "bot:bisect only=three*\nbot:bisect only=two*")
    assert "No new failure on this head matches `three*`" in only_reply(pull)
    assert [job_names(run) for run in runs(site)[1:]] == [["two"]]
    assert culprit[:7] in pull.summary()


def test_a_running_job_is_joined_and_cancel_stops_it(github, site):
    github.attach(site, ENDLESS)
    pull = github.open_pull()
    site.start()
    wait_for(lambda: [run["state"] for run in runs(site)] == ["running"])
    again = pull.comment("bot:retest")
    wait_for(lambda: again.reactions)
    assert len(runs(site)) == 1
    pull.comment("bot:cancel")
    assert site.wait_for_run()["state"] == "cancelled"
    wait_for(lambda: pull.statuses() and "pending" not in pull.statuses().values())


def test_a_comment_that_joins_a_queued_run_reaches_its_job(github, site):
    script = 'echo 1..1; echo "ok 1 - [$MPITALLY_COMMENT]"'
    github.attach(site, {"app": {"suites": {"show": {"format": "tap", "run": script}}}})
    github.open_pull().comment("bot:retest")
    site.serve_until_idle()
    assert len(runs(site)) == 1
    assert [key[-1] for key in results_of(site.status(1))] == ["[bot:retest]"]


def test_the_same_text_in_a_new_comment_is_a_new_request(github, quiet):
    pull = github.open_pull()
    say(quiet, pull, "test:app")
    say(quiet, pull, "test:app")
    assert len(runs(quiet)) == 2


@pytest.mark.parametrize("held, freed, why", [
    ({"title": "Docs [skip ci]"}, {"title": "Docs"}, "[skip ci]"),
    ({"body": "Only words.\r\nbot:notest"}, {"body": None}, "bot:notest"),
    ({"draft": True}, {"draft": False}, "draft"),
])
def test_a_held_pull_request_runs_once_it_is_freed(github, bot, held, freed, why):
    pull = github.open_pull(**held)
    bot.serve_until_idle()
    pull.push({"more": "x"})
    bot.serve_until_idle()
    assert runs(bot) == [] and github.writes() == []
    assert why in record(bot, pull)[-1]["detail"]
    pull.update(**freed)
    bot.serve_until_idle()
    assert [run["head"] for run in runs(bot)] == [pull.head]


def test_drafts_run_where_the_site_says_so(github, site):
    github.attach(site, QUICK, drafts=True)
    github.open_pull(draft=True)
    site.serve_until_idle()
    assert len(runs(site)) == 1


def test_a_custom_form_reaches_the_job_as_variables(github, site):
    github.attach(site, CUSTOM)
    say(site, github.open_pull(),
        "test:mpich/custom --enable-g=ubsan\r\nnetmod: ch4:ofi\r\ncompiler=gcc-9\r\n\r\n"
        "env: FI_PROVIDER=verbs\r\ntestlist: coll/allgather2 10\r\n: env=KVAL=8\r\ntestlist: io 2")
    assert sorted(key[-1] for key in results_of(site.status(1))) == sorted([
        "--enable-g=ubsan", "ch4:ofi", "gcc-9", "FI_PROVIDER=verbs",
        "coll/allgather2 10 env=KVAL=8", "io 2"])


def test_a_custom_value_or_key_that_does_not_fit_is_refused_by_name(github, site):
    github.attach(site, CUSTOM)
    pull = github.open_pull()
    say(site, pull, "test:mpich/custom\ncompiler: gcc-9; touch x\nqueue: gpu\nnetmod: ch4:ofi")
    assert "`gcc-9; touch x` is not allowed for `compiler`" in only_reply(pull)
    assert "takes no `queue`" in only_reply(pull) and runs(site) == []


def test_a_watched_branch_runs_once_for_each_tip(github, site):
    first = github.push()
    github.attach(site, MATRIX, watch=[{"branch": "main", "jobs": ["app/gnu", "*/gnu"]}])
    site.serve_until_idle()
    second = github.push(files={"more": "x"})
    site.serve_until_idle()
    assert [(run["head"], run["pr"], run["state"]) for run in runs(site)] == \
        [(first, None, "passed"), (second, None, "passed")]
    assert job_names(runs(site)[0]).count("app/gnu") == 1


def test_a_schedule_reruns_one_tip_and_a_missing_branch_stops_nothing(github, site):
    tip = github.push()
    github.configure(site, QUICK, watch=[{"branch": "gone"}, {"branch": "main", "every": "1s"}])
    site.start()
    assert site.wait_for_run(2)["head"] == tip
    assert "cannot watch a branch" in site.logged()


@pytest.mark.parametrize("page", ["reference/commands.md", "guides/migrating-from-ghprb.md"])
def test_the_manuals_configurations_load(github, site, page):
    examples = re.findall("```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    assert examples
    for example in examples:
        github.configure(site)
        site.configure(**{**site.config, **yaml.safe_load(example)})
        assert runs(site) == []
