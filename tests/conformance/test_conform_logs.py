"""The corpus of real logs, as it is and as people save it."""
import gzip
import json
import re
import subprocess
import sys

import pytest
from support.base import PROGRAM, SHARED, mpitally

LOGS = sorted((SHARED / "logs").glob("*/*.log"))


def test_every_log_of_the_corpus_is_read_right():
    done = subprocess.run([sys.executable, SHARED / "tools" / "score-logs", PROGRAM],
                          capture_output=True, text=True)
    print(done.stdout, end="")
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(LOGS)} of {len(LOGS)} logs right, 0 false greens" in done.stdout


def outcome(log):
    suite = json.loads(mpitally("parse", "--json", input=log, text=False, expect=None).stdout)
    return suite["ok"], suite["counts"], [
        (test.get("group"), test["name"], test["status"], test.get("ranks_failed"))
        for test in suite["tests"]]


def each_line(log, before, after=b""):
    return b"".join(before + line + after + b"\n" for line in log.rstrip(b"\n").split(b"\n"))


@pytest.mark.parametrize("path", LOGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_log_gives_the_same_tests_however_it_was_saved(path):
    log = path.read_bytes()
    forms = {"gzip": gzip.compress(log), "crlf": log.replace(b"\n", b"\r\n"),
             "bom": b"\xef\xbb\xbf" + log, "no last newline": log.rstrip(b"\n"),
             "utf-16": log.decode(errors="replace").encode("utf-16")}
    if path.parent.name != "junit":
        forms["colour"] = each_line(log, b"\x1b[1;32m", b"\x1b[0m")
        forms["after a build"] = b"gcc -O2 -c file.c\nchecking for mpi.h... yes\n" * 30000 + log
    if path.parent.name != "junit" and not log.startswith(b"[20"):
        forms["jenkins"] = each_line(log, b"[2026-01-02T03:04:05.678Z] ")
        forms["classic jenkins"] = each_line(log, b"03:04:05  ")
        forms["actions"] = each_line(log, b"2026-01-02T03:04:05.6789012Z ")
    if path.parent.name not in ("junit", "hdf5", "pytest", "mpich"):
        forms["padded"] = re.sub(rb"(?<![:\r])\n", b"   \n", log)
    clean = outcome(log)
    for name, saved in forms.items():
        assert outcome(saved) == clean, name
