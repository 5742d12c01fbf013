"""Whose fault a failure is, and all that must stay red."""
import os
import signal
import socket
from xml.etree import ElementTree

import pytest

from support.base import wait_for
from support.faults import processes_of
from support.lab import GATE, PASS, PROGRAMS, fails, fails_once, result, verdicts

TAP = {"suites": {"all": {"run": "./suite", "format": "tap"}}}
COUNTED = {"build": 'echo "$MPITALLY_SIDE" >>"$LAB/builds"', **PROGRAMS}


def tap(*lines):
    return "#!/bin/sh\n" + "".join(line + "\n" if line.startswith(("if", "kill")) else f"echo '{line}'\n"
                                   for line in lines)


def test_new_base_flaky_and_known_failures_are_told_apart(lab, tmp_path):
    lab.configure(expected_failures=[{"test": "known.t", "reason": "the fabric is old"}])
    lab.branch({"bug.t": PASS, "old.t": fails("extent is 16"), "flaky.t": fails_once(),
                "known.t": fails("no verbs"), "fine.t": PASS}, {"bug.t": fails()})
    run = lab.ask()
    assert verdicts(run) == {"bug.t": "new", "old.t": "base", "flaky.t": "flaky", "known.t": "known"}
    assert [(result(run, name)["failures"], result(run, name)["tries"])
            for name in ("bug.t", "flaky.t")] == [(10, 10), (1, 10)]
    assert result(run, "bug.t")["node"] == socket.gethostname()
    assert "failed 1 of 10" in lab.summary()
    assert lab.statuses() == {"lab": "failure", "lab/app": "failure"}

    lab.site.cli("junit", 1, "--out", tmp_path / "junit")
    cases = {case.get("name"): case for path in (tmp_path / "junit").glob("*.xml")
             for case in ElementTree.parse(path).iter("testcase")}
    assert cases["flaky.t"].find("flakyFailure") is not None
    assert cases["flaky.t"].find("failure") is None
    assert "base" in cases["old.t"].find("failure").get("message")
    assert "the fabric is old" in cases["known.t"].find("skipped").get("message")

    lab.project.commit({"bug.t": PASS}, branch="work")
    lab.site.serve_until_idle()
    assert lab.statuses() == {"lab": "success", "lab/app": "success"}
    assert "earlier failure" in lab.summary()


def serial_check(line, banner):
    """A Makefile that prints what automake's serial harness does."""
    return f"check:\n\t@printf '%s\\n' 'make  check-TESTS' 'wrong extent' '{line}' ===== '{banner}' ====="


CRASH = "kill -SEGV $$"
TWO_TESTS = ("import os, unittest\nclass T(unittest.TestCase):\n"
             "    def test_a(self): {}\n    def test_b(self): pass\n")
