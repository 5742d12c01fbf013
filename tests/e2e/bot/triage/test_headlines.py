"""A failure's headline is a line that the passing side does not print."""
from xml.etree import ElementTree

import pytest

from support.base import need
from support.lab import PROGRAMS, result, verdicts

NOISE = "error: no cache, going on"


def script(total):
    return f"#!/bin/sh\necho '{NOISE}'\necho sum is {total}\ntest {total} = 4\n"


@pytest.mark.parametrize("job, name", [(PROGRAMS, "a.t"), ({"build": "./a.t", **PROGRAMS}, "(build)")])
def test_a_line_that_the_base_prints_too_is_no_headline(lab, tmp_path, job, name):
    lab.configure(job)
    lab.branch({"a.t": script(4)}, {"a.t": script(3)})
    run = lab.ask()
    assert verdicts(run) == {name: "new"}
    assert result(run, name)["message"] == "sum is 3"
    for text in lab.summary(), lab.site.cli("status", 1).stdout:
        assert "sum is 3" in text.split(NOISE)[0], text

    lab.site.cli("junit", 1, "--out", tmp_path / "junit")
    messages = [problem.get("message") for path in (tmp_path / "junit").glob("*.xml")
                for problem in ElementTree.parse(path).iterfind(".//testcase/*[@message]")]
    assert messages and all("sum is 3" in message for message in messages)


def test_an_early_exit_is_not_headed_by_the_middle_of_open_mpis_notice(lab):
    need("mpicc.openmpi")
    source = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); %s return MPI_Finalize(); }\n"
    lab.configure({"build": "mpicc.openmpi -g a.c", **PROGRAMS}, retries=0)
    lab.branch({"a.c": source % "", "a.t": "#!/bin/sh\nexec mpiexec.openmpi -n 2 ./a.out\n"},
               {"a.c": source % "return 0;"})
    assert "MPI_Finalize" in result(lab.ask(), "a.t")["message"], lab.summary()


def test_two_quotations_stay_apart_in_the_comment(lab):
    lab.configure(PROGRAMS, retries=1)
    lab.branch({"a.t": script(3), "b.t": script(4)}, {"a.t": script(5)})
    lab.ask()
    assert "only here: `sum is 5`; on main: `sum is 3`" in lab.summary()
