"""Plays the scheduler's part towards one real collector, to stop it and its agent at will."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.base import PROGRAM, wait_for

DONE, BUILD_FAILED, SITE_ERROR, HOST_ERROR, CANCELLED = range(5)
FRESH, REUSED, INCREMENTAL = range(3)
# Starts Open MPI twice as fast, on one machine.
OPEN_MPI = ("export MPICC=mpicc.openmpi MPIEXEC=mpirun.openmpi "
            "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader")
MPICH = "export MPICC=mpicc.mpich MPIEXEC=mpiexec.mpich"


def processes(fits):
    """The ids of the processes for whose arguments and environment fits() is true."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if fits(*((path / name).read_text(errors="replace").split("\0")
                      for name in ("cmdline", "environ"))):
                found.append(int(path.name))
        except OSError:
            pass
    return found


class JobFolder:
    """Specs are given by the names of their fields in mpitally/spec.h."""

    def __init__(self, state, name, files, suites, host, order, program=PROGRAM, prefix=(), **job):
        self.dir = state / "jobs" / name
        self.tree = self.dir / "host" / "work"
        self.link = state / "hosts/here/jobs" / name  # to the folder of a build that is kept
        self.command = [*prefix, program, "collect", self.dir]
        self.mark = f"MPITALLY_TEST_JOB={self.dir}"
        self.collector = None
        self.tasks = 0
        self.tree.mkdir(parents=True)
        for file, text in files.items():
            path = self.tree / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        # A kept build serves only under the same settings of its host.
        host = {**host}
        marked = job if "build_key" in order else host
        marked["env"] = [self.mark, *marked.get("env", [])]
        self.write("order.json", {
            "id": name, "state_dir": str(state),
            "host": {"name": "here", **host},
            "cache_key": "lab/app job", "trusted": True,
            "job": {"name": "job", **job,
                    "suites": [{"name": key, **suite} for key, suite in suites.items()]},
            **order})

    def write(self, name, value):
        (self.dir / "new").write_text(json.dumps(value))
        (self.dir / "new").rename(self.dir / name)
        if self.collector:
            try:
                self.collector.stdin.write(b"!")
            except BrokenPipeError:
                pass

    def start(self, **env):
        self.collector = subprocess.Popen(
            self.command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            env={**os.environ, **env})
        return self

    def kill_collector(self):
        self.collector.kill()
        self.collector.wait()
        self.collector.stdin.close()
        self.collector = None

    def add(self, suite, **task):
        self.tasks += 1
        self.write(f"{self.tasks}.task", {"suite": suite, **task})

    def result(self, number=None):
        """Waits for a result. It has the suite's fields too, with "tests" by name."""
        path = self.dir / f"{self.tasks if number is None else number}.result"
        wait_for(lambda: path.exists() or self.collector.poll() is not None, path.name)
        head, _, suite = path.read_text().partition("\n")
        result = {**json.loads(suite or '{"tests": []}'), **json.loads(head)}
        return {**result, "tests": {test["name"]: test for test in result["tests"]}}

    def run(self, suite, **task):
        assert self.result()["outcome"] == DONE, self.log(self.tasks)
        self.add(suite, **task)
        return self.result()

    def log(self, task, key="all", rank=None):
        path = self.dir / "logs" / str(task) / (key + ("" if rank is None else f".rank-{rank}"))
        path = Path(f"{path}.log")
        return path.read_text(errors="replace") if path.exists() else ""

    def end(self, how="finish", keep_artifacts=False):
        if keep_artifacts:
            self.write("keep-artifacts", "")
        self.write(how, "")
        assert self.collector.wait(timeout=120) == 0
        assert (self.dir / "ended").exists()

    def agents(self, command):
        folder = self.link.resolve() if self.link.exists() else self.dir / "host"
        return processes(lambda args, env: args[1:3] == [command, str(folder)])

    def survivors(self):
        return self.agents("work") + processes(lambda args, env: self.mark in env)

    def close(self):
        if self.collector:
            self.kill_collector()
        self.start().end("cancel")
        self.collector.stdin.close()


@pytest.fixture
def small_disk(tmp_path):
    """A folder of 8 MiB, and the program that sees it so: in a mount namespace of its own."""
    disk = tmp_path / "disk"
    disk.mkdir()
    holder = subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && echo && read x',
         disk], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not holder.stdout.readline():
        pytest.skip("this machine allows no mount namespace")
    yield disk, ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
    holder.communicate()


@pytest.fixture
def build_dir(tmp_path):
    """Makes job folders and starts their collectors; at the end, none may have left anything."""
    made = []

    def make(files=None, suites=None, host=None, order=None, env=None, state=None, **job):
        made.append(JobFolder(state or tmp_path / "state", f"job-{len(made)}", files or {},
                              suites or {}, host or {}, order or {}, **job))
        return made[-1].start(**(env or {}))
    yield make
    for job in made:
        job.close()
        assert not job.survivors() and not (job.dir / "host").exists()
