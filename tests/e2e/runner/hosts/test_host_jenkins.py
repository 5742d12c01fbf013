"""Jenkins hosts, against the stand-in."""
import re
import signal

import pytest

from support.base import wait_for
from support.faults import set_clock, start_with_own_clock
from support.jenkins import report_of
from support.site import results_of

JOB = "mpi/pr tests"
GHPRB = ["sha1", "ghprbActualCommit", "ghprbPullId", "ghprbGhRepository", "ghprbTargetBranch",
         "ghprbSourceBranch", "ghprbCommentBody", "ghprbPullAuthorEmail"]
GOOD = [("coll", "bcast", "PASSED"), ("coll", "scan", "FIXED"), ("io", "hints", "SKIPPED", "no fs")]
BAD = [*GOOD, ("coll", "reduce", "REGRESSION", "wrong sum")]


def configure(jenkins, remote, on_build=None, parameters=GHPRB, job=None, host=None, **repo):
    made = jenkins.add_job(JOB, parameters, on_build)
    remote.configure({"ci": {"kind": "jenkins", **jenkins.settings(JOB), **(host or {})}},
                     {"app": {"hosts": ["ci"], **(job or {})}}, **repo)
    return made


def statuses(run):
    return {name: test["status"] for (*_, name), test in results_of(run).items()}


def test_a_job_gets_the_ghprb_parameters_with_a_hash_and_gives_its_report(jenkins, remote):
    job = configure(jenkins, remote, lambda build: build.finish(cases=GOOD), GHPRB + ["own"])
    remote.project.commit({"moved": "on\n"})
    remote.run()
    remote.site.cli("comment", "fix", 'bot:retest\n"quoted" & $(more)')
    remote.site.serve_until_idle()

    run = remote.site.status(2)
    assert run["state"] == "passed"
    assert statuses(run) == {"bcast": "passed", "scan": "passed", "hints": "skipped"}
    assert job.builds[-1].parameters == {
        "sha1": remote.head, "ghprbActualCommit": remote.head, "ghprbPullId": "1",
        "ghprbGhRepository": "lab/app", "ghprbTargetBranch": "main", "ghprbSourceBranch": "fix",
        "ghprbCommentBody": r'bot:retest\n\"quoted\" & $(more)', "ghprbPullAuthorEmail": "",
        "own": "default"}


@pytest.mark.parametrize("result, cases, console, state, bad", [
    ("SUCCESS", None, "all built\n", "passed", []),
    ("SUCCESS", None, "1..2\nok 1 - a\nok 2 - b\n", "passed", []),
    ("SUCCESS", None, "1..2\nok 1 - a\nnot ok 2 - b\n", "failed", ["b"]),
    ("SUCCESS", BAD, "", "failed", ["reduce"]),
    ("SUCCESS", [("coll", "odd", "NOVEL")], "", "failed", ["odd"]),
    ("UNSTABLE", BAD, "", "failed", ["reduce"]),
    ("UNSTABLE", GOOD, "", "failed", ["(build result)"]),
    ("FAILURE", BAD, "", "failed", ["(build result)", "reduce"]),
    ("FAILURE", None, "1..1\nok 1 - a\n", "failed", ["(build result)"]),
    ("FAILURE", None, "a.c:3:1: error: no such type\n", "failed", ["(build)"]),
    ("ABORTED", GOOD, "", "cancelled", []),
    ("NOT_BUILT", None, "", "error", [])])
def test_only_a_success_without_a_failed_test_is_green(jenkins, remote, result, cases, console,
                                                       state, bad):
    configure(jenkins, remote, lambda build: build.finish(result, cases, console))
    run = remote.run()
    assert run["state"] == state
    assert sorted(name for name, status in statuses(run).items()
                  if status in ("failed", "error")) == bad


@pytest.mark.parametrize("early, late, bad", [
    ("ok - first\n" + "# chatter\n" * 10_500 + "not ok - lost\n", "ok - last\n1..3\n", ["lost"]),
    ("1..2\nok 1 - a\nnot o", "k 2 - b # TODO later\n", [])], ids=["many lines", "half a line"])
def test_text_that_a_running_build_holds_back_is_judged_too(jenkins, remote, early, late, bad):
    configure(jenkins, remote, lambda build: build.print(early))
    jenkins.console_failures = 1
    remote.start()
    item = jenkins.wait_for_item()
    wait_for(lambda: item.build and item.build.followed, "a look at the console")
    item.build.finish(console=late)
    run = remote.finish()
    assert [name for name, status in statuses(run).items() if status in ("failed", "error")] == bad
    assert run["state"] == ("failed" if bad else "passed")
    assert early + late in remote.site.cli("log", 1, "app").stdout


