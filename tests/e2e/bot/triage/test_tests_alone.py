"""A test that runs by itself may lack what an earlier test leaves, and then proves nothing."""
import pytest

from support.lab import PASS, fails, result, verdicts

READS = "cat data && grep -q 1 data"


def scripts(**bodies):
    return {name: f"#!/bin/sh\n{body}\n" for name, body in bodies.items()}


def start(lab, first, second, **repo):
    """Commits a ctest suite of the tests first, second and fine."""
    lab.configure({"suites": {"all": {"harness": "ctest"}}}, **repo)
    listed = "".join(f"add_test({name} ./{name})\n" for name in ("first", "second", "fine"))
    lab.project.commit({"CTestTestfile.cmake": listed, "fine": PASS, **scripts(first=first, second=second)})


def test_a_rerun_does_not_excuse_what_shows_only_in_the_suite(lab):
    start(lab, ":", "cat left 2>/dev/null; echo no lustre; exit 1")
    lab.project.commit(scripts(first="echo corrupt >left"), branch="work")
    for text in "bot:retest", "bot:retest:failed", "test:app only=second":
        assert lab.ask(text)["state"] == "failed"


def test_a_rerun_has_the_excused_failures_that_ran_beside_it(lab):
    start(lab, "touch left; echo no lustre; exit 1", ":")
    lab.project.commit(scripts(second="test ! -e left"), branch="work")
    for text in "bot:retest", "bot:retest:failed", "test:app only=second":
        assert verdicts(lab.ask(text))["second"] == "new"
        assert lab.statuses()["lab"] == "failure"


def test_a_later_failure_alone_does_not_let_a_pass_alone_clear_one_in_the_suite(lab):
    start(lab, ":", 'test ! -e left && test ! -e "$LAB/down"')
    lab.project.commit(scripts(first="touch left"), branch="work")
    lab.ask()
    (lab.folder / "down").touch()
    lab.ask("test:app only=second")
    (lab.folder / "down").unlink()
    assert lab.ask("bot:retest:failed")["state"] == "failed"


def test_a_flake_of_a_test_that_cannot_run_alone_is_not_new(lab):
    start(lab, "echo 1 >data", 'cat data || exit; ! rm "$LAB/go" 2>/dev/null', watch=["main"], race_tries=4)
    lab.site.serve_until_idle()
    lab.open_gate()
    lab.project.commit({"other": ""}, branch="work")
    assert verdicts(lab.ask()) == {"second": "flaky"}


def test_a_test_that_cannot_run_alone_gets_no_innocent_commit_blamed(lab):
    start(lab, "echo 1 >data", READS, watch=["main"])
    lab.site.serve_until_idle()
    commits = [lab.project.commit(change, branch="work")
               for change in ({"1": ""}, scripts(first="echo 2 >data"), {"2": ""})]
    assert verdicts(lab.ask()) == {"second": "new"}
    lab.ask("bot:bisect")
    assert f"first fails at {commits[1][:10]}" in lab.summary()

    lab.project.commit({"other": ""}, branch="innocent")
    assert verdicts(lab.ask(branch="innocent")) == {}
    second = result(lab.ask("test:app only=second", branch="innocent"), "second")
    assert second["verdict"] == "unknown" and "may need an earlier test" in second["note"]
    assert lab.ask("bot:retest:failed", branch="innocent")["state"] == "passed"


@pytest.mark.parametrize("lost_in", ["one", "two"])
def test_a_rerun_that_passes_does_not_hide_lost_tests(lab, lost_in):
    lab.configure({"suites": {name: {"programs": f"*.{name}"} for name in ("one", "two")}}, watch=["main"])
    extra = [f"{number}.{lost_in}" for number in range(5)]
    lab.project.commit({"a.one": '#!/bin/sh\n! ls "$LAB/go"\n', "b.two": PASS, **dict.fromkeys(extra, PASS)})
    lab.site.serve_until_idle()
    lab.project.commit(dict.fromkeys(extra), branch="work")
    lab.open_gate()
    lab.ask()
    (lab.folder / "go").unlink()
    assert verdicts(lab.ask("bot:retest:failed")) == {"(tests lost)": "new"}


def test_a_rerun_that_excuses_every_test_is_not_green(lab):
    lab.configure({"build": 'test -e other || test -e "$LAB/go"', "suites": {"all": {"programs": "*.t"}}})
    lab.branch({"a.t": fails()}, {"other": ""})
    assert verdicts(lab.ask()) == {"a.t": "unknown"}
    lab.open_gate()
    assert "(no test passed)" in verdicts(lab.ask("bot:retest:failed"))
