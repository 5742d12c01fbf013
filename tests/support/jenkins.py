"""A strict stand-in for Jenkins's remote API, with the traps of the real one: undeclared parameters
are dropped, equal requests merge, queue items are forgotten, its URLs name another root, the
log's offsets are not its byte counts, and following a running build's log loses text. A test plays the
part of the executor."""
import base64
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from support.base import wait_for

PREFIX = "/ci"
CONFIGURED_ROOT = "https://jenkins.invalid/"
USER, TOKEN = "bot", "11f00dfeed"
# Jenkins keeps annotations in its log files, counts them in offsets, and does not send them.
NOTE = b"\x1b[8mha:AAAA\x1b[0m"
# The most that one answer about a running build holds.
MAX_LINES = 10_000


def parse_tree(text):
    """ "a,b[c]" as {"a": {}, "b": {"c": {}}}."""
    stack, name = [{}], None
    for token in re.findall(r"\w+|.", text):
        if token == "[":
            stack.append(stack[-1][name])
        elif token == "]":
            stack.pop()
        elif token != ",":
            assert token.isidentifier(), f"bad tree: {text}"
            stack[-1][name := token] = {}
    assert len(stack) == 1, f"bad tree: {text}"
    return stack[0]


def prune(value, tree):
    if isinstance(value, list):
        return [prune(each, tree) for each in value]
    if isinstance(value, dict):
        return {key: prune(each, tree.get(key, {})) for key, each in value.items()
                if key in tree or key == "_class"}
    return value


def actions(parameters):
    return [{"_class": "hudson.model.CauseAction"}, {}, {
        "_class": "hudson.model.ParametersAction",
        "parameters": [{"name": name, "value": value} for name, value in parameters.items()]}]


def report_of(cases):
    """cases are (class, name, status) with an optional message."""
    rows = [{"className": group, "name": name, "status": status, "duration": 0.25,
             "errorDetails": message[0] if message and status != "SKIPPED" else None,
             "skippedMessage": message[0] if message and status == "SKIPPED" else None,
             "errorStackTrace": None, "stdout": None, "stderr": None}
            for group, name, status, *message in cases]
    statuses = [row["status"] for row in rows]
    return {"passCount": statuses.count("PASSED") + statuses.count("FIXED"),
            "failCount": statuses.count("FAILED") + statuses.count("REGRESSION"),
            "skipCount": statuses.count("SKIPPED"), "suites": [{"name": "all", "cases": rows}]}


class Build:
    def __init__(self, item):
        self.item = item
        self.parameters = item.parameters
        self.number = len(item.job.builds) + 1
        self.started = time.time()
        self.result = None
        self.building = True
        self.report = None
        self.log = b""
        self.followed = 0

    def print(self, text):
        self.log += NOTE + text.encode()

    def finish(self, result="SUCCESS", cases=None, console=""):
        self.print(f"{console}Finished: {result}\n")
        self.report = report_of(cases) if cases else self.report
        self.result = result
        self.building = False

    def describe(self):
        return {"number": self.number, "queueId": self.item.id, "building": self.building,
                "inProgress": self.building, "result": self.result,
                "timestamp": int(self.started * 1000), "duration": 0 if self.building else 1500,
                "url": f"{self.item.job.url}{self.number}/", "actions": actions(self.parameters)}


class Item:
    def __init__(self, number, job, parameters):
        self.id = number
        self.job = job
        self.parameters = parameters
        self.build = None
        self.cancelled = False
        self.forgotten = False

    @property
    def waiting(self):
        return not self.build and not self.cancelled

    def start(self):
        self.build = Build(self)
        self.job.builds.append(self.build)
        return self.build

    def describe(self):
        about = {"id": self.id, "task": {"name": self.job.name.split("/")[-1], "url": self.job.url},
                 "actions": actions(self.parameters)}
        if self.waiting:
            return {**about, "why": "Waiting for next available executor"}
        executable = self.build and {"number": self.build.number,
                                     "url": f"{self.job.url}{self.build.number}/"}
        return {**about, "why": None, "cancelled": self.cancelled, "executable": executable}


class Job:
    def __init__(self, name, parameters, on_build):
        self.name = name
        self.url = CONFIGURED_ROOT + "".join(f"job/{part}/" for part in name.split("/"))
        self.defaults = {parameter: "default" for parameter in parameters}
        self.on_build = on_build
        self.disabled = False
        self.builds = []

    def describe(self):
        definitions = [{"name": name} for name in self.defaults]
        return {"name": self.name.split("/")[-1], "url": self.url, "buildable": not self.disabled,
                "nextBuildNumber": len(self.builds) + 1,
                "property": [{}, {"parameterDefinitions": definitions}] if definitions else [],
                "builds": [build.describe() for build in self.builds[::-1][:100]]}


