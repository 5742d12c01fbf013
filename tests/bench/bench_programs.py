"""A `programs` suite beside a bare spawn loop and ctest.

Trivial programs are timed in CPU time: the collector's, the agent's and the programs' own, for one
task of a job that is already built. MPI programs mostly wait, so those are timed by the clock.
"""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import ROOT, finish, measure, report

sys.path.insert(0, str(ROOT / "tests"))
from support.build_dir import MPICH, JobFolder  # noqa: E402

TRIVIAL, WITH_MPI, MPI_ROUNDS = 1000, 200, 5
SPAWN = """#include <spawn.h>
#include <sys/wait.h>
extern char **environ;
int main(int argc, char **argv) {
    for (int i = 1, pid, status; i < argc; i++)
        if (posix_spawn(&pid, argv[i], 0, 0, (char *[]){argv[i], 0}, environ) ||
            waitpid(pid, &status, 0) < 0 || status)
            return 1;
}"""
MPI = """#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }"""


def built_job(state, source, compiler, count, **suite):
    build = f"$CC -O2 a.c; mkdir t; for i in $(seq {count}); do ln a.out t/$i; done"
    job = JobFolder(state, f"job-{count}", {"a.c": source}, {"s": {"programs": ["t/*"], **suite}},
                    {}, {}, setup=f"{MPICH} CC={compiler}", build=build).start()
    job.result()
    return job


def cpu_seconds(job):
    ticks = 0
    for pid in job.collector.pid, *job.agents("serve"), *job.agents("work"):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def run_suite(job, count, **task):
    """Returns the CPU time that it took."""
    before = cpu_seconds(job)
    job.add("s", **task)
    assert job.result()["counts"]["passed"] == count
    return cpu_seconds(job) - before


def write_ctest(job, lines):
    (job.tree / "CTestTestfile.cmake").write_text("\n".join(lines))


def bench_trivial(state):
    job = built_job(state, "int main(void) { return 0; }", "cc", TRIVIAL)
    programs = sorted((job.tree / "t").iterdir())
    subprocess.run(["cc", "-O2", "-xc", "-", "-o", state / "spawn"], input=SPAWN, text=True,
                   check=True)
    write_ctest(job, (f"add_test({path.name} {path})" for path in programs))
    bare, ours = [], []
    for _ in range(5):
        bare.append(measure(state / "spawn", *programs, runs=1, env={"PATH": os.defpath}))
        ours.append(run_suite(job, TRIVIAL))
    ratio = min(ours) / min(bare).seconds
    ctest = measure("ctest", cwd=job.tree)
    report(f"{TRIVIAL} trivial programs",
           f"{min(ours):.3f} s; ctest {ctest.seconds:.3f} s; bare spawn {min(bare).seconds:.3f} s; "
           f"{ratio:.2f} times its time (target: 1.5)", ratio <= 1.5)
    job.close()


def time_mpi(state):
    """Seconds for ours and for ctest. The job is new, so ours includes the launcher's probe."""
    job = built_job(state, MPI, "mpicc.mpich", WITH_MPI // 2, parallel=True)
    write_ctest(job, (f"add_test({path.name}-{ranks} mpiexec.mpich -n {ranks} {path})\n"
                      f"set_tests_properties({path.name}-{ranks} PROPERTIES PROCESSORS {ranks})"
                      for path in (job.tree / "t").iterdir() for ranks in (1, 2)))
    start = time.monotonic()
    measure("ctest", "-j", len(os.sched_getaffinity(0)), runs=1, cwd=job.tree)
    middle = time.monotonic()
    for ranks in 1, 2:
        run_suite(job, WITH_MPI // 2, ranks=ranks)
    ours = time.monotonic() - middle
    job.close()
    return ours, middle - start


def bench_mpi(state):
    rounds = sorted((time_mpi(state / f"round-{number}") for number in range(MPI_ROUNDS)),
                    key=lambda pair: pair[0] / pair[1])
    ratios = [ours / theirs for ours, theirs in rounds]
    ours, theirs = rounds[MPI_ROUNDS // 2]
    report(f"{WITH_MPI} MPI programs at 1 and 2 ranks", f"{ours:.1f} s; ctest -j {theirs:.1f} s; "
           f"{ours / theirs:.2f} times its time ({ratios[0]:.2f} to {ratios[-1]:.2f}; target: 1)",
           ours <= theirs)


with tempfile.TemporaryDirectory() as folder:
    bench_trivial(Path(folder))
    bench_mpi(Path(folder))
finish()
