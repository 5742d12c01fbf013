"""MPI programs with faults, for trying what the recorder makes of them."""
from support.base import FIXTURES
from support.build_dir import MPICH

SOURCES = {path.name: path.read_text() for path in (FIXTURES / "launches").iterdir()}
# The library lies outside the tree, as another project's does.
BUILD = ("$MPICC -shared -fPIC store.c -o $MPITALLY_SOURCES/libstore.so; "
         "$MPICC -g faults.c $MPITALLY_SOURCES/libstore.so -o faults")
REPORT, BLOCK, IGNORE = range(3)
JOB = {"setup": MPICH, "build": "$MPICC -g faults.c store.c -o faults",
       "suites": {"all": {"programs": "*.t", "ranks": [2]}}}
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


def line_of(mark, file="faults.c"):
    """The line whose comment is that word."""
    return next(number for number, line in enumerate(SOURCES[file].splitlines(), 1)
                if line.rstrip(" */").endswith((f"/* {mark}", f"// {mark}", f"! {mark}")))


def place(test):
    return test["status"], test.get("ranks_failed"), test.get("file"), test.get("line")


def kinds(test):
    return [diagnosis["kind"] for diagnosis in test.get("diagnoses", [])]


def runs(fault):
    return f"#!/bin/sh\nexec ./faults {fault}\n"


def branch_with_a_second_error(lab, new_lines="", **job):
    lab.configure({**JOB, **job}, retries=1)
    lab.branch({**SOURCES, "old.t": runs("unmatched"), "new.t": runs("fine"), "ok.t": runs("fine")},
               {"new.t": runs("unmatched"), "faults.c": new_lines + SOURCES["faults.c"]})
