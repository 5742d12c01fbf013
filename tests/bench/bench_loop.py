"""A trivial pull request's time, alone and while another's 2,000 failures of 2 KB each are judged."""
import statistics
import sys
import tempfile
import time
from pathlib import Path

import timing

sys.path.insert(0, str(timing.ROOT / "tests"))
from support.base import wait_for  # noqa: E402
from support.site import Project, Site  # noqa: E402

ROUNDS = 7
PASSING = "#!/bin/sh\necho 1..1; echo ok 1 - fine\n"
FAILING = r"""#!/bin/sh
awk 'BEGIN { print "1..2001"; print "ok 2001 - fine"
  for (t = 1; t <= 2000; t++) { print "not ok " t " - t" t
    for (l = 0; l < 32; l++) print "# error: cell " t "." l " of /tmp/m.h5 is 0x" t l ", expected 42" } }'
"""


def answer_seconds(site, branch):
    start = time.monotonic()
    site.cli("start", "--pr", branch)
    run = site.status()["runs"][0]["id"]
    wait_for(lambda: f"run {run} passed" in site.logged())
    return time.monotonic() - start


def open_runs(site):
    return [run for run in site.status()["runs"] if run["state"] in ("queued", "running")]


def main():
    with tempfile.TemporaryDirectory() as folder:
        project, site = Project(Path(folder) / "app"), Site(Path(folder) / "site")
        project.commit({"suite": FAILING})
        project.commit({"suite": PASSING}, branch="small")
        project.commit({"other": ""}, branch="large")
        site.configure_local(project, {"app": {"suites": {"all": {"run": "./suite", "format": "tap"}}}},
                             {"here": {"kind": "local", "slots": 3, "keep_builds": 0}})
        for branch in ("small", "large"):
            site.cli("comment", branch, "bot:retest")
        site.serve_until_idle()
        site.start()
        alone = [answer_seconds(site, 1) for _ in range(ROUNDS)]
        beside = []
        while len(beside) < 3 * ROUNDS:
            site.cli("start", "--pr", 2)
            while open_runs(site):
                beside.append(answer_seconds(site, 1))
        site.cli("start", "--pr", 2)
        wait_for(lambda: open_runs(site)[0]["counts"]["failed"])
        start = time.monotonic()
        site.stop()
        stopping = time.monotonic() - start
        site.serve_until_idle()
    usual = statistics.median(alone)
    print(f"a trivial pull request: {usual:.2f} s alone, {statistics.median(beside):.2f} s beside the large "
          f"one, and {max(beside):.2f} s at worst of {len(beside)}; SIGTERM took {stopping:.2f} s")
    ratio = statistics.mean(beside) / statistics.mean(alone)
    timing.report("its mean time there", f"{ratio:.2f} times its time alone (target: 2)", ratio <= 2)
    timing.finish()


main()
