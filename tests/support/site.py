"""A site: a configuration, a state folder and the daemon; and git projects for it to test."""
import json
import os
import signal
import subprocess

import pytest
import yaml

from support.base import PROGRAM, mpitally, wait_for

GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull,
           "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.invalid",
           "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.invalid"}


class Project:
    """A real git repository with a working tree."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        return subprocess.run(["git", "-c", "protocol.file.allow=always", *map(str, args)],
                              cwd=self.path, env={**os.environ, **GIT_ENV}, check=True, text=True,
                              stdout=subprocess.PIPE).stdout.strip()

    def write(self, files):
        """None deletes a file. One that starts with #! is executable."""
        for name, text in files.items():
            path = self.path / name
            if text is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)

    def commit(self, files, branch="main", message="Change"):
        """Commits on a branch, which starts at main if it is new. Returns the hash."""
        if self.git("branch", "--list", branch):
            self.git("checkout", "-q", branch)
        elif self.git("branch", "--list", "main"):
            self.git("checkout", "-q", "-b", branch, "main")
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


class Site:
    def __init__(self, path, program=PROGRAM):
        self.path = path
        self.program = program
        self.file = path / "mpitally.yml"
        self.state = path / "state"
        self.log = path / "serve.log"
        self.env = {}
        self.daemon = None
        path.mkdir(parents=True)

    def configure(self, **config):
        self.config = {"site": "lab", "state_dir": "state", **config}
        self.file.write_text(yaml.safe_dump(self.config, sort_keys=False))

    def configure_local(self, project, jobs, hosts=None, **repo):
        """The embedded forge, with one repository."""
        self.configure(forge={"kind": "local"}, **({"hosts": hosts} if hosts else {}),
                       repos={"lab/app": {"clone": str(project.path), "jobs": jobs, **repo}})

    def cli(self, command, *args, env=None, **options):
        return mpitally(command, "-c", self.file, *args, program=self.program,
                        env={**self.env, **(env or {})}, **options)

    def json(self, command, *args, **options):
        return json.loads(self.cli(command, "--json", *args, **options).stdout)

    def status(self, *args):
        return self.json("status", *args)

    def serve_until_idle(self, *args, **options):
        return self.cli("serve", "--until-idle", *args, **options)

    def start(self, *args):
        """Starts the daemon, and waits until it serves."""
        before = self.logged().count("serving")
        with self.log.open("ab") as log:
            self.daemon = subprocess.Popen([self.program, "serve", "-c", self.file, *args],
                                           stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                           env={**os.environ, **self.env})
        wait_for(lambda: self.logged().count("serving") > before or self.daemon.poll() is not None,
                 "the daemon")
        assert self.daemon.poll() is None, self.logged()

    def logged(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def stop(self, how=signal.SIGTERM):
        self.daemon.send_signal(how)
        status = self.daemon.wait(timeout=120)
        self.daemon = None
        return status

    def wait_for_run(self, run=1, timeout=180):
        """Returns the run once it has ended."""
        def ended():
            states = {each["id"]: each["state"] for each in self.status()["runs"]}
            return states.get(run, "queued") not in ("queued", "running")
        wait_for(ended, f"run {run} to end", timeout)
        return self.status(run)

    def close(self):
        """Jobs outlive their daemon by design, so those that a failed test left are cancelled."""
        if self.daemon:
            self.stop(signal.SIGKILL)
        print(self.logged()[-20000:])
        listed = self.cli("status", "--json", expect=None)
        runs = json.loads(listed.stdout)["runs"] if listed.returncode == 0 else []
        unfinished = [run["id"] for run in runs if run["state"] in ("queued", "running")]
        for run in unfinished:
            self.cli("cancel", run, expect=None)
        if unfinished:
            self.configure(**{**self.config, "forge": {"kind": "local"}, "repos": {
                name: {"clone": str(self.path),
                       **{key: it for key, it in repo.items() if key != "merge_queue"}}
                for name, repo in self.config["repos"].items()}})
            self.serve_until_idle(expect=None)


def results_of(run):
    """Every test of a run, by (job, suite, ranks, name)."""
    return {(job["name"], suite["name"], suite["ranks"], test["name"]): test
            for job in run["jobs"] for suite in job["suites"] for test in suite["tests"]}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "app")


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path / "site")
    yield made
    made.close()
