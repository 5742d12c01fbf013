"""Launches that a harness starts: which test, which rank, which line, and why."""
import pytest

from support.base import mpitally, need
from support.build_dir import DONE, MPICH, OPEN_MPI, SITE_ERROR
from support.launches import BUILD, IGNORE, SOURCES, kinds, line_of, place
from support.parsing import parse

DEADLOCK = "rank 1 waits for tag 42 from rank 0, which is sending it tag 41"
PYTHON = OPEN_MPI + " MPICC=no-such-compiler PYTHON=/usr/bin/python3"


@pytest.fixture(autouse=True)
def tools():
    need("mpicc.openmpi", "mpicc.mpich", "addr2line", "ctest")


def ctest_file(faults, launcher="mpiexec.mpich", more=""):
    """The tests have one command, and differ only in a variable."""
    return "".join(f"add_test(t_{fault} {launcher} -n 2 ./faults)\n"
                   f"set_tests_properties(t_{fault} PROPERTIES ENVIRONMENT FAULT={fault})\n"
                   for fault in faults) + more


def test_under_ctest_every_rank_that_exits_badly_counts_and_so_does_the_status(build_dir):
    source = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); MPI_Finalize(); return 3; }\n"
    job = build_dir({"t.c": source, "CTestTestfile.cmake": "add_test(t mpiexec.openmpi -n 2 ./t)\n"},
                    {"s": {"run": "ctest"}}, setup=OPEN_MPI, build="$MPICC t.c -o t")
    test = job.run("s")["tests"]["t"]
    assert (test["ranks_failed"], test["exit_code"]) == ([0, 1], 3)


def test_under_ctest_each_launch_is_explained_and_the_rest_still_run(build_dir):
    faults = "deadlock segv assert abort0 abort3 exit refused unmatched library sleep2 fine"
    listing = ctest_file(faults.split(), more="""
        add_test(meant mpiexec.mpich -n 2 ./faults refused)
        set_tests_properties(meant PROPERTIES WILL_FAIL 1)""")
    job = build_dir({**SOURCES, "CTestTestfile.cmake": listing}, {"s": {"run": "ctest -j3"}},
                    setup=MPICH, build=BUILD)
    tests = job.run("s")["tests"]
    assert {name: place(test) for name, test in tests.items()} == {
        "t_deadlock": ("error", [0, 1], "faults.c", line_of("send")),
        "t_segv": ("failed", [1], "faults.c", line_of("segv")),
        "t_assert": ("failed", [1], "faults.c", line_of("assert")),
        "t_abort0": ("failed", [1], "faults.c", line_of("abort")),
        "t_abort3": ("failed", [1], "faults.c", line_of("abort")),
        "t_exit": ("failed", [1], "faults.c", line_of("exit")),
        "t_refused": ("failed", [0], "faults.c", line_of("refused")),
        "t_unmatched": ("passed", None, "faults.c", line_of("unmatched")),
        "t_library": ("error", [0, 1], "faults.c", line_of("library")),
        "t_sleep2": ("passed", None, None, None),
        "t_fine": ("passed", None, None, None),
        "meant": ("passed", None, None, None)}
    deadlock = tests["t_deadlock"]
    assert (deadlock["cause"], deadlock["message"]) == ("timeout", DEADLOCK)
    assert deadlock["diagnoses"] == [{"kind": "deadlock", "text": DEADLOCK, "calls": [
        {"ranks": [0], "call": "MPI_Ssend", "file": "faults.c", "line": line_of("send")},
        {"ranks": [1], "call": "MPI_Recv", "file": "faults.c", "line": line_of("receive")}]}]
    assert deadlock["stacks"] == (f"rank 0  MPI_Ssend  faults.c:{line_of('send')}\n"
                                  f"rank 1  MPI_Recv   faults.c:{line_of('receive')}")
    assert "tag 42" in deadlock["last_calls"][1]["calls"][-1]
    assert tests["t_segv"]["message"] == "rank 1 died of SIGSEGV"
    assert tests["t_segv"]["frames"].startswith(f"solve faults.c:{line_of('segv')}\nmain ")
    assert tests["t_library"]["diagnoses"][0]["calls"][0]["library_call"] == "store_write"
    assert [kinds(tests[name]) for name in ("t_refused", "t_unmatched", "meant")] == [
        ["invalid_argument"], ["unmatched"], []]
    assert DEADLOCK in job.log(1)
    job.end()
    assert not job.survivors()


