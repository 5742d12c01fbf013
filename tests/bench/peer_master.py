"""Buildbot's master.cfg for bench_daemon.py: one worker, one step, no checkout and no web pages.

A line on a socket stands for what a poller has seen, as the stand-in's reply does for mpitally.
"""
import os

from buildbot.changes.base import ChangeSource
from buildbot.plugins import schedulers, steps, util, worker
from twisted.internet import protocol, reactor
from twisted.protocols.basic import LineReceiver


class Lines(ChangeSource):
    def activate(self):
        master = self.master

        class Receiver(LineReceiver):
            def lineReceived(self, line):
                category, branch = line.decode().split()
                added = master.data.updates.addChange(author="test", files=[], comments="A change",
                                                      branch=branch, category=category)
                added.addCallback(lambda _: self.sendLine(b"stored"))

        reactor.listenTCP(int(os.environ["CHANGE_PORT"]), protocol.Factory.forProtocol(Receiver),
                          interface="127.0.0.1")


BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "db": {"db_url": "sqlite:///state.sqlite"},
    "protocols": {"pb": {"port": f"tcp:{os.environ['WORKER_PORT']}:interface=127.0.0.1"}},
    "workers": [worker.Worker("here", "password")],
    "change_source": [Lines(name="lines")],
    "schedulers": [schedulers.AnyBranchScheduler(
        name="commands", builderNames=["app"], change_filter=util.ChangeFilter(category="command"))],
    "builders": [util.BuilderConfig(name="app", workernames=["here"], factory=util.BuildFactory(
        [steps.ShellCommand(command=os.environ["FIRST_STEP"])]))],
}
