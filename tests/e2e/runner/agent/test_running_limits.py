"""A host's memory and processes. Each hog stops by itself at a few times the limit."""
import subprocess

import pytest

from support.base import need
from support.faults import processes_of
from support.lab import PASS, result
from support.site import results_of

HOG_C = r"""#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static void *rest(void *unused) { sleep(60); return unused; }
static void take(size_t mebibytes, int flags)
{
    memset(mmap(NULL, mebibytes << 20, PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0), 1, mebibytes << 20);
}
int main(int argc, char **argv)
{
    pthread_t thread;
    int count = atoi(argv[2]);
    fprintf(stderr, "write: No space left on device\n");
    if (!strcmp(argv[1], "private") || !strcmp(argv[1], "shared"))
        take(count, *argv[1] == 'p' ? MAP_PRIVATE : MAP_SHARED);
    for (int i = 0; !strcmp(argv[1], "doublings") && i < count; i++)
        if (fork() == 0)
            setsid();
    for (int i = 0; !strcmp(argv[1], "threads") && i < count; i++)
        pthread_create(&thread, NULL, rest, NULL);
    return rest(NULL) != NULL;
}
"""
# 8 processes have the same 40 MiB and reserve a terabyte, and the parent stays for several looks.
SHARER_C = """#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    char *shared = mmap(NULL, 20 << 20, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(mmap(NULL, 20 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 20 << 20);
    if (mmap(NULL, 1L << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        return 1;
    fork(), fork(), fork();
    memset(shared, 1, 20 << 20);
    return sleep(1);
}
"""
MEMORY = ("error", "memory limit", "used more than 100 MiB of memory")
PROCESSES = ("error", "process limit", "used more than 60 processes and threads")


@pytest.fixture(scope="module")
def hog(tmp_path_factory):
    path = tmp_path_factory.mktemp("hog") / "hog"
    subprocess.run(["cc", "-pthread", "-o", path, "-xc", "-"], input=HOG_C, text=True, check=True)
    return path


def run(lab, hog, job, files, sandbox=False, **limits):
    host = lab.host(**{"memory": "100M", "processes": 60, **limits},
                    sandbox={"read": [str(hog)]} if sandbox else False)
    host["env"]["HOG"] = str(hog)
    lab.configure(job, hosts={"here": host, "spare": host}, retries=0, compare_base=False)
    lab.branch({"README": ""}, files)
    done = lab.ask()
    assert [(job["host"], len(job["attempts"])) for job in done["jobs"]] == [("here", 1)]
    assert not processes_of(lab)
    return done


def ending(test):
    return test["status"], test.get("cause"), test.get("message")


@pytest.mark.parametrize("sandbox", [False, True], ids=["bare", "sandboxed"])
def test_a_program_past_a_limit_fails_alone(lab, hog, sandbox):
    hogs = {"private": ("$HOG private 250", MEMORY),
            "shared": ("$HOG shared 250", MEMORY),
            "together": ("for i in 1 2 3 4; do env -i $HOG private 40 & done; wait", MEMORY),
            "forks": ("$HOG doublings 8", PROCESSES),
            "threads": ("$HOG threads 200", PROCESSES)}
    done = run(lab, hog, {"build": "cc sharer.c -o sharer.t", "suites": {"all": {"programs": "*.t"}}},
               {"sharer.c": SHARER_C, "z.t": PASS,
                **{f"{name}.t": f"#!/bin/sh\n{script}\n" for name, (script, _) in hogs.items()}}, sandbox)
    assert done["state"] == "failed"
    assert {key[3]: ending(test) for key, test in results_of(done).items()} == {
        "sharer.t": ("passed", None, None), "z.t": ("passed", None, None),
        **{f"{name}.t": expected for name, (_, expected) in hogs.items()}}


def test_under_ctest_and_automake_the_running_test_is_named(lab, hog):
    need("cmake", "automake")
    done = run(lab, hog, {
        "build": "cmake -B build . && autoreconf -i && ./configure",
        "suites": {"ctest": {"run": "ctest --test-dir build; true"}, "check": {"run": "make check"},
                   "harness": {"harness": "ctest", "dir": "build"}}}, {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(a NONE)\nenable_testing()\n"
                          f"add_test(modest true)\nadd_test(greedy {hog} private 400)\n",
        "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "TESTS = a.sh forks.sh\n", "a.sh": PASS, "forks.sh": "#!/bin/sh\n$HOG doublings 8\n"},
        memory="0.25G")
    assert result(done, "modest")["status"] == result(done, "a.sh")["status"] == "passed"
    assert [ending(test) for key, test in results_of(done).items() if key[3] == "greedy"] == \
        [(*MEMORY[:2], "used more than 256 MiB of memory")] * 2
    assert ending(result(done, "forks.sh")) == PROCESSES


@pytest.mark.parametrize("job, name", [
    ({"setup": "$HOG private 250", "build": "true"}, "(build)"),
    ({"build": "$HOG private 250"}, "(build)"),
    ({"suites": {"files": {"run": "head -c 200M /dev/zero >/dev/shm/big; sleep 60", "format": "exit"}}},
     "files")], ids=["setup", "build", "files in memory"])
def test_the_limit_holds_for_all_that_a_job_does(lab, hog, job, name):
    done = run(lab, hog, job, {"a": ""}, sandbox=True)
    assert done["state"] == "failed" and MEMORY[2] in result(done, name)["message"]


def test_a_program_that_has_passed_is_not_blamed_for_the_files_of_the_next(lab, hog):
    done = run(lab, hog, {"suites": {"all": {"programs": "*.t"}}},
               {"a.t": PASS, "b.t": "#!/bin/sh\nhead -c 200M /dev/zero >/dev/shm/big; sleep 60\n"},
               sandbox=True)
    assert result(done, "a.t")["status"] == "passed" and ending(result(done, "b.t")) == MEMORY


def test_mpi_and_asan_work_within_the_limits_and_one_rank_can_pass_them(lab, hog):
    need("mpicc")
    done = run(lab, hog, {
        "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "build": "mpicc -fsanitize=address world.c -o world.t",
        "suites": {"all": {"programs": "*.t", "ranks": [2]}}}, {
        "world.c": "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n",
        "greedy.t": '#!/bin/sh\n$HOG private $((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} * 450 + 1))\n'},
        sandbox=True, memory="300M")
    assert result(done, "world.t")["status"] == "passed"
    assert ending(result(done, "greedy.t")) == (*MEMORY[:2], "used more than 300 MiB of memory")


def test_the_kernel_is_told_to_back_the_limits_up(lab, hog):
    build = """test "$(cat /proc/self/oom_score_adj)" = 1000
               test "$(ulimit -Hu)" -lt $(($(cut -d/ -f2 /proc/loadavg | cut -d" " -f1) + 3000))"""
    done = run(lab, hog, {"build": build}, {"a": ""})
    assert done["state"] == "passed"
