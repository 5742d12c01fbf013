"""A harness's tests stream, and one of them is stopped, on ssh and Slurm hosts as they are here."""
import pytest

from support.base import need, wait_for
from support.site import results_of

CMAKE = """cmake_minimum_required(VERSION 3.19)
project(app NONE)
enable_testing()
add_test(bad sh -c "echo 'error: got 3'; exit 1")
add_test(hang sleep 1000)
add_test(ok true)
"""


@pytest.mark.parametrize("kind", ["sshd", "slurm"])
def test_a_failure_shows_while_a_later_test_hangs(kind, request, remote):
    need("cmake")
    server = request.getfixturevalue(kind)
    if kind == "slurm":
        remote.site.env.update(server.env)
    remote.configure({"far": server.host()}, {"app": {"build": "cmake -B out", "suites": {
        "unit": {"harness": "ctest", "dir": "out", "test_timeout": "15s"}}}},
        {"CMakeLists.txt": CMAKE})
    remote.start()

    def is_shown():
        runs = remote.site.status()["runs"]
        now = runs and remote.site.status(1)["jobs"][0]["progress"]
        return now and now["running"] == ["hang"] and [
            each["message"] for each in now["provisional_failures"]] == ["error: got 3"]
    wait_for(is_shown, "the failure and the running test")
    tests = {name: test for (*_, name), test in results_of(remote.finish()).items()}
    assert [tests[name]["status"] for name in ("bad", "hang", "ok")] == ["failed", "error", "passed"]
    assert "sleep" in tests["hang"]["stacks"]
