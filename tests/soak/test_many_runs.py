"""One daemon through SOAK_RUNS runs (2,000), from comment to status."""
import os

from support.base import wait_for
from support.usage import memory_mib, size_setting

RUNS = size_setting("RUNS", 2000)
PULLS = 10
# Pull requests fail and pass, so that retries, the base and the report of a failure take part.
JOBS = {"app": {"automatic": False, "suites": {"tap": {
    "run": "echo 1..2; echo ok 1 - works; [ -e broken ] && printf 'not '; echo ok 2 - may fail"}}}}


def run_each(site, pulls):
    before = site.status("--limit", 1)["runs"]
    last = (before[0]["id"] if before else 0) + len(pulls)
    for pull in pulls:
        pull.comment("test:app")

    def ended():
        runs = site.status("--limit", len(pulls))["runs"]
        return runs and runs[0]["id"] == last and all(
            run["state"] not in ("queued", "running") for run in runs) and runs
    assert sorted(run["state"] for run in wait_for(ended, f"run {last}")) == (
        ["failed"] + ["passed"] * (len(pulls) - 1))


def test_memory_and_open_files_stay_flat(github, site):
    github.limits_writes, github.limit, github.remaining = False, 10**9, 10**9
    github.open_idle_pulls(200 - PULLS)
    pulls = [github.open_pull(f"fix-{n}", {"fine" if n else "broken": f"{n}\n"}) for n in range(PULLS)]
    github.attach(site, JOBS, forge={"writes_per_hour": 0}, top={"hosts": {"here": {"slots": 4}}})
    site.start()
    pid, memory, files = site.daemon.pid, [], []
    for _ in range(RUNS // PULLS):
        run_each(site, pulls)
        memory.append(memory_mib(pid, "RssAnon"))
        files.append(len(os.listdir(f"/proc/{pid}/fd")))
        github.requests.clear()
        # Else the bot would rightly reread all the comments: they are of the last ten minutes.
        github.advance(60)
    quarter = len(memory) // 4
    floors = [min(memory[start:start + quarter]) for start in range(0, 4 * quarter, quarter)]
    print(f"{RUNS} runs: least MiB not from files, by quarter: {[round(mib, 1) for mib in floors]}; "
          f"{memory_mib(pid):.1f} MiB resident at the end")
    # The first quarter is for the caches to fill.
    assert floors[3] - floors[1] < 0.5
    assert min(files[-quarter:]) <= max(files[:quarter])
    wait_for(lambda: [pull.statuses().get("lab/app") for pull in pulls]
             == ["failure"] + ["success"] * (PULLS - 1), "the last statuses")
