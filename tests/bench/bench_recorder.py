"""What the recorder costs a message and a suite, and how soon it explains a large deadlock.

Ranks that wait spin, so the real deadlock has eight ranks for each core, up to 256. RANKS in the
environment changes that.
"""
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from timing import PROGRAM, finish, measure, report

SOURCES = Path(__file__).parent / "programs"
RANKS = int(os.environ.get("RANKS", min(256, 8 * os.cpu_count())))
LAUNCHES, ROUNDS = 10, 7
os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")


def build(mpi, name):
    subprocess.run([f"mpicc.{mpi}", "-O2", "-g", "-w", "-D_GNU_SOURCE", SOURCES / f"{name}.c",
                    "-ldl", "-o", f"{name}.{mpi}"], check=True)
    return f"./{name}.{mpi}"


def bench_exchange(mpi):
    with tempfile.TemporaryDirectory() as records:
        output = subprocess.check_output(
            [f"mpiexec.{mpi}", "-n", "2", build(mpi, "exchange")], text=True,
            env={**os.environ, "MPITALLY_RECORD_DIR": records,
                 "LD_PRELOAD": str(PROGRAM.with_name("libmpitally-recorder.so"))})
        assert len(os.listdir(records)) == 2, "the ranks were not recorded"
    for name, plain, recorded in map(str.split, output.splitlines()):
        ratio = float(recorded) / float(plain)
        report(f"64 bytes, {name}, {mpi}",
               f"{recorded} ns against {plain} ns: {ratio:.2f} times (target: 1.10)", ratio <= 1.10)


def bench_suite():
    """Short launches, where what the recorder does once for each rank weighs most."""
    script = (f"echo 1..{LAUNCHES}; for i in $(seq {LAUNCHES}); do "
              f"mpiexec.openmpi -n 2 {build('openmpi', 'stencil')} && echo ok $i; done")
    seconds = {(): [], ("--no-record",): []}
    for _ in range(ROUNDS):
        for options, times in seconds.items():
            start = time.monotonic()
            subprocess.run([PROGRAM, "parse", *options, "--", "sh", "-c", script], check=True,
                           stdout=subprocess.DEVNULL)
            times.append(time.monotonic() - start)
    recorded, plain = map(statistics.median, seconds.values())
    report(f"a suite of {LAUNCHES} launches", f"{recorded:.2f} s against {plain:.2f} s: "
           f"{recorded / plain:.3f} times (target: 1.02)", recorded / plain <= 1.02)


def bench_reading():
    cost = measure(PROGRAM.parent / "unit/parsers/test_launch", "-m", "perf", "-p",
                   "/launch/many-ranks")
    report("making, reading and diagnosing 256 full records",
           f"{cost.seconds:.2f} s of CPU time, {cost.peak_mib:.0f} MiB", cost.seconds < 1)


def bench_deadlock():
    """Rank 0 vanishes as soon as the proof is there."""
    command = ["mpiexec.openmpi", "--oversubscribe", "-n", str(RANKS),
               build("openmpi", "circle"), "3000"]
    parse = subprocess.Popen([PROGRAM, "parse", "--json", "--", *command], text=True,
                             stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    blocked = Path("blocked")
    while not (blocked.exists() and blocked.read_text()):
        assert parse.poll() is None, "the launch ended before its deadlock"
        time.sleep(0.02)
    since, pid = blocked.read_text().split()
    while Path(f"/proc/{pid}/fd/1").exists():
        time.sleep(0.02)
    stopped = time.time() - float(since)
    text = json.loads(parse.communicate()[0])["tests"][0]["diagnoses"][0]["text"]
    assert RANKS < 5 or f"in a circle of {RANKS} ranks" in text, text
    report(f"a deadlock among {RANKS} ranks", f"proven and stopped {stopped:.2f} s after it began "
           f"(target: 2), reported after {time.time() - float(since):.2f} s", stopped < 2)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for flavour in "mpich", "openmpi":
        bench_exchange(flavour)
    bench_suite()
    bench_reading()
    bench_deadlock()
finish()
