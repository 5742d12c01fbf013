"""Running `mpitally parse` and looking at what it says."""
import json

from support.base import FIXTURES, mpitally


def fixture_log(name):
    return (FIXTURES / "logs" / f"{name}.log").read_bytes()


def parse(*args, log=None, **options):
    """The suite, with its tests by name under "by_name". The exit status must agree with it."""
    if log is not None:
        options["input"] = log.encode() if isinstance(log, str) else log
    done = mpitally("parse", "--json", *args, text=False, expect=None, **options)
    assert done.returncode in (0, 1), done.stderr
    suite = json.loads(done.stdout)
    assert suite["ok"] == (done.returncode == 0)
    suite["by_name"] = {test["name"]: test for test in suite["tests"]}
    return suite


def statuses(suite):
    return {test["name"]: test["status"] for test in suite["tests"]}


def failures(suite):
    """The failed ranks of each bad test, or None where they are not known."""
    return {test["name"]: test.get("ranks_failed") for test in suite["tests"]
            if test["status"] in ("failed", "error")}