WRITE_THEN_READ = {"suites": {"write": {"programs": "w.t"}, "read": {"programs": "r.t"}}}
READS = "#!/bin/sh\ncat data\n"
RED = {
    "it fails on the base in another way":
        (PROGRAMS, {"a.t": fails("extent is 16")}, {"a.t": fails()}, {"a.t": "unknown"}),
    "it has no message and another exit status":
        (PROGRAMS, {"a.t": "#!/bin/sh\nexit 1\n"}, {"a.t": "#!/bin/sh\nexit 2\n"}, {"a.t": "unknown"}),
    "it has no message and other output":
        (PROGRAMS, {"a.t": "#!/bin/sh\necho 1; echo x; exit 1\n"},
         {"a.t": "#!/bin/sh\necho 2; echo x; exit 1\n"}, {"a.t": "unknown"}),
    "the base does not build":
        ({"build": "test -e mended", **PROGRAMS}, {"a.t": fails()}, {"mended": ""}, {"a.t": "unknown"}),
    "it passes alone but fails in its suite":
        (PROGRAMS, {"a.t": PASS, "b.t": "#!/bin/sh\ntest ! -e litter\n"},
         {"a.t": "#!/bin/sh\ntouch litter\n"}, {"b.t": "unknown"}),
    "it passes only on its own leftovers":
        (PROGRAMS, {"a.t": PASS}, {"a.t": "#!/bin/sh\n! mkdir made\n"}, {"a.t": "new"}),
    "it passes only on what it left in TMPDIR":
        (PROGRAMS, {"a.t": PASS}, {"a.t": '#!/bin/sh\n! mkdir "$TMPDIR/made"\n'}, {"a.t": "new"}),
    "it passes only after changing a tracked file":
        ({"build": "echo built >made", **PROGRAMS}, {"a.t": PASS, "in/data": "", "made": ""},
         {"a.t": "#!/bin/sh\ntest -s in/data -o ! -s made || { echo x >in/data; exit 1; }\n"},
         {"a.t": "new"}),
    "it passes only after deleting a tracked file":
        (PROGRAMS, {"a.t": PASS, "in/it's stale": ""}, {"a.t": "#!/bin/sh\n! rm -r in\n"},
         {"a.t": "new"}),
    "it passes only after changing a product of the build":
        ({"build": "touch made", **PROGRAMS}, {"a.t": PASS},
         {"a.t": "#!/bin/sh\ntest -s made || { echo x >made; exit 1; }\n"}, {"a.t": "new"}),
    "the pull request adds the flaky test":
        (PROGRAMS, {"a.t": PASS}, {"b.t": fails_once()}, {"b.t": "unknown"}),
    "its crash was never seen without the pull request":
        (PROGRAMS, {"a.t": PASS}, {"a.t": fails_once(how=CRASH)}, {"a.t": "unknown"}),
    "it is missing from the retry":
        (TAP, {"suite": tap("ok 1 - a", "ok 2 - b", "1..2")},
         {"suite": tap("ok 1 - a", 'if mkdir "$LAB/x"; then echo "not ok 2 - b"; echo 1..2; exit; fi',
                       "1..1")},
         {"b": "unknown"}),
    "it is skipped in the retry of a harness that names only failures":
        ({"suites": {"all": {"run": "python3 -B -m unittest t"}}}, {"t.py": TWO_TESTS.format("pass")},
         {"t.py": TWO_TESTS.format("self.skipTest('') if os.system('mkdir $LAB/x') else self.fail()")},
         {"test_a": "unknown"}),
    "the suite ends early behind a failure of the base":
        (TAP, {"suite": tap("1..2", "not ok 1 - a", "ok 2 - b")},
         {"suite": tap("1..2", "not ok 1 - a")}, {"a": "base", "(plan)": "unknown"}),
    "a folder's tests do not compile behind a failure of the base":
        ({"suites": {"all": {"run": "make -k -w check", "format": "automake"}}},
         {"Makefile": "check: a b\n.PHONY: a b\na b:\n\t@$(MAKE) -C $@\n",
          "a/Makefile": serial_check("FAIL: old", "1 of 1 test failed") + "; false\n",
          "b/Makefile": serial_check("PASS: fine", "1 test passed")},
         {"b/Makefile": "check: fine.o\n"}, {"old": "base", "(make error)": "unknown"}),
    "no test runs on either side":
        (TAP, {"suite": PASS}, {"other": ""}, {"(no tests)": "unknown"}),
    "a race fails twice, and never on the base":
        (PROGRAMS, {"a.t": PASS}, {"a.t": fails_once("1") + fails_once("2")}, {"a.t": "new"}),
    "it needs what an earlier suite no longer writes":
        (WRITE_THEN_READ, {"w.t": "#!/bin/sh\ntouch data\n", "r.t": READS}, {"w.t": PASS}, {"r.t": "new"}),
    "every test skips":
        (PROGRAMS, {"a.t": PASS}, {"a.t": fails(status=77)}, {"(all skipped)": "new"}),
    "its one test fails on both sides":
        (PROGRAMS, {"a.t": fails()}, {"other": ""}, {"a.t": "base", "(no test passed)": "unknown"}),
    "it crashes on one host alone, with a log like a host's fault":
        (PROGRAMS, {"a.t": PASS},
         {"a.t": f"#!/bin/sh\n[ $MPITALLY_HOST = one ] || exit 0\necho No space left on device; {CRASH}\n"},
         {"a.t": "unknown"}),
    "its log only looks like a host's fault":
        (TAP, {"suite": tap("1..1", "ok 1 - a")},
         {"suite": tap("1..1", "write: No space left on device", "not ok 1 - a")}, {"a": "new"}),
}


