"""The recorder inside real MPI programs: what it proves, and that it changes nothing."""
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.base import BUILD, mpitally, need

PROGRAMS = Path(__file__).parent / "programs"
OPEN_MPI = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1", "OMPI_MCA_mpi_yield_when_idle": "1"}
MPIS = ["mpich", "openmpi"]

pytestmark = pytest.mark.xdist_group("recorder")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need("mpicc.mpich", "mpicc.openmpi", "gfortran")
    folder = tmp_path_factory.mktemp("recorder")
    for mpi in MPIS:
        for command in ([f"mpicc.{mpi}", PROGRAMS / "correct.c", "-o", f"correct.{mpi}"],
                        [f"mpicc.{mpi}", PROGRAMS / "faults.c", "-pthread", "-o", f"faults.{mpi}"],
                        [f"mpicc.{mpi}", PROGRAMS / "profiler.c", "-shared", "-fPIC", "-o",
                         f"profiler.{mpi}"],
                        [f"mpifort.{mpi}", PROGRAMS / "tags.F90", "-DMODULE=mpi_f08", "-o",
                         f"tags.{mpi}"]):
            subprocess.run([*command, "-g", "-w"], cwd=folder, check=True)
    return folder


def launcher(mpi, program, *args):
    return [f"mpiexec.{mpi}", "-n", "2", program.format(mpi), *map(str, args)]


def launch(folder, mpi, program, *args, env=None):
    """Returns the one test that stands for the launch, and what the launch printed."""
    done = mpitally("parse", "--json", "--format", "tap", "--", "sh", "-c",
                    'echo 1..1; "$@" && echo ok 1 || echo not ok 1', "sh",
                    *launcher(mpi, program, *args), cwd=folder, expect=None,
                    env={**OPEN_MPI, **(env or {})})
    tests = json.loads(done.stdout)["tests"]
    return max(tests, key=lambda test: "line" in test), done.stderr


def line_of(mark, source="faults.c"):
    endings = f"/* {mark} */", f"! {mark}", f"# {mark}"
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(endings))


def assert_diagnosed(test, kind, text, mark, source="faults.c"):
    (diagnosis,) = test["diagnoses"]
    assert diagnosis["kind"] == kind and text in diagnosis["text"], diagnosis
    places = [(Path(call["file"]).name, call["line"]) for call in diagnosis["calls"]]
    assert (source, line_of(mark, source)) in places, diagnosis


def test_deadlocks_are_proven_and_a_thread_that_may_send_prevents_that(built):
    """They run together, because ranks that wait use all the CPU that they get."""
    tags = "rank 1 waits for tag 42 from rank 0, which is sending it tag 41"
    cases = [
        ("mpich", "late", "for tag 5000 from rank 1, which has sent it tag 5001"),
        ("openmpi", "loop", "rank 1 waits in MPI_Waitall for tag 1 from rank 0"),
        ("openmpi", "idle-thread", "no rank is left to send it"),
        ("mpich", "epoch", "for MPI_Win_complete from rank 1, which waits in MPI_Barrier"),
        ("openmpi", "file", "on the file from MPI_File_open for rank 1"),
    ]
    with ThreadPoolExecutor(10) as pool:
        def start(*args):
            return pool.submit(lambda: launch(built, *args)[0])

        in_c = [start(mpi, "./faults.{}", name) for mpi, name, _ in cases]
        in_fortran = [start(mpi, "./tags.{}") for mpi in MPIS]
        in_python = start("openmpi", "/usr/bin/python3", PROGRAMS / "tags.py")
        locked = start("mpich", "./faults.{}", "lock")
        slow = [start("mpich", "./faults.{}", name) for name in ("slow-thread", "alarm-thread")]
    for (_, name, text), test in zip(cases, in_c):
        assert_diagnosed(test.result(), "deadlock", text, name)
    for test in in_fortran:
        assert_diagnosed(test.result(), "deadlock", tags, "sender", "tags.F90")
    assert_diagnosed(in_python.result(), "deadlock", tags, "receiver", "tags.py")
    assert "the lock at rank 1 held by rank 1" in locked.result()["diagnoses"][0]["text"]
    for test in slow:
        assert test.result()["status"] == "passed" and "diagnoses" not in test.result()


