"""The comment, the statuses and the check runs: sent once, never left pending, never falsely green."""
import re
import signal
import sqlite3
import subprocess
import time

import pytest

from support.base import wait_for
from support.faults import wall_clock_from
from support.github import STRANGER
from support.site import Project

GREEN = {"lab": "success", "lab/app": "success"}
RED = {"lab": "failure", "lab/app": "failure"}
OPEN_HOST = {"hosts": {"here": {"kind": "local", "sandbox": False}}}


def job(script):
    return {"suites": {"check": {"run": script, "format": "tap"}}}


BREAKABLE = {"app": job("echo 1..1; test -e broken && printf 'not '; echo 'ok 1 works'")}


def gated(gate):
    """A job that waits until that file exists."""
    return {"app": job(f"until test -e {gate}; do sleep 0.05; done; echo 1..1; echo ok 1")}


def assert_nothing_twice(pull):
    for context in pull.statuses():
        shown = [(each.state, each.description) for each in pull.history(context)]
        assert all(before != after for before, after in zip(shown, shown[1:])), shown
    assert len(pull.summaries()) == 1


def query(site, sql, *values):
    with sqlite3.connect(next(site.state.glob("*.db")), timeout=60) as db:
        return db.execute(sql, values).fetchall()


def test_one_comment_is_edited_in_place_and_then_nothing_more_is_sent(github, site):
    github.attach(site, BREAKABLE, retries=0)
    pull = github.open_pull(files={"broken": ""})
    site.serve_until_idle()
    assert pull.statuses() == RED and "1 new failure" in pull.summary()
    first = pull.summaries()[0].id

    pull.push({"broken": None})
    site.serve_until_idle()
    assert pull.statuses() == GREEN and pull.summary().startswith("### lab: passed")
    assert [each.id for each in pull.comments()] == [first]
    github.requests.clear()
    query(site, "INSERT INTO unpublished VALUES (NULL, 0, 1, 'pull', ?, 0)", pull.number)
    site.serve_until_idle()
    assert github.writes() == []


@pytest.mark.parametrize("how", ["lost", "lost as 502", "cut", "wrong", "drop", 500])
def test_a_write_whose_reply_fails_is_made_once(github, bot, how):
    pull = github.open_pull()
    github.fail("POST", "/comments$", how)
    github.fail("POST", "/statuses/", lambda call: how if github.next_id("turn") % 2 else None,
                times=None)
    bot.serve_until_idle()
    assert pull.statuses() == GREEN and "passed" in pull.summary()
    assert_nothing_twice(pull)


def test_a_comment_that_is_lost_and_late_in_the_list_is_not_doubled(github, bot):
    pull = github.open_pull()
    looks = []

    def list_late(call):
        looks.extend(pull.summaries())
        for each in looks:
            each.hidden = len(looks) == 1
    github.fail("POST", "/comments$", "lost")
    github.fail("GET", "/issues/1/comments$", list_late, times=None)
    bot.serve_until_idle()
    assert len(looks) == 2 and len(pull.summaries()) == 1


def test_a_kill_after_each_write_repeats_none(github, site):
    github.use_app()
    github.attach(site)
    pull = github.open_pull()

    def kill(call):
        if call.is_write:
            daemon.kill()
    github.fail(None, "", kill, times=None)
    kills = 0
    while True:
        with github.lock:
            daemon = subprocess.Popen([site.program, "serve", "--until-idle", "-c", site.file])
        if daemon.wait(timeout=120) != -signal.SIGKILL:
            break
        kills += 1
        assert kills < 40
    assert daemon.returncode == 0 and kills >= 4
    assert pull.statuses() == GREEN and len(site.status()["runs"]) == 1
    assert [each.conclusion for each in pull.checks()] == ["success"]
    assert_nothing_twice(pull)


def test_a_deleted_summary_comes_back_and_a_copied_marker_is_left_alone(github, bot):
    pull = github.open_pull()
    bot.serve_until_idle()
    copy = pull.comment(pull.summary(), by=STRANGER)
    text = copy.body
    pull.summaries()[0].delete()
    pull.comment("bot:retest")
    bot.serve_until_idle()
    assert "passed" in pull.summary() and copy.body == text
    assert not github.sent("PATCH", f"/{copy.id}$")