@pytest.mark.parametrize("case", RED)
def test_it_stays_red_when(lab, case):
    job, main, change, expected = RED[case]
    lab.configure(job, hosts={"one": lab.host(), "two": lab.host()})
    lab.branch(main, change)
    run = lab.ask()
    assert run["state"] == "failed"
    assert verdicts(run) == expected
    assert lab.statuses()["lab"] == "failure"


def test_plain_ctest_clears_only_a_failure_that_it_can_compare(lab):
    names = ("same", "other", "silent")
    lab.configure({"suites": {"all": {"run": "ctest"}}}, retries=0)
    lab.branch({"CTestTestfile.cmake": "".join(f"add_test({name} ./{name}.t)\n" for name in names),
                "same.t": fails(), "other.t": fails("extent is 16"), "silent.t": "#!/bin/sh\nexit 1\n"},
               {"other.t": fails(), "silent.t": "#!/bin/sh\nexit 2\n"})
    assert verdicts(lab.ask()) == {"same": "base", "other": "unknown", "silent": "unknown"}


def test_a_known_crash_does_not_excuse_the_tests_behind_it(lab):
    lab.configure({"suites": {"all": {"run": "python3 -m unittest -v t"}}},
                  expected_failures=[{"test": "test_a", "reason": "known"}])
    lab.branch({"t.py": TWO_TESTS.format("pass")}, {"t.py": TWO_TESTS.format("os.abort()")})
    assert verdicts(lab.ask()) == {"test_a": "known", "(tests not run)": "unknown"}
    assert lab.statuses()["lab"] == "failure"


def test_a_removed_test_has_vanished_beside_a_flake_and_an_old_failure(lab):
    lab.configure(TAP)
    rest = ("not ok - old", 'if mkdir "$LAB/x" 2>/dev/null; then printf "not "; fi', "ok - flaky")
    lab.branch({"suite": tap("1..3", "ok - gone", *rest)}, {"suite": tap("1..2", *rest)})
    assert verdicts(lab.ask()) == {"old": "base", "flaky": "flaky"}
    assert "`gone`" in lab.summary()


def test_a_failure_outlives_the_attempt_that_is_lost_during_its_retry(lab):
    lab.configure()
    race = fails_once(how=CRASH) + f'if mkdir "$LAB/retried" 2>/dev/null; then {GATE}; fi\n'
    lab.branch({"a.t": PASS, "b.t": PASS}, {"a.t": race})
    lab.site.cli("comment", "work", "bot:retest")
    lab.site.start()
    wait_for((lab.folder / "retried").exists, "the retry")
    [agent] = [pid for pid, words in processes_of(lab).items() if words[1] == "work"]
    os.kill(agent, signal.SIGKILL)
    run = lab.site.wait_for_run(1)
    assert run["state"] == "failed" and verdicts(run) == {"a.t": "unknown"}
    assert result(run, "a.t")["cause"] == "crash" and "was then lost" in result(run, "a.t")["note"]
    lab.site.stop()
    assert lab.ask()["state"] == "passed"


def test_flaky_lists_a_test_that_flaked_only_on_the_base(lab):
    lab.configure()
    lab.branch({"a.t": PASS, "b.t": fails_once()}, {"a.t": fails(), "b.t": PASS})
    assert verdicts(lab.ask()) == {"a.t": "new"}
    [flake] = lab.site.json("flaky")["tests"]
    assert (flake["test"], flake["builds"], flake["failures"]) == ("b.t", 1, 1)
    assert [branch["name"] for branch in flake["branches"]] == ["main"]