def test_a_console_past_the_limit_is_red_though_little_of_it_was_followed(jenkins, remote):
    configure(jenkins, remote, lambda build: build.print("x" * 5000), job={"log_limit": "4KiB"})
    remote.start()
    item = jenkins.wait_for_item()
    wait_for(lambda: item.build and item.build.followed, "a look at the console")
    item.build.finish()
    assert [test["cause"] for test in results_of(remote.finish()).values()] == ["log limit"]


def test_the_log_of_a_build_that_hangs_ends_with_its_unfinished_line(jenkins, remote):
    configure(jenkins, remote, lambda build: build.print("test_io ... "), job={"build_timeout": "1s"})
    assert remote.run()["state"] == "failed"
    assert "test_io ... " in remote.site.cli("log", 1, "app").stdout


def test_uncommitted_changes_are_never_passed_on_the_strength_of_their_commit(jenkins, remote):
    job = configure(jenkins, remote, lambda build: build.finish(cases=GOOD))
    remote.project.write({"new": "changed\n"})
    remote.site.cli("run", "--source", remote.project.path, expect=None)
    assert remote.head not in [build.parameters["sha1"] for build in job.builds]


def test_a_job_that_lists_a_suite_must_yield_tests(jenkins, remote):
    configure(jenkins, remote, lambda build: build.finish(console="nothing to do\n"),
              job={"suites": {"check": {"run": "make check", "format": "tap"}}})
    assert remote.run()["state"] == "failed"


def test_the_base_is_built_by_its_hash_to_place_the_blame(jenkins, remote):
    job = configure(jenkins, remote, lambda build: build.finish("UNSTABLE", BAD), compare_base=True)
    run = remote.run()
    assert [test["verdict"] for test in results_of(run).values() if test["name"] == "reduce"] == \
        ["base"]
    assert [build.parameters["sha1"] for build in job.builds] == \
        [remote.head, remote.project.git("rev-parse", "main")]


@pytest.mark.parametrize("declared, cause", [(["ghprbPullId", "mpi"], "parameter sha1"),
                                             (GHPRB, "parameter mpi")])
def test_a_job_that_would_drop_what_to_build_is_never_started(jenkins, remote, declared, cause):
    configure(jenkins, remote, parameters=declared, job={"matrix": {"mpi": ["mpich"]}})
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and cause in job["message"]
    assert not jenkins.items


@pytest.mark.parametrize("fault, cause", [("token", "API token"), ("disabled", "is disabled"),
                                          ("absent", "has no job"), ("down", "status 503")])
def test_a_server_that_cannot_be_used_ends_the_job_with_the_cause(jenkins, remote, fault, cause):
    configure(jenkins, remote).disabled = fault == "disabled"
    jenkins.down = fault == "down"
    if fault == "token":
        jenkins.token_file.write_text("wrong")
    if fault == "absent":
        jenkins.jobs.clear()
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and cause in job["message"]


@pytest.mark.parametrize("declared", [GHPRB, GHPRB + ["MPITALLY_ID"]])
def test_a_lost_answer_starts_no_second_build_and_takes_no_older_one(jenkins, remote, declared):
    results = iter(["SUCCESS", "UNSTABLE"])
    job = configure(jenkins, remote, lambda build: build.finish(next(results), GOOD), declared)
    assert remote.run()["state"] == "passed"
    jenkins.lose_trigger_replies = 1
    assert remote.run()["state"] == "failed"
    assert len(job.builds) == 2


def test_a_build_is_followed_through_a_killed_daemon_and_a_restart_of_jenkins(jenkins, remote):
    configure(jenkins, remote)
    site = remote.site
    remote.start()
    item = jenkins.wait_for_item()
    wait_for(lambda: "next available executor" in site.cli("status", 1).stdout, "the reason")
    site.stop(signal.SIGKILL)
    build = item.start()
    item.forgotten = True
    build.print("1..2\nok 1 - early\nok 2 - la")
    # A result that is set while the build runs is not final.
    build.result = "SUCCESS"
    site.start()
    wait_for(lambda: "early" in site.cli("log", 1, "app", expect=None).stdout, "the console")

    jenkins.down = True
    wait_for(lambda: "out of reach" in site.cli("status", 1).stdout, "the outage to show")
    site.stop(signal.SIGKILL)
    build.log += b"te\n"
    build.finish()
    jenkins.down = False
    site.start()
    assert statuses(remote.finish()) == {"early": "passed", "late": "passed"}
    assert "1..2\nok 1 - early\nok 2 - late\nFinished" in site.cli("log", 1, "app").stdout
    assert len(jenkins.items) == 1


