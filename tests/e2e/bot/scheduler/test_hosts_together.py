"""One command, three kinds of host, and a daemon that is killed halfway."""
import signal

from support.base import BUILD
from support.remote import SPLIT_C, WORLD_C, assert_split_stacks
from support.site import results_of


def test_a_matrix_over_three_hosts_runs_once_and_explains_its_deadlock(sshd, slurm, remote):
    site = remote.site
    site.env.update(slurm.env)
    remote.configure({
        "here": {"kind": "local", "sandbox": {"write": [str(remote.path)]}},
        "far": sshd.host(agent=str(BUILD / "mpitally-agent")),
        "hpc": slurm.host("--nodes=2", "--ntasks-per-node=2", env={"LAUNCHER": "srun"}),
    }, {"app": {
        "matrix": {"cell": ["openmpi-O0", "mpich-O0", "mpich-O1"]},
        "setup": "mpi=${cell%-*}; export MPICC=mpicc.$mpi MPIEXEC=${LAUNCHER:-mpiexec.$mpi}",
        "build": f"{remote.note('built')}; $MPICC -g split.c -o split.x && "
                 "$MPICC -${cell#*-} world.c -o world.x",
        "suites": {"held": {"run": f"echo 1..1; {remote.hold}; echo ok 1 - released"},
                   "world": {"programs": "world.x", "ranks": [2]},
                   "split": {"programs": "split.x", "ranks": [4], "program_timeout": "20s"}},
    }}, {"split.c": SPLIT_C, "world.c": WORLD_C})

    remote.start()
    remote.wait_until_held(3)
    site.stop(signal.SIGKILL)
    remote.release()
    site.start()
    run = remote.finish()

    jobs = sorted(job["name"] for job in run["jobs"])
    assert len(site.status()["runs"]) == 1 and run["state"] == "failed"
    assert sorted(job["host"] for job in run["jobs"]) == ["far", "here", "hpc"]
    assert remote.noted("built") == remote.noted("held") == jobs
    assert len(slurm.jobs()) == 1
    tests = results_of(run)
    assert len(tests) == 9
    for (_, suite, *_), test in tests.items():
        if suite == "split":
            assert_split_stacks(test)
        else:
            assert test["status"] == "passed"
    assert "ranks 1,3" in site.cli("status", 1).stdout
    remote.assert_nothing_left(slurm)