@pytest.mark.parametrize("mpi", MPIS)
def test_a_correct_program_runs_as_before_and_is_followed_to_its_end(built, mpi):
    profiled = {"LD_PRELOAD": str(built / f"profiler.{mpi}")}
    plain = subprocess.run(launcher(mpi, "./correct.{}"), cwd=built, text=True, check=True,
                           env={**os.environ, **OPEN_MPI, **profiled}, stdout=subprocess.PIPE)
    test, output = launch(built, mpi, "./correct.{}", env=profiled)
    assert test["status"] == "passed" and "diagnoses" not in test
    assert " sends\nsum " in plain.stdout and plain.stdout in output

    test, _ = launch(built, mpi, "./correct.{}", "one-mistake")
    assert [diagnosis["text"] for diagnosis in test["diagnoses"]] == [
        "rank 0 sends a message with tag 99 that rank 1 never receives"]


@pytest.mark.parametrize("mpi, name, kind, text", [
    ("mpich", "counts", "mismatch", "in MPI_Gatherv on MPI_COMM_WORLD, the amounts"),
    ("mpich", "buffering", "needs_buffering", "rank 0 sends tag 0 to rank 1 with MPI_Send"),
    ("openmpi", "many-threads", "unmatched", "a message with tag 9 that rank 1 never receives"),
    ("mpich", "bad-rank", "invalid_argument", "the destination is rank 2, but the ranks are 0 to"),
    ("mpich", "bad-type", "invalid_argument", "MPI_Type_vector on rank 1: Negative count"),
    ("openmpi", "bad-type", "invalid_argument", "MPI_Type_vector on rank 1: MPI_ERR_COUNT"),
])
def test_errors_get_their_call_and_reason(built, mpi, name, kind, text):
    assert_diagnosed(launch(built, mpi, "./faults.{}", name)[0], kind, text, name)


@pytest.mark.parametrize("name", ["segv", "no-function", "assert", "abort", "exit"])
def test_an_ending_gets_its_rank_and_line(built, name):
    test, _ = launch(built, "mpich", "./faults.{}", name)
    assert (test["ranks_failed"], test["line"]) == ([1], line_of(name))


def test_a_stack_overflow_and_a_crash_under_python_have_frames_too(built):
    test, _ = launch(built, "mpich", "./faults.{}", "overflow")
    assert test["ranks_failed"] == [1] and abs(test["line"] - line_of("overflow")) <= 1
    test, _ = launch(built, "openmpi", "/usr/bin/python3", PROGRAMS / "tags.py", "crash")
    assert (Path(test["file"]).name, test["line"]) == ("tags.py", line_of("crash", "tags.py"))


def test_shake_makes_sends_unbuffered(built):
    test, _ = launch(built, "mpich", "./faults.{}", "buffering", env={"MPITALLY_SHAKE": "1"})
    assert_diagnosed(test, "deadlock", "with shake, sends are not buffered", "buffering")


def test_shake_brings_out_a_race(built):
    def fails(seed):
        test, _ = launch(built, "mpich", "./faults.{}", "race", env={"MPITALLY_SHAKE": str(seed)})
        return "was_first" in test.get("message", "")

    assert any(map(fails, range(1, 41)))


def test_a_program_without_mpi_does_not_find_the_recorders_functions(tmp_path):
    subprocess.run(["cc", "-D_GNU_SOURCE", PROGRAMS / "serial.c", "-ldl"], cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "a.out"], text=True, env={
        "LD_PRELOAD": str(BUILD / "libmpitally-recorder.so"), "MPITALLY_RECORD_DIR": str(tmp_path)})
    assert output == "weak 0, dlsym 0\n" and os.listdir(tmp_path) == ["a.out"]
