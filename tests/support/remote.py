"""Runs one job on a host through the daemon, holds it in mid-run, and looks for what it left."""
import uuid
from pathlib import Path

import pytest

from support.base import wait_for

PASS = "echo 1..1; echo ok 1 - works"

# Even ranks wait in their half of the split; odd ranks wait for the whole world.
SPLIT_C = """#include <mpi.h>
int main(int argc, char **argv)
{
    int rank;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (rank % 2)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Recv(&rank, 1, MPI_INT, MPI_ANY_SOURCE, 0, half, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
"""

# Passes only in a world of $MPITALLY_RANKS ranks that can all talk.
# It sends nothing: after a message between nodes, MPICH 4.0 over UCX at times hangs in MPI_Finalize.
WORLD_C = """#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Finalize();
    return size != atoi(getenv("MPITALLY_RANKS"));
}
"""


def assert_split_stacks(test):
    assert (test["status"], test["cause"]) == ("error", "timeout")
    lines = [" ".join(line.split()) for line in test["stacks"].splitlines()]
    assert "ranks 0,2 MPI_Recv split.c:12" in lines, test["stacks"]
    assert "ranks 1,3 MPI_Barrier split.c:10" in lines, test["stacks"]


class Remote:
    def __init__(self, site, project, path):
        self.site = site
        self.project = project
        self.path = path
        self.tag = uuid.uuid4().hex
        path.mkdir()

    def note(self, name):
        """A shell command that counts how often it ran."""
        return f"echo $MPITALLY_JOB >>{self.path}/{name}"

    def noted(self, name):
        file = self.path / name
        return sorted(file.read_text().split()) if file.exists() else []

    @property
    def hold(self):
        """A shell command that leaves a daemon behind, and waits for release()."""
        return (f"(setsid sleep 1000 >/dev/null 2>&1 &); echo $TMPDIR >>{self.path}/temporary; "
                f"{self.note('held')}; "
                f"until [ -e {self.path}/go ]; do sleep 0.1; done")

    def wait_until_held(self, times=1):
        def held():
            run = self.site.status()["runs"][:1]
            assert not run or run[0]["state"] in ("queued", "running"), run
            return len(self.noted("held")) >= times
        wait_for(held, "the job to get under way")

    def release(self):
        (self.path / "go").touch()

    def configure(self, hosts, jobs=None, files=None, **repo):
        """By default one job, which is held between its first test and its second."""
        self.hosts = hosts
        for host in hosts.values():
            host["env"] = {**host.get("env", {}), "TEST_TAG": self.tag}
        jobs = jobs or {"app": {"build": self.note("built"), "suites": {"tap": {
            "run": f"echo 1..2; echo ok 1 - before; {self.hold}; echo ok 2 - after"}}}}
        self.project.commit({"README": "app\n"})
        self.head = self.project.commit(files or {"new": "file\n"}, branch="fix")
        self.site.configure_local(self.project, jobs, hosts,
                                  **{"retries": 0, "compare_base": False, **repo})

    def probe_often(self):
        self.site.configure(**self.site.config, bench_time="1s")

    def start(self):
        self.site.cli("comment", "fix", "bot:retest")
        self.site.start()

    def finish(self):
        """Waits for the run and for its cleaning up. Returns the run."""
        run = self.site.wait_for_run()
        self.site.stop()
        self.site.serve_until_idle()
        return run

    def run(self):
        self.site.cli("comment", "fix", "bot:retest")
        self.site.serve_until_idle()
        return self.site.status("--pr", 1)

    def processes(self):
        """The command lines of the job's processes and of its agent."""
        workdirs = [f"{host['workdir']}/jobs/" for host in self.hosts.values() if "workdir" in host]
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                command = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode("latin-1")
                tagged = self.tag.encode() in (entry / "environ").read_bytes()
            except OSError:
                continue
            if tagged or any(workdir in command for workdir in workdirs):
                found.append(command)
        return found

    def leftovers(self):
        folders = [Path(name) for name in self.noted("temporary") if name != "/tmp"]
        folders += [Path("/dev/shm") / folder.name for folder in folders]
        for host in self.hosts.values():
            folders += Path(host["workdir"]).glob("jobs/*") if "workdir" in host else []
        return self.processes() + [str(folder) for folder in folders if folder.exists()]

    def assert_nothing_left(self, slurm=None):
        if slurm:
            wait_for(slurm.is_empty, "Slurm's queue to empty")
            assert slurm.node_files() == []
        try:
            wait_for(lambda: not self.leftovers(), timeout=30)
        except AssertionError:
            pytest.fail(f"left on the host: {self.leftovers()}")


@pytest.fixture
def remote(site, project, tmp_path):
    """Ask for it after the hosts, so that they are still there when it is torn down."""
    made = Remote(site, project, tmp_path / "notes")
    yield made
    made.release()
