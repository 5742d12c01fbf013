"""Kept and incremental builds, from a build folder's request to what the suites find."""
import os
import signal
import subprocess
import time

import pytest

from support.base import SANITIZED, wait_for
from support.build_dir import BUILD_FAILED, DONE, FRESH, INCREMENTAL, REUSED, SITE_ERROR

both_ways = pytest.mark.parametrize("sandbox", [True, False], ids=["sandbox", "no sandbox"])

# As a real build does, the product holds the absolute path of what it runs.
PROJECT = {
    "a.c": "a\n", "b.c": "b\n", ".git/HEAD": "base\n",
    "Makefile": "app: $(patsubst %.c,%.o,$(wildcard *.c))\n"
                "\t@echo 'cat $(abspath $^)' >$@\n"
                "%.o: %.c\n\t@echo compiling $<; ! grep bad $< && cp $< $@\n"}
SUITES = {"s": {"run": "sh app; cat .git/*; echo spoilt | tee -a a.o .git/HEAD >/dev/null",
                "format": "exit"}}


@pytest.fixture
def start(build_dir):
    """Starts a job with that key on the project, in which None deletes a file."""
    def make(key, changes=None, base_key=None, order=None, build="make", **options):
        files = {name: text for name, text in {**PROJECT, **(changes or {})}.items() if text}
        return build_dir(files, options.pop("suites", SUITES), build=build, **options, order={
            "build_key": key, "base_key": base_key, "max_age_ms": 3600_000, "trusted": False,
            **(order or {})})
    return make


def origin(job):
    assert job.result(0)["outcome"] == DONE, job.log(0)
    return job.result(0)["origin"]


def finish(job):
    """Where its build came from, and what its suite found."""
    assert job.run("s")["ok"], job.log(1)
    job.end()
    return origin(job), job.log(1).split()


def kept(tmp_path):
    return list((tmp_path / "state/hosts/here/builds/here").iterdir())


@both_ways
def test_a_kept_build_is_pristine_and_serves_only_its_key(start, tmp_path, sandbox):
    host = {"sandbox.enabled": sandbox}
    assert finish(start("one", host=host)) == (FRESH, ["a", "b", "base"])
    assert finish(start("two", {"a.c": "A\n"}, host=host)) == (FRESH, ["A", "b", "base"])
    for _ in range(2):
        job = start("one", host=host)
        assert finish(job) == (REUSED, ["a", "b", "base"]) and "compiling" not in job.log(0)
    assert not os.listdir(tmp_path / "state/hosts/here/jobs")


def test_two_jobs_that_want_one_build_at_once_each_have_their_own(start):
    finish(start("one"))
    for origins in {FRESH, REUSED}, {REUSED}:
        jobs = start("one"), start("one")
        assert {origin(job) for job in jobs} == origins
        assert [finish(job)[1] for job in jobs] == [["a", "b", "base"]] * 2


@both_ways
def test_an_incremental_build_makes_only_what_changed_and_leaves_the_base_alone(start, sandbox):
    host = {"sandbox.enabled": sandbox}
    finish(start("base", {".git/only-there": "stale\n"}, host=host))
    change = {"b.c": "B\n", "c.c": "c\n", ".git/HEAD": "head\n"}
    job = start("head", change, "base", host=host)
    assert finish(job) == (INCREMENTAL, ["a", "B", "c", "head"])
    assert "compiling b.c" in job.log(0) and "compiling a.c" not in job.log(0)
    assert finish(start("head", change, "base", host=host)) == (REUSED, ["a", "B", "c", "head"])
    assert finish(start("base", host=host)) == (REUSED, ["a", "b", "base", "stale"])


