"""Builds and suites without MPI, from a job folder's order to its results."""
import os

import pytest

from support.base import need
from support.build_dir import BUILD_FAILED, DONE

PASS = "#!/bin/sh\n"
REPORT = "<testsuite name='s'><testcase classname='c' name='{}'>{}</testcase></testsuite>"


def statuses(result):
    return {name: test["status"] for name, test in result["tests"].items()}


def test_setup_reaches_every_step_and_values_stay_text(build_dir):
    title = "$(touch pwned) `x` 'q\" \\"
    job = build_dir(
        setup="plain=$mpi-1; greet() { echo hello; }", matrix=["mpi=mpich"],
        build='echo "$plain $(greet)" >built', order={"env": [f"MPITALLY_PR_TITLE={title}"]},
        suites={"s": {"format": "exit", "run": 'cat built; echo "$plain $MPITALLY_SUITE"; '
                      'printf "%s\\n" "$MPITALLY_PR_TITLE"; test -d "$MPITALLY_SOURCES"'}})
    assert statuses(job.run("s")) == {"s": "passed"}
    assert job.log(1) == f"mpich-1 hello\nmpich-1 s\n{title}\n"
    assert not (job.tree / "pwned").exists()


@pytest.mark.parametrize("scripts, message", [
    ({"build": 'cc -c "$PWD/a.c" | cat'}, "a.c:1:"),
    ({"build": "false\ntrue"}, "exited with status 1"),
    ({"build": "exit 77"}, "exited with status 77"),
    ({"setup": "no-such-module load mpi"}, "no-such-module: command not found"),
    ({"setup": "exit 0", "build": "true"}, "setup exited with status 0"),
    ({"setup": "sleep 600", "build_timeout_ms": 300}, "still running at the time-out of 300 ms"),
    ({"build": "sleep 600", "build_timeout_ms": 300}, "still running at the time-out of 300 ms"),
])
def test_a_failing_setup_or_build_fails_the_build(build_dir, scripts, message):
    job = build_dir({"a.c": "int x = ;\n"}, **scripts)
    result = job.result()
    assert result["outcome"] == BUILD_FAILED and statuses(result) == {"(build)": "error"}
    assert message in result["message"] and str(job.dir) not in result["message"]
    assert result["tests"]["(build)"].get("file", "a.c") == "a.c"


def test_each_executable_file_is_one_test(build_dir):
    job = build_dir({
        "t/pass": PASS + "echo fine", "t/skip": PASS + "echo needs a GPU; exit 77",
        "t/deep/it's odd": PASS + "echo odd.c:7: error: wrong; exit 1",
        "t/crash": PASS + "kill -SEGV $$", "t/hang": PASS + "echo before; sleep 600",
        "t/broken": "#!/no/such/shell\n", "t/data.txt": "not a program",
    }, {"s": {"programs": ["./t/**", "t/pass"], "program_timeout_ms": 3000}})
    result = job.run("s")
    tests = result["tests"]
    assert statuses(result) == {"pass": "passed", "skip": "skipped", "it's odd": "failed",
                                "crash": "error", "hang": "error", "broken": "failed"}
    assert result["finished"] and tests["skip"]["message"] == "needs a GPU"
    assert [tests["it's odd"][key] for key in ("group", "file", "line")] == ["t/deep/", "odd.c", 7]
    assert tests["crash"]["message"] == "died of SIGSEGV"
    assert tests["hang"]["message"] == "hung for 3 s" and tests["hang"]["output"] == "before\n"
    assert job.log(1, tests["pass"]["log"]) == "fine\n"

    assert list(job.run("s", tests=["t/deep/it's odd", "t/gone"])["tests"]) == ["it's odd"]
    assert list(job.run("s", pattern="t/p?s*")["tests"]) == ["pass"]
    nothing = job.run("s", pattern="[p]ass")
    assert nothing["finished"] and not nothing["tests"]


def test_globs_that_match_no_program_are_an_error(build_dir):
    job = build_dir({"t/a.c": "", "built": PASS},
                    {"none": {"programs": ["t/*"]}, "some": {"programs": ["t/*", "built", "b"]}})
    assert job.run("none")["tests"]["(no tests)"]["message"] == "no executable file matches t/*"
    some = job.run("some")
    assert statuses(some) == {"built": "passed", "(no tests)": "error"}
    assert some["tests"]["(no tests)"]["message"] == "no executable file matches t/*, b"
    assert job.run("some", tests=["built"])["ok"] and job.run("some", pattern="b*")["ok"]


