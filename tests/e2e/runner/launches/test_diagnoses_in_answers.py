"""Diagnoses in the comment, the checks, the terminal and the page; and `shake`."""
import pytest

from support.base import FIXTURES, need
from support.build_dir import MPICH
from support.lab import result, verdicts

SOURCES = {name: (FIXTURES / "launches" / name).read_text() for name in ("faults.c", "store.c")}
JOB = {"setup": MPICH, "build": "$MPICC -g faults.c store.c -o faults",
       "suites": {"all": {"programs": "*.t", "ranks": [2]}}}
UNMATCHED = "unmatched: rank 0 sends a message with tag 7 that rank 1 never receives"
# Passes for as long as MPI buffers the sends.
EXCHANGE = """#include <mpi.h>
int main(void) {
    int rank, value = 0;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (SEND_FIRST) MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!(SEND_FIRST)) MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
"""


@pytest.fixture(autouse=True)
def tools():
    need("mpicc.mpich", "addr2line")


def runs(fault):
    return f"#!/bin/sh\nexec ./faults {fault}\n"


def branch_with_a_second_error(lab, new_lines="", **job):
    lab.configure({**JOB, **job}, retries=1)
    lab.branch({**SOURCES, "old.t": runs("unmatched"), "new.t": runs("fine"), "ok.t": runs("fine")},
               {"new.t": runs("unmatched"), "faults.c": new_lines + SOURCES["faults.c"]})


def test_an_error_that_passes_shows_only_where_the_base_lacks_it(lab, web):
    branch_with_a_second_error(lab, new_lines="\n")
    run = lab.ask()
    assert run["state"] == "passed" and result(run, "old.t")["diagnoses"]
    assert [(change["kind"], change["test"]) for change in run["jobs"][0]["changes"]] == [
        ("diagnosis", "new.t")]
    assert f"`new.t` in `app`\n```\n{UNMATCHED}\n  rank 0  MPI_Send  faults.c:49" in lab.summary()
    assert lab.summary().count(UNMATCHED) == 1
    assert UNMATCHED in lab.site.cli("status", 1).stdout

    web.start()
    page = web.get("/runs/1")
    assert UNMATCHED in page
    link = page.split(UNMATCHED)[1].split('href="')[1].split('"')[0].lstrip(".")
    assert "<th>rank 0</th><th>rank 1</th>" in web.get(link)


def test_with_block_only_the_new_error_blocks(lab):
    branch_with_a_second_error(lab, mpi_errors="block")
    run = lab.ask()
    assert (run["state"], verdicts(run)) == ("failed", {"old.t": "base", "new.t": "new"})


def test_checks_annotate_a_deadlock_and_an_error_that_passes(github, site):
    github.use_app()
    github.push(files=SOURCES)
    github.attach(site, {"app": JOB}, retries=0, compare_base=False)
    pull = github.open_pull(files={"a.t": runs("deadlock"), "b.t": runs("unmatched")})
    site.serve_until_idle()
    check, = pull.checks()
    assert [(each["path"], each["start_line"], each["message"].split(":")[0])
            for each in check.annotations] == [("faults.c", 24, "deadlock"),
                                               ("faults.c", 48, "unmatched")]


def test_shake_fails_what_needs_buffering_and_gives_a_seed_that_repeats_it(lab):
    lab.configure({**JOB, "build": "$MPICC -g -DSEND_FIRST=$(cat first) a.c -o a.t"},
                  retries=1, race_tries=2)
    lab.branch({"a.c": EXCHANGE, "first": "rank"}, {"first": "1"})
    test = result(lab.ask("test:app shake=1"), "a.t")
    assert (test["verdict"], test["cause"], test["failures"]) == ("new", "timeout", 2)
    assert f"shaken with the seed {test['shake_seed']}" in lab.summary()
    assert f"--shake 1 --shake-seed {test['shake_seed']}" in lab.site.cli("status", 2).stdout

    again = lab.site.json("run", "--source", lab.project.path, "--shake", 1, "--shake-seed", 77,
                          expect=1)
    assert result(again, "a.t")["shake_seed"] == "77"
    assert "needs --shake" in lab.site.cli("run", "--shake-seed", 1, cwd=lab.project.path,
                                           expect=2).stderr
