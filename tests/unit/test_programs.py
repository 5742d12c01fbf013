"""Runs each C test program, as built and under ASan and UBSan."""
import os
import subprocess
from pathlib import Path

import pytest

from harness.base import BUILD, ROOT

PROGRAMS = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("build", ["plain", "asan"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program, build):
    folder = BUILD if build == "plain" else BUILD / build
    done = subprocess.run([folder / "unit" / program, "--tap"], cwd=ROOT, timeout=600, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                          env={**os.environ, "G_SLICE": "always-malloc"})
    assert done.returncode == 0, done.stdout[-8000:]
    assert "\nok " in done.stdout, "it ran no test"