def test_programs_left_at_the_time_out_make_the_suite_unfinished(build_dir):
    job = build_dir({"t/a": PASS + "sleep 600", "t/b": PASS, "t/c": PASS},
                    {"s": {"programs": ["t/*"], "timeout_ms": 2500}})
    result = job.run("s")
    assert statuses(result) == {"a": "error", "(unfinished)": "error"} and not result["finished"]
    assert result["tests"]["(unfinished)"]["output"] == "t/b\nt/c\n"


def test_parallel_programs_share_the_cores_and_the_longest_starts_first(build_dir):
    # Each of a and b waits for the other, so they pass only side by side.
    meet = PASS + "touch $0.here; until [ -e t/a.here -a -e t/b.here ]; do sleep 0.02; done"
    together = build_dir({"t/a": meet, "t/b": meet}, host={"cores": 2},
                         suites={"s": {"programs": ["t/?"], "parallel": True}})
    assert together.run("s")["ok"]

    note = PASS + "echo $0 >>order; "
    job = build_dir({"t/a": note, "t/z": note}, host={"cores": 1},
                    suites={"p": {"programs": ["t/?"], "parallel": True}})
    assert list(job.run("p")["tests"]) == ["a", "z"]
    assert list(job.run("p", times={"t/a": 1, "t/z": 2000})["tests"]) == ["a", "z"]
    assert (job.tree / "order").read_text().split() == ["./t/a", "./t/z", "./t/z", "./t/a"]


def test_a_command_that_shows_no_tests_is_never_green(build_dir):
    job = build_dir(suites={
        "unknown": {"run": "echo all is well"},
        "piped": {"run": "(printf '1..1\\nok 1\\n'; exit 3) | tee log"},
        "exit": {"run": "exit 77", "format": "exit"},
    })
    assert "format: exit" in job.run("unknown")["tests"]["(no tests)"]["message"]
    assert job.run("piped")["tests"]["(exit status)"]["exit_code"] == 3
    assert statuses(job.run("exit")) == {"exit": "failed"}


def test_reports_count_only_when_this_run_wrote_them(build_dir, tmp_path):
    (tmp_path / "outside.xml").write_text(REPORT.format("outside", ""))
    suites = {name: {"run": run, "reports": ["out/*.xml"]} for name, run in {
        "fresh": "printf '1..1\\nok 1 good\\n'; cp good.xml out/1.xml; echo '<testsuites/>' "
                 ">out/2.xml",
        "stale": "true",
        "bad": "cp bad.xml out/1.xml",
        "crash": "cp bad.xml out/1.xml; sh -c 'kill -SEGV $$' || exit",
        "status": "cp good.xml out/1.xml; exit 4",
        "cut": "head -c 60 good.xml >out/1.xml",
        "empty": "echo '<testsuites/>' >out/1.xml",
        "link": f"ln -s {tmp_path}/outside.xml out/3.xml; mkfifo out/4.xml",
    }.items()}
    job = build_dir({"good.xml": REPORT.format("good", ""), "out/0.xml": REPORT.format("old", ""),
                     "bad.xml": REPORT.format("bad", "<failure message='no'/>")},
                    suites, {"sandbox.enabled": False})
    assert statuses(job.run("fresh")) == statuses(job.run("fresh")) == {"good": "passed"}
    assert "was there before" in job.run("stale")["tests"]["(reports)"]["message"]
    assert statuses(job.run("bad")) == {"bad": "failed"}
    assert statuses(job.run("crash")) == {"bad": "failed", "(exit status)": "error"}
    assert statuses(job.run("status")) == {"good": "passed", "(exit status)": "error"}
    assert not job.run("cut")["ok"]
    assert statuses(job.run("empty")) == {"(no tests)": "error"}
    linked = job.run("link")
    assert "leads out" in linked["tests"]["(reports)"]["message"]
    assert "outside" not in linked["tests"]


