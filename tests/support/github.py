"""A strict stand-in for GitHub on loopback, with real git behind it.

    def test_a_retest(github, bot):
        pull = github.open_pull(branch="fix", by=STRANGER, fork=True)
        asked = pull.comment("bot:retest", by=MAINTAINER)
        bot.serve_until_idle()
        assert pull.statuses() == {"lab": "success", "lab/app": "success"} and asked.reactions

stand_in/world.py has all that can be done with a repository, a pull request and a comment. A test
fails if the bot sends what GitHub would call invalid, ignores a limit, or creates a label.
"""
import collections
import itertools
import re
import ssl
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from support.stand_in.server import Handler, Server
from support.stand_in.world import ADMIN, BOT, MAINTAINER, STRANGER, Repo

__all__ = ["ADMIN", "BOT", "MAINTAINER", "STRANGER", "TOKEN", "GitHub"]

TOKEN = "ghp_thisTokenOpensOnlyTheStandIn0123456789"
PASSING = {"app": {"suites": {"check": {"run": "printf '1..1\\nok 1 works\\n'", "format": "tap"}}}}


def openssl(*args):
    return subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True,
                          text=True).stdout


class GitHub:
    """Whatever it lacks is looked up on its first repository, lab/app: github.open_pull()."""

    def __init__(self, path, project):
        self.path = path
        path.mkdir(parents=True)
        self.lock = threading.RLock()
        self.clock_offset = 0
        # Ids are past 2^31, and those of different kinds of comment collide.
        self.counters = collections.defaultdict(lambda: itertools.count(2**32 + 1))
        self.bot, self.tokens, self.scopes, self.app = BOT, {TOKEN: BOT}, "repo, read:org", None
        self.orgs = {"lab": [BOT, ADMIN, MAINTAINER]}
        self.token_owner = "lab"  # the resource owner of a fine-grained token
        self.public_members = {}  # logins by organisation
        self.teams = {}  # {"ORG/SLUG": {login: "active" or "pending"}}
        self.versions, self.prefix, self.ca_file = ["2022-11-28"], "", None
        self.limit, self.remaining, self.reset = 5000, 5000, self.now() + 3600
        self.limits_writes, self.write_gap, self.write_times, self.paused_until = True, 0, [], 0
        self.requests, self.fetches, self.failures, self.faults = [], [], [], []
        self.repos, self.git_is_down = {}, False
        self.repo = self.add_repo("lab/app", project)
        self.server = Server(("127.0.0.1", 0), Handler)
        self.server.hub = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def __getattr__(self, name):
        return getattr(self.__dict__["repo"], name)

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    @property
    def origin(self):
        # Debian's libgit2 matches a certificate by name only.
        start = "https://localhost" if self.server.tls else "http://127.0.0.1"
        return f"{start}:{self.server.server_port}"

    @property
    def url(self):
        return self.origin + self.prefix

    def now(self):
        return int(time.time() + self.clock_offset)

    def advance(self, seconds):
        """Moves GitHub's clock, and not the bot's."""
        self.clock_offset += seconds

    def freeze(self):
        """From now on GitHub's clock moves only by advance()."""
        start = self.now() - self.clock_offset
        self.now = lambda: start + self.clock_offset

    def next_id(self, kind="any"):
        return next(self.counters[kind])

    def add_repo(self, name, project):
        self.repos[name] = Repo(self, name, project)
        return self.repos[name]

    def use_app(self, **permissions):
        """From now on the bot is a GitHub App. A permission of None is withheld."""
        key = self.path / "app.pem"
        openssl("genrsa", "-traditional", "-out", key, 2048)
        modulus = int(openssl("rsa", "-in", key, "-noout", "-modulus").partition("=")[2], 16)
        permissions = {"pull_requests": "write", "statuses": "write", "checks": "write",
                       "contents": "read", "members": "read", **permissions}
        self.app = SimpleNamespace(
            id=4242, slug="lab-ci", installation=2**31 + 7, key=key, modulus=modulus, tokens={},
            token_life=3600, permissions={name: it for name, it in permissions.items() if it})
        self.bot = "lab-ci[bot]"

    def use_tls(self):
        """From now on it is an Enterprise Server: HTTPS under a site's own authority, /api/v3."""
        new = ("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        self.ca_file, ca_key, cert, key = (self.path / name for name in
                                           ("ca.pem", "ca.key", "host.pem", "host.key"))
        openssl(*new, "-subj", "/CN=Lab", "-out", self.ca_file, "-keyout", ca_key)
        openssl(*new, "-subj", "/CN=localhost", "-CA", self.ca_file, "-CAkey", ca_key, "-out", cert,
                "-keyout", key, "-addext", "subjectAltName=DNS:localhost",
                "-addext", "basicConstraints=CA:FALSE")
        self.server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.tls.load_cert_chain(cert, key)
        self.prefix = "/api/v3"

    def configure(self, site, jobs=PASSING, forge=None, top=None, **repo):
        """Points a support.site.Site at every repository here. forge and top add to the section
        `forge` and to the top level; other keywords go to each repository."""
        (site.path / "token").write_text(TOKEN + "\n")
        login = ({"app": {"id": self.app.id, "key_file": str(self.app.key)}} if self.app
                 else {"token_file": "token"})
        trust = {"ca_file": str(self.ca_file)} if self.ca_file else {}
        settings = {"kind": "github", "url": self.url, **login, **trust, "poll": "200ms",
                    "write_gap": 0, **(forge or {})}
        site.configure(forge={key: it for key, it in settings.items() if it is not None},
                       repos={name: {"jobs": jobs, **repo} for name in self.repos}, **(top or {}))

    def attach(self, site, *args, **options):
        """configure, and the site's first start, which acts on nothing earlier."""
        self.configure(site, *args, **options)
        self.advance(2)
        site.serve_until_idle()
        self.advance(2)
        self.requests.clear()
        return site

    def fail(self, method, pattern, how, times=1, message="Injected", headers=None):
        """Spoils the next requests whose method (None: any) and path fit; times=None: all of them,
        until mend(). how is:

        a status         that reply, with message and headers, and no effect
        "drop"           the connection closes, with no effect
        "lost"           it has its effect, and then the connection closes; also "lost as 502",
                         "slow" (no reply until the client gives up) and "short" (cut in transit)
        "cut", "wrong", "wrong items", "empty", "html", "huge"
                         it has its effect, and the reply is a 200 with such a body
        a function       is called with the request first, and returns one of those or None
        """
        self.failures.append(SimpleNamespace(method=method, pattern=pattern, how=how, times=times,
                                             message=message, headers=headers or {}))

    def mend(self):
        self.failures.clear()

    def take_failure(self, call):
        for each in list(self.failures):
            if each.times != 0 and each.method in (None, call.method) and re.search(each.pattern,
                                                                                    call.path):
                each.times = each.times and each.times - 1
                return each
        return None

    def sent(self, method=None, pattern=""):
        """The requests that fit. Each has method, path, query, headers, token, body and status."""
        return [each for each in list(self.requests)
                if method in (None, each.method) and re.search(pattern, each.path)]

    def writes(self, pattern=""):
        return [each for each in self.sent(None, pattern) if each.is_write]


@pytest.fixture
def github(tmp_path, project):
    made = GitHub(tmp_path / "github", project)
    yield made
    made.close()
    assert made.faults == []


@pytest.fixture
def bot(github, site):
    """A site that has started once, with one job, "app", which passes."""
    return github.attach(site)
