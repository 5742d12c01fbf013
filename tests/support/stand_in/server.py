"""The stand-in's HTTP: the API with its injected failures, and git through http-backend."""
import base64
import json
import os
import re
import ssl
import subprocess
import sys
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

from support.stand_in import gate

# Failures that replace a reply after the request has had its effect.
SPOILED = {"cut": lambda body: body[:len(body) // 2], "wrong": lambda body: b'{"hello": [1]}',
           "wrong items": lambda body: b'[{"id": "7"}, null]', "empty": lambda body: b"",
           "html": lambda body: b"<html>Please log in to the network</html>",
           "huge": lambda body: b" " * (33 << 20) + body}


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    tls = None

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True,
                                              do_handshake_on_connect=False)
        return connection, address

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], (ConnectionError, ssl.SSLError)):
            self.hub.faults.append(traceback.format_exc())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.hub.now())

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            size = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(size)
            if len(body) < size:
                raise ConnectionError("the client has gone")
            return body
        body = b""
        while size := int(self.rfile.readline().strip() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, status, headers, body, short_by=0):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        if status not in (204, 304):
            self.send_header("Content-Length", len(body) + short_by)
        self.end_headers()
        self.wfile.write(body)

    def serve(self):
        raw = self.read_body()
        git = re.match(r"/([^/]+/[^/]+)\.git(/[^?]*)\??(.*)", self.path)
        if git:
            self.serve_git(raw, *git.groups())
        else:
            self.serve_api(raw)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def serve_git(self, raw, name, path, query):
        hub = self.server.hub
        repo = next((each for each in hub.repos.values() if name in (each.name, *each.old_names)),
                    None)
        basic = self.headers.get("Authorization", "").removeprefix("Basic ")
        token = base64.b64decode(basic).decode().partition(":")[2]
        hub.fetches.append(SimpleNamespace(repo=name, path=path, token=token))
        if hub.git_is_down:
            return self.reply(503, {}, b"")
        if not repo or repo.private and not gate.login_of(hub, token):
            return self.reply(404 if token and not repo else 401,
                              {"WWW-Authenticate": 'Basic realm="GitHub"'}, b"")
        output = subprocess.run(["git", "http-backend"], input=raw, capture_output=True, env={
            "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": hub.path, "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{repo.path.name}{path}", "QUERY_STRING": query,
            "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        headers.pop("Content-Length", None)
        self.reply(int(headers.pop("Status", "200")[:3]), headers, body)

    def serve_api(self, raw):
        hub = self.server.hub
        path, _, query = self.path.partition("?")
        if not path.startswith(hub.prefix + "/"):
            return self.reply(404, {}, b"<html>Not found</html>")
        path = path.removeprefix(hub.prefix)
        call = SimpleNamespace(
            hub=hub, method=self.command, target=self.path, path=path, query=dict(parse_qsl(query)),
            headers=self.headers, raw=raw, body=None, login=None, repo=None, template=None,
            token=self.headers.get("Authorization", "").removeprefix("Bearer "),
            is_write=self.command != "GET" and not path.startswith("/app/"),
            status=None, reply=None, reply_headers={"Content-Type": "application/json"})
        with hub.lock:
            failure = hub.take_failure(call)
            how = call.failure = failure and failure.how
            if callable(how):
                how = how(call)
            if isinstance(how, int):
                call.status, call.reply = how, {"message": failure.message}
                call.reply_headers.update(failure.headers)
                if "Retry-After" in failure.headers:
                    hub.paused_until = time.monotonic() + failure.headers["Retry-After"]
            elif how != "drop":
                gate.answer(call)
            hub.requests.append(call)
        self.send(call, how)

    def send(self, call, how):
        body = b"" if call.reply is None else json.dumps(call.reply).encode()
        self.close_connection = how in ("drop", "lost", "slow", "short")
        if how == "slow":
            self.rfile.read(1)  # until the client gives up
        elif how in SPOILED:
            self.reply(200, {"ETag": '"spoiled"'}, SPOILED[how](body or b"[]"))
        elif how == "lost as 502":
            self.reply(502, {}, b"<html>Bad gateway</html>")
        elif how not in ("drop", "lost"):
            self.reply(call.status, call.reply_headers, body, short_by=10 * (how == "short"))
