"""What a job meets on a cluster: modules, a shared file system, and the site's launcher."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.base import BUILD, need, wait_for
from support.remote import PASS
from support.site import results_of
from support.spooler import SUBMIT

AGENT = str(BUILD / "mpitally-agent")
LOADED = {"app": {"setup": "module load mpich", "build": 'test "$LOADED" = mpich'}}


@pytest.mark.parametrize("kind", ["local", "ssh", "slurm"])
def test_the_logins_function_module_reaches_setup(request, kind, site):
    function = {"BASH_FUNC_module%%": '() { export LOADED="$2"; }'}
    if kind == "ssh":
        sshd = request.getfixturevalue("sshd")
        (sshd.home / ".bashrc").write_text('module() { export LOADED="$2"; }; export -f module\n')
        host = sshd.host(agent=AGENT)
    elif kind == "slurm":
        slurm = request.getfixturevalue("slurm")
        site.env.update({**slurm.env, **function})
        host = slurm.host()
    else:
        site.env.update(function)
        host = {"kind": "local"}
    remote = request.getfixturevalue("remote")
    remote.configure({"far": host}, LOADED)
    assert remote.run()["state"] == "passed"


def test_modules_load_where_only_a_login_shell_would_have_them(sshd, remote):
    if not Path("/etc/profile.d/modules.sh").exists():
        pytest.skip("environment-modules is not installed")
    (remote.path / "mpich").write_text("#%Module\nsetenv LOADED mpich\n")
    remote.configure({"far": sshd.host(agent=AGENT)}, {
        "app": {**LOADED["app"], "setup": f"module use {remote.path}; module load mpich"},
        "absent": {"setup": "module load absent", "build": "true"}})
    states = {job["name"]: job["state"] for job in remote.run()["jobs"]}
    assert states == {"app": "passed", "absent": "failed"}


@pytest.fixture
def caching_mount(tmp_path):
    """A folder, and a view of it that long remembers which names were absent, as NFS does."""
    need("sshfs", "fusermount3")
    real, view = tmp_path / "real", tmp_path / "view"
    real.mkdir()
    view.mkdir()
    (tmp_path / "connect").write_text("#!/bin/sh\nexec /usr/lib/openssh/sftp-server\n")
    (tmp_path / "connect").chmod(0o755)
    options = f"ssh_command={tmp_path}/connect,negative_timeout=3600,dir_cache=no,attr_timeout=0,direct_io"
    with subprocess.Popen(["sshfs", "-f", "-o", options, f"here:{real}", view]) as server:
        wait_for(lambda: view.is_mount() or server.poll() is not None, "the mount")
        if not view.is_mount():
            pytest.skip("this machine does not allow that mount")
        yield real, view
        subprocess.run(["fusermount3", "-uz", view], check=True)
        server.terminate()


def test_a_file_that_a_node_makes_late_is_not_hidden(caching_mount, spooler, remote):
    real, view = caching_mount
    remote.configure({"hpc": spooler.host(
        workdir=str(view), agent=AGENT, keep_builds=0,
        submit=SUBMIT.replace("tsp ", f"tsp bwrap --dev-bind / / --bind {real} {view} "))},
        {"app": {"build": "true", "suites": {"tap": {"run": PASS}}}})
    spooler.fill()
    remote.start()
    wait_for(lambda: "behind another" in remote.site.cli("status", 1, expect=None).stdout, "the queue", 30)
    spooler.free()
    assert remote.site.wait_for_run(timeout=40)["state"] == "passed"
    remote.finish()


# Starts its ranks, last first, and tells them who they are only by the given variable.
LAUNCHER = """#!/bin/sh
echo "$* $PALS_CPU_BIND" >>{notes}
until [ "$1" = -n ]; do shift; done
rank=$2; shift 2
while [ $((rank -= 1)) -ge 0 ]; do {variable}=$rank "$@" & done
wait
"""


@pytest.mark.parametrize("program, command, variable, given", [
    ("flux", "flux run -N1", "FLUX_TASK_RANK",
     "run -o exit-on-error -o exit-timeout=none -o cpu-affinity=off -N1 -n 3 "),
    ("pals/bin/mpiexec", "mpiexec", "PALS_RANKID", " none\n")], ids=["flux run", "PALS"])
def test_a_launcher_gets_its_settings_and_names_the_ranks(remote, program, command, variable, given):
    launcher = remote.path / program
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.write_text(LAUNCHER.format(notes=remote.path / "given", variable=variable))
    launcher.chmod(0o755)
    remote.configure({"here": {"kind": "local", "sandbox": False}}, {"app": {
        "env": {"PATH": f"{launcher.parent}:{os.environ['PATH']}", "MPIEXEC": command,
                "MPICC": shutil.which("false"), "PYTHON": shutil.which("false")},
        "suites": {"all": {"programs": "*.t", "ranks": [3]}}}},
        {"a.t": f'#!/bin/sh\ntest "${variable}" != 2\n'})
    [test] = results_of(remote.run()).values()
    assert (test["status"], test["ranks_failed"]) == ("failed", [2])
    assert given in (remote.path / "given").read_text()
    assert ("(Flux)" if program == "flux" else "(Cray PALS)") in remote.site.cli("log", 1, "app").stdout


@pytest.mark.parametrize("setup, binding", [
    ("true", "none none"), ("export PRTE_MCA_bindto=core", "core core"),
    ("export PRTE_MCA_hwloc_default_binding_policy=numa", "numa numa"), ("unset PRTE_MCA_bindto", " ")])
def test_prrte_gets_each_setting_under_its_old_and_its_new_name(remote, setup, binding):
    remote.configure({"here": {"kind": "local"}}, {"app": {"setup": setup, "build": f"""
        test "$PRTE_MCA_bindto $PRTE_MCA_hwloc_default_binding_policy" = '{binding}'
        test "$PRTE_MCA_mapby $PRTE_MCA_rmaps_default_mapping_policy" = ':oversubscribe :oversubscribe'"""}})
    assert remote.run()["state"] == "passed"
