"""Real ranks under real launchers: who failed, how, and where a hang is."""
import os
import shutil

import pytest

from support.base import FIXTURES, need
from support.build_dir import MPICH, OPEN_MPI, SITE_ERROR

SOURCE = {"ranks.c": (FIXTURES / "running" / "ranks.c").read_text()}
BUILD = ("mkdir t; $MPICC -g ranks.c -o hang; "
         "for name in pass fail skip crash abort0 abort5; do cp hang t/$name; done")
STACKS = "ranks 0,2  MPI_Barrier  ranks.c:26\nranks 1,3  MPI_Recv     ranks.c:25"
# Talks until MPI_Init is over, so that a slow start is not taken for the stall.
PATIENT = {**SOURCE, "patient": "#!/bin/bash\nstdbuf -oL ./hang | "
                                "{ until read -r -t 0.2; do echo starting; done; cat; }\n"}
# Lives for several of the wrapper's looks at its library.
SLOW = {"a.c": "#include <mpi.h>\n#include <unistd.h>\n"
               "int main(void) { usleep(600000); MPI_Init(0, 0); return MPI_Finalize(); }\n"}
each_mpi = pytest.mark.parametrize("setup", [OPEN_MPI, MPICH], ids=["openmpi", "mpich"])
# Another installation, such as Open MPI 5, as a setup script; its folder goes in MPITALLY_MPI_DIR.
if "MPITALLY_MPI_SETUP" in os.environ:
    each_mpi = pytest.mark.parametrize("setup", [os.environ["MPITALLY_MPI_SETUP"]], ids=["given"])
HOST = {"sandbox.read": os.environ.get("MPITALLY_MPI_DIR", "").split()}


@pytest.fixture(autouse=True)
def both_mpis():
    need("mpicc.openmpi", "mpicc.mpich")


def brief(result):
    return {name: (test["status"], test.get("ranks_failed"))
            for name, test in result["tests"].items()}


@each_mpi
def test_the_worst_rank_decides_and_is_named(build_dir, setup):
    job = build_dir(SOURCE, {"s": {"programs": ["t/*"], "parallel": True}}, {**HOST, "cores": 6},
                    setup=setup, build=BUILD)
    result = job.run("s", ranks=3)
    tests = result["tests"]
    assert brief(result) == {"pass": ("passed", None), "skip": ("skipped", None),
                             "fail": ("failed", [2]), "crash": ("error", [2]),
                             "abort0": ("failed", [2]), "abort5": ("failed", [2])}
    assert tests["crash"]["message"] == "rank 2 died of SIGSEGV"
    assert tests["fail"]["message"] == "ranks.c:29: error: the sum is wrong"
    assert (tests["fail"]["exit_code"], tests["abort5"]["exit_code"]) == (3, 5)
    assert job.log(1, tests["pass"]["log"], rank=1) == "I am 1 of 3\n"
    # What was printed just before a crash is not lost in a buffer.
    assert "[2] I am 2 of 3\n" in tests["crash"]["output"]
    assert tests["abort0"]["message"] == "rank 2 called MPI_Abort, though with the status 0"
    assert tests["abort5"]["message"] == "I am 2 of 3 (MPI_Abort, exit status 5)"


@each_mpi
def test_a_deadlock_comes_back_as_grouped_stacks(build_dir, setup):
    need("eu-stack")
    job = build_dir(PATIENT, {"s": {"programs": ["patient"], "stall_ms": 3000}}, HOST,
                    setup=setup, build=BUILD, record=False)
    test = job.run("s", ranks=4)["tests"]["patient"]
    assert (test["cause"], test["stacks"]) == ("timeout", STACKS)
    assert test["message"].startswith("hung for 3 s with 4 ranks")


@each_mpi
def test_an_abort_with_zero_is_seen_every_time(build_dir, setup):
    # Launchers race with the rank's last words, and lose them one time in three.
    job = build_dir(SOURCE, {"s": {"programs": ["t/*/abort0"], "parallel": True}},
                    {**HOST, "cores": 10}, setup=setup,
                    build=BUILD + "; for i in $(seq 10); do mkdir t/$i; ln t/abort0 t/$i; done")
    counts = job.run("s", ranks=1)["counts"]
    assert counts["failed"] == sum(counts.values()) == 10


