"""Crashes, kills, a full disk, a clock that jumps, and a database that must not be touched."""
import os
import re
import shlex
import signal
import sqlite3
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support.base import PROGRAM, need, wait_for
from support.faults import crash_the_daemon_at, kill_at_random, processes_of, set_clock, start_with_own_clock
from support.lab import GATE, PASS, PROGRAMS, fails, verdicts

GATED = {"build": f'echo >>"$LAB/starts"; {GATE}', **PROGRAMS}


@pytest.mark.parametrize("point", range(5, 100, 9))
def test_a_crash_of_the_daemon_loses_and_repeats_nothing(github, lab, point):
    crash_the_daemon_at(point, github, lab)


def test_random_kills_leave_no_false_green_and_nothing_pending(github, lab):
    kill_at_random(github, lab, pulls=6, kills=12, seed=1)


def test_a_lost_agent_costs_one_recorded_try_and_leaves_no_survivor(lab):
    lab.configure({"build": f'echo $$ >>"$LAB/starts"; {GATE}', **PROGRAMS}, compare_base=False)
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    [survivor] = wait_for(lambda: lab.lines("starts"), "the build")
    [agent] = [pid for pid, words in processes_of(lab).items() if words[1] == "work"]
    os.kill(agent, signal.SIGKILL)
    wait_for(lambda: len(lab.lines("starts")) == 2, "the second try")
    assert not os.path.exists(f"/proc/{survivor}/cwd")
    lab.open_gate()

    run = lab.site.wait_for_run()
    lost, second = run["jobs"][0]["attempts"]
    assert "was lost" in lost["message"] and second["outcome"] == "done"
    assert verdicts(run) == {"a.t": "unknown"}
    wait_for(lambda: lab.statuses() == {"lab": "failure", "lab/app": "failure"}, "the statuses")


@pytest.mark.parametrize("folder", ["runs", "mirrors/*/git/objects/??"])
def test_files_that_a_power_cut_left_empty_make_nothing_green_or_stuck(lab, folder):
    lab.configure(GATED, compare_base=False)
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.project.commit({"so that there is a merge": ""}, branch="main")
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: lab.lines("starts"), "the build")
    lab.site.stop(signal.SIGKILL)
    for pid in processes_of(lab):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not processes_of(lab), "the job's processes to go")
    emptied = [path for path in lab.site.state.glob(f"{folder}/**/*") if path.is_file()]
    assert emptied
    for path in emptied:
        path.unlink()
        path.touch()
    lab.open_gate()

    lab.site.serve_until_idle()
    assert set(lab.statuses().values()) in ({"failure"}, {"error"})
    assert verdicts(lab.ask()) == {"a.t": "unknown"}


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


