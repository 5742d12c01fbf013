"""What the modules for pytest and unittest tell mpitally, and what it tells them.

This runs under the project's Python, which may be as old as 3.6.
"""
import os
import time
from typing import Dict, Iterable, Optional, Tuple

FOLDER = os.path.dirname(os.path.abspath(__file__))
IS_LISTING = os.path.exists(os.path.join(FOLDER, "listing"))
# Taken now, since tests replace such things with mocks.
_clock, _open, _write, _close = time.monotonic, os.open, os.write, os.close


def _append(name: str, text: str) -> None:
    descriptor = _open(FOLDER + "/" + name, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    data = text.encode("utf-8", "backslashreplace")
    while data:
        data = data[_write(descriptor, data):]
    _close(descriptor)


def _is_first() -> bool:
    try:
        os.mkdir(os.path.join(FOLDER, "first"))
    except FileExistsError:
        return False
    return True


# Of all the ranks, one speaks.
IS_SPEAKER = _is_first()


def chosen() -> Optional[Dict[str, int]]:
    """The place of each test that is to run, or None for all."""
    path = os.path.join(FOLDER, "chosen")
    if not os.path.exists(path):
        return None
    with open(path, encoding="utf-8", errors="replace") as lines:
        return {line.rstrip("\n"): place for place, line in enumerate(lines)}


def list_tests(tests: Iterable[Tuple[str, str, str]]) -> None:
    """Each is its group, its name, and what chosen() will call it."""
    if IS_SPEAKER:
        _append("notes", "".join("\t".join(test) + "\n" for test in tests))


def note(event: str, test: str) -> None:
    """The event is "start" or "end"."""
    if IS_SPEAKER:
        _append("notes", f"{event} {_clock():.3f} {test}\n")


def note_failure(test: str, text: str) -> None:
    """The harness itself prints the reason only at its end, which it may never reach."""
    name = f"failure-{os.getpid()}-{_clock()}"
    _append(name, text)
    _append("notes", f"output {test}\t{FOLDER}/{name}\n")
