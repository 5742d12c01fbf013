"""Times the reading commands on a state with 10,000,000 results, which takes about 300 MB."""
import sqlite3
import tempfile
import time
from pathlib import Path

from timing import PROGRAM, finish, measure, report

RUNS, JOBS, TESTS, NAMES = 1250, 4, 2000, 100_000
CONFIG = """state_dir: state
hosts: {here: {kind: local}}
repos:
  lab/app: {clone: app, jobs: {app: {matrix: {cc: [c0, c1, c2, c3]}, build: make}}}
"""
# Each job has two new failures and a flake. Other names make that table as large as a real site's.
FILL = f"""
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
    WHERE i < {NAMES}) SELECT i FROM n;
INSERT INTO repos (id, name) VALUES (1, 'lab/app');
INSERT INTO names SELECT i, 'test_io.File.test' || i, length('test' || i), 12 FROM n;
INSERT INTO pulls (repo_id, number, head, base_ref, milestone)
    SELECT 1, i, printf('%040x', i), 'main', 'v' || (i / 25) FROM n WHERE i <= {RUNS};
INSERT INTO runs (id, repo_id, kind, pr, branch, head, cause, state, created_ms, ended_ms)
    SELECT i, 1, 'pull', i, 'main', printf('%040x', i), 'push', 'failed', NOW, NOW
    FROM n WHERE i <= {RUNS};
INSERT INTO jobs (id, run_id, name, state, build_id, started_ms, ended_ms)
    SELECT i, (i - 1) / {JOBS} + 1, 'app/c' || (i % {JOBS}), 'failed', i, NOW - 60000, NOW
    FROM n WHERE i <= {RUNS * JOBS};
INSERT INTO builds (id, job_id, side, commit_id, fingerprint, baseline, host, state, outcome,
    started_ms) SELECT id, id, 'head', '', '', 0, 'here', 'released', 'done', NOW FROM jobs;
INSERT INTO suite_runs (id, build_id, step, purpose, state, suite, ranks, number, alone, finished,
    passed, failed, error, skipped, xfail, xpass, started_ms, duration_ms)
    SELECT id, id, 1, 'first_try', 'done', 'py', 2, 1, 0, 1, {TESTS - 3}, 3, 0, 0, 0, 0, NOW, 1 FROM jobs;
INSERT INTO results (suite_run_id, name_id, status, ms)
SELECT id, i, i <= 3, 5
    FROM suite_runs CROSS JOIN (SELECT i FROM n LIMIT {TESTS});
INSERT INTO findings (job_id, kind, suite, ranks, name_id, verdict, blocking, tries, failures,
    note, suite_run_id, carried) SELECT id, 'failure', 'py', 2, i, iif(i = 3, 'flaky', 'new'), i < 3, 3,
    iif(i = 3, 1, 3), '', id, 0 FROM jobs CROSS JOIN (SELECT i FROM n LIMIT 3);
"""
COMMANDS = ["status", "status --json", "status 1000", "status 1000 --json", "status --pr 1000",
            "status --milestone v40", "history test_io.File.test1", "history test1999", "flaky"]


def fill(folder):
    (folder / "mpitally.yml").write_text(CONFIG)
    measure(PROGRAM, "hosts", "resume", "here", cwd=folder, runs=1)
    db = sqlite3.connect(folder / "state" / "mpitally.db")
    db.executescript("PRAGMA cache_size = -300000; BEGIN;"
                     + FILL.replace("NOW", str(int(time.time() * 1000))) + "COMMIT;")
    db.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        size = (Path(scratch) / "state" / "mpitally.db").stat().st_size / (RUNS * JOBS * (TESTS - 3))
        report("the whole database, per passed result", f"{size:.1f} bytes (target: 40)", size < 40)
        for command in COMMANDS:
            ms = 1000 * measure(PROGRAM, *command.split(), cwd=scratch).seconds
            report(command, f"{ms:.0f} ms (target: 100)", ms < 100)
    finish()
