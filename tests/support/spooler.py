"""A private task-spooler: a small batch system of Debian's that has nothing in common with Slurm."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.base import need

SUBMIT = 'TMPDIR=${TS_SOCKET%/*} tsp "$MPITALLY_BATCH_SCRIPT"'
QUERY = """state=$(tsp -s "$MPITALLY_BATCH_ID" 2>&1)
case $state in
queued) echo pending behind another job ;;
running) echo running ;;
finished | *"cannot be stated"*) echo ended ;;
*) echo "$state" >&2; exit 1 ;;
esac"""
CANCEL = """case $(tsp -s "$MPITALLY_BATCH_ID") in
queued) tsp -r "$MPITALLY_BATCH_ID" ;;
running) tsp -k "$MPITALLY_BATCH_ID" ;;
*) exit 1 ;;
esac"""


class Spooler:
    def __init__(self):
        need("tsp")
        # Short, because its socket lives in it.
        self.path = Path(tempfile.mkdtemp(prefix="tsp-"))
        self.workdir = self.path / "work"
        self.env = {"TS_SOCKET": str(self.path / "socket")}
        subprocess.run(["tsp", "-S", "1"], env={**os.environ, **self.env}, check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def run(self, *args):
        env = {**os.environ, **self.env, "TMPDIR": str(self.path)}
        return subprocess.run(["tsp", *map(str, args)], env=env, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout.strip()

    def fill(self):
        """Takes the only slot, until free()."""
        self.run("sh", "-c", f"while [ -d {self.path} ] && [ ! -e {self.path}/free ]; do sleep 0.1; done")

    def free(self):
        (self.path / "free").touch()

    def states(self):
        """Of each job that was not removed, oldest first."""
        rows = sorted((int(row[0]), row[1]) for row in map(str.split, self.run("-l").splitlines()[1:])
                      if row and row[0].isdigit())
        return [state for _, state in rows]

    def host(self, **settings):
        """An entry for a configuration's hosts."""
        return {"kind": "batch", "workdir": str(self.workdir), "env": self.env,
                "submit": SUBMIT, "query": QUERY, "cancel": CANCEL, **settings}


@pytest.fixture
def spooler():
    made = Spooler()
    yield made
    made.run("-K")
    shutil.rmtree(made.path, ignore_errors=True)
