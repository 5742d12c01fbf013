"""`python -m unittest`, through which mpitally lists, chooses and follows the tests."""
import re
import sys
import traceback
import unittest
from typing import Any, Iterator, List, Set, Tuple

import mpitally_notes as notes


def each_test(suite: Any) -> Iterator[Any]:
    for member in suite:
        if isinstance(member, unittest.BaseTestSuite):
            yield from each_test(member)
        else:
            yield member


def listed(test: Any) -> Tuple[str, str, str]:
    """Named as the verbose output has it, "name (group)", which a doctest's id() is not."""
    shown = re.fullmatch(r"(\S+) \((\S+)\)", str(test))
    group, name = (shown[2], shown[1]) if shown else test.id().rpartition(".")[::2]
    if group.endswith("." + name):
        group = group[:-len(name) - 1]
    return group, name, test.id()


def keep_chosen(suite: Any, chosen: Any) -> None:
    """In place, since a project's own kind of suite may set things up."""
    for member in suite:
        if isinstance(member, unittest.BaseTestSuite):
            keep_chosen(member, chosen)
    suite._tests[:] = [member for member in suite
                       if isinstance(member, unittest.BaseTestSuite) or member.id() in chosen]


class Result(unittest.TextTestResult):
    tests: List[Any] = []

    def startTestRun(self) -> None:
        self.started: Set[str] = set()

    def startTest(self, test: Any) -> None:
        self.started.add(test.id())
        notes.note("start", test.id())
        super().startTest(test)

    def stopTest(self, test: Any) -> None:
        super().stopTest(test)
        notes.note("end", test.id())

    def note_failure(self, test: Any, error: Any, heading: str = "") -> None:
        # A fixture's id() is "setUpClass (group)".
        name = test.id() if isinstance(test, unittest.TestCase) else ".".join(listed(test)[:2])
        notes.note_failure(name, heading + "".join(traceback.format_exception(*error)))

    def addFailure(self, test: Any, error: Any) -> None:
        self.note_failure(test, error)
        super().addFailure(test, error)

    def addError(self, test: Any, error: Any) -> None:
        self.note_failure(test, error)
        super().addError(test, error)

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            self.note_failure(test, error, f"{subtest}\n")
        super().addSubTest(test, subtest, error)

    def stopTestRun(self) -> None:
        """unittest is silent on the tests of a class or module whose set-up skips or fails."""
        reasons = {str(fixture): reason for fixture, reason in self.skipped}
        reasons.update((str(fixture), "its set-up failed") for fixture, _ in self.errors)
        for test in self.tests:
            kind = type(test)
            reason = reasons.get(f"setUpModule ({kind.__module__})", reasons.get(
                f"setUpClass ({kind.__module__}.{kind.__qualname__})"))
            if reason is not None and test.id() not in self.started:
                self.startTest(test)
                self.addSkip(test, reason)
                self.stopTest(test)


class Runner(unittest.TextTestRunner):
    resultclass = Result


class Program(unittest.TestProgram):
    def runTests(self) -> None:
        if notes.IS_LISTING:
            notes.list_tests(listed(test) for test in each_test(self.test))
            return
        chosen = notes.chosen()
        if chosen is not None:
            keep_chosen(self.test, chosen)
        Result.tests = list(each_test(self.test))
        self.verbosity, self.failfast, self.buffer = 2, False, False
        super().runTests()


if __name__ == "__main__":
    sys.argv[0] = "python -m unittest"
    Program(module=None, testRunner=Runner)