def fill_in_mid_job(lab, small_disk):
    """Returns the file that fills the state's disk."""
    lab.branch({"a.t": PASS}, {"a.t": fails()})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    wait_for(lambda: lab.lines("starts"), "the build")
    filler = lab.site.state / "filler"
    subprocess.run([*small_disk, "dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
    lab.open_gate()
    return filler


@pytest.mark.parametrize("restart", [False, True], ids=["one daemon", "restart"])
@pytest.mark.parametrize("own_disk", [True, False], ids=["job on its own disk", "job on the state's"])
def test_a_full_disk_under_the_state_is_named_and_waited_out(lab, small_disk, tmp_path, own_disk, restart):
    place = {"workdir": str(tmp_path / "roomy")} if own_disk else {}
    lab.configure({**GATED, "build": GATED["build"] + "; seq 20000"}, compare_base=False,
                  hosts={"here": lab.host(min_free=0, **place)})
    filler = fill_in_mid_job(lab, small_disk)
    wait_for(lambda: "wait for free space" in lab.site.logged(), "the complaint")
    assert "disk is full" in lab.site.cli("status").stdout
    if restart:
        lab.site.stop(signal.SIGKILL)
    subprocess.run([*small_disk, "rm", filler], check=True)
    if restart:
        lab.site.start()

    assert verdicts(lab.site.wait_for_run()) == {"a.t": "unknown"}
    wait_for(lambda: lab.statuses().get("lab") == "failure", "the status")
    assert len(lab.lines("starts")) == (1 if own_disk else 2)
    assert "\n".join(map(str, range(1, 20001))) in lab.site.cli("log", 1, "app").stdout
    assert "benched" not in lab.site.cli("hosts").stdout


@pytest.mark.parametrize("spare", [0, 5])
@pytest.mark.parametrize("early", [True, False], ids=["before the checkout", "in mid-job"])
def test_a_disk_without_inodes_is_waited_out_too(lab, early, spare):
    filler = lab.site.state / "filler"
    fill = (f"mkdir {filler}; cd {filler}; n=0; while true >$n; do n=$((n + 1)); done 2>/dev/null; "
            f"rm -f none $(seq {spare})")
    with state_mounted(lab, 'mount -t tmpfs -o size=64m,nr_inodes=1000 none "$0"') as inside:
        lab.configure({**GATED, "build": GATED["build"] + "; touch $(seq 20)"}, compare_base=False,
                      hosts={"here": lab.host(min_free="1MiB")})
        lab.branch({"a.t": PASS}, {"a.t": PASS + "# changed\n"})
        lab.site.start()
        if early:
            subprocess.run([*inside, "sh", "-c", fill], check=True)
        lab.site.cli("comment", "work", "bot:retest")
        if not early:
            wait_for(lambda: lab.lines("starts"), "the build")
            subprocess.run([*inside, "sh", "-c", fill], check=True)
        lab.open_gate()
        wait_for(lambda: "wait for free space" in lab.site.logged() and lab.statuses(), "the complaint", 30)
        assert "disk is full" in lab.site.cli("status").stdout
        subprocess.run([*inside, "rm", "-r", filler], check=True)
        assert lab.site.wait_for_run()["state"] == "passed"
        # Failed checkouts are counted, and so would end the job in time.
        assert "trying again" not in lab.site.logged()


def test_a_tree_that_never_fits_ends_its_job(lab, small_disk):
    lab.configure(compare_base=False)
    lab.branch({"a.t": PASS}, {"big": "0" * (9 << 20)})
    [job] = lab.ask()["jobs"]
    assert job["state"] == "error" and "disk is full" in job["message"]


def test_a_job_whose_tree_made_way_on_the_states_disk_starts_again(lab, small_disk):
    lab.configure({**GATED, "build": f"head -c 2000000 /dev/zero >product; {GATED['build']}; seq 20000"},
                  compare_base=False, hosts={"here": lab.host(min_free="4MiB")})
    filler = fill_in_mid_job(lab, small_disk)
    wait_for(lambda: re.search("waiting for min_free|error", lab.site.cli("status", 1).stdout), "the reason")
    subprocess.run([*small_disk, "rm", filler], check=True)
    assert verdicts(lab.site.wait_for_run()) == {"a.t": "unknown"}
    assert len(lab.lines("starts")) == 2 and "benched" not in lab.site.cli("hosts").stdout


@pytest.mark.parametrize("ending, patience", [("error", "1s"), ("cancelled", "1h")])
def test_room_that_stays_under_min_free_leaves_no_job_pending(lab, small_disk, ending, patience):
    lab.configure({**GATED, "build": GATED["build"] + "; seq 20000"},
                  hosts={"here": lab.host(min_free="5MiB", lost_timeout=patience)})
    filler = fill_in_mid_job(lab, small_disk)
    wait_for(lambda: "wait for free space" in lab.site.logged(), "the complaint")
    subprocess.run([*small_disk, "truncate", "-s4M", filler], check=True)
    if ending == "cancelled":
        wait_for(lambda: "waiting for min_free" in lab.site.cli("status", 1).stdout, "the reason")
        lab.site.cli("cancel", 1)

    run = lab.site.wait_for_run()
    assert run["state"] == ending and len(lab.lines("starts")) == 1
    assert ending == "cancelled" or "min_free is 5" in run["jobs"][0]["message"]
    wait_for(lambda: lab.statuses().get("lab/app") == "error", "the status")
    wait_for(lambda: not processes_of(lab), "every process to end")


def test_a_test_that_fills_the_states_disk_ends_its_job_and_spares_the_next(lab, small_disk):
    lab.configure(hosts={"here": lab.host(min_free="1MiB")})
    lab.branch({"a.t": PASS}, {"a.t": "#!/bin/sh\ncat /dev/zero >big\nexit 0\n"})
    lab.site.start()
    lab.site.cli("comment", "work", "bot:retest")
    run = lab.site.wait_for_run()
    assert run["state"] == "error" and "space" in run["jobs"][0]["message"]
    wait_for(lambda: lab.statuses() == {"lab": "error", "lab/app": "error"}, "the statuses")
    lab.project.commit({"other": ""}, branch="tidy")
    lab.site.cli("comment", "tidy", "bot:retest")
    assert lab.site.wait_for_run(2)["state"] == "passed"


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
    lab.project.commit({"a.t": PASS})
    github.attach(lab.site, {"app": GATED}, top={"hosts": {"here": lab.host(keep_builds=0)}})
    start_with_own_clock(lab.site, offset)
    lab.project.commit({"other": ""}, branch="work")
    pull = github.open_pull(branch="work")
    wait_for(lambda: lab.lines("starts"), "the build")
    set_clock(offset, jump)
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
