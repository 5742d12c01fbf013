"""A private sshd, reached through a relay that can drop connections or fall silent."""
import os
import pwd
import select
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from support.base import free_port, need, wait_for


class Relay:
    """The network between the daemon and a host."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = 0
        self.sockets = []
        self.flowing = threading.Event()
        self.flowing.set()
        self.drop_after_bytes = None
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            self.connections += 1
            self.sockets.append(client)
            threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        try:
            with client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while True:
                    source = select.select([client, server], [], [])[0][0]
                    data = source.recv(1 << 16)
                    self.flowing.wait()
                    if not data or self._spent(len(data)):
                        return
                    (server if source is client else client).sendall(data)
        except OSError:
            return

    def _spent(self, size):
        if self.drop_after_bytes is None:
            return False
        self.drop_after_bytes -= size
        if self.drop_after_bytes > 0:
            return False
        self.drop_after_bytes = None
        return True

    def drop(self):
        """Cuts the open connections. New ones work."""
        while self.sockets:
            try:
                self.sockets.pop().shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def fall_silent(self):
        """Nothing gets through and nothing is refused, as when a machine loses power."""
        self.flowing.clear()

    def come_back(self):
        self.drop()
        self.flowing.set()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.come_back()


class Sshd:
    address = "buildhost"

    def __init__(self):
        need("sshd", "ssh", "ssh-keygen")
        try:
            self.user = pwd.getpwuid(os.getuid())
        except KeyError:
            pytest.skip("this user has no account to log in to")
        if os.getuid() == 0:
            os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix="sshd-"))
        self.home = self.path / "home"
        self.workdir = self.path / "work"
        self.home.mkdir()
        # A home of its own keeps the user's start-up files and cache out of the tests.
        self.env = {"HOME": self.home}
        self.settings = ""  # further lines for the server, from its next start
        self.port = free_port()
        self.relay = Relay(self.port)
        self.process = None
        for key in ("host", "id"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.path / key],
                           check=True)
        (self.path / "known").write_text(f"buildhost {(self.path / 'host.pub').read_text()}")
        (self.path / "client").write_text(f"""
            HostName 127.0.0.1
            Port {self.relay.port}
            HostKeyAlias buildhost
            IdentityFile {self.path}/id
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {self.path}/known
            GlobalKnownHostsFile /dev/null
            KexAlgorithms curve25519-sha256
            """)
        self.options = ["-F", str(self.path / "client")]

    def start(self):
        (self.path / "server").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {self.path}/host
            AuthorizedKeysFile {self.path}/id.pub
            PidFile none
            StrictModes no
            UsePAM no
            UseDNS no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            AllowTcpForwarding no
            {self.settings}
            SetEnv {" ".join(f"{name}={value}" for name, value in self.env.items())}
            """)
        before = self.logged().count("Server listening")
        self.process = subprocess.Popen(
            [shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-f", self.path / "server",
             "-E", self.path / "log"], stdin=subprocess.DEVNULL)
        wait_for(lambda: self.logged().count("Server listening") > before
                 or self.process.poll() is not None, "sshd")
        assert self.process.poll() is None, self.logged()

    def stop(self):
        """Ends the server and every session."""
        if self.process:
            self.process.terminate()
            self.process.wait()
            self.process = None
        self.relay.drop()

    def restart(self, **env):
        """env is added to that of later sessions."""
        self.stop()
        self.env.update(env)
        self.start()

    def logged(self):
        log = self.path / "log"
        return log.read_text(errors="replace") if log.exists() else ""

    def logins(self):
        return self.logged().count("Accepted publickey")

    def run(self, command):
        return subprocess.run(["ssh", *self.options, "-oBatchMode=yes", self.address, command],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)

    def host(self, **settings):
        """An entry for a configuration's hosts."""
        return {"kind": "ssh", "address": self.address, "ssh_options": self.options,
                "workdir": str(self.workdir), **settings}

    def close(self):
        self.stop()
        self.relay.close()
        shutil.rmtree(self.path, ignore_errors=True)


@pytest.fixture
def sshd():
    server = Sshd()
    try:
        server.start()
        login = server.run("true")
        if login.returncode:
            pytest.skip(f"this account cannot log in to a private sshd: {login.stderr.strip()}")
        yield server
    finally:
        server.close()
