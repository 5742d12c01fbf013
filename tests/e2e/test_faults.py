"""Crashes, kills, a full disk, a clock that jumps, and a database that must not be touched."""
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import contextmanager

import pytest

from harness.base import FIXTURES, PROGRAM, need, wait_for
from harness.faults import crash_the_daemon_at, kill_at_random, wall_clock_from
from harness.lab import GATE, PASS, PROGRAMS, fails, verdicts

GATED = {"build": f'echo >>"$LAB/starts"; {GATE}', **PROGRAMS}


@pytest.mark.parametrize("point", range(5, 100, 9))
def test_a_crash_of_the_daemon_loses_and_repeats_nothing(github, lab, point):
    crash_the_daemon_at(point, github, lab)


def test_random_kills_leave_no_false_green_and_nothing_pending(github, lab):
    kill_at_random(github, lab, pulls=6, kills=12, seed=1)


@contextmanager
def state_mounted(lab, mount, unmount=":"):
    """Mounts something as the state folder, "$0", for the site's commands alone. Gives the words that run
    another command there."""
    need("unshare", "nsenter")
    lab.site.state.mkdir()
    holder = subprocess.Popen(
        ["unshare", "-Urm", "sh", "-c", f"{mount} && echo ready && read line; {unmount}", lab.site.state],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    if holder.stdout.readline() != "ready\n":
        holder.communicate()
        pytest.skip("this machine does not allow that private mount")
    inside = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
    lab.site.program = lab.folder / "mpitally"
    lab.site.program.write_text(f'#!/bin/sh\nexec {" ".join(inside)} {PROGRAM} "$@"\n')
    lab.site.program.chmod(0o755)
    try:
        yield inside
    finally:
        lab.site.close()
        lab.site.program = PROGRAM
        holder.communicate()


@pytest.fixture
def small_disk(lab):
    with state_mounted(lab, 'mount -t tmpfs -o size=8m none "$0"') as inside:
        yield inside


@pytest.mark.parametrize("own_disk", [True, False], ids=["job on its own disk", "job on the state's"])
def test_a_full_disk_under_the_state_is_named_and_waited_out(lab, small_disk, tmp_path, own_disk):
    place = {"workdir": str(tmp_path / "roomy")} if own_disk else {}
    lab.configure({**GATED, "build": GATED["build"] + "; seq 20000"}, compare_base=False,
                  hosts={"here": lab.host(min_free=0, **place)})
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: lab.lines("starts"), "the build")
    filler = lab.site.state / "filler"
    subprocess.run([*small_disk, "dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
    lab.open_gate()
    wait_for(lambda: "waits for room" in lab.site.logged(), "the complaint")
    assert "disk is full" in lab.site.cli("status").stdout
    subprocess.run([*small_disk, "rm", filler], check=True)

    assert verdicts(lab.site.wait_for_run()) == {"a.t": "unknown"}
    wait_for(lambda: lab.statuses().get("lab") == "failure", "the status")
    assert len(lab.lines("starts")) == (1 if own_disk else 2)
    assert "\n".join(map(str, range(1, 20001))) in lab.site.cli("log", 1, "app").stdout
    assert "benched" not in lab.site.cli("hosts").stdout


def test_output_that_never_fits_under_the_state_is_an_error_of_the_job_alone(lab, small_disk, tmp_path):
    lab.configure({"build": "yes $(seq 200) | head -c 9000000", **PROGRAMS},
                  hosts={"here": lab.host(workdir=str(tmp_path / "roomy"), min_free=0)})
    lab.branch({"a.t": PASS}, {"other": ""})
    assert lab.ask()["state"] == "error"
    assert "No space left" in lab.summary()
    assert "benched" not in lab.site.cli("hosts").stdout


def test_state_on_a_network_file_system_is_refused(lab, sshd):
    need("sshfs")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this account cannot use FUSE")
    sshd.settings = "Subsystem sftp internal-sftp"
    sshd.restart()
    lab.configure()
    mount = shlex.join(["sshfs", *sshd.options, "-oBatchMode=yes",
                        f"{sshd.user.pw_name}@{sshd.address}:{sshd.home}"])
    with state_mounted(lab, f'{mount} "$0"', 'umount "$0"'):
        refusal = lab.site.serve_until_idle(expect=2).stderr
    assert "network file system (fuse.sshfs)" in refusal and "state_dir" in refusal
    assert not list(sshd.home.glob("mpitally.db*"))


@pytest.mark.parametrize("jump", ["+400d", "-400d"])
def test_a_clock_that_jumps_in_mid_job_changes_nothing(github, lab, jump):
    offset = lab.folder / "offset"
    offset.write_text("+0")
    lab.project.commit({"a.t": PASS})
    github.attach(lab.site, {"app": GATED}, top={"hosts": {"here": lab.host()}})
    lab.site.env = wall_clock_from(offset)
    lab.site.start()
    lab.site.env = {}
    lab.project.commit({"other": ""}, branch="work")
    pull = github.open_pull(branch="work")
    wait_for(lambda: lab.lines("starts"), "the build")
    (lab.folder / "next").write_text(jump)
    (lab.folder / "next").rename(offset)
    lab.open_gate()
    wait_for(lambda: pull.statuses() == {"lab": "success", "lab/app": "success"}, "the answer")
    pull.comment("bot:retest")
    assert lab.site.wait_for_run(2)["state"] == "passed"
    assert len(lab.lines("starts")) == 2


def scribble(database, offset):
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * 6000)


def sql(database, text):
    connection = sqlite3.connect(database)
    connection.executescript(text)
    connection.close()


@pytest.mark.parametrize("spoil, status, words", [
    (lambda database: scribble(database, 0), 3, "is damaged"),
    (lambda database: scribble(database, database.stat().st_size // 8192 * 4096), 3, "is damaged"),
    (lambda database: database.write_bytes(database.read_bytes()[:20000]), 3, "is damaged"),
    (lambda database: sql(database, "PRAGMA user_version = 999"), 2, "from a newer mpitally"),
    (lambda database: sql(database, "PRAGMA application_id = 7"), 2, "not mpitally's database"),
], ids=["header", "page", "cut", "newer", "foreign"])
def test_a_damaged_or_newer_database_is_refused_untouched(lab, spoil, status, words):
    lab.configure()
    lab.branch({"a.t": PASS}, {"other": ""})
    lab.ask()
    database = lab.site.state / "mpitally.db"
    spoil(database)
    before = database.read_bytes()
    assert words in lab.site.serve_until_idle(expect=status).stderr
    assert database.read_bytes() == before


def contains(whole, part):
    """Later versions may add fields, and must keep those that there were."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("version", sorted(path.stem for path in (FIXTURES / "state").glob("*.db")))
def test_the_state_of_every_version_opens_whole_and_goes_on(lab, version):
    lab.configure()
    lab.site.state.mkdir()
    shutil.copy(FIXTURES / "state" / f"{version}.db", lab.site.state / "mpitally.db")
    lab.branch({"a.t": PASS}, {"a.t": fails()}, name="later")
    run = lab.ask(branch="later")
    assert verdicts(run) == {"a.t": "new"}
    stored = json.loads((FIXTURES / "state" / f"{version}.json").read_text())
    assert run["id"] == len(stored) + 1
    for earlier in stored:
        assert contains(lab.site.status(earlier["id"]), earlier)