@pytest.mark.parametrize("started", [False, True])
def test_a_cancel_reaches_the_queue_or_the_build(jenkins, remote, started):
    configure(jenkins, remote, (lambda build: None) if started else None)
    remote.start()
    item = jenkins.wait_for_item()
    remote.site.cli("cancel", 1)
    assert remote.finish()["state"] == "cancelled"
    assert item.build.result == "ABORTED" if started else item.cancelled


def test_a_request_that_is_cancelled_in_jenkins_is_cancelled_here(jenkins, remote):
    configure(jenkins, remote)
    remote.start()
    jenkins.wait_for_item().cancelled = True
    assert remote.finish()["state"] == "cancelled"


def test_a_request_that_waits_too_long_is_withdrawn(jenkins, remote):
    configure(jenkins, remote, host={"queue_timeout": "1s"})
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and "queue after 1 s" in job["message"]
    assert all(item.cancelled for item in jenkins.items)


@pytest.mark.parametrize("limit, cause", [({"build_timeout": "1s"}, "timeout"),
                                          ({"log_limit": "4KiB"}, "log limit")])
def test_a_build_past_a_limit_is_stopped(jenkins, remote, limit, cause):
    job = configure(jenkins, remote, lambda build: build.print("chatter\n" * 1000), job=limit)
    run = remote.run()
    assert run["state"] == "failed"
    assert [test["cause"] for test in results_of(run).values()] == [cause]
    assert [build.result for build in job.builds] == ["ABORTED"]


@pytest.mark.parametrize("started", [False, True], ids=["queued", "running"])
def test_a_clock_that_jumps_ahead_stops_no_build(jenkins, remote, started):
    configure(jenkins, remote, (lambda build: build.print("early\n")) if started else None)
    site, clock = remote.site, remote.path / "clock"
    site.cli("comment", "fix", "bot:retest")
    start_with_own_clock(site, clock)
    item = jenkins.wait_for_item()
    wait_for(lambda: ("running as" if started else "Jenkins's queue") in site.cli("status", 1).stdout)
    set_clock(clock, "+400d")
    site.stop(signal.SIGKILL)
    asked = len(jenkins.requests)
    start_with_own_clock(site, clock)
    wait_for(lambda: len(jenkins.requests) > asked + 5 or site.status(1)["state"] != "running", "some looks")
    assert not item.cancelled
    (item.build or item.start()).finish(cases=GOOD)
    assert remote.finish()["state"] == "passed" and len(jenkins.items) == 1


@pytest.mark.parametrize("started", [False, True], ids=["queued", "running"])
def test_a_clock_that_jumps_back_lifts_no_limit(jenkins, remote, started):
    clock = remote.path / "clock"
    configure(jenkins, remote, (lambda build: None) if started else None,
              host={"queue_timeout": "2s"}, job={"build_timeout": "2s"})
    remote.site.cli("comment", "fix", "bot:retest")
    start_with_own_clock(remote.site, clock)
    jenkins.wait_for_item()
    wait_for(lambda: re.search("running as|Jenkins's queue|stopped after",
                               remote.site.cli("status", 1).stdout))
    set_clock(clock, "-400d")
    assert remote.site.wait_for_run()["state"] == ("failed" if started else "error")


def test_a_server_that_stays_away_ends_the_job_as_an_error(jenkins, remote):
    configure(jenkins, remote, lambda build: setattr(jenkins, "down", True),
              host={"lost_timeout": "1s"})
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and "out of reach for 1 s" in job["message"]


def test_a_trigger_that_keeps_failing_ends_the_job_as_an_error(jenkins, remote):
    configure(jenkins, remote, host={"lost_timeout": "1s"})
    jenkins.triggers_fail = True
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and "status 500" in job["message"]


def test_a_report_past_the_limit_is_an_error_that_names_it(jenkins, remote):
    huge = [("coll", "x" * (33 << 20), "PASSED")]
    configure(jenkins, remote, lambda build: build.finish(cases=huge))
    [job] = remote.run()["jobs"]
    assert job["state"] == "error" and "limit of 32 MiB" in job["message"]


def test_the_reports_of_a_matrix_job_are_joined_and_a_short_one_is_not_believed(jenkins, remote):
    def finish(build):
        build.report = {"failCount": 2, "childReports": [{"result": report_of(GOOD)},
                                                         {"result": report_of(BAD)}]}
        build.finish("UNSTABLE")
    configure(jenkins, remote, finish)
    found = statuses(remote.run())
    assert (found["bcast #2"], found["reduce"], found["(test report)"]) == \
        ("passed", "failed", "error")
