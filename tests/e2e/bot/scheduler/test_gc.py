"""gc and backup."""
import shutil
import sqlite3
from contextlib import closing

from support.base import wait_for
from support.lab import GATE, PASS, PROGRAMS, fails, verdicts


def test_gc_removes_old_files_and_keeps_the_history(lab):
    lab.configure()
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    before = lab.ask()
    assert "Nothing" in lab.site.cli("gc").stdout

    lab.site.configure(**lab.site.config, retention={"logs": "1s", "mirrors": "1s"})
    wait_for(lambda: all(lab.site.json("gc", "--dry-run").values()), "everything to be old")
    assert list((lab.site.state / "runs").iterdir())
    lab.site.cli("gc")
    for folder in ("runs", "mirrors", "hosts"):
        assert list((lab.site.state / folder).iterdir()) == []
    assert lab.site.status(1) == before
    assert "size is 10" in lab.site.cli("log", 1, "app", "a.t").stdout
    assert verdicts(lab.ask()) == {"a.t": "new"}


def test_the_daemon_collects_by_itself_and_spares_what_runs(lab):
    lab.configure(jobs={"app": PROGRAMS, "slow": {
        "automatic": False, "build": GATE, **PROGRAMS}},
        hosts={"here": lab.host(slots=2)})
    lab.site.configure(**lab.site.config, retention={"logs": "1s", "mirrors": "1s"})
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.ask()
    lab.site.cli("start", "--pr", 1, "slow")
    lab.site.cli("start", "--pr", 1, "app")
    lab.site.start()
    lab.site.wait_for_run(3)
    wait_for(lambda: [path.name for path in (lab.site.state / "runs").iterdir()] == ["2"], "gc")
    lab.open_gate()
    assert lab.site.wait_for_run(2)["state"] == "passed"


def test_a_backup_of_a_live_site_restores_and_finishes_its_run(lab, tmp_path):
    lab.configure({"build": f'echo >>"$LAB/starts"; {GATE}',
                   **PROGRAMS})
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: lab.lines("starts"), "the build")
    lab.site.cli("backup", tmp_path / "copy.db")
    with closing(sqlite3.connect(f"file:{tmp_path}/copy.db?mode=ro", uri=True)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert [path.name for path in tmp_path.glob("*copy.db*")] == ["copy.db"]
    assert "exists" in lab.site.cli("backup", tmp_path / "copy.db", expect=2).stderr
    lab.open_gate()
    lab.site.wait_for_run()
    lab.site.stop()
    lab.site.serve_until_idle()

    shutil.rmtree(lab.site.state)
    lab.site.state.mkdir()
    shutil.copy(tmp_path / "copy.db", lab.site.state / "mpitally.db")
    lab.site.serve_until_idle()
    assert len(lab.site.status()["runs"]) == 1
    assert verdicts(lab.site.status(1)) == {"a.t": "new"}
    assert lab.statuses()["lab"] == "failure"