def test_what_an_incremental_build_could_get_wrong_is_built_clean(start):
    build = 'test ! -e a.o || test ! -e once; make; touch "$PWD/made"'
    finish(start("base", build=build))
    for change, found, why in [
        ({"b.c": None}, ["a"], "b.c was deleted or renamed"),
        ({"b.c": None, "z.c": "b\n"}, ["a", "b"], "b.c was deleted or renamed"),
        ({"Makefile": PROJECT["Makefile"].replace("cp $< $@", "tr ab xy <$< >$@")}, ["x", "y"],
         "Makefile has changed"),
        ({"made/file": "x"}, ["a", "b"], "made is another kind of file"),
        ({"once": "x"}, ["a", "b"], "tried again clean"),
    ]:
        job = start(str(change), change, "base", build=build)
        assert finish(job) == (FRESH, [*found, "base"]) and why in job.log(0)
    for _ in range(2):
        job = start("broken", {"b.c": "bad\n"}, "base", build=build)
        assert job.result()["outcome"] == BUILD_FAILED and "compiling a.c" in job.log(0)
        job.end()


def test_a_change_to_how_it_is_built_is_built_clean(start):
    files = {"CMakeLists.txt": "1", "sub/meson.build": "1", "ci/build.sh": "make", "ci/env": ":",
             "inc/v.h": "1", "test.sh": "1"}
    spec = {"setup": ". ./ci/env", "build": "sh ci/build.sh; test -e a.c"}
    finish(start("base", files, **spec))
    for name in "CMakeLists.txt", "sub/meson.build", "new.mk", "ci/build.sh", "ci/env", "v.h":
        job = start(name, {**files, name: "make -s"}, "base", **spec)
        assert finish(job)[0] == FRESH and f"the base: {name} " in job.log(0)
    change = dict.fromkeys(["a.c", "inc/v.h", "inc/new.h", "test.sh"], "2\n")
    assert finish(start("head", {**files, **change}, "base", **spec))[0] == INCREMENTAL


def test_a_variable_counts_where_a_script_or_the_tree_names_it(start):
    def origin_with(key, files, *env, base_key=None):
        order = {"env": [f"MPITALLY_{entry}" for entry in env]}
        return finish(start(key, files, base_key, order))[0]
    script = {"ci/build.sh": "echo $MPITALLY_COMMENT $MPITALLY_RUN $MPITALLY_PR_URL"}
    assert origin_with("k", script, "COMMENT=debug", "RUN=1", "PR=1") == FRESH
    assert origin_with("k", script, "COMMENT=debug", "RUN=2", "PR=2") == REUSED
    assert origin_with("k", script, "COMMENT=fast", "RUN=3", "PR=1") == FRESH
    assert origin_with("head", script, "COMMENT=other", base_key="k") == FRESH


@both_ways
def test_a_build_that_holds_the_caches_path_is_a_start_only_where_that_path_is_the_same(start, sandbox):
    spec = {"host": {"sandbox.enabled": sandbox},
            "build": '[ -e prefix ] || echo "$MPITALLY_CACHE" >prefix; cp a.c "$(cat prefix)/tool"',
            "suites": {"s": {"run": 'cat "$MPITALLY_CACHE/tool"', "format": "exit"}}}
    finish(start("base", order={"trusted": True}, **spec))
    assert finish(start("head", {"a.c": "A"}, "base", **spec)) == \
        (INCREMENTAL if sandbox else FRESH, ["A"])


def test_a_build_is_made_anew_once_another_has_replaced_what_it_installed(start, tmp_path):
    (tmp_path / "prefix/bin").mkdir(parents=True)
    for place, order in ('"$MPITALLY_CACHE"', {"trusted": True}), ('"$PREFIX"/bin', {}):
        def run(word):
            return finish(start(
                word + place, {"a.c": word}, order=order, build=f"cp a.c {place}/tool",
                host={"sandbox.write": [str(tmp_path / "prefix")]},
                setup=f"PREFIX={tmp_path}/prefix",
                suites={"s": {"run": f"cat {place}/tool", "format": "exit"}}))
        assert [run(word) for word in ("head", "head", "base", "head")] == \
            [(FRESH, ["head"]), (REUSED, ["head"]), (FRESH, ["base"]), (FRESH, ["head"])]


def test_what_a_strangers_build_put_in_its_cache_comes_back_with_it(start):
    spec = {"build": 'cp a.c "$MPITALLY_CACHE/tool"',
            "suites": {"s": {"run": 'cat "$MPITALLY_CACHE/tool"', "format": "exit"}}}
    assert [finish(start("one", **spec)) for _ in range(2)] == [(FRESH, ["a"]), (REUSED, ["a"])]


