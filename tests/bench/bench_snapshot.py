"""What the copies of a job's files cost, beside `cp -a` of the same tree.

FILES in the environment sets the size of the tree; each file has 20 KB."""
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.build_dir import FRESH, REUSED, JobFolder  # noqa: E402

FILES = int(os.environ.get("FILES", 50_000))
RETRIES = 30
SUITES = {"s": {"run": "echo changed >>build/0/0; touch new", "format": "exit"}}


def make_tree(root):
    for i in range(FILES):
        folder = root / str(i // 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(i % 100)).write_bytes(os.urandom(20_000))


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main(scratch):
    make_tree(scratch / "tree")
    copy_s = seconds(lambda: subprocess.run(["cp", "-a", "tree", "copy"], cwd=scratch, check=True))
    shutil.rmtree(scratch / "copy")
    print(f"{FILES:,} files: cp -a takes {copy_s:.2f} s")
    for origin, what in (FRESH, "keeping the build"), (REUSED, "using the kept build"):
        job = JobFolder(scratch / "state", f"job-{origin}", {}, SUITES, {"sandbox.enabled": False},
                        {"build_key": "key", "max_age_ms": 3600_000},
                        build=f"mv {scratch}/tree build")
        print(f"{what}: {seconds(lambda: job.start().result()):.2f} s")
        assert job.result()["origin"] == origin, job.log(0)
        print(f"  the first try: {seconds(lambda: job.run('s')):.2f} s")
        retries_s = seconds(lambda: [job.run("s", reset_to=1) for _ in range(RETRIES)])
        print(f"  each of {RETRIES} retries: {retries_s / RETRIES:.2f} s")
        assert "altered" not in job.result()
        job.end()


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
