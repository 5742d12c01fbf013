"""The recorder under automake, and through retries and the base."""
from support.base import need
from support.build_dir import MPICH
from support.lab import result, verdicts
from support.launches import (BLOCK, BUILD, EXCHANGE, JOB, SOURCES, branch_with_a_second_error, kinds,
                              line_of, place)


def test_automake_ties_by_its_driver_and_leaves_an_expected_failure_alone(build_dir):
    need("automake")
    names = ["segv", "abort0", "unmatched", "deadlock", "sleep90", "last"]
    job = build_dir({
        **SOURCES, **{f"{name}.sh": f"#!/bin/sh\n$MPIEXEC -n 2 ./faults {name}\n" for name in names},
        "configure.ac": "AC_INIT([a], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": f"TESTS = {'.sh '.join(names)}.sh\nXFAIL_TESTS = deadlock.sh\n"},
        {"s": {"run": "make check", "stall_ms": 4000}}, setup=MPICH, mpi_errors=BLOCK,
        build=BUILD + "; autoreconf -i; ./configure")
    tests = job.run("s")["tests"]
    assert [place(tests[f"{name}.sh"]) for name in names[:4]] == [
        ("failed", [1], "faults.c", line_of("segv")), ("failed", [1], "faults.c", line_of("abort")),
        ("failed", [0], "faults.c", line_of("unmatched")), ("xfail", None, None, None)]
    assert kinds(tests["sleep90.sh"]) == ["stuck"]
    assert tests["(unfinished)"]["message"] == "1 of 6 did not run: last.sh"


def test_with_block_only_the_new_error_blocks(lab):
    branch_with_a_second_error(lab, mpi_errors="block")
    run = lab.ask()
    assert (run["state"], verdicts(run)) == ("failed", {"old.t": "base", "new.t": "new"})


def test_shake_fails_what_needs_buffering_and_gives_a_seed_that_repeats_it(lab):
    lab.configure({**JOB, "build": "$MPICC -g -DSEND_FIRST=$(cat first) a.c -o a.t"},
                  retries=1, race_tries=2)
    lab.branch({"a.c": EXCHANGE, "first": "rank"}, {"first": "1"})
    test = result(lab.ask("test:app shake=1"), "a.t")
    assert (test["verdict"], test["cause"], test["failures"]) == ("new", "timeout", 2)
    assert f"shaken with the seed {test['shake_seed']}" in lab.summary()
    assert f"--shake 1 --shake-seed {test['shake_seed']}" in lab.site.cli("status", 2).stdout
