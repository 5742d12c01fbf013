"""Where things are, how to run the program, and how to wait."""
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MPITALLY_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("MPITALLY_SHARED", ROOT.parent / "shared"))
FIXTURES = ROOT / "tests" / "fixtures"
PROGRAM = BUILD / "mpitally"
SANITIZED = BUILD / "asan" / "mpitally"

# The user's own settings and credentials never reach a test.
for name in list(os.environ):
    if name.lower().endswith("_proxy") or name in ("GITHUB_TOKEN", "MPITALLY_CONFIG", "MAKEFLAGS",
                                                   "MAKELEVEL", "MFLAGS", "NO_COLOR"):
        del os.environ[name]


def mpitally(*args, expect=0, program=PROGRAM, env=None, timeout=180, text=True, **options):
    """Runs the real program. expect is its exit status, or None for any."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([program, *map(str, args)], capture_output=True, text=text,
                          timeout=timeout, env={**os.environ, **(env or {})}, **options)
    assert expect in (None, done.returncode), \
        f"exit {done.returncode}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done


def wait_for(condition, what="the condition", timeout=120):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def need(*programs):
    """Skips the test, with the reason, on a machine that lacks one of these."""
    for program in programs:
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"):
            pytest.skip(f"{program} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
