"""The plugin through which mpitally lists, chooses and follows pytest's tests."""
from typing import Any, List, Tuple

import pytest

import mpitally_notes as notes


class Plugin:
    def __init__(self, config: Any) -> None:
        self.config = config

    def shown(self, node: str) -> str:
        return str(self.config.cwd_relative_nodeid(node))

    def listed(self, node: str) -> Tuple[str, str, str]:
        shown = self.shown(node)
        group = shown.partition("[")[0].rpartition("::")[0]
        return group, shown[len(group) + 2:] if group else shown, node

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        places = notes.chosen()
        if places is None:
            return
        self.config.hook.pytest_deselected(
            items=[item for item in items if item.nodeid not in places])
        items[:] = sorted((item for item in items if item.nodeid in places),
                          key=lambda item: places[item.nodeid])

    def pytest_collectreport(self, report: Any) -> None:
        if notes.IS_LISTING and report.failed:
            notes.list_tests([("", self.shown(report.nodeid), "")])

    def pytest_collection_finish(self, session: Any) -> None:
        if notes.IS_LISTING:
            notes.list_tests(self.listed(item.nodeid) for item in session.items)

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        # A file that cannot be collected, and a lack of tests, are for the run to report.
        if notes.IS_LISTING and exitstatus in (1, 5):
            session.exitstatus = 0

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        notes.note("start", self.shown(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            printed = [text for _, text in report.sections]
            notes.note_failure(self.shown(report.nodeid), "\n".join([report.longreprtext] + printed))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        notes.note("end", self.shown(nodeid))


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(Plugin(config))
