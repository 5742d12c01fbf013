"""Times the results page on the state of bench_status.py, plus a run of 100,000 tests in each of
four jobs, and one in which 10,000 tests fail."""
import re
import sqlite3
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from bench_status import CONFIG, JOBS, fill
from timing import PROGRAM, finish, report

LARGE, BROKEN = 1000, 1001
GROW = f"""
INSERT OR IGNORE INTO results (suite_run_id, name_id, status, ms)
SELECT jobs.id, names.id, iif(names.id % 5000, 0, 3), 5
    FROM jobs CROSS JOIN names WHERE run_id = {LARGE};
INSERT OR REPLACE INTO results (suite_run_id, name_id, status, ms)
SELECT {BROKEN * JOBS}, id, 1, 5 FROM names WHERE id <= 10000;
INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries, failures, note,
    suite_run_id, carried) SELECT {BROKEN * JOBS}, 'failure', 'py', 2, id, 'new', 1, 1, 1, '',
    {BROKEN * JOBS}, 0 FROM names WHERE id BETWEEN 4 AND 10000;
UPDATE suite_runs SET (passed, failed, skipped) = (SELECT sum(status = 0), sum(status = 1),
    sum(status = 3) FROM results WHERE suite_run_id = suite_runs.id)
    WHERE id IN (SELECT id FROM jobs WHERE run_id IN ({LARGE}, {BROKEN}));
"""
PAGES = ["", "runs/500", f"runs/{LARGE}", f"runs/{LARGE}?after=99000", f"runs/{LARGE}?q=test99999",
         f"runs/{LARGE}?show=skipped", f"runs/{LARGE}/jobs/{LARGE * JOBS}/tests/1", f"runs/{BROKEN}",
         "test?name=test_io.File.test1", "test?name=test_io.File.test1&branch=main",
         "test?name=test_io.File.test1&before=600", "test?name=TEST99999", "test?name=%23500",
         "flaky", "metrics"]
DOCUMENTS = [f"runs/{LARGE}/junit.xml", f"runs/{LARGE}.json"]


def web_thread_ms(daemon):
    """Its CPU time. The forge's thread is busy meanwhile, with an answer for every pull request."""
    [thread] = [task for task in Path(f"/proc/{daemon.pid}/task").iterdir()
                if (task / "comm").read_text().startswith("MHD")]
    return int((thread / "schedstat").read_text().split()[0]) / 1e6


def cpu_ms(daemon, url):
    """For the cheapest of three requests."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(url).read()  # by now the thread has its name
    costs = []
    for _ in range(3):
        before = web_thread_ms(daemon)
        opener.open(url).read()
        costs.append(web_thread_ms(daemon) - before)
    return min(costs)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    fill(folder)
    db = sqlite3.connect(folder / "state" / "mpitally.db")
    db.executescript(f"BEGIN; {GROW} COMMIT;")
    db.close()
    (folder / "mpitally.yml").write_text(
        "state_dir: state\nweb: {listen: 0}\n"
        + CONFIG.split("\n", 1)[1].replace("kind: local", "kind: local, sandbox: false"))
    subprocess.run(["git", "init", "-q", folder / "app"], check=True)
    with subprocess.Popen([PROGRAM, "serve"], cwd=folder, stderr=subprocess.PIPE) as daemon:
        try:
            root = re.search(r"http://\S+", daemon.stderr.readline().decode())[0]
            for page in PAGES:
                ms = cpu_ms(daemon, root + page)
                report(f"/{page}", f"{ms:.0f} ms (target: 100)", ms < 100)
            for page in DOCUMENTS:
                report(f"/{page}", f"{cpu_ms(daemon, root + page):.0f} ms")
        finally:
            daemon.kill()
finish()
