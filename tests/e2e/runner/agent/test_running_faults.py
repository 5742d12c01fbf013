"""What becomes of a job when its collector, its agent, its disk or its own tests misbehave."""
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from support.base import BUILD, SANITIZED, wait_for
from support.build_dir import CANCELLED, DONE, HOST_ERROR, SITE_ERROR

DAEMONS = "(setsid sleep 600 &); (setsid sleep 600 >/dev/null 2>&1 &); "
both_ways = pytest.mark.parametrize("host", [{}, {"sandbox.enabled": False}],
                                    ids=["sandbox", "no sandbox"])


def start_endless(build_dir, host, script=""):
    job = build_dir(suites={"s": {"run": DAEMONS + script + "echo $TMPDIR >here; sleep 600"}},
                    host=host)
    job.result()
    job.add("s")
    here = job.tree / "here"
    wait_for(lambda: here.exists() and here.read_text(), "the suite to start")
    return job


def test_a_collector_that_is_killed_repeats_and_loses_nothing(build_dir):
    job = build_dir(build="echo built >>../home/count", suites={"s": {"run": """
        echo ran >>../home/count; printf '1..2\\nok 1 a\\nnot '
        until [ -e go ]; do sleep 0.02; done; echo ok 2 b"""}})
    job.result()
    job.add("s")
    wait_for(lambda: job.log(1).endswith("not "), "the log to grow")
    job.kill_collector()
    job.start().collector.stdin.close()
    assert job.collector.wait(timeout=120) == 0
    (job.tree / "go").touch()
    result = job.start().result()
    assert [test["status"] for test in result["tests"].values()] == ["passed", "failed"]
    assert job.log(1) == "1..2\nok 1 a\nnot ok 2 b\n"
    assert (job.dir / "host/home/count").read_text() == "built\nran\n"


@pytest.mark.skipif(not SANITIZED.exists(), reason="the build with crash points is absent")
def test_a_crash_at_any_durable_step_changes_nothing(build_dir, tmp_path):
    for point in range(1, 100):
        count = tmp_path / f"count-{point}"
        job = build_dir({"t/a": f"#!/bin/sh\necho a >>{count}; echo hi; exit 1"},
                        {"s": {"programs": ["t/*"]}}, {"sandbox.enabled": False},
                        build=f"echo built >>{count}", program=SANITIZED,
                        env={"MPITALLY_CRASH_AT": str(point)})
        job.add("s")
        job.write("finish", "")
        crashed = job.collector.wait(timeout=120) != 0
        if crashed:
            job.start().end()
        assert job.result()["tests"]["a"]["output"] == "hi\n"
        assert count.read_text() == "built\na\n" and job.log(1).count("hi\n") == 1
        if not crashed:
            break
    assert 5 < point < 99


@both_ways
@pytest.mark.parametrize("victims", [["work"], ["run"], ["work", "run"]], ids="+".join)
def test_a_lost_agent_is_a_site_error_and_its_survivors_are_swept(build_dir, host, victims):
    job = start_endless(build_dir, host)
    pids = [pid for command in victims for pid in job.agents(command)]
    assert len(pids) == len(victims)
    for how in signal.SIGSTOP, signal.SIGKILL:
        for pid in reversed(pids):
            os.kill(pid, how)
    result = job.result()
    assert result["outcome"] == SITE_ERROR and "was lost" in result["message"]
    wait_for(lambda: not job.survivors() and not job.tree.exists(), "the sweep")


def test_a_lost_connection_is_made_again(build_dir):
    job = build_dir(build="until [ -e go ]; do sleep 0.02; done")
    wait_for((job.dir / "progress").exists, "the build to start")
    os.kill(*job.agents("serve"), signal.SIGKILL)
    (job.tree / "go").touch()
    assert job.result()["outcome"] == DONE


def test_a_cancel_leaves_no_process_segment_or_folder(build_dir):
    segment = Path(f"/dev/shm/mpitally-test-{uuid.uuid4()}")
    job = start_endless(build_dir, {"sandbox.enabled": False}, f"""
        /usr/bin/python3 -c "import mmap, time
f = open('{segment}', 'w+b'); f.truncate(4096); m = mmap.mmap(f.fileno(), 0)
open('mapped', 'w'); time.sleep(600)" &
        until [ -e mapped ]; do sleep 0.02; done
        """)
    temporary = Path((job.tree / "here").read_text().strip())
    assert segment.exists() and temporary.is_dir()
    job.end("cancel")
    assert job.result()["outcome"] == CANCELLED
    assert not job.survivors() and not segment.exists() and not temporary.exists()


