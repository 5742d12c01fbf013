"""The limits that are costly to reach, within a cap on memory and CPU time."""
import subprocess

from support.base import mpitally
from support.site import results_of
from support.usage import cap


def parse_passes(site, count, expect):
    script = f"echo 1..{count}; seq -f 'ok %.0f' {count}"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE) as log:
        return mpitally("parse", stdin=log.stdout, program=site.program, expect=expect)


def test_a_suite_holds_five_million_tests_and_no_more(site):
    cap(site, mib=1024, seconds=30)
    assert "5,000,000 passed" in parse_passes(site, 5_000_000, expect=0).stdout
    assert "5,000,000" in parse_passes(site, 5_000_001, expect=2).stderr


def test_a_step_that_prints_without_end_is_stopped_at_the_default_limit(site, project):
    project.commit({"README": "app\n"})
    site.configure_local(project, {"app": {"suites": {"loud": {
        "run": "echo 1..1; echo ok 1; yes $(seq 30)"}}}}, retries=0)
    run = cap(site, seconds=60).json("run", "--source", project.path, expect=1)
    [stopped] = [test for test in results_of(run).values() if test["status"] == "error"]
    assert stopped["cause"] == "log limit" and "log_limit of 1.0" in stopped["message"]
    logs = list(site.state.rglob("*.log"))
    assert 1 << 29 < max(log.stat().st_size for log in logs) < (1 << 30) + (1 << 20)
    for log in logs:
        log.unlink()