def test_a_crash_that_a_watched_branch_has_shown_is_flaky(lab):
    lab.configure(watch=["main"])
    lab.project.commit({"a.t": fails_once("$MPITALLY_RUN", CRASH)})
    lab.site.serve_until_idle()
    assert verdicts(lab.site.status(1)) == {"a.t": "flaky"}
    lab.project.commit({"other": ""}, branch="work")
    assert verdicts(lab.ask()) == {"a.t": "flaky"}
    assert "has flaked 1 time without" in lab.summary()


@pytest.mark.parametrize("on_base, state, verdict", [("", "failed", "new"), (None, "error", "base")])
def test_a_failed_build_is_compared_too(lab, on_base, state, verdict):
    lab.configure({"build": "cat needed", **PROGRAMS})
    lab.branch({"a.t": PASS, **({} if on_base is None else {"needed": ""})},
               {"other": ""} if on_base is None else {"needed": None})
    run = lab.ask()
    assert (run["state"], verdicts(run)) == (state, {"(build)": verdict})
    assert lab.statuses()["lab"] == {"failed": "failure", "error": "error"}[state]


def test_the_base_is_built_once_for_all_pull_requests(lab):
    lab.configure(COUNTED, hosts={"here": lab.host(slots=3)})
    lab.project.commit({"old.t": fails(), "fine.t": PASS})
    for name in "abc":
        lab.project.commit({name: ""}, branch=name)
        lab.site.cli("comment", name, "bot:retest")
    lab.site.serve_until_idle()
    assert [run["state"] for run in lab.site.status()["runs"]] == ["passed"] * 3
    assert lab.lines("builds").count("base") == 1


def test_a_watched_branch_makes_the_comparison_ready_and_shows_what_changed(lab):
    lab.configure(COUNTED, watch=["main"], expected_failures=[
        {"test": "mended.t", "reason": "was slow"}, {"test": "gone*.x", "reason": "long ago"}])
    lab.project.commit({"fixed.t": fails(), "vanishes.t": PASS, "skips.t": PASS, "bug.t": PASS,
                        "mended.t": PASS})
    lab.site.serve_until_idle()
    lab.project.commit({"fixed.t": PASS, "vanishes.t": None, "skips.t": fails(status=77)}, branch="work")
    assert lab.ask()["state"] == "passed"
    assert "base" not in lab.lines("builds")
    for name in ("fixed.t", "vanishes.t", "skips.t", "was slow", "gone*.x"):
        assert name in lab.summary().split("Every test")[0]


def test_failures_are_published_before_their_verdicts(lab):
    lab.configure({"build": f"if [ $MPITALLY_SIDE = base ]; then {GATE}; fi",
                   **PROGRAMS})
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: "size is 10" in str(lab.page()["comments"]), "the failure")
    assert lab.statuses()["lab/app"] == "pending"
    lab.open_gate()
    assert verdicts(lab.site.wait_for_run()) == {"a.t": "new"}


def test_single_tests_go_through_rerun_and_hundreds_do_not(lab):
    lab.configure({"suites": {"all": {
        "run": 'echo suite >>"$LAB/calls"; ./suite', "format": "tap",
        "rerun": 'echo "$MPITALLY_TEST" >>"$LAB/calls"; echo 1..1; echo "not ok 1 - $MPITALLY_TEST"'}}},
        compare_base=False)
    lab.branch({"suite": PASS}, {"suite": tap("1..2", "ok 1 - a", "not ok 2 - b; touch x")})
    assert result(lab.ask(), "b; touch x")["tries"] == 3
    assert lab.lines("calls") == ["suite", "b; touch x", "b; touch x"]

    lab.project.commit({"suite": tap("1..200", *(f"not ok {n} - t{n}" for n in range(1, 201)))},
                       branch="work")
    lab.site.serve_until_idle()
    assert lab.lines("calls")[3:] == ["suite", "suite"]


def outside(name):
    """Fails for as long as $LAB/name is absent."""
    return f'#!/bin/sh\necho {name} >>"$LAB/calls"\ntest -e "$LAB/{name}" -o $MPITALLY_SIDE = base\n'


