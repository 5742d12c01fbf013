"""Tests that never started show nothing, also where they do not start on the base either."""
import pytest

from support.base import need
from support.build_dir import OPEN_MPI
from support.lab import PASS, fails, verdicts

CTEST = {"suites": {"all": {"harness": "ctest"}}}
OTHERS = "add_test(serial ./serial)\nadd_test(old ./old)\n"
FILES = {"serial": PASS, "old": fails("no lustre")}


@pytest.mark.parametrize("command", ["/opt/none/bin/mpiexec -n 2 ./serial", "./launch", "./init"])
def test_a_test_whose_mpi_does_not_start_is_not_excused_by_the_base(lab, command):
    lab.configure(CTEST, retries=1)
    lab.branch({**FILES, "CTestTestfile.cmake": f"{OTHERS}add_test(ring {command})\n",
                "launch": "#!/bin/bash\n/opt/none/bin/mpirun -n 2 ./serial\n",
                "init": fails("Fatal error in internal_Init: Other MPI error")}, {"new": "file"})
    run = lab.ask()
    assert run["state"] == "failed" and verdicts(run) == {"old": "base", "ring": "unknown"}
    assert "looks like a host's fault" in lab.summary()


def test_a_launcher_that_starts_no_rank_is_not_excused_but_a_program_that_it_ran_is(lab):
    need("mpiexec.mpich", "mpiexec.openmpi")
    commands = {"hosts": "mpiexec.mpich -f none", "option": "mpiexec.openmpi -genv A 1",
                "cores": "mpiexec.openmpi --map-by core:PE=999",
                "mpich": "mpiexec.mpich", "openmpi": "mpiexec.openmpi"}
    listing = "".join(f"add_test({name} {command} -n 1 ./old)\n" for name, command in commands.items())
    lab.configure({**CTEST, "setup": OPEN_MPI}, retries=1)
    lab.branch({**FILES, "CTestTestfile.cmake": OTHERS + listing}, {"new": "file"})
    assert verdicts(lab.ask()) == {"hosts": "unknown", "option": "unknown", "cores": "unknown",
                                   "old": "base", "mpich": "base", "openmpi": "base"}


def test_removing_every_test_is_new_although_one_fails_on_the_base(lab):
    lab.configure(CTEST, retries=0)
    lab.branch({**FILES, "CTestTestfile.cmake": OTHERS}, {"CTestTestfile.cmake": "\n"})
    assert verdicts(lab.ask()) == {"(no tests)": "new"}