def test_ranks_that_the_launcher_kills_without_saying_so_fail_their_test(build_dir):
    listing = ctest_file(["leave", "vanish", "unfinalized"], more="""
        add_test(meant mpiexec.openmpi -n 2 ./other leave)
        set_tests_properties(meant PROPERTIES WILL_FAIL 1)""")
    job = build_dir({**SOURCES, "CTestTestfile.cmake": listing}, {"s": {"run": "ctest"}},
                    setup=MPICH, build=BUILD + "; mpicc.openmpi faults.c store.c -o other")
    tests = job.run("s")["tests"]
    assert place(tests["t_leave"]) == ("failed", [1], "faults.c", line_of("leave"))
    assert tests["t_leave"]["message"].startswith("rank 1 exited before MPI_Finalize")
    assert tests["t_vanish"]["status"] == "failed"
    assert (tests["t_unfinalized"]["status"], kinds(tests["t_unfinalized"])) == ("passed", ["unmatched"])
    assert tests["meant"]["status"] == "passed"


@pytest.mark.parametrize("setup, launcher", [(MPICH, "mpiexec.mpich"), (OPEN_MPI, "mpiexec.openmpi")])
def test_a_crash_that_a_pipe_or_a_pattern_hides_fails_its_test(build_dir, setup, launcher):
    start = f"{launcher} -n 2 ./faults"
    listing = f"""
        add_test(pipe sh -c "{start} segv | cat")
        add_test(pattern {start} 1 segv)
        add_test(meant {start} 2 segv)
        add_test(printed {start} 3 segv)
        add_test(refused sh -c "{start} refused | cat")
        add_test(checked sh -c "! {start} abort3")
        set_tests_properties(pattern PROPERTIES PASS_REGULAR_EXPRESSION ".")
        set_tests_properties(meant PROPERTIES WILL_FAIL 1)
        set_tests_properties(printed PROPERTIES PASS_REGULAR_EXPRESSION "Segmentation fault")"""
    job = build_dir({**SOURCES, "CTestTestfile.cmake": listing}, {"s": {"run": "ctest"}},
                    setup=setup, build=BUILD)
    tests = job.run("s")["tests"]
    for name in "pipe", "pattern":
        assert place(tests.pop(name)) == ("failed", [1], "faults.c", line_of("segv"))
    assert {name: (test["status"], kinds(test)) for name, test in tests.items()} == {
        "meant": ("passed", []), "printed": ("passed", []), "checked": ("passed", []),
        "refused": ("passed", ["invalid_argument"])}


def test_an_exception_that_ends_one_python_rank_comes_before_the_deadlock(build_dir):
    job = build_dir({"a.py": "from mpi4py import MPI\nif MPI.COMM_WORLD.rank:\n    raise ValueError('boom')\n"
                             "MPI.COMM_WORLD.barrier()\n",
                     "CTestTestfile.cmake": "add_test(a mpiexec.openmpi -n 2 /usr/bin/python3 a.py)"},
                    {"s": {"run": "ctest --output-on-failure"}}, setup=PYTHON)
    test = job.run("s")["tests"]["a"]
    assert (test["message"], test["line"], kinds(test)) == ("ValueError: boom", 3, ["deadlock"])
    assert "signal 11" not in job.log(1)


def test_the_harnesss_time_out_is_explained_and_what_never_ran_is_listed(build_dir):
    listing = (ctest_file(["sleep90"]) + "set_tests_properties(t_sleep90 PROPERTIES TIMEOUT 4)\n"
               "add_test(silent sleep 90)\n" + ctest_file(["a", "b", "left_out"]))
    job = build_dir({**SOURCES, "CTestTestfile.cmake": listing},
                    {"s": {"run": "ctest -E left_out", "stall_ms": 6000}}, setup=MPICH, build=BUILD)
    tests = job.run("s")["tests"]
    assert (tests["t_sleep90"]["cause"], kinds(tests["t_sleep90"])) == ("timeout", ["stuck"])
    assert "rank 1 is outside MPI" in tests["t_sleep90"]["diagnoses"][0]["text"]
    assert tests["(unfinished)"]["message"] == "2 of 4 did not run: t_a, t_b"


def test_the_wrong_launcher_makes_the_job_an_error(build_dir):
    job = build_dir({**SOURCES, "a.c": "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); "
                                       "return MPI_Finalize(); }",
                     "CTestTestfile.cmake": ctest_file(["fine"], "mpirun.openmpi")},
                    {"s": {"run": "ctest"}}, build="mpicc.mpich a.c -o faults", mpi_errors=IGNORE)
    result = job.run("s")
    assert result["outcome"] == SITE_ERROR and "t_fine ran under the wrong" in result["message"]
    assert kinds(result["tests"]["t_fine"]) == ["wrong_launcher"]


