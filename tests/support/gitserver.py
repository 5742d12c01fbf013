"""git's own HTTP backend on loopback, over TLS if asked; a proxy; and `mpitally checkout`."""
import base64
import http.server
import json
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from support.base import PROGRAM, mpitally
from support.site import GIT_ENV


class Quiet(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def reply(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class GitHandler(Quiet):
    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_GET(self):
        server, body = self.server, self.body()
        login = self.headers.get("Authorization")
        login = login and base64.b64decode(login.split()[1]).decode()
        server.requests.append((self.path, login))
        if server.token and login != f"x-access-token:{server.token}":
            return self.reply(401, [("WWW-Authenticate", 'Basic realm="git"')])
        if server.status:
            return self.reply(server.status)
        for old, new in server.moved.items():
            if self.path.startswith(old + "/"):
                return self.reply(301, [("Location", new + self.path[len(old):])])
        path, _, query = self.path.partition("?")
        output = subprocess.run(["git", "http-backend"], input=body, capture_output=True, env={
            **os.environ, **GIT_ENV, "GIT_PROJECT_ROOT": str(server.root), "PATH_INFO": path,
            "GIT_HTTP_EXPORT_ALL": "1", "QUERY_STRING": query, "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""), "CONTENT_LENGTH": str(len(body)),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(int(headers.pop("Status", "200")[:3]), headers.items(), content)

    do_POST = do_GET


def relay(near, far):
    other = {near: far, far: near}
    while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
        other[ready].sendall(data)


class TunnelHandler(Quiet):
    """Leads every CONNECT to that port of this machine, whatever host it names."""

    def do_CONNECT(self):
        self.server.requests.append(self.path)
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rsplit(":", 1)[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            relay(self.connection, far)


class SocksHandler(socketserver.StreamRequestHandler):
    """SOCKS 5 for names, each of which leads to this machine."""
    rbufsize = 0

    def handle(self):
        _, methods = self.rfile.read(2)
        self.rfile.read(methods)
        self.wfile.write(b"\5\0")
        *head, length = self.rfile.read(5)
        assert head == [5, 1, 0, 3]
        self.server.requests.append(self.rfile.read(length).decode())
        with socket.create_connection(("127.0.0.1", int.from_bytes(self.rfile.read(2), "big"))) as far:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            relay(self.connection, far)


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, handler, root=None, token=None, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.root, self.token = root, token
        self.requests, self.moved, self.status = [], {}, None
        self.url = f"http://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = f"https://localhost:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, address):
        """Clients that refuse a certificate or are killed just hang up."""


@pytest.fixture
def git_server(tmp_path):
    """Starts a server for the repositories in tmp_path, or with another handler a proxy."""
    started = []

    def start(handler=GitHandler, **options):
        started.append(Server(handler, tmp_path, **options))
        return started[-1]
    yield start
    for server in started:
        server.shutdown()
        server.server_close()


class Checkout:
    def __init__(self, path):
        self.mirrors = path / "state" / "mirrors"
        self.tree = path / "job" / "tree"
        self.sources = path / "job" / "sources"
        self.remote = {}
        self.env = {}
        self.program = PROGRAM

    def request(self, action, **fields):
        return json.dumps({"action": action, "mirrors_dir": self.mirrors, "tree_dir": self.tree,
                           "sources_dir": self.sources, **self.remote, **fields}, default=str)

    def ask(self, action, **fields):
        return json.loads(mpitally("checkout", input=self.request(action, **fields), env=self.env,
                                   program=self.program).stdout)

    def pin(self, branch="main", base=None, **fields):
        return self.ask("pin", **{"head_ref": f"refs/heads/{branch}", "base_ref": base, **fields})

    def lay(self, branch="main", base=None, **fields):
        """Pins, and returns the answer to laying that out."""
        pinned = self.pin(branch, base, **fields)
        assert "commit" in pinned, pinned
        return self.ask("lay", commit=pinned["commit"], pinned=pinned["sources"], **fields)

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.tree, env={**os.environ, **GIT_ENV},
                              check=True, text=True, stdout=subprocess.PIPE).stdout.strip()

    def files(self):
        paths = (path.relative_to(self.tree) for path in self.tree.rglob("*") if not path.is_dir())
        return sorted(str(path) for path in paths if ".git" not in path.parts)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)
