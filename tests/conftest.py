"""What all tests share: the fixtures under support, no skips in CI, and the closing line."""
import os
from pathlib import Path

import pytest

pytest_plugins = [f"support.{path.stem}"
                  for path in sorted(Path(__file__).parent.glob("support/[a-z]*.py"))]

pytest.register_assert_rewrite("support")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(kind, []))
                                       for kind in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
