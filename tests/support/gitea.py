"""A real Gitea server on loopback: the one forge in the tests that we did not write."""
import base64
import json
import os
import pwd
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support.base import ROOT, free_port, wait_for

USERS = ("bot", "maintainer", "stranger")
SETTINGS = """RUN_MODE = prod
WORK_PATH = {path}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {path}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[repository]
DISABLE_MIGRATIONS = true
[openid]
ENABLE_OPENID_SIGNIN = false
""" + "".join(f"[{part}]\nENABLED = false\n" for part in
              ("cron", "cron.update_checker", "mailer", "actions", "packages", "mirror"))


class Gitea:
    def __init__(self, program, path):
        self.path, self.program, self.server, self.identity = path, program, None, {}
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/api/v1"
        (path / "app.ini").write_text(SETTINGS.format(path=path, port=port))
        if os.geteuid() == 0:
            self.give_up_root()

    def give_up_root(self):
        """Gitea does not run as root, and another user may not reach the folder that it is in."""
        nobody = pwd.getpwnam("nobody")
        self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.program = shutil.copy(self.program, self.path)
        for each in (self.path, self.path / "app.ini"):
            os.chown(each, nobody.pw_uid, nobody.pw_gid)

    def spawn(self, *args, **options):
        return subprocess.Popen([self.program, "-c", self.path / "app.ini", *args], cwd=self.path,
                                env={"PATH": os.defpath, "HOME": str(self.path)}, text=True,
                                stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT,
                                **self.identity, **options)

    def command(self, *args):
        process = self.spawn(*args, stdout=subprocess.PIPE)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output

    def start(self):
        self.command("migrate")
        self.tokens = {name: self.command(
            "admin", "user", "create", "--username", name, "--random-password", "--admin=false",
            "--email", f"{name}@example.invalid", "--must-change-password=false",
            "--access-token", "--access-token-scopes", "all").split()[-1] for name in USERS}
        with (self.path / "output").open("w") as log:
            self.server = self.spawn("web", stdout=log)
        wait_for(self.answers, "Gitea")

    def answers(self):
        assert self.server.poll() is None, (self.path / "output").read_text()
        try:
            return self.api("GET", "/version")
        except urllib.error.URLError:
            return None

    def stop(self):
        if self.server:
            self.server.terminate()
            self.server.wait()

    def api(self, method, path, by="maintainer", **body):
        request = urllib.request.Request(
            self.url + path, None if method == "GET" else json.dumps(body).encode(), method=method,
            headers={"Authorization": f"Bearer {self.tokens[by]}",
                     "Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=120) as reply:
            return json.loads(reply.read() or "null")

    def add_file(self, repo, name, text, by="maintainer", **branches):
        """Returns the new commit."""
        content = base64.b64encode(text.encode()).decode()
        return self.api("POST", f"/repos/{repo}/contents/{name}", by, content=content,
                        **branches)["commit"]["sha"]

    def configure(self, site, name, jobs, **repo):
        (site.path / "token").write_text(self.tokens["bot"])
        site.configure(forge={"kind": "gitea", "url": self.url, "token_file": "token",
                              "poll": "200ms", "write_gap": 0},
                       repos={name: {"jobs": jobs, **repo}})


@pytest.fixture(scope="module")
def gitea():
    program = shutil.which("gitea") or shutil.which("gitea", path=ROOT / "build/gitea/bin")
    if not program:
        pytest.skip("gitea is not installed; tests/get-gitea.sh installs it")
    with tempfile.TemporaryDirectory(prefix="gitea-") as path:
        made = Gitea(program, Path(path))
        try:
            made.start()
            yield made
        finally:
            made.stop()
