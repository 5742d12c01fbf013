"""Runs each C test program, as built and under ASan and UBSan."""
import os
import subprocess
from pathlib import Path

import pytest

from support.base import BUILD, ROOT

HERE = Path(__file__).parent
PROGRAMS = sorted(str(path.relative_to(HERE).with_suffix("")) for path in HERE.rglob("test_*.c"))


@pytest.mark.parametrize("build", ["plain", "asan"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_program(program, build):
    folder = BUILD if build == "plain" else BUILD / build
    done = subprocess.run([folder / "unit" / program, "--tap"], cwd=ROOT, timeout=600, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                          env={**os.environ, "G_SLICE": "always-malloc"})
    assert done.returncode == 0, done.stdout[-8000:]
    assert "\nok " in done.stdout, "it ran no test"
