"""What earlier runs add to an answer: when the branch broke, which tests go first, and which are slower."""
from support.lab import PASS, fails, result, verdicts


def test_a_failure_of_the_base_names_the_commit_that_broke_it(lab):
    lab.configure(watch=["main"])
    lab.project.commit({"a.t": PASS, "fine.t": PASS})
    lab.site.serve_until_idle()
    commits = [lab.project.commit(change, message=f"Step {n}")
               for n, change in enumerate([{"1": ""}, {"a.t": fails()}, {"2": ""}, {"3": ""}])]
    lab.site.serve_until_idle()
    lab.project.commit({"4": ""})
    lab.site.serve_until_idle()
    assert [run["kind"] for run in lab.site.status()["runs"]] == ["watch", "bisect", "watch", "watch"]

    lab.project.commit({"other": ""}, branch="work")
    run = lab.ask()
    assert verdicts(run) == {"a.t": "base"}
    assert f"broken there since {commits[1][:10]} (Step 1)" in result(run, "a.t")["note"]


def test_no_commit_is_named_for_what_broke_on_the_host(lab):
    lab.configure(watch=["main"])
    lab.project.commit({"a.t": '#!/bin/sh\n! ls "$LAB/go"\n', "fine.t": PASS})
    lab.site.serve_until_idle()
    lab.open_gate()
    lab.project.commit({"README": ""})
    lab.site.serve_until_idle()
    lab.project.commit({"other": ""}, branch="work")
    assert result(lab.ask(), "a.t")["note"] == "also fails on main"


def test_bisect_names_the_first_commit_once_the_base_has_passed(lab):
    lab.configure()
    first = lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.project.commit({"other": ""}, branch="work")
    lab.ask()
    lab.ask("bot:bisect")
    assert f"first fails at {first[:10]}" in lab.summary()


def test_tests_that_failed_lately_run_first_and_then_in_their_suite(lab):
    lab.configure({"suites": {"all": {"harness": "ctest"}}}, retries=1)
    noted = '#!/bin/sh\necho "$MPITALLY_SIDE $1" >>"$LAB/calls"\ntest ! -e "broken-$1"\n'
    lab.branch({"CTestTestfile.cmake": "".join(f"add_test({name} ./noted {name})\n" for name in "abc"),
                "noted": noted}, {"broken-c": ""})
    assert verdicts(lab.ask()) == {"c": "new"}
    assert lab.lines("calls") == ["head a", "head b", "head c", "head c", "base c"]

    lab.project.commit({"broken-c": None}, branch="work")
    lab.site.serve_until_idle()
    assert lab.lines("calls")[5:] == ["head c", "head a", "head b", "head c"]
    assert lab.site.status(2)["counts"]["passed"] == 3 and lab.statuses()["lab"] == "success"


def test_a_rerun_of_a_failure_runs_that_test_alone_on_both_sides(lab):
    lab.configure({"suites": {"all": {"harness": "ctest"}}}, retries=1)
    noted = '#!/bin/sh\necho "$1" >>"$LAB/calls"\ntest ! -e "broken-$1"\n'
    lab.branch({"CTestTestfile.cmake": "".join(f"add_test({name} ./noted {name})\n" for name in "abc"),
                "noted": noted}, {"broken-c": ""})
    lab.ask()
    before = len(lab.lines("calls"))
    for text in ("bot:retest:failed", "bot:retest:failed", "test:app only=c", "bot:retest:failed"):
        assert verdicts(lab.ask(text)) == {"c": "new"}
    assert set(lab.lines("calls")[before:]) == {"c"}


def reports(seconds):
    """The harness states the time, so the test neither waits nor depends on the machine's load."""
    return ('#!/bin/sh\necho "$MPITALLY_SIDE" >>"$LAB/calls"\necho "<testsuite><testcase name=\'solve\' '
            f'time=\'{seconds}\'/></testsuite>" >report.xml\n')


def test_a_slower_test_is_confirmed_and_remarked_on_but_a_slow_moment_is_not(lab):
    lab.configure({"suites": {"all": {"run": "./suite", "reports": "report.xml"}}}, watch=["main"])
    lab.project.commit({"suite": reports(2.3)})
    lab.site.serve_until_idle()
    lab.project.commit({"suite": reports(11)}, branch="work")
    run = lab.ask()
    assert run["state"] == "passed"
    assert [(change["kind"], change["note"]) for change in run["jobs"][0]["changes"]] == [
        ("slower", "11.0 s here, 2.3 s on main")]
    assert lab.lines("calls")[1:] == ["head", "head", "base", "base", "head", "head"]
    assert "1 test is slower" in lab.summary()

    lab.project.commit({"suite": reports('$(mkdir "$LAB/once" 2>/dev/null && echo 30 || echo 2.4)')},
                       branch="noisy")
    job = lab.ask(branch="noisy")["jobs"][0]
    assert job["changes"] == [] and len(job["attempts"]) == 1
