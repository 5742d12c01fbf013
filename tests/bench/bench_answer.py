"""The time from a comment to its answer, over that of one plain build and test pass.

The project is generated: BENCH_FILES source files (enough for a build of about a minute), and 100 tests of
two ranks. BENCH_HARNESS picks ctest or automake. A machine's speed drifts, so each case that builds and tests
everything has a plain pass of its own running beside it.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import timing

sys.path.insert(0, str(timing.ROOT / "tests"))
from support.base import wait_for  # noqa: E402
from support.site import Project, Site, results_of  # noqa: E402

FILES = int(os.environ.get("BENCH_FILES", 55))
TESTS = [f"t{n:02}" for n in range(100)]
SOURCES = " ".join(f"f{n}.c" for n in range(FILES))
MAIN = """#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int rank, one = 1, sum = 0, test = atoi(argv[1]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(200000);
    %s
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sum != 2) fprintf(stderr, "error: the sum is %%d\\n", sum);
    MPI_Finalize();
    return sum != 2;
}
"""
WRONG = "if (test == %d) one = %d;"
DEADLOCK = "if (test == 50) MPI_Recv(&sum, 1, MPI_INT, !rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);"
HARNESSES = {
    "ctest": ("CC=mpicc.mpich cmake -S . -B b -DCMAKE_C_FLAGS='-O2 -g' && cmake --build b",
              "ctest --test-dir b", {"harness": "ctest", "dir": "b"},
              {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nenable_testing()\n"
               f"add_executable(app main.c {SOURCES})\n" + "".join(
                   f"add_test(NAME {name} COMMAND mpiexec.mpich -n 2 $<TARGET_FILE:app> {name[1:]})\n"
                   for name in TESTS)}),
    "automake": ("[ -e Makefile ] || { autoreconf -i && ./configure CC=mpicc.mpich; }; make",
                 "make check", {"harness": "automake"},
                 {"configure.ac": "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
                                  "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
                  "Makefile.am": f"bin_PROGRAMS = app\napp_SOURCES = main.c {SOURCES}\n"
                                 f"TESTS = {' '.join(TESTS)}\n",
                  **{name: f"#!/bin/sh\nexec mpiexec.mpich -n 2 ./app {name[1:]}\n" for name in TESTS}}),
}


def source(number):
    return "".join(f"double f{number}_{n}(double *a, int m) {{ double s = 0; for (int i = 0; i < m; i++)"
                   f" for (int j = 1; j < i; j++) s += a[i] * {n} / (a[j] + j); return s; }}\n"
                   for n in range(120))


def seconds_until(done, start):
    began = time.monotonic()
    start()
    wait_for(done, timeout=1800)
    return time.monotonic() - began


def measure(harness, folder):
    build, check, suite, files = HARNESSES[harness]
    project, site = Project(folder / "app"), Site(folder / "site")
    project.commit({"main.c": MAIN % "", **files, **{f"f{n}.c": source(n) for n in range(FILES)}})
    plain_times = []

    def plain_pass():
        tree = folder / f"plain-{len(plain_times)}"
        project.git("clone", "-q", "-b", "main", ".", tree)
        began = time.monotonic()
        subprocess.run(f"{build} && {check}", shell=True, cwd=tree, check=True, capture_output=True)
        plain_times.append(time.monotonic() - began)

    job = {"setup": "export MPICC=mpicc.mpich MPIEXEC=mpiexec.mpich", "build": build,
           "suites": {"all": suite}}
    site.configure_local(project, {"app": job}, {"here": {"kind": "local"}})
    site.start()

    def ended():
        return site.logged().count("app passed") + site.logged().count("app failed")

    def answer(branch, text="bot:retest"):
        before = ended()
        return seconds_until(lambda: ended() > before, lambda: site.cli("comment", branch, text))

    def beside_plain(branch):
        with ThreadPoolExecutor() as pool:
            plain = pool.submit(plain_pass)
            seconds = answer(branch)
            plain.result()
        return seconds

    def report(case, seconds, most, verdict=None):
        latest = site.status(site.status()["runs"][0]["id"])
        assert verdict is None or [test.get("verdict") for test in results_of(latest).values()
                                   if test["status"] != "passed"] == verdict
        ratio = seconds / plain_times[-1]
        timing.report(f"{harness}: {case}", f"{ratio:.2f} (target: {most})", ratio <= most)

    project.commit({"main.c": MAIN % "/* nothing */"}, branch="green")
    report("a green change", beside_plain("green"), 1.05, [])
    project.commit({"main.c": MAIN % DEADLOCK}, branch="first")
    answer("first")  # This one has the base built.
    project.commit({"main.c": MAIN % (WRONG % (50, 2))}, branch="wrong")
    report("one new failure, with the base's build kept", beside_plain("wrong"), 1.15, ["new"])
    report("bot:retest:failed", answer("wrong", "bot:retest:failed"), 0.1, ["new"])
    project.commit({"main.c": MAIN % (DEADLOCK + " /* again */")}, branch="deadlock")
    report("one deadlock, with the base's build kept", beside_plain("deadlock"), 1.15, ["new"])

    site.stop()
    site.configure_local(project, {"app": {**job, "incremental": True}}, {"here": {"kind": "local"}})
    site.start()
    for case, test in (("failed lately", 50), ("is halfway through the suite", 49)):
        branch, before = f"small-{test}", ended()
        project.commit({"main.c": MAIN % (WRONG % (test, 3))}, branch=branch)
        report(f"a one-file change, incremental, to the failure of a test that {case}", seconds_until(
            lambda: "the sum is 6" in site.cli("comment", branch).stdout,
            lambda: site.cli("comment", branch, "bot:retest")), 0.15)
        wait_for(lambda: ended() > before, timeout=1800)
    site.stop()
    print(f"{harness}: one plain build and test pass takes {statistics.median(plain_times):.0f} s")


for name in os.environ.get("BENCH_HARNESS", "ctest automake").split():
    with tempfile.TemporaryDirectory() as path:
        measure(name, Path(path))
timing.finish()