class Jenkins:
    def __init__(self, path):
        self.jobs = {}
        self.items = []
        self.requests = []
        self.violations = []
        self.down = False
        self.lose_trigger_replies = 0
        self.triggers_fail = False
        self.console_failures = 0
        self.lock = threading.RLock()
        self.token_file = path / "jenkins-token"
        self.token_file.write_text(TOKEN + "\n")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.jenkins = self
        self.url = f"http://127.0.0.1:{self.server.server_port}{PREFIX}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def add_job(self, name, parameters=(), on_build=None):
        """With on_build, a request starts at once and its Build is handed over. Without, it waits
        in the queue until the test starts it."""
        self.jobs[name] = Job(name, parameters, on_build)
        return self.jobs[name]

    def settings(self, job):
        """What a configuration needs in order to reach a job."""
        return {"url": self.url, "job": job, "user": USER, "token_file": str(self.token_file)}

    def wait_for_item(self, number=1):
        wait_for(lambda: len(self.items) >= number, "a request for a build")
        return self.items[number - 1]

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, method, path, form):
        """Returns a status, then optionally a body and headers."""
        if found := re.fullmatch(r"((?:/job/[^/]+)+)(?:/(\d+))?/(.*)", path):
            job = self.jobs.get("/".join(map(unquote, found[1].split("/")[2::2])))
            if not job or int(found[2] or 0) > len(job.builds):
                return 404,
            if found[2]:
                return self._answer_build(method, job.builds[int(found[2]) - 1], found[3], form)
            return self._answer_job(method, job, found[3], form)
        if (method, path) == ("GET", "/queue/api/json"):
            return 200, {"items": [item.describe() for item in self.items if item.waiting]}
        if method == "GET" and (found := re.fullmatch(r"/queue/item/(\d+)/api/json", path)):
            item = self._item(found[1])
            return (200, item.describe()) if item else (404,)
        if (method, path) == ("POST", "/queue/cancelItem"):
            item = self._item(form["id"])
            if not item or not item.waiting:
                return 500 if item else 404,
            item.cancelled = True
            return 204,
        if (method, path) == ("GET", "/crumbIssuer/api/json"):
            return 200, {"crumb": "c0ffee", "crumbRequestField": "Jenkins-Crumb"}
        assert (method, path) == ("GET", "/"), "no such call"
        return 200, b"<html>Dashboard</html>"

    def _item(self, number):
        return next((item for item in self.items if item.id == int(number) and not item.forgotten),
                    None)

    def _answer_job(self, method, job, call, form):
        if (method, call) == ("GET", "api/json"):
            return 200, job.describe()
        assert method == "POST" and call in ("build", "buildWithParameters"), "no such call"
        if self.triggers_fail:
            return 500,
        if job.disabled:
            return 409,
        if bool(job.defaults) != (call == "buildWithParameters"):
            return 400,
        parameters = {name: form.get(name, default) for name, default in job.defaults.items()}
        item = next((item for item in self.items
                     if item.waiting and (item.job, item.parameters) == (job, parameters)), None)
        status = 303 if item else 201
        if not item:
            self.items.append(item := Item(41 + len(self.items), job, parameters))
            if job.on_build:
                job.on_build(item.start())
        if self.lose_trigger_replies:
            self.lose_trigger_replies -= 1
            return None,
        return status, b"", {"Location": f"{CONFIGURED_ROOT}queue/item/{item.id}/"}

    def _answer_build(self, method, build, call, form):
        if (method, call) == ("POST", "stop"):
            if build.building:
                build.finish("ABORTED")
            return 302, b"", {"Location": self.url + "/"}
        assert method == "GET", "no such call"
        if call == "api/json":
            return 200, build.describe()
        if call == "testReport/api/json":
            return (200, build.report) if build.report else (404,)
        if call == "consoleText":
            if self.console_failures:
                self.console_failures -= 1
                return 502,
            return 200, build.log.replace(NOTE, b"")
        assert call == "logText/progressiveText", "no such call"
        more, log, start = build.building, build.log, int(form["start"])
        text = log[start:]
        if more:
            text = b"".join(line + b"\n" for line in text.split(b"\n")[:-1][:MAX_LINES])
        # As from Jenkins 2.509, the next offset is the log's length, however much was held back.
        build.followed = len(log)
        return 200, text.replace(NOTE, b"").replace(b"\n", b"\r\n"), \
            {"X-Text-Size": len(log), **({"X-More-Data": "true"} if more else {})}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        jenkins = self.server.jenkins
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        url = urlsplit(self.path)
        form = dict(parse_qsl(f"{url.query}&{body}", keep_blank_values=True))
        with jenkins.lock:
            jenkins.requests.append((self.command, url.path))
            try:
                self.reply(*self.answer(jenkins, url, body, form))
            except (AssertionError, KeyError, ValueError) as problem:
                jenkins.violations.append(f"{self.command} {self.path}: {problem!r}")
                self.reply(400)

    do_POST = do_GET

    def answer(self, jenkins, url, body, form):
        if jenkins.down:
            return 503, b"<html>Please wait while Jenkins is restarting</html>"
        assert url.path.startswith(PREFIX + "/"), "outside Jenkins"
        assert not re.search(r"[\[\]{} ]", self.path), "not percent-encoded"
        assert not body or self.headers["Content-Type"] == "application/x-www-form-urlencoded"
        credentials = base64.b64encode(f"{USER}:{TOKEN}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {credentials}":
            return 401 if self.headers["Authorization"] else 403,
        status, *rest = jenkins.answer(self.command, url.path[len(PREFIX):], form)
        if rest and isinstance(rest[0], dict):
            document = prune(rest[0], parse_tree(form["tree"])) if "tree" in form else rest[0]
            return status, json.dumps(document).encode(), {"Content-Type": "application/json"}
        return status, *rest

    def reply(self, status, body=b"", headers=None):
        if status is None:
            self.close_connection = True
            return
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True


@pytest.fixture
def jenkins(tmp_path):
    server = Jenkins(tmp_path)
    yield server
    server.close()
    assert not server.violations