def test_a_refused_call_is_the_headline_even_where_open_mpi_loses_its_message(build_dir):
    source = ('#include <mpi.h>\n#include <stdio.h>\nint main(void) { MPI_Init(0, 0); puts("starting"); '
              "return MPI_Send(0, 0, MPI_INT, 7, 0, MPI_COMM_WORLD); }\n")
    job = build_dir({"a.c": source}, {"s": {"programs": ["a.x"]}}, HOST, setup=OPEN_MPI, record=False,
                    build="$MPICC a.c -o a.x")
    assert job.run("s", ranks=1)["tests"]["a.x"]["message"].startswith("MPI_Send: MPI_ERR_RANK")


def test_a_spawned_process_is_not_taken_for_a_rank(build_dir):
    need("eu-stack")
    job = build_dir({**PATIENT, "a.c": """#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) MPI_Recv(0, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    MPI_Comm_spawn(argv[0], 0, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
    puts("spawned");
    MPI_Barrier(other);
}"""}, {"s": {"programs": ["patient"], "stall_ms": 1500}}, build="$MPICC -g a.c -o hang",
        setup=OPEN_MPI + ",tcp")
    assert job.run("s", ranks=1)["tests"]["patient"]["stacks"] == \
        "rank 0        MPI_Barrier  a.c:10\nspawned hang  MPI_Recv     a.c:7"


