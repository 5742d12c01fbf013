"""GitHub's merge queue: each entry is tested as it is, and answered on its own commit."""
from support.base import wait_for
from support.commands import runs, say
from support.github import STRANGER

OPEN_HOST = {"hosts": {"here": {"kind": "local", "sandbox": False}}}
TWO_SLOTS = {"hosts": {"here": {"kind": "local", "sandbox": False, "slots": 2}}}
# Each of the files "left" and "right" is fine alone.
CLASH = "echo 1..2; echo ok 1; test -e left -a -e right && printf 'not '; echo ok 2 together"


def job(script, **more):
    return {"suites": {"check": {"run": script, "format": "tap"}}, **more}


def queue_runs(site):
    return [run for run in runs(site) if run["kind"] == "queue"]


def test_an_entry_merges_when_it_passes_and_its_pull_request_is_told_when_not(github, site):
    github.attach(site, {"app": job(CLASH), "extra": {"build": "true", "automatic": False}},
                  merge_queue=True, retries=1)
    left, right = (github.open_pull(name, files={name: ""}) for name in ("left", "right"))
    say(site, right, "test:extra")
    right.push({"more": ""})
    say(site, left, "test:extra")
    github.queue.required = ["lab"]
    first, second = github.queue.add(left), github.queue.add(right)
    site.serve_until_idle()

    assert left.statuses(first.head) == left.statuses() == dict.fromkeys(
        ["lab", "lab/app", "lab/extra"], "success")
    assert left.state == "closed" and github.git("rev-parse", "main") == first.head
    assert right.statuses(second.head) == {"lab": "failure", "lab/app": "failure"}
    assert {each.state for each in right.history("lab", second.head)[:-1]} <= {"pending"}
    assert right.state == "open" and right.statuses()["lab"] == "success"
    assert right.summary().startswith("### lab: did not pass in the merge queue")
    assert "together" in right.summary().partition("\n---\n")[0]
    assert [(run["pr"], run["merged"]) for run in queue_runs(site)] == [(1, first.head), (2, second.head)]

    right.push({"right": None, "middle": ""})
    site.serve_until_idle()
    assert "merge queue" not in right.summary().lower()


def test_a_failure_of_the_entry_ahead_is_not_excused_but_an_override_holds(github, site):
    github.attach(site, {"app": job(CLASH)}, merge_queue=True, retries=0)
    broken = github.open_pull("both", files={"left": "", "right": ""})
    innocent = github.open_pull("innocent")
    site.serve_until_idle()
    say(site, broken, "bot:override we need it")
    ahead, behind = github.queue.add(broken), github.queue.add(innocent)
    site.serve_until_idle()
    assert broken.statuses(ahead.head)["lab"] == "success"
    assert innocent.statuses(behind.head)["lab"] == "failure"
    assert {run["base"] for run in queue_runs(site)} == {github.git("rev-parse", "main")}


def test_a_test_that_an_entry_ahead_mends_must_not_be_broken_again(github, site, tmp_path):
    gate = f"until test -e again -o ! -e mend -o -e {tmp_path}/go; do sleep 0.05; done"
    github.push(files={"broken": ""})
    script = f"{gate}; echo 1..2; echo ok 1; test -e broken -o -e again && printf 'not '; echo ok 2 io"
    github.attach(site, {"app": job(script)}, top=TWO_SLOTS, merge_queue=True, retries=0)
    pulls = [github.open_pull(name, files={name: "", **more}, title="[skip ci]") for name, more in (
        ("first", {}), ("second", {}), ("mend", {"broken": None}), ("again", {}), ("last", {}))]
    entries = [github.queue.add(pull) for pull in pulls]
    site.start()
    wait_for(lambda: "waiting for the entries ahead" in site.cli("status").stdout, "a failure's excuse")
    (tmp_path / "go").touch()
    site.stop()
    site.serve_until_idle()
    assert [each.pull.statuses(each.head)["lab"] for each in entries] == ["success"] * 3 + ["failure"] * 2
    assert "passes on an entry ahead" in pulls[3].summary()


def test_a_merged_entry_is_tested_to_the_end_and_then_yields_its_commit(github, site, tmp_path):
    slow = (f"until test -e {tmp_path}/go; do sleep 0.05; done; echo 1..1;"
            f"test -e two -a ! -e {tmp_path}/repaired && printf 'not '; echo ok 1")
    github.attach(site, {"app": job("echo 1..1; echo ok 1"), "slow": job(slow)}, merge_queue=True,
                  top={"hosts": {"here": {**OPEN_HOST["hosts"]["here"], "slots": 3}}}, retries=0)
    github.push()
    github.push("release", files={})
    pulls = [github.open_pull(name, files={name: ""}, title="[skip ci]") for name in ("one", "two")]
    first, second = map(github.queue.add, pulls)
    site.start()
    wait_for(lambda: all(each.pull.statuses(each.head).get("lab/app") == "success"
                         for each in (first, second)), "the required job")
    with github.lock:
        github.queue.required = ["lab/app"]
        github.queue.react()
    wait_for(lambda: github.sent("GET", "/commits/heads"), "the merge to be noticed")
    (tmp_path / "go").touch()
    site.stop()
    site.serve_until_idle()
    assert [each.pull.statuses(each.head)["lab/slow"] for each in (first, second)] == ["success", "failure"]

    (tmp_path / "repaired").touch()
    github.project.git("fetch", "-q", github.repo.path, "main:ship")
    ship = github.open_pull("ship", base="release")
    site.serve_until_idle()
    assert ship.head == second.head and set(ship.statuses().values()) == {"success"}


