"""A site of SOAK_REPOS repositories (50), beside one a tenth of its size. Each repository has 40 open
pull requests, and one run of four jobs: two over ssh and two under Slurm. All jobs run at once.

GitHub's 80 writes a minute make the full size take minutes. SOAK_WRITE_BUDGET=0 lifts that budget.
"""
import fcntl
from contextlib import closing

import pytest

from support.base import BUILD, wait_for
from support.github import GitHub
from support.remote import Remote
from support.site import Project, Site
from support.usage import cpu_seconds, memory_mib, size_setting

REPOS = size_setting("REPOS", 50)
WRITE_BUDGET = size_setting("WRITE_BUDGET", 500)
PULLS, CELLS = 40, 2
PATIENCE_SECONDS = 1200


def open_pulls(github, project, count):
    for number in range(1, count):
        github.add_repo(f"lab/app{number}", project)
    for repo in github.repos.values():
        repo.open_idle_pulls(PULLS - 1)
    return [repo.open_pull() for repo in github.repos.values()]


def attach(github, remote, hosts):
    # A lock holds the jobs: hundreds of polling shells would take the whole machine.
    script = f"{remote.note('held')}; flock -s {remote.path}/gate true; echo 1..1; echo ok 1"
    jobs = {name: {"hosts": [name], "matrix": {"cell": [f"c{n}" for n in range(CELLS)]},
                   "suites": {"tap": {"run": script}}} for name in hosts}
    github.limits_writes = WRITE_BUDGET > 0
    github.attach(remote.site, jobs, top={"hosts": hosts},
                  forge={"poll": "15s", "writes_per_hour": WRITE_BUDGET})


def run_all_at_once(remote, pulls, jobs):
    with open(remote.path / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        for pull in pulls:
            pull.comment("bot:retest")
        remote.site.start()
        wait_for(lambda: len(remote.noted("held")) >= jobs, "every job to run", PATIENCE_SECONDS)
    waiting = list(pulls)
    while waiting:
        pull = waiting.pop()
        wait_for(lambda: list(pull.statuses().values()) == ["success"] * (2 * CELLS + 1)
                 and "passed" in (pull.summary() or ""), "the answers", PATIENCE_SECONDS)
    assert len(remote.noted("held")) == jobs


def serve(path, repos, sshd, slurm):
    """Returns the daemon's CPU time and its peak memory."""
    project, slots = Project(path / "app"), repos * CELLS
    shared = {"slots": slots, "agent": str(BUILD / "mpitally-agent")}
    with closing(GitHub(path / "github", project)) as github, closing(Site(path / "site")) as site:
        site.env.update(slurm.env)
        remote, pulls = Remote(site, project, path / "notes"), open_pulls(github, project, repos)
        attach(github, remote, {"far": sshd.host(**shared), "hpc": slurm.host(**shared)})
        run_all_at_once(remote, pulls, 2 * slots)
        cost = cpu_seconds(site.daemon.pid), memory_mib(site.daemon.pid, "VmHWM")
        site.stop()
        site.serve_until_idle(timeout=PATIENCE_SECONDS)
        assert github.faults == [] and not [call for call in github.sent() if call.status == 403]
        print(f"{repos} repositories, {repos * PULLS} pull requests, {2 * slots} jobs at once: the daemon "
              f"took {cost[0]:.2f} s of CPU and {cost[1]:.1f} MiB at most; {len(github.writes())} "
              f"writes; {github.limit - github.remaining} requests counted of {github.limit}")
    return cost


@pytest.mark.parametrize("slurm", [f"PartitionName=DEFAULT OverSubscribe=FORCE:{REPOS}"], indirect=True,
                         ids=["shared cores"])
def test_a_large_site_keeps_to_the_budgets_and_grows_no_worse_than_linearly(tmp_path, sshd, slurm):
    few = max(REPOS // 10, 1)
    small, large = (serve(tmp_path / name, repos, sshd, slurm)
                    for name, repos in (("small", few), ("large", REPOS)))
    time, memory = (more / less for more, less in zip(large, small))
    print(f"{REPOS / few:.0f} times the size: {time:.1f} times the CPU time, {memory:.1f} times the memory")
    assert memory <= REPOS / few
    wait_for(slurm.is_empty, "Slurm's queue to empty")