def test_gdb_finds_the_ranks_that_a_harness_started(build_dir, tmp_path):
    need("gdb")
    (tmp_path / "eu-stack").write_text("#!/bin/sh\nexit 127\n")
    (tmp_path / "eu-stack").chmod(0o755)
    job = build_dir({**PATIENT, "Makefile": "check:\n\t$(MPIEXEC) -n 2 ./patient\n"},
                    {"s": {"run": "make check", "stall_ms": 4000}}, setup=OPEN_MPI, build=BUILD,
                    record=False, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert job.run("s")["tests"]["(timeout)"]["stacks"] == \
        "rank 0  MPI_Barrier  ranks.c:26\nrank 1  MPI_Recv     ranks.c:25"


def test_each_ranks_output_is_parsed_by_itself(build_dir):
    job = build_dir({"test_a.py": """import ctypes, unittest
from mpi4py import MPI
class A(unittest.TestCase):
    def test_all(self): MPI.COMM_WORLD.barrier()
    def test_one(self): self.assertEqual(MPI.COMM_WORLD.rank, 0)
class B(unittest.TestCase):
    def test_crash(self):
        MPI.COMM_WORLD.barrier()
        if MPI.COMM_WORLD.rank: ctypes.string_at(0)
        MPI.COMM_WORLD.barrier()
"""}, {"s": {"run": "$PYTHON -m unittest -v test_a.A",
             "rerun": '$PYTHON -m unittest -v "$MPITALLY_TEST"'}},
        setup=OPEN_MPI + " MPICC=no-such-compiler PYTHON=/usr/bin/python3")
    result = job.run("s", ranks=2)
    assert brief(result) == {"test_all": ("passed", None), "test_one": ("failed", [1])}
    assert result["tests"]["test_one"]["file"] == "test_a.py"
    assert "probe: a program that uses mpi4py" in job.log(1)
    crash = job.run("s", ranks=2, tests=["test_a.B.test_crash"])["tests"]["test_crash"]
    assert (crash["message"], crash["ranks_failed"]) == ("rank 1 died of SIGSEGV", [1])


@pytest.mark.parametrize("setup, message", [
    ("export MPICC=mpicc.mpich MPIEXEC=mpirun.openmpi", "belongs to another MPI"),
    ("export MPICC=mpicc.openmpi MPIEXEC=mpiexec.mpich", "belongs to another MPI"),
    ("export MPIEXEC=no-such-launcher", "no-such-launcher was not found"),
    ("export MPIEXEC=true MPICC=false PYTHON=false", "ranks 0,1 never ran"),
])
def test_a_wrong_launcher_is_the_sites_error(build_dir, setup, message):
    result = build_dir({"a": "#!/bin/sh\n"}, {"s": {"programs": ["a"]}}, setup=setup).run(
        "s", ranks=2)
    assert result["outcome"] == SITE_ERROR and message in result["message"]


@pytest.mark.parametrize("setup, suite", [
    (MPICH, {"run": "/usr/bin/python3 -c 'import mpi4py.MPI, time; time.sleep(0.5)'; true",
             "format": "exit"}),
    (OPEN_MPI + " MPICC=false PYTHON=false", {"programs": ["a.out"]}),
], ids=["mpi4py under mpich", "mpich under openmpi"])
def test_tests_of_another_mpi_than_the_probes_do_not_pass_as_singletons(build_dir, setup, suite):
    job = build_dir(SLOW, {"s": suite}, setup=setup, build="mpicc.mpich a.c")
    result = job.run("s", ranks=2)
    assert result["outcome"] == SITE_ERROR and "another MPI than the launcher's" in result["message"]


def test_a_second_mpi_program_in_one_launch_is_explained(build_dir):
    job = build_dir(SLOW, {"s": {"run": "./a.out; ./a.out", "format": "exit"}},
                    build="$MPICC a.c", setup=MPICH)
    assert "a rank ran several MPI programs" in job.run("s", ranks=2)["tests"]["s"]["message"]


def test_a_wrong_launcher_that_the_job_built_is_its_own_failure(build_dir):
    job = build_dir({"a": "#!/bin/sh\n"}, {"s": {"programs": ["a"]}},
                    build=f"ln -s {shutil.which('true')} mpirun",
                    setup="export MPIEXEC=$PWD/mpirun MPICC=false PYTHON=false")
    result = job.run("s", ranks=2)
    assert list(result["tests"]) == ["(launcher)"] and not result["ok"]


@pytest.mark.parametrize("setup", [
    'MPIEXEC="$PWD/own mpi/mpiexec" MPICC="$PWD/own mpi/mpicc"',
    """MPIEXEC="'$PWD/own mpi/mpiexec' -genv A 'b c'" MPICC="'$PWD/own mpi/mpicc' -O0" """,
], ids=["path", "with flags"])
def test_an_mpi_may_be_installed_below_a_path_with_spaces(build_dir, setup):
    job = build_dir({"a": "#!/bin/sh\n", **{f"own mpi/{name}": f'#!/bin/sh\nexec {name}.mpich "$@"'
                                            for name in ("mpicc", "mpiexec")}},
                    {"s": {"programs": ["a"]}}, setup=setup)
    assert job.run("s", ranks=2).get("ok"), job.log(1)
    assert "built by this job" in job.log(1) and "probe: a program built with" in job.log(1)


def test_a_rank_may_be_silent_but_not_report_that_it_ran_nothing(build_dir):
    unittest = "/usr/bin/python3 -m unittest -v"
    job = build_dir({"test_a.py": "import unittest\nclass A(unittest.TestCase):\n"
                                  "    def test_a(self): pass\n"}, {
        "silent": {"run": f"[ $PMI_RANK = 0 ] || exec &>/dev/null; {unittest}"},
        "idle": {"run": f"[ $PMI_RANK = 0 ] || set -- -k none; {unittest} $@"},
    }, setup=MPICH + " MPICC=false PYTHON=false")
    assert job.run("silent", ranks=2)["ok"]
    assert job.run("idle", ranks=2)["tests"]["(no tests)"]["message"] == \
        "rank 1 ran no test, though others did"


def test_a_launcher_that_says_zero_hides_nothing(build_dir):
    job = build_dir({
        "launch": '#!/bin/sh\n[ "$1" = -n ] || exit\nn=$2; shift 2\n'
                  'for i in $(seq $n); do case $i$* in 2*half) ;; *) "$@" & ;; esac; done; wait\n',
        "t/fail": "#!/bin/sh\nmkdir first || exit 2", "t/half": "#!/bin/sh\n",
        "t/loud": "#!/bin/sh\nexec yes",
    }, {"s": {"programs": ["t/*"]}}, log_limit_bytes=300_000,
        setup="export MPIEXEC=./launch MPICC=false PYTHON=false")
    tests = job.run("s", ranks=2)["tests"]
    assert tests["fail"]["exit_code"] == 2 and tests["half"]["message"] == "rank 1 never ran"
    assert tests["loud"]["cause"] == "log limit"
    assert "it is not known whether the ranks form one world" in job.log(1)


def test_oshrun_starts_openshmem_programs(build_dir):
    # With its memory patcher, Open MPI 4.1.4 crashes in shmem_finalize.
    need("oshcc", "oshrun")
    job = build_dir({"a.c": "#include <shmem.h>\nint main(void) { shmem_init(); int n = "
                            "shmem_n_pes(); shmem_finalize(); return n != 2; }\n"},
                    {"s": {"programs": ["a.out"]}}, build="$MPICC a.c",
                    setup="export MPICC=oshcc MPIEXEC=oshrun OMPI_MCA_memory=^patcher")
    assert job.run("s", ranks=2)["ok"], job.log(1)
