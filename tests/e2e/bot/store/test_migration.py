"""State that a released version wrote. tests/soak/test_upgrade.py does the same with that version itself."""
import json
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from support.base import FIXTURES, SANITIZED, mpitally
from support.lab import PASS, fails, verdicts
from support.upgrade import contains

VERSIONS = sorted(path.stem for path in (FIXTURES / "state").glob("*.db"))
pytestmark = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def database(lab, version):
    lab.configure()
    lab.site.state.mkdir()
    return shutil.copy(FIXTURES / "state" / f"{version}.db", lab.site.state / "mpitally.db")


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def assert_whole(lab, version):
    stored = json.loads((FIXTURES / "state" / f"{version}.json").read_text())
    for earlier in stored:
        assert contains(lab.site.status(earlier["id"]), earlier)
    return len(stored)


def test_it_opens_whole_and_goes_on(lab, version, database):
    lab.branch({"a.t": PASS}, {"a.t": fails()}, name="later")
    run = lab.ask(branch="later")
    assert verdicts(run) == {"a.t": "new"}
    assert run["id"] == assert_whole(lab, version) + 1


def test_what_was_posted_stays_on_record(lab, version, database):
    columns = "place, kind, name, state, digest, writes, forge_id"
    before = query(database, f"SELECT {columns}, pr FROM sent")
    lab.site.cli("hosts", "resume", "here")
    after = query(database, f"SELECT {columns}, subject_id FROM published WHERE subject = 'pull'")
    assert before and sorted(after) == sorted(before)


def test_a_reader_shows_it_and_changes_nothing(lab, version, database):
    before = database.read_bytes()
    assert_whole(lab, version)
    assert lab.site.json("history", "flaky.t")
    assert database.read_bytes() == before


def test_a_kill_in_mid_migration_is_harmless(lab, version, database):
    mpitally("hosts", "-c", lab.site.file, "resume", "here", program=SANITIZED, expect=-signal.SIGKILL,
             env={"MPITALLY_CRASH_AT": "1"})
    assert query(database, "PRAGMA user_version") == [(int(version),)]
    lab.site.cli("hosts", "resume", "here")
    assert query(database, "PRAGMA user_version") != [(int(version),)]
    assert_whole(lab, version)


def test_it_ends_with_the_schema_of_a_new_state(lab, version, database):
    def schema():
        lab.site.cli("hosts", "resume", "here")
        return [sorted(query(database, sql), key=str) for sql in (
            "SELECT type, name, tbl_name FROM sqlite_master WHERE sql IS NOT NULL",
            'SELECT m.name, c.name, c.type, c."notnull", c.pk, c.dflt_value'
            " FROM sqlite_master AS m, pragma_table_info(m.name) AS c")]
    migrated = schema()
    shutil.rmtree(lab.site.state)
    assert migrated == schema()