@pytest.mark.parametrize("harness", ["unittest", "pytest"])
def test_an_assertion_that_strands_the_other_ranks_comes_first(build_dir, harness):
    job = build_dir({"test_a.py": """import unittest
from mpi4py import MPI
class A(unittest.TestCase):
    def test_1(self):
        self.assertEqual(MPI.COMM_WORLD.rank * 10, 0)
        MPI.COMM_WORLD.barrier()
    def test_2(self):
        MPI.COMM_WORLD.recv(source=0)
    def test_3(self): pass
"""}, {"s": {"run": f"$PYTHON -m {harness} -v test_a.py"}}, setup=PYTHON)
    first, second, rest = job.run("s", ranks=2)["tests"].values()
    assert place(first) == ("failed", [1], "test_a.py", 5) and "10 != 0" in first["message"]
    assert [(call["file"], call["line"]) for call in first["diagnoses"][0]["calls"]] == [
        ("test_a.py", 6), ("test_a.py", 8)]
    assert second["status"] == "error" and "test_1" in second["message"]
    assert rest["message"].startswith("1 did not run: test_a") and rest["message"].endswith("test_3")


@pytest.mark.parametrize("harness", ["unittest", "pytest"])
def test_a_python_test_gets_the_launches_that_it_starts(build_dir, harness):
    job = build_dir({**SOURCES, "test_a.py": """import subprocess, unittest
def launch(fault):
    return subprocess.call(["mpiexec.mpich", "-n", "2", "./faults", fault])
class A(unittest.TestCase):
    def test_1(self): self.assertEqual(launch("unmatched"), 0)
    def test_2(self): self.assertEqual(launch("segv"), 0)
    def test_3(self): self.assertNotEqual(launch("exit"), 0)
"""}, {"s": {"run": f"/usr/bin/python3 -m {harness} -v test_a.py"}}, setup=MPICH, build=BUILD)
    assert [place(test) for test in job.run("s")["tests"].values()] == [
        ("passed", None, "faults.c", line_of("unmatched")),
        ("failed", [1], "faults.c", line_of("segv")), ("passed", None, None, None)]


def test_meson_ties_by_its_list(build_dir):
    need("meson")
    job = build_dir({**SOURCES, "meson.build": """project('a')
foreach fault : ['fine', 'unmatched', 'segv']
  test('t_' + fault, find_program('mpiexec.mpich'), args: ['-n', '2', '../faults'],
       env: {'FAULT': fault})
endforeach"""}, {"s": {"run": "meson test -C b"}}, setup=MPICH, build=BUILD + "; meson setup b")
    assert {name: test.get("line") for name, test in job.run("s")["tests"].items()} == {
        "t_fine": None, "t_unmatched": line_of("unmatched"), "t_segv": line_of("segv")}


def test_ranks_that_outlive_a_crash_are_ended_and_the_crash_is_the_result(build_dir):
    script = "$MPIEXEC -disable-auto-cleanup -n 2 ./faults segv"
    job = build_dir(SOURCES, {"s": {"run": script, "format": "exit"}}, setup=MPICH, build=BUILD)
    test = job.run("s")["tests"]["s"]
    assert (test["ranks_failed"], test["line"], kinds(test)) == ([1], line_of("segv"), [])
    assert test.get("cause") != "timeout"


def test_an_abort_that_returns_still_counts(build_dir):
    # MPICH 5's does, until the launcher's kill arrives.
    job = build_dir({**SOURCES, "a.c": "int MPI_Abort(void) { return 0; }",
                     "CTestTestfile.cmake": ctest_file(["abort0"])}, {"s": {"run": "ctest"}},
                    setup=MPICH, build="cc -shared -fPIC a.c -o liba.so; "
                                       "$MPICC -g faults.c store.c $PWD/liba.so -o faults")
    assert place(job.run("s")["tests"]["t_abort0"]) == ("failed", [1], "faults.c", line_of("abort"))


def test_tests_of_one_name_get_their_launches_in_order(build_dir):
    script = """n=0; echo 1..3
        for fault in fine unmatched segv; do
            $MPIEXEC -n 2 ./faults $fault >/dev/null 2>&1 || printf 'not '
            echo "ok $((n += 1)) - faults 2"
        done"""
    job = build_dir(SOURCES, {"s": {"run": script}}, setup=MPICH, build=BUILD)
    assert [test.get("line") for test in job.run("s")["tests"].values()] == [
        None, line_of("unmatched"), line_of("segv")]


