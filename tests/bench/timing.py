"""What benchmarks share: CPU time of a command, and figures printed beside their targets."""
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MPITALLY_BUILD", ROOT / "build")) / "mpitally"
missed = []


@dataclass(order=True)
class Cost:
    seconds: float  # user and system, children included
    peak_mib: float  # never below this script's own size, which the child starts from
    output: str  # the end of it


def measure(*command, runs=3, expect=0, **options):
    """The cheapest of several runs. Output goes to a file: grep stops early for /dev/null."""
    costs = []
    for _ in range(runs):
        with tempfile.TemporaryFile() as output:
            child = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL,
                                     stdout=output, stderr=output, **options)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            output.seek(max(0, os.fstat(output.fileno()).st_size - 2000))
            text = output.read().decode(errors="replace")
        if child.returncode != expect:
            sys.exit(f"{command[0]} exited with {child.returncode}:\n{text}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text))
    return min(costs)


def report(what, figure, met=True):
    """Prints one result, and remembers a miss for finish()."""
    print(f"{'ok  ' if met else 'MISS'} {what}: {figure}", flush=True)
    if not met:
        missed.append(what)


def compare(what, ours, peer_name, peer, *, within=None, faster=None):
    """Reports two Costs against a target: within N times the peer's, or N times faster."""
    ratio = ours.seconds / peer.seconds
    verdict, met = ((f"{ratio:.2f} times its time (target: {within})", ratio <= within) if within
                    else (f"{1 / ratio:.1f} times faster (target: {faster})", 1 / ratio >= faster))
    report(what, f"{ours.seconds:.3f} s, {ours.peak_mib:.0f} MiB; "
           f"{peer_name} {peer.seconds:.3f} s; {verdict}", met)


def finish():
    sys.exit(1 if missed else 0)