def test_the_race_of_a_pull_request_ahead_is_no_known_flake(github, site, tmp_path):
    once = f'#!/bin/sh\ntest -e race && mkdir {tmp_path}/"$MPITALLY_RUN" && kill -SEGV $$\nexit 0\n'
    github.push(files={"crashes.t": once, "passes.t": "#!/bin/sh\n"})
    github.attach(site, {"app": {"suites": {"each": {"programs": "*.t"}}}}, top=OPEN_HOST,
                  merge_queue=True, race_tries=3)
    racy = github.open_pull("racy", files={"race": ""})
    innocent = github.open_pull("innocent", title="[skip ci]")
    site.serve_until_idle()
    github.queue.add(racy)
    behind = github.queue.add(innocent)
    site.serve_until_idle()
    assert innocent.statuses(behind.head)["lab"] == "failure"


def test_an_entry_stays_pending_through_a_retry_and_cannot_change_the_cache(github, site, tmp_path):
    script = (f'ls "$MPITALLY_CACHE" >>{tmp_path}/cached; touch "$MPITALLY_CACHE/planted"; echo 1..2;'
              f"echo ok 1; test -e change && mkdir {tmp_path}/once 2>/dev/null && printf 'not '; echo ok 2")
    github.attach(site, {"app": job(script, branches=["release/*"])}, top=OPEN_HOST,
                  merge_queue=True, compare_base=False)
    github.push("main")
    pulls = [github.open_pull(name, files={"change": ""}, base="release/v1", by=STRANGER, fork=True)
             for name in ("one", "two")]
    for pull in pulls:
        entry = github.queue.add(pull)
        site.serve_until_idle()
        states = [each.state for each in pull.history("lab/app", entry.head)]
        assert set(states[:-1]) == {"pending"} and states[-1] == "success"
        github.queue.remove(entry)
        if pull is pulls[0]:
            (tmp_path / "cached").write_text("")
    assert (tmp_path / "once").exists() and (tmp_path / "cached").read_text() == ""


def test_a_run_ends_with_its_entry_and_idle_polls_are_free(github, site, tmp_path):
    gate = f"while test -e one; do touch {tmp_path}/waits; sleep 0.05; done; echo 1..1; echo ok 1"
    github.attach(site, {"app": job(gate)}, top=OPEN_HOST, merge_queue=True)
    one, two = (github.open_pull(name, files={name: ""}, title="[skip ci]") for name in ("one", "two"))
    github.git("update-ref", "refs/heads/gh-readonly-queue/not-an-entry", one.head)
    first, second = github.queue.add(one), github.queue.add(two)
    site.start()
    wait_for((tmp_path / "waits").exists, "the first entry's test")

    # A list that cannot be read says nothing about the entries.
    github.fail("GET", "/matching-refs/", "wrong")
    github.fail("GET", "/matching-refs/", 500)
    wait_for(lambda: all(each.times == 0 for each in github.failures), "two spoiled polls")
    github.mend()
    assert [run["ended_ms"] for run in queue_runs(site)] == [None, None]

    github.queue.remove(first)
    (rebuilt,) = github.queue.entries
    wait_for(lambda: two.statuses(rebuilt.head).get("lab") == "success", "the rebuilt entry")
    site.stop()
    site.serve_until_idle()
    assert [run["state"] for run in queue_runs(site)] == ["cancelled", "cancelled", "passed"]
    assert "pending" not in {*one.statuses(first.head).values(), *two.statuses(second.head).values()}
    assert "removed or cancelled" in one.summary() and "removed" not in two.summary()

    github.advance(2)
    site.start()
    polls = len(github.sent("GET", "/matching-refs/"))
    wait_for(lambda: len(github.sent("GET", "/matching-refs/")) >= polls + 3, "a few polls")
    github.requests.clear()
    wait_for(lambda: len(github.sent("GET", "/matching-refs/")) >= 2, "more polls")
    assert {each.status for each in github.sent()} == {304} and len(queue_runs(site)) == 3


def test_the_queue_is_left_alone_unless_it_is_configured(github, bot):
    github.queue.add(github.open_pull())
    bot.serve_until_idle()
    assert queue_runs(bot) == [] and github.sent("GET", "/matching-refs/") == []
    bot.configure(repos={"lab/app": {"merge_queue": True, "jobs": {"app": {"build": "true"}}}})
    assert "needs a forge of kind github" in bot.cli("check", "--offline", expect=2).stderr
    github.configure(bot, merge_queue=True)
    assert "entries being built: 1" in bot.cli("check").stdout