def test_fortran_and_cxx_frames_are_the_projects_own(build_dir):
    need("gfortran", "g++")
    job = build_dir(SOURCES, {"s": {"programs": ["*.x"]}}, setup=MPICH,
                    build="mpif90.mpich -g crash.f90 -o f.x; mpicxx.mpich -g throw.cpp -o c.x")
    tests = job.run("s", ranks=2)["tests"]
    assert tests["f.x"]["frames"].startswith(f"relax crash.f90:{line_of('segv', 'crash.f90')}\n")
    assert tests["c.x"]["frames"].startswith(
        f"mesh::Grid::cell throw.cpp:{line_of('throw', 'throw.cpp')}\n")


def test_a_program_that_the_suite_builds_and_removes_keeps_its_lines(build_dir):
    script = "$MPICC -g faults.c store.c -o gone; trap 'rm gone' EXIT; $MPIEXEC -n 2 ./gone segv"
    job = build_dir(SOURCES, {"s": {"run": script, "format": "exit"}}, setup=MPICH)
    assert place(job.run("s")["tests"]["s"]) == ("failed", [1], "faults.c", line_of("segv"))


def test_asan_and_a_profiler_of_the_jobs_own_go_on_working(build_dir):
    profiler = """#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { puts("profiled"); return PMPI_Barrier(comm); }"""
    script = "ASAN_OPTIONS=detect_leaks=0 $MPIEXEC -n 2 ./faults unmatched"
    job = build_dir({**SOURCES, "profiler.c": profiler}, {"s": {"run": script, "format": "exit"}},
                    setup=MPICH + "; if [ -f p.so ]; then LD_PRELOAD=$PWD/p.so; fi",
                    build="$MPICC -g -fsanitize=address faults.c store.c -o faults; "
                          "$MPICC -shared -fPIC profiler.c -o p.so")
    test = job.run("s")["tests"]["s"]
    assert (test["status"], kinds(test)) == ("passed", ["unmatched"]), job.log(1)
    assert job.log(1).count("profiled") == 2


def test_a_launch_that_cannot_be_seen_says_so(build_dir):
    job = build_dir({**SOURCES, "CTestTestfile.cmake":
                     "add_test(bare mpiexec.mpich -n 2 env -u LD_PRELOAD ./faults exit)"},
                    {"s": {"run": "ctest"}}, setup=MPICH, build=BUILD)
    result = job.run("s")
    assert result["outcome"] == DONE
    assert "links MPI statically" in result["tests"]["bare"]["not_recorded"]


def test_records_that_a_test_forges_change_nothing(build_dir):
    script = """cd $MPITALLY_RECORD_DIR
        head -c 900000 /dev/urandom >a.rec; printf mptrec01 >b.rec; mkfifo c.rec c.ancestor
        ln -s /etc/passwd d.rec; mkdir e.rec; head -c 9000 /dev/urandom >t0.ancestor
        printf 'parent=l0000000000000001\\0' >l0000000000000001.ancestor
        { printf mptrec01; head -c 900000 /dev/zero; } >f.rec
        ln -sf /dev/full ../stop-ranks; echo 1..2; echo ok 1; echo not ok 2"""
    result = build_dir({}, {"s": {"run": script}}).run("s")
    assert (result["counts"]["passed"], result["counts"]["failed"]) == (1, 1)
    assert not any(kinds(test) for test in result["tests"].values())


def test_parse_records_its_command(tmp_path, monkeypatch):
    for name, text in {**SOURCES, "CTestTestfile.cmake":
                       ctest_file(["deadlock", "unmatched"])}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    built = parse("--", "sh", "-c", "mpicc.mpich -g faults.c store.c -o faults; echo 1..1; echo ok")
    assert built["ok"]

    done = mpitally("parse", "--junit", "out.xml", "--", "ctest", expect=1)
    for text in done.stdout, (tmp_path / "out.xml").read_text():
        assert f"deadlock: {DEADLOCK}" in text and "unmatched: rank 0 sends" in text
        assert f"rank 1  MPI_Recv   faults.c:{line_of('receive')}" in text
    assert "t_unmatched" in (tmp_path / "Testing/Temporary/LastTest.log").read_text()
    only = "--", "ctest", "-R", "unmatched"
    assert not parse("--mpi-errors", "block", *only)["ok"]
    assert not kinds(parse("--mpi-errors", "ignore", *only)["tests"][0])
    assert not kinds(parse("--no-record", *only)["tests"][0])
    assert "must be report, block or ignore" in mpitally("parse", "--mpi-errors", "x", *only,
                                                         expect=2).stderr
