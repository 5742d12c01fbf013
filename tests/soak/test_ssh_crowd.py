"""More jobs at once than one ssh connection carries, or than sshd lets log in together."""
from support.base import BUILD

JOBS = 40


def test_many_jobs_start_together_and_all_survive_a_new_sshd(sshd, remote):
    remote.configure({"far": sshd.host(slots=JOBS, agent=str(BUILD / "mpitally-agent"))}, {"app": {
        "matrix": {"cell": [f"c{number}" for number in range(JOBS)]},
        "build": remote.hold.replace("sleep 0.1", "sleep 1")}})
    remote.start()
    remote.wait_until_held(JOBS)
    sshd.restart()
    remote.release()
    run = remote.finish()
    assert run["state"] == "passed"
    assert remote.noted("held") == sorted(job["name"] for job in run["jobs"])
    remote.assert_nothing_left()
