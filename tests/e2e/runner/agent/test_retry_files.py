"""A retry finds the files as its suite's first try did, and a lost host forgets no failure."""
import os
import shutil
import signal

import pytest

from support.base import wait_for
from support.build_dir import DONE, SITE_ERROR

both_ways = pytest.mark.parametrize("sandbox", [True, False], ids=["sandbox", "no sandbox"])

# All that a test could tell two trees apart by. The sandbox makes mount points in its /tmp, and
# the recorder a folder for each step.
LIST = r"""list() {
    for root in . "$MPITALLY_SOURCES" ../home "$TMPDIR" "$MPITALLY_CACHE"; do (cd "$root"
        find . -mindepth 1 \( -name ccache -o -name 'pytest-*' -o -name 'records-*' \
            -o -type d -exec mountpoint -q {} \; \) \
            -prune -o -type d -printf '%p %m %T@\n' -o -printf '%p %y %m %s %n %T@ %l\n' \
            -type f -size -10M -exec cksum {} \; | sort)
    done
}
"""
BUILD = """mkdir -p dir/in ../home "$MPITALLY_CACHE/mesh"; echo product | tee same-size gone mode dir/in/file
    echo one >linked; ln linked linked-too; ln -s gone symlink; mkfifo pipe; : >empty
    truncate -s 20G sparse; echo end >>sparse; seq 100000 >large; echo x >$'odd \\n\\xff name'
    touch -d 1960-01-01 old; echo kept | tee ../home/a "$TMPDIR/a" "$MPITALLY_CACHE/mesh/a"
    mkdir read-only; touch read-only/file; chmod 555 read-only"""
HAVOC = """cp -p same-size time; echo PRODUCT >same-size; touch -r time same-size; rm gone pipe odd*
    chmod 700 mode; rm -r dir; ln -s "$MPITALLY_SOURCES" dir; echo two >>linked; ln -sf mode symlink
    rm empty; mkdir empty; echo more >>sparse; sed -i 5d large; touch old; echo more >>tracked
    chmod 755 read-only; rm read-only/file; chmod 0 read-only; touch "$MPITALLY_SOURCES/new"
    for dir in ../home "$TMPDIR" "$MPITALLY_CACHE/mesh"; do echo x | tee -a "$dir"/{a,new}; done"""


def scripts(**runs):
    return {name: {"run": run, "format": "exit"} for name, run in runs.items()}


def output(job, suite, **request):
    result = job.run(suite, **request)
    assert result["ok"] and "altered" not in result, job.log(job.tasks)
    return job.log(job.tasks)


@both_ways
@pytest.mark.parametrize("trusted", [True, False])
def test_any_suites_start_can_be_gone_back_to_in_any_order(build_dir, sandbox, trusted):
    job = build_dir({"tracked": "text\n"}, scripts(
        first=LIST + "list; tail -c 4 sparse; " + HAVOC,
        second=LIST + "chmod 755 read-only; list; rm -r empty; echo again >same-size"),
        {"sandbox.enabled": sandbox}, {"trusted": trusted}, build=BUILD)
    first, second = output(job, "first"), output(job, "second")
    assert "./linked-too f 644 4 2" in first and "./mesh/new" in second and "new" not in first
    assert output(job, "first", reset_to=1) == first
    assert output(job, "second", reset_to=2) == second
    assert output(job, "first", reset_to=3) == first


def test_a_retry_copies_and_rewrites_only_what_changed(build_dir):
    job = build_dir(build="head -c 8M /dev/urandom >large",
                    suites=scripts(s="stat -c '%i %z' large; echo more >>log"))
    seen = {output(job, "s"), output(job, "s"), *(output(job, "s", reset_to=1) for _ in range(5))}
    packs = (job.dir / "host/ctl/files").iterdir()
    assert len(seen) == 1 and sum(path.lstat().st_size for path in packs) < 9 << 20


@both_ways
def test_a_cache_that_another_job_uses_is_not_taken_back_under_it(build_dir, sandbox):
    spec = {"host": {"sandbox.enabled": sandbox}, "suites": scripts(
        s='ls "$MPITALLY_CACHE"; touch "$MPITALLY_CACHE/left"', look='ls "$MPITALLY_CACHE"')}
    job, other = build_dir(**spec), build_dir(**spec)
    assert other.result()["outcome"] == DONE
    assert output(job, "s") == ""
    result = job.run("s", reset_to=1)
    if sandbox:
        assert job.log(2) == "" and "altered" not in result
    else:
        assert result["altered"].startswith("cache/left could not be put back: another job")
    assert output(other, "look") == "left\n"


def test_a_file_that_there_was_no_room_to_copy_is_named_once_it_has_changed(small_disk, build_dir):
    disk, enter = small_disk
    job = build_dir(build="head -c 4M /dev/zero >large; echo a >small", prefix=enter,
                    host={"workdir": str(disk), "min_free_bytes": 1 << 20},
                    suites=scripts(small="cat small; echo b >small", large="echo >>large"))
    assert output(job, "small") == output(job, "small", reset_to=1) == "a\n"
    job.run("large")
    assert job.run("large", reset_to=1)["altered"] == \
        "large could not be put back: there had been no room for a copy of it"


@pytest.mark.parametrize("suite, seen", [
    ({"run": "printf '1..4\\nok 1 a\\nnot ok 2 b\\n# why\\n'; t/c"},
     {"a": "passed", "b": "failed"}),
    ({"run": "printf '[ RUN      ] S.b\\n[  FAILED  ] S.b (0 ms)\\n[ RUN      ] S.c\\n'; t/c",
      "format": "gtest"}, {"b": "failed"}),
    ({"programs": ["t/*"]}, {"a": "passed", "b": "error"}),
    ({"run": "t/c", "format": "exit"}, {}),
], ids=["tap", "gtest", "programs", "exit"])
def test_the_tests_that_ended_before_the_agent_was_lost_are_in_the_result(build_dir, suite, seen):
    job = build_dir({"t/a": "#!/bin/sh\n", "t/b": "#!/bin/sh\nkill -SEGV $$",
                     "t/c": "#!/bin/sh\necho '# waiting'; sleep 600", "t/d": "#!/bin/sh\n"},
                    {"s": suite})
    job.result()
    job.add("s")
    wait_for(lambda: "waiting" in job.log(1), "the last test to start")
    os.kill(*job.agents("work"), signal.SIGKILL)
    result = job.result()
    assert result["outcome"] == SITE_ERROR and not result["finished"]
    assert {name: test["status"] for name, test in result["tests"].items()} == seen


def test_a_failure_outlives_its_collector_and_the_hosts_files_together(build_dir, tmp_path):
    job = build_dir({"t/a": "#!/bin/sh\necho 'error: wrong sum'; exit 1", "t/b": "#!/bin/sh\nsleep 600"},
                    {"s": {"programs": ["t/*"]}}, {"workdir": str(tmp_path / "scratch")})
    job.result()
    job.add("s")
    wait_for((job.dir / "1.seen").exists, "the failure to be seen")
    job.kill_collector()
    (tmp_path / "scratch").rename(tmp_path / "lost")
    shutil.rmtree(tmp_path / "lost", ignore_errors=True)
    result = job.start().result()
    assert result["outcome"] == SITE_ERROR and list(result["tests"]) == ["a"]
    assert "wrong sum" in result["tests"]["a"]["message"]
