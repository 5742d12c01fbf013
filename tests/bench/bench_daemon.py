"""The daemon's idle memory and its delays, beside a real Buildbot. Delays are by the clock."""
import json
import os
import shutil
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from timing import ROOT, finish, measure, report

sys.path.insert(0, str(ROOT / "tests"))
from support.base import free_port, wait_for  # noqa: E402
from support.github import GitHub  # noqa: E402
from support.site import Project, Site  # noqa: E402
from support.usage import memory_mib  # noqa: E402

PULLS, ROUNDS = 200, 7
REST_SECONDS = 0.3


def stamp(path):
    return f"date +%s.%N >{path}"


def take_stamp(path):
    moment = float(wait_for(lambda: path.exists() and path.read_text(), path.name))
    path.unlink()
    return moment


class Buildbot:
    def __init__(self, path, stack):
        self.path, self.started = path, path / "started"
        ports = free_port(), free_port()
        env = {"PATH": os.defpath, "WORKER_PORT": str(ports[0]), "CHANGE_PORT": str(ports[1]),
               "FIRST_STEP": stamp(self.started)}
        path.mkdir()
        measure("buildbot", "create-master", path / "master", runs=1)
        shutil.copy(Path(__file__).with_name("peer_master.py"), path / "master" / "master.cfg")
        measure("buildbot-worker", "create-worker", path / "worker", f"127.0.0.1:{ports[0]}", "here",
                "password", runs=1)
        self.master = self.start(stack, "buildbot", "master", "BuildMaster is running", env)
        self.worker = self.start(stack, "buildbot-worker", "worker", "worker is ready", env)
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", ports[1])))
        self.changes = stack.enter_context(connection.makefile("rwb", buffering=0))
        for number in range(PULLS):
            self.tell(f"idle pull-{number}")

    def start(self, stack, program, name, ready, env):
        log = self.path / name / "twistd.log"
        log.touch()
        child = stack.enter_context(subprocess.Popen(
            [program, "start", "--nodaemon", log.parent], env=env, stdout=subprocess.DEVNULL))
        stack.callback(child.kill)
        wait_for(lambda: ready in log.read_text() or child.poll() is not None, program)
        assert child.poll() is None, log.read_text()
        return child

    def tell(self, line):
        self.changes.write(f"{line}\r\n".encode())
        assert self.changes.readline() == b"stored\r\n"

    def command(self):
        """Seconds to the first step."""
        seen = time.time()
        self.tell("command fix")
        delay = take_stamp(self.started) - seen
        with closing(sqlite3.connect(self.path / "master" / "state.sqlite")) as db:
            wait_for(lambda: not db.execute("SELECT 1 FROM buildsets WHERE NOT complete").fetchall())
        return delay


class Ours:
    """A site on GitHub's stand-in, with its web page on and its job in the sandbox."""

    def __init__(self, path, stack, write_gap=0, tls=False):
        self.site, self.stamps = Site(path / "site"), path / "stamps"
        self.stamps.mkdir()
        self.github = stack.enter_context(closing(GitHub(path / "github", Project(path / "app"))))
        if tls:
            self.github.use_tls()
        self.github.limits_writes = False
        self.github.open_idle_pulls(PULLS - 1)
        self.pull = self.github.open_pull()
        # The test outlasts the writes that say that it runs, as real ones do.
        suite = {"run": f"sleep {0.2 + 6 * write_gap}; echo 1..1; echo ok 1; {stamp(self.stamps / 'ended')}"}
        self.github.attach(
            self.site, {"app": {"build": stamp(self.stamps / "started"), "suites": {"tap": suite}}},
            forge={"poll": "1s", "write_gap": write_gap, "writes_per_hour": 0},
            top={"web": {"listen": 0},
                 "hosts": {"here": {"keep_builds": 0, "sandbox": {"write": [str(self.stamps)]}}}})
        self.site.start()
        stack.callback(self.site.stop)
        self.github.fail("POST", "/statuses/", self.note_status, times=None)

    def note_status(self, call):
        status = json.loads(call.raw)
        self.statuses[status["context"], status["state"]] = time.time()

    def command(self):
        """Seconds to the first step, and from the last test to the job's and the site's status.
        The comment appears as the poll for it arrives, so the wait for a poll is left out."""
        seen, self.statuses = [], {}

        def comment(call):
            self.pull.comment("bot:retest")
            seen.append(time.time())
        self.github.fail("GET", "/issues/comments$", comment)
        final = ("lab/app", "success"), ("lab", "success")
        wait_for(lambda: all(key in self.statuses for key in final), "the final statuses")
        started, ended = (take_stamp(self.stamps / name) for name in ("started", "ended"))
        return started - seen[0], *(self.statuses[key] - ended for key in final)


def rounds(*commands, count=ROUNDS, rest=REST_SECONDS):
    """Each command's results. They take turns, and the first round only warms up."""
    results = [[] for _ in commands]
    for _ in range(count + 1):
        for command, its in zip(commands, results):
            its.append(command())
            time.sleep(rest)
    return [its[1:] for its in results]


def spread(delays):
    middle, least, most = (1000 * pick(delays) for pick in (statistics.median, min, max))
    return f"{middle:.0f} ms ({least:.0f} to {most:.0f})"


def report_statuses(results, gap):
    _, job, site = zip(*results)
    for name, delays in ("job", job), ("site", site):
        report(f"last test's end to the {name}'s final status, write gap {gap} s",
               f"{spread(delays)} (target: {200 + 1000 * gap})", statistics.median(delays) < 0.2 + gap)


def report_memory(way, ours, peer):
    pid = ours.site.daemon.pid
    mib, master, worker = map(memory_mib, (pid, peer.master.pid, peer.worker.pid))
    report(f"idle memory, {PULLS} open pull requests, {way}",
           f"{mib:.1f} MiB resident, {memory_mib(pid, 'RssAnon'):.1f} of it not from files; Buildbot's "
           f"master {master:.0f} MiB and worker {worker:.0f} MiB (target: 24)", mib <= 24)


def report_first_step(way, results, theirs):
    ours = [result[0] for result in results]
    ratio = statistics.median(ours) / statistics.median(theirs)
    report(f"command seen to first step, {way}", f"{spread(ours)}; Buildbot, with no checkout, "
           f"{spread(theirs)}; {ratio:.2f} times its time")


def bench_beside_buildbot(path, stack):
    peer = Buildbot(path / "buildbot", stack)
    sites = {"HTTP": Ours(path / "http", stack), "HTTPS": Ours(path / "https", stack, tls=True)}
    theirs, *results = rounds(peer.command, *(ours.command for ours in sites.values()))
    for (way, ours), its in zip(sites.items(), results):
        report_memory(way, ours, peer)
        report_first_step(way, its, theirs)
    report_statuses(results[-1], 0)


def bench_default_gap(path, stack):
    report_statuses(*rounds(Ours(path, stack, write_gap=1, tls=True).command, count=3, rest=2), 1)


for bench in bench_beside_buildbot, bench_default_gap:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        bench(Path(scratch), cleanup)
finish()