def test_a_sandboxed_job_cannot_see_kept_builds_even_in_a_workdir_that_it_may_write(start, tmp_path):
    (tmp_path / "work").mkdir()
    host = {"workdir": str(tmp_path / "work"), "sandbox.write": [str(tmp_path / "work")]}
    finish(start("base", host=host))
    job = start("head", host=host, build=f"make -s >/dev/null; ls -A {tmp_path}/work/builds; ls ..")
    finish(job)
    assert job.log(0).split() == ["home", "out", "programs", "sources", "work"]


def test_a_build_beside_the_tree_is_not_kept(start):
    beside = {"host": {"sandbox.enabled": False}, "build": "make -s; mkdir ../build"}
    assert [finish(start("base", **beside))[0] for _ in range(2)] == [FRESH, FRESH]


def test_the_longest_unused_go_first_and_none_outlives_its_age(start, tmp_path):
    def origin_of(key, limit=5 << 19):
        return finish(start(key, build="make; head -c 1M /dev/urandom >large",
                            host={"keep_builds_bytes": limit}))[0]
    assert [origin_of(key) for key in "abacab"] == [FRESH, FRESH, REUSED, FRESH, REUSED, FRESH]
    for path in kept(tmp_path):
        assert time.time() + 3000 < path.stat().st_mtime < time.time() + 3601
        os.utime(path, (0, time.time() - 1))
    assert origin_of("b") == FRESH and len(kept(tmp_path)) == 1
    os.truncate(*kept(tmp_path), 1000)
    os.utime(*kept(tmp_path), (0, time.time() + 3600))
    assert [origin_of("b"), origin_of("b")] == [FRESH, REUSED]
    assert origin_of("b", limit=0) == FRESH and not kept(tmp_path)
    assert origin_of("b", limit=1000) == FRESH and not kept(tmp_path)


def test_the_folder_of_a_killed_agent_is_never_used_again(start, tmp_path):
    finish(start("base"))
    finish(start("head", {"a.c": "A\n"}, "base"))
    job = start("base", suites={"s": {"run": "echo waiting; sleep 600"}})
    assert origin(job) == REUSED
    job.add("s")
    wait_for(lambda: job.log(1), "the suite to start")
    os.kill(*job.agents("work"), signal.SIGKILL)
    assert job.result()["outcome"] == SITE_ERROR
    job.end()
    assert not kept(tmp_path)


def test_kept_builds_make_way_for_a_job_that_needs_the_disk(small_disk, start):
    disk, enter = small_disk
    spec = {"prefix": enter, "host": {"workdir": str(disk), "min_free_bytes": 1 << 18}}

    def count():
        return len(subprocess.check_output([*enter, "ls", disk / "builds/here"]).split())
    for key in "ab":
        finish(start(key, build="make; head -c 1500K /dev/zero >large", **spec))
    assert count() == 2
    for tries in range(2):
        job = start("c", build="make; head -c 6M /dev/zero >large", **spec)
        if job.result()["outcome"] == DONE:
            break
        assert job.result()["outcome"] == SITE_ERROR
        job.end()
    assert finish(job)[0] == FRESH and count() == 0


@pytest.mark.skipif(not SANITIZED.exists(), reason="the build with crash points is absent")
def test_a_collector_killed_at_any_step_loses_no_kept_build(start, tmp_path):
    finish(start("base"))
    for point in range(1, 100):
        job = start(f"head {point}", {"b.c": "B\n"}, "base", program=SANITIZED,
                    env={"MPITALLY_CRASH_AT": str(point)})
        job.add("s")
        job.write("finish", "")
        crashed = job.collector.wait(timeout=120) != 0
        if crashed:
            job.start().end()
        assert origin(job) == INCREMENTAL and job.log(0).count("compiling") == 1
        assert job.log(1).split() == ["a", "B", "base"] and len(kept(tmp_path)) == point + 1
        if not crashed:
            break
    assert 5 < point < 99
