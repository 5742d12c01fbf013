"""A private Slurm without accounting: munge, a controller and two nodes on this machine. Each node
has its own name, processes, /tmp and /dev/shm, so that nothing works only because they are one."""
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.base import BUILD, ROOT, free_port, need, wait_for

NODES = ("n1", "n2")
APART = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--unshare-uts", "--unshare-ipc",
         "--proc", "/proc", "--die-with-parent"]

CONFIGURATION = """
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={path}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={path}/state
SlurmdSpoolDir={path}/spool-%n
SlurmctldPidFile={path}/controller.pid
SlurmdPidFile={path}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
KillWait=5
{settings}
NodeName=n1 NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4
NodeName=n2 NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4
PartitionName=ci Nodes=n1,n2 Default=YES State=UP PriorityTier=1
PartitionName=urgent Nodes=n1,n2 State=UP PriorityTier=2
"""


def system_program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")


class Slurm:
    def __init__(self, shared):
        """shared is a folder that the nodes see too."""
        need("munged", "mungekey", "slurmctld", "slurmd", "sbatch", "srun", "bwrap")
        if subprocess.run([*APART, "true"], capture_output=True).returncode:
            pytest.skip("bubblewrap cannot keep the nodes apart here")
        try:
            self.user = pwd.getpwuid(os.getuid()).pw_name
            socket.getaddrinfo("127.0.0.1", 1, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
        except (KeyError, OSError):
            pytest.skip("Slurm needs a user with a name, and an address besides loopback")
        # Short, because sockets live in it.
        self.path = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.workdir = self.path / "work"
        self.env = {"SLURM_CONF": str(self.path / "slurm.conf"),
                    "PATH": f"{self.path}/bin:{os.environ['PATH']}"}
        self.daemons = {}
        self.ports = [free_port() for _ in range(3)]
        self.shared = [shared, ROOT, BUILD, self.path]
        for name in ("state", "bin", "proc",
                     *(f"{part}-{node}" for part in ("spool", "tmp", "shm") for node in NODES)):
            (self.path / name).mkdir()
        (self.path / "hosts").write_text(f"127.0.0.1 localhost {' '.join(NODES)}\n")

    def start(self, settings=""):
        path = self.path
        (path / "slurm.conf").write_text(CONFIGURATION.format(
            path=path, user=self.user, ports=self.ports, settings=settings))
        subprocess.run([system_program("mungekey"), "-c", "-k", path / "munge.key"], check=True)
        # --force, because the folder is closed to other users.
        self._spawn("munge", "munged", "-F", "--force", "-S", path / "munge.sock",
                    "--key-file", path / "munge.key", "--pid-file", path / "munge.pid",
                    "--seed-file", path / "munge.seed")
        self._wait((path / "munge.sock").exists, "munge")
        self.start_controller()
        for node in NODES:
            self.start_node(node)
        self._wait(lambda: self.run("sinfo", "-h", "-pci", "-tidle", "-o%D") == "2", "the nodes")

    def _spawn(self, name, program, *args):
        with (self.path / f"{name}.log").open("ab") as log:
            self.daemons[name] = subprocess.Popen(
                [system_program(program), *args], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, **self.env}, cwd=self.path, start_new_session=True)

    def _wait(self, condition, what):
        def ready():
            for name, daemon in self.daemons.items():
                assert daemon.poll() is None, self.logged(name)
            return condition()
        wait_for(ready, what)

    def start_controller(self, forget=False):
        self._spawn("controller", "slurmctld", "-D", *(["-c"] if forget else []))
        self._wait(self._controller_listens, "the controller")

    def _controller_listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[0])) == 0

    def start_node(self, node):
        binds = [(self.path / f"tmp-{node}", "/tmp"), (self.path / f"shm-{node}", "/dev/shm"),
                 (self.path / "hosts", "/etc/hosts"), *((path, path) for path in self.shared)]
        # The kernel lets a sandbox on the node mount a /proc only if it has an uncovered one.
        binds.append(("/proc", self.path / "proc"))
        self._spawn(node, *APART, *(word for bind in binds for word in ("--bind", *bind)),
                    "--hostname", node, system_program("slurmd"), "-D", "-N", node)

    def node_files(self):
        """What jobs have left in the nodes' own folders."""
        mounts = {path.parts[2] for path in self.shared if path.is_relative_to("/tmp")}
        return [str(path) for part in ("tmp", "shm") for path in self.path.glob(f"{part}-n*/*")
                if path.name not in mounts]

    def stop(self, name, kill=False):
        """name is "controller", "munge" or a node."""
        daemon = self.daemons.pop(name)
        daemon.kill() if kill else daemon.terminate()
        daemon.wait()

    def logged(self, name="controller"):
        return (self.path / f"{name}.log").read_text(errors="replace")

    def run(self, program, *args, check=True):
        """Runs the real command, even where it is wrapped, and returns its output."""
        done = subprocess.run([system_program(program), *map(str, args)], cwd=self.path, text=True,
                              env={**os.environ, **self.env}, stdin=subprocess.DEVNULL,
                              capture_output=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def wrap(self, program, script):
        """Puts a shell script in front of a Slurm command, which it can call as $real."""
        wrapper = self.path / "bin" / program
        wrapper.write_text(f"#!/bin/sh\nreal={system_program(program)}\n{script}\n")
        wrapper.chmod(0o755)

    def jobs(self):
        """The state of each job that the controller remembers, by id. Sweeps are left out."""
        rows = map(str.split, self.run("squeue", "-h", "-tall", "-o%i %T %j").splitlines())
        return {int(number): state for number, state, name in rows if not name.endswith("-sweep")}

    def is_empty(self):
        return not self.run("squeue", "-h")

    def host(self, *sbatch, login=None, **settings):
        """An entry for a configuration's hosts. login is an Sshd that acts as the login node."""
        host = {"kind": "slurm", "workdir": str(self.workdir), "sbatch": list(sbatch), **settings}
        if login:
            login.restart(**self.env)
            host.update(address=login.address, ssh_options=login.options)
        return host

    def close(self):
        if "munge" in self.daemons and all(each.poll() is None for each in self.daemons.values()):
            self._end_jobs()
        for name in list(self.daemons):
            self.stop(name, kill=True)
        shutil.rmtree(self.path, ignore_errors=True)

    def _end_jobs(self):
        if "controller" not in self.daemons:
            self.start_controller()
        for node in set(NODES) - set(self.daemons):
            self.start_node(node)
        self.run("scancel", "--user", self.user, check=False)
        wait_for(self.is_empty, "Slurm's jobs to end")


@pytest.fixture
def slurm(request, tmp_path):
    """Parametrize it indirectly with further lines for slurm.conf."""
    cluster = Slurm(tmp_path)
    try:
        cluster.start(getattr(request, "param", ""))
        yield cluster
    finally:
        cluster.close()