def test_a_test_that_hangs_leaves_no_segment(build_dir):
    segment = Path(f"/dev/shm/mpitally-test-{uuid.uuid4()}")
    job = build_dir({"a": f"""#!/bin/sh
        until [ -e mapped ]; do echo starting; sleep 0.1; done &
        exec /usr/bin/python3 -c "import mmap, time
f = open('{segment}', 'w+b'); f.truncate(4096); m = mmap.mmap(f.fileno(), 0)
open('mapped', 'w'); time.sleep(600)"
        """}, {"s": {"programs": ["a"], "stall_ms": 1500}}, {"sandbox.enabled": False})
    assert job.run("s")["tests"]["a"]["cause"] == "timeout"
    assert (job.tree / "mapped").exists() and not segment.exists()


@both_ways
def test_daemons_neither_hold_up_a_step_nor_outlive_it(build_dir, host):
    hidden = f"(env -i MPITALLY_TEST_JOB=$MPITALLY_TEST_JOB setsid {shutil.which('sleep')} 600 &)"
    job = build_dir({"t/a": "#!/bin/sh\n" + DAEMONS + hidden}, {"s": {"programs": ["t/*"]}}, host,
                    setup="sleep 600 &")
    assert job.run("s")["ok"]
    assert job.survivors() == job.agents("work")


@pytest.mark.parametrize("spec", [{"suites": {"s": {"run": "printf '1..1\\nok 1\\n'; yes"}}},
                                  {"suites": {"s": {"run": "true"}},
                                   "setup": '[ -z "$MPITALLY_SUITE" ] || yes'}])
def test_printing_without_end_is_stopped_at_the_limit(build_dir, spec):
    job = build_dir(log_limit_bytes=500_000, **spec)
    result = job.run("s")
    [stopped] = [test for test in result["tests"].values() if test.get("cause") == "log limit"]
    assert not result["ok"] and "log_limit of 488.3" in stopped["message"]
    assert 400_000 < len(job.log(1)) < 501_000


def test_folders_that_are_locked_or_nested_without_end_are_removed(build_dir):
    job = build_dir(suites={"s": {"run": "true", "format": "exit"}}, build="""
        mkdir -p locked/in; chmod 0 locked/in locked
        /usr/bin/python3 -c "import os
for _ in range(1500): os.mkdir('d'); os.chdir('d')"
        chmod 0 .""")
    assert job.run("s")["ok"]
    job.end()
    assert not job.tree.exists()


@pytest.mark.parametrize("script", ["yes", "cat /dev/zero >big || :"])
def test_a_full_disk_is_the_hosts_error(small_disk, build_dir, script):
    disk, enter = small_disk
    job = build_dir(suites={"s": {"run": script, "format": "exit"}}, prefix=enter,
                    host={"workdir": str(disk), "min_free_bytes": 1 << 20})
    result = job.run("s")
    assert result["outcome"] == HOST_ERROR and "out of disk space" in result["message"]
    job.end()
    assert not subprocess.check_output([*enter, "ls", disk / "jobs"])


@pytest.mark.parametrize("host, message", [
    ({"min_free_bytes": 1 << 52}, "here is out of disk space"),
    ({"preflight": "echo error: no InfiniBand device; exit 1"}, "failed: error: no InfiniBand"),
    ({"sandbox.read": ["/no/such/folder"]}, "`sandbox: false`"),
    ({"agent": "/no/such/agent"}, "here cannot be reached"),
])
def test_an_unfit_host_runs_none_of_the_code(build_dir, host, message):
    job = build_dir(setup="echo the code ran", host=host)
    result = job.result()
    assert result["outcome"] == HOST_ERROR and message in result["message"]
    assert "the code ran" not in job.log(0)


def test_an_agent_that_nobody_comes_back_for_removes_its_workspace(tmp_path):
    (tmp_path / "ctl").mkdir()
    (tmp_path / "ctl/0-build.step").write_text(
        "lease_s=0\0timeout_ms=60000\0log_limit=1000\0script=echo ran; touch built\0")
    for _ in range(2):
        subprocess.run([BUILD / "mpitally-agent", "work", tmp_path], check=True, timeout=120)
    assert os.listdir(tmp_path) == ["ctl"]
    assert (tmp_path / "ctl/0-build.journal").read_bytes().count(b"ran\n") == 1