def test_a_narrow_rerun_turns_green_only_when_no_other_failure_stands(lab):
    lab.configure(retries=1)
    lab.branch({name + ".t": outside(name) for name in "abc"}, {"other": ""})
    (lab.folder / "c").touch()
    assert lab.ask()["state"] == "failed"

    (lab.folder / "a").touch()
    (lab.folder / "calls").unlink()
    lab.ask("test:app only=a.t repeat=3")
    assert lab.lines("calls") == ["a"] * 3
    assert lab.statuses() == {"lab": "failure", "lab/app": "failure"}

    (lab.folder / "b").touch()
    (lab.folder / "calls").unlink()
    lab.ask("bot:retest:failed")
    assert lab.lines("calls") == ["b"]
    assert lab.statuses() == {"lab": "success", "lab/app": "success"}
    assert "earlier failure" in lab.summary()


def test_a_pass_alone_does_not_settle_the_tests_that_a_failure_cut_off(lab):
    first = 'if ./a.t; then echo "ok 1 - a"; else echo "not ok 1 - a"; echo 1..1; exit 1; fi'
    lab.configure({"suites": {"all": {
        "format": "tap", "rerun": f"{first}; echo 1..1",
        "run": f'{first}; ./b.t || printf "not "; echo "ok 2 - b"; echo 1..2'}}}, retries=1)
    lab.branch({"a.t": outside("a"), "b.t": PASS}, {"b.t": "#!/bin/sh\nexit 1\n"})
    assert verdicts(lab.ask()) == {"a": "new"}
    (lab.folder / "a").touch()
    assert verdicts(lab.ask("bot:retest:failed")) == {"b": "new"}


@pytest.mark.parametrize("retries", [0, 1])
def test_a_pass_alone_does_not_settle_a_test_that_fails_in_its_suite(lab, retries):
    _, main, change, _ = RED["it passes alone but fails in its suite"]
    lab.configure(retries=retries)
    lab.branch(main, change)
    for text in ("bot:retest", "test:app only=b.t", "bot:retest:failed"):
        lab.ask(text)
        assert lab.statuses()["lab"] == "failure", text


def test_a_second_narrow_run_still_knows_every_test(lab):
    lab.configure({"suites": {"all": {**TAP["suites"]["all"],
                                      "rerun": 'echo 1..1; echo "ok 1 - $MPITALLY_TEST"'}}})
    lab.branch({"suite": tap("1..2", "ok 1 - a", "ok 2 - b")}, {"other": ""})
    lab.ask()
    for name in "ab":
        run = lab.ask(f"test:app only={name}")
        assert [test["name"] for test in run["jobs"][0]["suites"][0]["tests"]] == [name]


def test_a_narrow_run_never_stands_for_a_job_that_was_not_built(lab):
    lab.configure({"build": 'test -e "$LAB/go"', **PROGRAMS}, compare_base=False)
    lab.branch({"a.t": PASS, "b.t": fails()}, {"other": ""})
    lab.ask()
    lab.open_gate()
    for text in ("test:app only=a.t", "test:app only=nothing"):
        run = lab.ask(text)
        assert lab.statuses()["lab"] != "success"
    assert run["state"] == "error"


def test_bisect_names_the_commit_and_skips_one_that_does_not_build(lab):
    lab.configure({"build": "test ! -e broken", **PROGRAMS})
    lab.project.commit({"a.t": PASS})
    changes = [{"1": ""}, {"2": ""}, {"broken": ""}, {"broken": None}, {"a.t": fails()}, {"3": ""}]
    commits = [lab.project.commit(change, branch="work", message=f"Step {n}")
               for n, change in enumerate(changes)]
    lab.ask()
    lab.ask("bot:bisect")
    assert f"first fails at {commits[4][:10]} (Step 4)" in lab.summary()
    assert "Run 2 - bisected" in lab.site.cli("status", 2).stdout
    assert lab.statuses()["lab"] == "failure"


def test_bisect_runs_the_suites_before_the_failing_one(lab):
    lab.configure(WRITE_THEN_READ)
    lab.project.commit({"w.t": "#!/bin/sh\ntouch data\n", "r.t": READS})
    commits = [lab.project.commit(change, branch="work") for change in ({"1": ""}, {"w.t": PASS}, {"2": ""})]
    lab.ask()
    lab.ask("bot:bisect")
    assert f"first fails at {commits[1][:10]}" in lab.summary()


