"""`mpitally parse` beside grep, prove and junitparser, in CPU time."""
import random
import sys
import tempfile
from pathlib import Path

from timing import PROGRAM, compare, finish, measure

LOG_BYTES = 200_000_000
RANKS = 4


def chatter(rng):
    """What a solver prints while a test runs."""
    return [f"step {step}: residual {rng.random():.6e}, halo of {rng.randrange(1 << 20)} bytes "
            f"sent to rank {rng.randrange(RANKS)}" for step in range(100)]


def write_tagged(path, test_lines, closing):
    """Ranks take turns by the line until the log is full. Returns how many tests there are."""
    rng, tests = random.Random(1), 0
    noise = [chatter(rng) for _ in range(20)]
    tags = [f"[1,{rank}]<stdout>:" for rank in range(RANKS)]
    with open(path, "w") as log:
        while log.tell() < LOG_BYTES:
            tests += 1
            lines = test_lines(tests, rng.choice(noise))
            log.write("".join(f"{tag}{line}\n" for line in lines for tag in tags))
        log.write("".join(f"{tag}{line}\n" for tag in tags for line in closing(tests)))
    return tests


def bench_tagged(folder):
    harnesses = {
        "unittest": (lambda n, noise: [f"test_{n} (t.Halo.test_{n}) ... ", *noise, "ok"],
                     lambda n: ["-" * 70, f"Ran {n} tests in 1.000s", "", "OK"], "(ok|FAIL|ERROR)$"),
        "TAP": (lambda n, noise: [*noise, f"ok {n} - halo {n}"],
                lambda n: [f"1..{n}"], "(not )?ok "),
    }
    for name, (test_lines, closing, verdict) in harnesses.items():
        log = folder / "tagged.log"
        tests = write_tagged(log, test_lines, closing)
        ours = measure(PROGRAM, "parse", log, runs=5)
        peer = measure("grep", "-cE", rf"^\[1,[0-9]+\]<std(out|err)>:{verdict}", log, runs=5)
        assert f"{tests:,} passed" in ours.output and int(peer.output) == tests * RANKS
        compare(f"200 MB of rank-tagged {name}", ours, "grep -cE", peer, within=4)
        log.unlink()


def bench_tap(folder):
    log = folder / "million.tap"
    with open(log, "w") as out:
        out.write("1..1000000\n")
        out.writelines(f"ok {n} - allreduce of {n} values\n" for n in range(1, 1_000_001))
    ours = measure(PROGRAM, "parse", log, runs=5)
    assert "1,000,000 passed" in ours.output
    compare("1,000,000 TAP lines", ours, "prove", measure("prove", "--exec", "cat", log, runs=1),
            faster=15)


def bench_junit(folder):
    report, merged = folder / "in.xml", folder / "out.xml"
    failure = '<failure message="10 != 100">t.py:49: AssertionError: 10 != 100</failure>'
    with open(report, "w") as out:
        out.write('<?xml version="1.0"?>\n<testsuites><testsuite name="all" tests="100000">\n')
        out.writelines(f'<testcase classname="pkg.Class{n // 100}" name="test_{n}" time="0.012">'
                       f'{failure if n % 100 == 0 else ""}</testcase>\n' for n in range(100_000))
        out.write("</testsuite></testsuites>\n")
    ours = measure(PROGRAM, "parse", report, "--junit", merged, expect=1, runs=5)
    with open(merged) as written:
        assert sum(line.count("<testcase ") for line in written) == 100_000
    peer = measure(sys.executable, "-m", "junitparser", "merge", report, merged)
    compare("100,000 JUnit cases read and written", ours, "junitparser merge", peer, faster=3)


with tempfile.TemporaryDirectory() as scratch:
    for bench in (bench_tagged, bench_tap, bench_junit):
        bench(Path(scratch))
finish()
