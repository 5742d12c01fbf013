"""From a comment on GitHub to a named test, rank and assertion."""
from xml.etree import ElementTree

from support.base import need
from support.lab import result
from support.stand_in.world import STRANGER

TESTS = """\
import unittest
from mpi4py import MPI
import app

class TestSum(unittest.TestCase):
    def testShare(self):
        self.assertEqual(app.share(MPI.COMM_WORLD.rank), 100)

    def testAllreduce(self):
        self.assertEqual(MPI.COMM_WORLD.allreduce(1), 2)
"""
JOBS = {"app": {
    "matrix": {"mpi": ["openmpi", "mpich"], "tests": ["builtin"]},
    "setup": "export MPICC=mpicc.$mpi MPIEXEC=mpiexec.$mpi",
    "suites": {"py": {"run": "/usr/bin/python3 -m unittest -v", "ranks": [2],
                      "rerun": '/usr/bin/python3 -m unittest -v "$MPITALLY_TEST"'}}}}


def test_a_failure_on_one_rank_is_named_everywhere(github, site, project, tmp_path):
    need("mpiexec.openmpi")
    project.commit({"test_sum.py": TESTS, "app.py": "def share(rank): return 100\n"})
    github.attach(site, JOBS)
    pull = github.open_pull(files={"app.py": "def share(rank): return 10 if rank else 100\n"},
                            by=STRANGER, fork=True)
    site.serve_until_idle()
    assert site.status()["runs"] == []
    github.advance(5)
    pull.comment("test:app/openmpi/builtin")
    site.serve_until_idle()

    assert pull.statuses() == {"lab": "failure", "lab/app/openmpi/builtin": "failure"}
    for text in (pull.summary(), site.cli("status", "--pr", pull.number).stdout):
        for words in ("test_sum.TestSum.testShare", "rank 1", "AssertionError: 10 != 100"):
            assert words in text
    run = site.status(1)
    failure = result(run, "testShare")
    assert (failure["ranks_failed"], failure["verdict"], failure["tries"]) == ([1], "new", 3)
    assert result(run, "testAllreduce")["status"] == "passed"

    site.cli("junit", 1, "--out", tmp_path / "junit")
    [report] = (tmp_path / "junit").glob("*.xml")
    assert "10 != 100" in ElementTree.parse(report).find("testcase[@name='testShare']/failure").text