def test_a_site_that_lost_its_state_finds_its_comment_on_a_later_page(github, bot):
    pull = github.open_pull()
    for _ in range(110):
        pull.comment("a remark")
    bot.serve_until_idle()
    github.attach(bot, top={"state_dir": "new-state"})
    pull.comment("bot:retest")
    bot.serve_until_idle()
    assert len(pull.summaries()) == 1 and github.sent("PATCH", "/issues/comments/")


@pytest.mark.parametrize("change", ["push", "close", "rename the job"])
def test_no_status_is_left_pending(github, site, tmp_path, change):
    gate = tmp_path / "gate"
    github.attach(site, gated(gate), top=OPEN_HOST)
    pull = github.open_pull()
    first = pull.head
    site.start()
    wait_for(lambda: pull.statuses() == {"lab": "pending", "lab/app": "pending"})
    site.stop()
    if change == "push":
        pull.push({"more": ""})
    elif change == "close":
        pull.close()
    else:
        github.configure(site, {"other": gated(gate)["app"]}, top=OPEN_HOST)
    gate.touch()
    site.serve_until_idle()
    assert "pending" not in [*pull.statuses(first).values(), *pull.statuses().values()]


def test_results_and_the_loss_of_a_green_go_when_progress_must_wait(github, site, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    github.attach(site, gated(gate), top=OPEN_HOST)
    pull = github.open_pull()
    query(site, "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 300)"
          " INSERT INTO write_times SELECT ? FROM n", int(time.time() - 120) * 1000)
    site.serve_until_idle()
    assert pull.statuses() == GREEN and len(github.writes()) == 3

    gate.unlink()
    pull.comment("bot:retest")
    site.start()
    wait_for(lambda: pull.statuses() == {"lab": "pending", "lab/app": "pending"})
    gate.touch()
    wait_for(lambda: pull.statuses() == GREEN)


def test_a_spent_budget_outlives_the_process(github, site):
    github.attach(site, forge={"writes_per_hour": 2})
    pull = github.open_pull()
    site.start()
    site.wait_for_run()
    wait_for(github.writes)
    site.stop()
    query(site, "UPDATE write_times SET ms = ms - 120000")
    assert "limit on writes" in site.serve_until_idle(expect=3).stderr
    assert len(github.writes()) == 2
    github.configure(site, forge={"writes_per_hour": 0})
    site.serve_until_idle()
    assert pull.statuses() == GREEN


def test_writes_keep_their_gap_and_progress_is_coalesced(github, site):
    github.write_gap = 0.2
    jobs = {"app": {**job("echo 1..1; echo ok 1"), "matrix": {"n": ["a", "b", "c"]}}}
    github.attach(site, jobs, forge={"write_gap": "200ms"})
    pull = github.open_pull()
    site.serve_until_idle()
    assert set(pull.statuses().values()) == {"success"}
    for context in pull.statuses():
        times = [each.created for each in pull.history(context) if each.state == "pending"]
        assert all(after - before >= 3 for before, after in zip(times, times[1:]))


def test_tries_during_an_outage_keep_the_gap_however_much_waits(github, site):
    github.attach(site, forge={"write_gap": "50ms"})
    tries = []

    def down(call):
        if call.is_write or re.search(r"/status$|/issues/1/comments$", call.path):
            tries.append(time.monotonic())
            return 503
    github.fail(None, "", down, times=None)
    github.open_pull()
    site.serve_until_idle(expect=3)
    assert len(tries) >= 15 and min(b - a for a, b in zip(tries, tries[1:])) > 0.045


def test_a_failing_repository_or_write_holds_up_nothing_else(github, site, tmp_path):
    other = github.add_repo("lab/other", Project(tmp_path / "other"))
    github.attach(site)
    stuck, locked, fine = github.open_pull(), other.open_pull("one"), other.open_pull("two")
    locked.update(locked=True)
    github.fail("POST", "^/repos/lab/app/", 500, times=None)
    assert "cannot publish" in site.serve_until_idle(expect=3).stderr
    assert locked.statuses() == fine.statuses() == GREEN and "passed" in fine.summary()

    github.mend()
    locked.close()
    site.serve_until_idle()
    assert stuck.statuses() == GREEN and "passed" in stuck.summary()


def test_a_refusal_is_logged_and_the_result_is_sent_once_the_right_is_granted(github, site):
    github.use_app(statuses=None, checks=None)
    github.attach(site)
    pull = github.open_pull()
    assert "the token needs statuses=write" in site.serve_until_idle(expect=3).stderr
    assert pull.statuses() == {} and "passed" in pull.summary()
    github.app.permissions["statuses"] = "write"
    site.serve_until_idle()
    assert pull.statuses() == GREEN


def test_a_deleted_pull_request_is_given_up_on(github, bot):
    pull = github.open_pull()
    github.fail(None, "/issues/1/comments$", 404, times=None)
    bot.serve_until_idle()
    assert pull.statuses() == GREEN and pull.summary() is None


def test_the_last_status_that_a_commit_can_take_is_not_green(github, bot):
    pull = github.open_pull()
    bot.serve_until_idle()
    query(bot, "UPDATE published SET writes = 999 WHERE name = 'lab/app'")
    before = len(pull.history("lab/app"))
    for _ in range(2):
        pull.comment("bot:retest")
        bot.serve_until_idle()
    last, = pull.history("lab/app")[before:]
    assert last.state == "error" and "push a new one" in last.description


def test_names_that_differ_only_in_an_emoji_keep_their_own_statuses(github, site):
    matrix = {"mood": ["\N{ROCKET}", "\N{BOMB}"]}
    script = 'echo 1..1; test $mood = \N{BOMB} && printf "not "; echo ok 1'
    github.attach(site, {"app": {**job(script), "matrix": matrix}}, retries=0, compare_base=False)
    pull = github.open_pull()
    site.serve_until_idle()
    assert sorted(pull.statuses().values()) == ["failure", "failure", "success"]


def test_a_dry_run_prints_and_leaves_everything_for_the_real_one(github, bot):
    pull = github.open_pull()
    pull.comment("bot:label:bug")
    printed = bot.serve_until_idle("--dry-run").stdout
    assert "would set the status lab/app to success" in printed and "    ### lab: " in printed
    assert "lab/app#1: would add the label bug" in printed
    assert bot.serve_until_idle("--dry-run").stdout == "" and github.writes() == []
    bot.serve_until_idle()
    assert pull.statuses() == GREEN and "passed" in pull.summary()


def test_what_was_closed_during_a_dry_run_gets_no_comment_until_it_is_reopened(github, bot):
    pull = github.open_pull()
    bot.serve_until_idle("--dry-run")
    pull.close()
    bot.serve_until_idle()
    assert pull.summary() is None and "pending" not in pull.statuses().values()
    pull.reopen()
    bot.serve_until_idle()
    assert "passed" in pull.summary()


def test_a_clock_that_jumps_stops_nothing(github, site, tmp_path):
    clock = tmp_path / "clock"
    clock.write_text("+0")
    github.use_app()
    github.attach(site, forge={"write_gap": "20ms"})
    site.env = wall_clock_from(clock)
    site.start()
    for number, jump in enumerate(["+400d", "-400d"]):
        clock.write_text(jump)
        github.app.tokens.clear()
        pull = github.open_pull(f"fix-{number}")
        wait_for(lambda: pull.statuses() == GREEN and pull.summary(), f"the answer after {jump}")
    assert [line[:4] for line in site.logged().splitlines()].count(time.strftime("%Y")) < len(
        site.logged().splitlines())


def failing_cases(count):
    cases = "".join(f'<testcase classname="t" name="case{n}" file="src/io.c" line="{n + 1}">'
                    f'<failure message="wrong size {n} \N{ROCKET}"/></testcase>'
                    for n in range(count))
    return f'<testsuite name="s"><testcase name="fine"/>{cases}</testsuite>'


def test_an_app_adds_check_runs_whose_annotations_arrive_once(github, site, project):
    github.use_app()
    github.repo.private = True
    github.push(files={"cases": failing_cases(0), "src/io.c": "\n" * 100})
    suite = {"run": "cp cases out.xml", "reports": "out.xml"}
    github.attach(site, {"app": {"suites": {"io": suite}}}, retries=0)
    pull = github.open_pull(files={"cases": failing_cases(70)})
    github.fail("POST", "/check-runs$", "lost")
    site.serve_until_idle()
    check, = pull.checks()
    assert (check.name, check.conclusion) == ("lab/app", "failure") and pull.statuses() == RED
    places = {(each["path"], each["start_line"]) for each in check.annotations}
    assert len(places) == len(check.annotations) == 50 and ("src/io.c", 1) in places
    assert github.fetches[-1].token in github.app.tokens
    assert len(pull.summaries()) == 1 and pull.replies() == []


def test_a_retest_replaces_a_green_check_run_and_a_cancelled_one_is_not_green(github, site,
                                                                              tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    github.use_app()
    github.attach(site, gated(gate), top=OPEN_HOST)
    pull = github.open_pull()
    site.start()
    wait_for(lambda: [each.conclusion for each in pull.checks()] == ["success"])
    gate.unlink()
    pull.comment("bot:retest")
    wait_for(lambda: [each.status for each in pull.checks()] == ["completed", "in_progress"])
    pull.comment("bot:cancel")
    wait_for(lambda: pull.checks()[-1].status == "completed")
    assert [each.conclusion for each in pull.checks()] == ["success", "cancelled"]


def test_an_apps_token_is_shared_and_renewed_before_it_ends(github, site, tmp_path):
    github.use_app(checks=None)
    github.add_repo("lab/other", Project(tmp_path / "other"))
    github.attach(site)
    assert len(github.app.tokens) == 1
    github.app.token_life = 6
    site.start()
    wait_for(lambda: len(github.app.tokens) >= 3, "a renewal")
    pull = github.open_pull()
    wait_for(lambda: pull.statuses() == GREEN)
    assert not github.sent(None, "check-runs")


def test_a_checkout_waits_for_an_apps_token_that_has_lapsed(github, site):
    github.use_app(checks=None)
    github.repo.private = True
    github.attach(site)
    github.app.token_life, github.git_is_down = 3, True
    pull = github.open_pull()
    site.start()
    wait_for(lambda: github.fetches, "the first try")
    github.fail("POST", "/access_tokens$", 503, times=None)
    wait_for(lambda: max(list(github.app.tokens.values())[1:]) <= github.now(), "the token's end")
    github.git_is_down = False
    wait_for(lambda: re.search("there is no token|was refused", site.logged()), "a further try")
    github.mend()
    wait_for(lambda: pull.statuses().get("lab", "pending") != "pending")
    assert pull.statuses() == GREEN


def test_check_names_what_an_app_lacks(github, site):
    github.use_app(statuses=None)
    github.configure(site)
    assert "lacks the permission statuses: write" in site.cli("check", expect=None).stdout
    github.app.installation = None
    assert "is it installed there?" in site.cli("check", expect=None).stdout
    github.app.key.write_text("not a key")
    assert "not an RSA private key" in site.serve_until_idle(expect=2).stderr


@pytest.mark.parametrize("ending", ["tested", "closed", "pushed"])
def test_a_second_pull_request_with_another_base_does_not_show_the_firsts_success(github, bot, ending):
    github.push("main")
    github.push("v1", files={"old": ""})
    first = github.open_pull()
    bot.serve_until_idle()
    github.open_pull(by=STRANGER, fork=True)
    bot.serve_until_idle()
    assert first.statuses() == GREEN

    second = github.open_pull(by=STRANGER, fork=True, base="v1")
    bot.serve_until_idle()
    assert second.head == first.head and second.statuses() == dict.fromkeys(GREEN, "pending")
    assert second.history("lab")[-1].description == "#3: not tested against v1"
    if ending == "tested":
        second.comment(f"bot:retest sha={second.head}")
    elif ending == "closed":
        second.close()
    else:
        second.push({"more": ""})
    bot.serve_until_idle()
    assert first.statuses() == GREEN
