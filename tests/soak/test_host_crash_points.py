"""A collector that dies at each durable step in turn asks Slurm and Jenkins for one job."""
import itertools

from support.base import SANITIZED, wait_for
from support.build_dir import DONE

SLURM, JENKINS = 2, 3


def crash_in_turn(make, env):
    """Yields each job that was made to crash, once it has been taken up again and has ended."""
    for point in itertools.count(1):
        job = make({**env, "MPITALLY_CRASH_AT": str(point)})
        wait_for(lambda: job.collector.poll() is not None or (job.dir / "0.result").exists())
        crashed = job.collector.poll() is not None
        job.kill_collector()
        assert job.start(**env).result(0)["outcome"] == DONE
        job.end()
        yield job
        if not crashed:
            assert point > 3
            return


def test_slurm_gets_one_job(slurm, build_dir, tmp_path):
    host = {**slurm.host(), "kind": SLURM, "sandbox.enabled": False}
    built = tmp_path / "built"

    def make(env):
        return build_dir(host=host, env=env, program=SANITIZED, build=f"echo x >>{built}")
    for count, _ in enumerate(crash_in_turn(make, slurm.env), 1):
        assert len(slurm.jobs()) == len(built.read_text().split()) == count
        assert slurm.is_empty() and not list(slurm.workdir.glob("jobs/*"))


def test_jenkins_gets_one_request(jenkins, build_dir):
    made = jenkins.add_job("pr", ["sha1"], lambda build: build.finish(console="built\n"))
    host = {"kind": JENKINS, "jenkins": jenkins.settings("pr")}

    def make(env):
        return build_dir(host=host, env=env, program=SANITIZED,
                         order={"env": ["MPITALLY_HEAD=" + "a" * 40]})
    for count, job in enumerate(crash_in_turn(make, {}), 1):
        assert len(made.builds) == count
        assert job.log(0) == "built\nFinished: SUCCESS\n"
