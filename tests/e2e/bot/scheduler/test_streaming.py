"""What is shown while a suite runs, and what earlier runs spare a later one."""
from support.base import need, wait_for
from support.lab import GATE, PASS, fails, result

CMAKE = """cmake_minimum_required(VERSION 3.19)
project(app NONE)
enable_testing()
foreach(name %s)
  add_test(${name} sh ${CMAKE_SOURCE_DIR}/${name}.t)
endforeach()
"""
NOTE = 'basename "$0" >>"$LAB/ran"\n'


def test_the_first_failure_is_on_the_pull_request_while_its_suite_runs(lab, github):
    github.attach(lab.site, {"app": {"suites": {"all": {"programs": "*.t"}}}}, retries=0,
                  top={"hosts": {"here": lab.host(slots=1)}},
                  expected_failures=[{"test": "a.t", "reason": "old"}])
    pull = github.open_pull(files={"a.t": fails("known"), "b.t": fails("got <b>@all</b>"),
                                   "c.t": f"#!/bin/sh\n{GATE}\n", "d.t": PASS})
    lab.site.start()
    wait_for(lambda: pull.summaries() and "Failed so far" in pull.summary(), "the failure to show")
    assert "`b.t` failed (provisional): `error: got <b>@all</b>" in pull.summary()
    assert "a.t" not in pull.summary()
    wait_for(lambda: "b.t failed (provisional)" in pull.history("lab/app")[-1].description,
             "the status to show it")
    assert set(pull.statuses().values()) == {"pending"}

    def job():
        return lab.site.status(1)["jobs"][0]
    wait_for(lambda: job()["progress"]["running"] == ["c.t"], "the third test")
    assert (job()["progress"]["done"], job()["progress"]["planned"]) == (2, 4)
    assert [each["test"] for each in job()["progress"]["provisional_failures"]] == ["b.t"]
    assert "b.t failed (provisional)" in lab.site.cli("status", 1).stdout
    assert "2 of 4" in lab.site.cli("status").stdout

    github.open_pull(branch="second", files={"a.t": PASS})
    wait_for(lambda: "waiting for a slot" in lab.site.cli("status").stdout, "the second to wait")
    lab.open_gate()
    wait_for(lambda: pull.statuses()["lab"] == "failure", "the result")
    wait_for(lambda: "provisional" not in pull.summary(), "the final comment")


def test_a_known_hang_is_waited_for_once_and_a_retry_runs_one_test(lab):
    need("cmake")
    lab.configure({"build": "cmake -B out",
                   "suites": {"unit": {"harness": "ctest", "dir": "out", "test_timeout": "3s"}}},
                  expected_failures=[{"test": "hang", "reason": "old"}], compare_base=False,
                  retries=1)
    lab.branch({"CMakeLists.txt": CMAKE % "ok hang bad", "ok.t": NOTE, "hang.t": NOTE + "sleep 600",
                "bad.t": NOTE}, {"bad.t": NOTE + "exit 1"})

    assert result(lab.ask(), "hang")["verdict"] == "known"
    assert lab.lines("ran") == ["ok.t", "hang.t", "bad.t", "bad.t"]
    assert result(lab.ask(), "hang")["status"] == "skipped"
    assert lab.lines("ran").count("hang.t") == 1


def test_only_reaches_a_rerun_that_has_no_earlier_results(lab):
    need("cmake")
    lab.configure({"build": "cmake -B out", "suites": {"unit": {
        "run": "cd out && ctest", "rerun": 'cd out && ctest -R "^$MPITALLY_TEST$"'}}})
    lab.project.commit({"CMakeLists.txt": CMAKE % "a b c", "a.t": NOTE, "b.t": NOTE, "c.t": NOTE})

    lab.site.cli("run", "--source", lab.project.path, "--only", "c")
    assert lab.lines("ran") == ["c.t"]