def test_bisect_names_the_commit_from_which_all_tests_skip(lab):
    lab.configure()
    lab.project.commit({"a.t": PASS})
    commits = [lab.project.commit(change, branch="work")
               for change in ({"1": ""}, {"a.t": "#!/bin/sh\nexit 77\n"}, {"2": ""})]
    lab.ask()
    lab.ask("bot:bisect")
    assert f"first fails at {commits[1][:10]}" in lab.summary()


def test_a_race_outlasts_a_lucky_retest_but_not_a_push_that_mends_it(lab):
    lab.configure(race_tries=4)
    races = '#!/bin/sh\necho >>"$LAB/tries"\ncase $(wc -l <"$LAB/tries") in 1|4|7) echo late; exit 1; esac\n'
    lab.branch({"a.t": PASS}, {"a.t": races})
    assert verdicts(lab.ask()) == {"a.t": "new"}
    assert verdicts(lab.ask("bot:retest:failed")) == {"a.t": "new"}
    for change, tries in (({"mended": ""}, 12), ({"more": ""}, 13)):
        lab.project.commit(change, branch="work")
        lab.site.serve_until_idle()
        assert (lab.statuses()["lab"], len(lab.lines("tries"))) == ("success", tries)


def test_a_stored_failure_of_the_base_excuses_nothing_once_the_host_is_mended(lab):
    lab.configure()
    needs = '#!/bin/sh\ntest -e "$LAB/{}" || {{ echo "error: no input"; exit 1; }}\n'
    lab.branch({"a.t": needs.format("go"), "fine.t": PASS}, {"other": ""})
    assert verdicts(lab.ask()) == {"a.t": "base"}
    lab.open_gate()
    lab.project.commit({"a.t": needs.format("typo")}, branch="later")
    assert verdicts(lab.ask(branch="later")) == {"a.t": "new"}


def test_lost_tests_are_confirmed_on_the_base_and_block(lab):
    lab.configure(watch=["main"], base_max_age="1ms")
    lab.project.commit({f"{n}.t": PASS for n in range(6)})
    lab.site.serve_until_idle()
    lab.project.commit({"0.t": None, "1.t": None, "2.t": fails(status=77)}, branch="work")
    run = lab.ask()
    assert verdicts(run) == {"(tests lost)": "new"}
    assert result(run, "(tests lost)")["note"] == "3 pass here, 6 on main"
    assert [build["side"] for build in run["jobs"][0]["attempts"]] == ["head", "base"]
    assert "`0.t`" in lab.summary() and "`2.t`" in lab.summary()


def test_run_gives_the_same_verdicts_without_a_forge(lab):
    lab.configure()
    lab.project.commit({"bug.t": PASS, "old.t": fails("extent is 16")})
    assert lab.site.json("run", "--source", lab.project.path, "--base", "main")["state"] == "passed"
    lab.project.write({"bug.t": fails()})
    run = lab.site.json("run", "--source", lab.project.path, "--base", "main", expect=1)
    assert verdicts(run) == {"bug.t": "new", "old.t": "base"}


def test_a_site_can_make_any_verdict_block(lab):
    lab.configure(blocking=["new", "unknown", "flaky"])
    lab.branch({"a.t": fails_once()}, {"other": ""})
    run = lab.ask()
    assert (run["state"], verdicts(run)) == ("failed", {"a.t": "flaky"})


def test_a_suites_time_out_does_not_borrow_an_earlier_failures_place(lab):
    lab.configure({"suites": {"all": {"run": "./suite", "format": "tap", "stall": "3s"}}}, retries=0)
    lab.project.commit({"suite": tap("1..2", "not ok 1 - a", "a.c:7: error: wrong") + "exec sleep 600\n"})
    hang = result(lab.site.json("run", cwd=lab.project.path, expect=1), "(timeout)")
    assert hang["cause"] == "timeout" and "file" not in hang
