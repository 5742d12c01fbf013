"""The demo tells the whole story."""
from support.base import mpitally, need


def test_one_comment_sorts_five_troubles_and_the_fix_turns_it_green(tmp_path):
    need("mpicc", "mpiexec")
    red, green = mpitally("demo", tmp_path / "demo", timeout=600).stdout.split("== Pushing a fix")
    ours, others = red.split("not this pull request's", 1)
    assert "### demo: 2 new failures" in ours
    assert "size is 10, expected 100" in ours and "on rank 1" in ours
    assert "ranks 0,2  MPI_File_open  pario.c:" in ours
    assert "ranks 1,3  MPI_Barrier    tests/split_comm.c:" in ours
    assert "deadlock: ranks 0,2 call MPI_File_open on MPI_COMM_WORLD where" in ours
    assert "InfiniBand port 1 is down" in ours
    assert "also fails on main" in others and "failed 1 of 10" in others
    assert "failure  demo:" in red and "success  demo:" in green
    assert "earlier failures" in green and "preallocate" in green
    assert list((tmp_path / "demo" / "junit" / "1").glob("*.xml"))
