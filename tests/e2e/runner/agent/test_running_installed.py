"""The runner as a user meets it: through `mpitally run`, and installed away from its sources."""
import shutil

import pytest

from support.base import BUILD, FIXTURES, PROGRAM, need
from support.build_dir import OPEN_MPI
from support.site import results_of

TRIVIAL = {"app": {"suites": {"s": {"run": "true", "format": "exit"}}}}


def run(site, project, expect):
    return site.json("run", "--source", project.path, expect=expect)


def test_a_crashed_rank_reaches_the_report(site, project):
    need("mpicc.openmpi")
    project.commit({"ranks.c": (FIXTURES / "running" / "ranks.c").read_text()})
    site.configure_local(project, retries=0, compare_base=False, jobs={"app": {
        "setup": OPEN_MPI,
        "build": "$MPICC -g ranks.c -o pass; cp pass crash",
        "suites": {"s": {"programs": ["pass", "crash"], "ranks": [2]}}}})
    tests = results_of(run(site, project, 1))
    assert tests["app", "s", 2, "pass"]["status"] == "passed"
    assert tests["app", "s", 2, "crash"]["message"] == "rank 1 died of SIGSEGV"


def test_the_agent_is_found_in_libexec_and_missed_by_name(site, project, tmp_path):
    project.commit({"a": ""})
    site.configure_local(project, TRIVIAL)
    for folder in "bin", "libexec/mpitally":
        (tmp_path / folder).mkdir(parents=True)
    site.program = shutil.copy(PROGRAM, tmp_path / "bin")
    missing = site.cli("run", "--source", project.path, expect=3)
    assert "mpitally-agent is neither in" in missing.stdout + missing.stderr
    shutil.copy(BUILD / "mpitally-agent", tmp_path / "libexec/mpitally")
    assert run(site, project, 0)["state"] == "passed"


def test_a_job_sees_no_key_or_job_of_another_host(site, project, tmp_path):
    shown = tmp_path / "shown"
    for name in "tool", "key1", "key2", "key3", "other/jobs/1/file", "other/cache/file":
        (shown / name).parent.mkdir(parents=True, exist_ok=True)
        (shown / name).write_text("contents")
    project.commit({"a": ""})
    look = f'[ "$(grep -rls contents {shown} || :)" = {shown}/tool ]'
    site.configure_local(
        project, {"app": {"hosts": ["here"], "suites": {"s": {"run": look, "format": "exit"}}}},
        {"here": {"kind": "local", "sandbox": {"read": [str(shown)]}},
         "other": {"kind": "local", "workdir": str(shown / "other")},
         "unused": {"kind": "ssh", "address": "unused.invalid", "ssh_options": [
             "-i", f"{shown}/key1", f"-i{shown}/key2", "-o", f"identityfile={shown}/key3"]}})
    assert run(site, project, 0)["state"] == "passed"


@pytest.fixture
def broken_bubblewrap(site, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")


def test_where_bubblewrap_cannot_work_the_way_out_is_named(site, project, broken_bubblewrap):
    project.commit({"a": ""})
    site.configure_local(project, TRIVIAL)
    refused = site.cli("run", "--source", project.path, expect=None)
    assert refused.returncode and "`sandbox: false`" in refused.stdout + refused.stderr
    site.configure_local(project, TRIVIAL, {"here": {"kind": "local", "sandbox": False}})
    assert run(site, project, 0)["state"] == "passed"