def test_a_rerun_calls_its_command_for_each_test_in_a_tree_put_back(build_dir):
    litter = 'for f in new/x "$HOME/x" "$TMPDIR/x"; do '
    job = build_dir(build="touch built", suites={"s": {
        "run": "mkdir new; " + litter + 'touch "$f"; done; printf "1..1\\nnot ok 1 a\\n"',
        "rerun": "test -e built; " + litter + 'test ! -e "$f"; done; '
                 'printf "1..1\\nok 1 %s\\n" "$MPITALLY_TEST"'}})
    assert statuses(job.run("s")) == {"a": "failed"}
    assert not job.run("s", tests=["a"])["ok"]
    assert statuses(job.run("s", tests=["a", "b; c"], reset_to=1)) == \
        {"a": "passed", "b; c": "passed"}


def test_a_failed_or_hung_automake_test_gets_its_name_and_own_log(build_dir):
    need("autoreconf")
    hang = PASS + 'echo waiting; touch "$TMPDIR/$MPITALLY_SUITE-${0##*/}"; sleep 600'
    # So that a slow start is not taken for the stall.
    talk = "until ls $TMPDIR/$MPITALLY_SUITE-{a.test,b.test} &>/dev/null; do echo; sleep 0.1; done &"
    job = build_dir({
        "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                        "AC_CONFIG_FILES([Makefile t/Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "SUBDIRS = t\n", "t/Makefile.am": "TESTS = good.sh sum.sh io.test\n",
        "t/good.sh": PASS, "t/sum.sh": PASS + "echo 'sum.c:9: Assertion failed'; exit 1",
        "t/io.test": PASS + "echo 'error: short read'; exit 99",
        "t/a.test": hang, "t/b.test": hang,
    }, {"s": {"run": "make -C out check"}, **{
        name: {"run": f"{talk} make {flags} -C out check TESTS='good.sh a.test b.test'",
               "stall_ms": 2000}
        for name, flags in {"hang": "-j3", "quiet": "-s -j3"}.items()}},
        build="autoreconf -i; mkdir out; cd out; ../configure")
    tests = job.run("s")["tests"]
    assert tests["sum.sh"]["message"] == "sum.c:9: Assertion failed"
    assert tests["io.test"]["message"] == "error: short read"

    for suite in "hang", "quiet":
        hung = job.run(suite)
        assert statuses(hung) == {"good.sh": "passed", "a.test": "error", "b.test": "error"}, \
            job.log(job.tasks)
        test = hung["tests"]["a.test"]
        assert (test["group"], test["cause"], test["output"]) == ("t/", "timeout", "waiting\n")
        assert "sleep" in test["stacks"]


def test_a_silent_suite_is_stopped_in_the_test_that_it_was_in(build_dir):
    job = build_dir({"test_a.py": "import time, unittest\nclass A(unittest.TestCase):\n"
                                  "    def test_1(self): pass\n"
                                  "    def test_2(self): time.sleep(600)\n"},
                    {"s": {"run": "/usr/bin/python3 -m unittest -v", "stall_ms": 4000}})
    result = job.run("s")
    assert statuses(result) == {"test_1": "passed", "test_2": "error"}
    assert result["tests"]["test_2"]["message"] == "hung for 4 s, printing nothing"
    assert result["tests"]["test_2"]["stacks"].startswith("python3  ")


def test_artifacts_are_plain_files_of_the_job_and_kept_only_when_asked(build_dir, tmp_path):
    (tmp_path / "token").write_text("secret")
    spec = {"artifacts": ["*.log", "dir", "out", "dir/*/*"], "build": f"""
        echo a >a.log; mkdir -p dir/sub; echo b >dir/sub/b; ln -s a.log own.log
        ln -s {tmp_path}/token link.log; ln -s ../ctl/lock ctl.log; ln -s {tmp_path} dir/up
        ln -s {tmp_path} out; mkfifo pipe.log; truncate -s 1T huge.log"""}
    kept, dropped = build_dir(**spec), build_dir(**spec)
    assert kept.result()["outcome"] == dropped.result()["outcome"] == DONE
    kept.end(keep_artifacts=True)
    dropped.end()
    top = kept.dir / "artifacts"
    files = {os.path.relpath(path, top): path for path in top.rglob("*") if not path.is_dir()}
    assert sorted(files) == ["NOT-KEPT.txt", "a.log", "dir/sub/b", "own.log"]
    assert not any(path.is_symlink() for path in files.values())
    assert "huge.log was not read: it is over the limit of 512 MiB" in files["NOT-KEPT.txt"].read_text()
    assert "token" not in files["NOT-KEPT.txt"].read_text()
    assert not (dropped.dir / "artifacts").exists()
