"""What a job can see and change, and its cache."""
import os
import re
import socket

import pytest

from support.base import BUILD, ROOT, need
from support.build_dir import DONE


def build_log(job):
    assert job.result()["outcome"] == DONE, job.log(0)
    return job.log(0)


def test_a_job_sees_the_system_but_no_secret_state_home_or_other_job(build_dir, tmp_path):
    for name in "token", "home/.ssh/key", "state/db", "software/tool", "scratch/old":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"contents of {name}\n")
    other = build_dir({"file": "contents of another job\n"})
    look = (f"cat {tmp_path}/{{token,home/.ssh/key,state/db,software/tool}} {other.tree}/file "
            "../ctl/*.step ../../order.json /proc/*/environ || :; env")
    options = {"build": look, "order": {"secrets": [str(tmp_path / "token")]},
               "env": {"HOME": str(tmp_path / "home"), "GITHUB_TOKEN": "contents of a variable",
                       "OTHER": "contents of another variable"}}
    plain = build_log(build_dir(**options))
    assert "contents of" not in plain and "timeout_ms" not in plain and "PATH=" in plain

    # Even where the site shows the folder that holds them.
    wide = build_log(build_dir(host={"sandbox.read": [str(tmp_path)]}, **options))
    assert [line for line in wide.splitlines() if "contents of" in line] == \
        ["contents of home/.ssh/key", "contents of software/tool"]


def test_a_job_writes_only_where_the_site_lets_it(build_dir, tmp_path):
    for name in "software", "scratch":
        (tmp_path / name).mkdir()
    job = build_dir(host={"sandbox.read": [str(tmp_path / "software")],
                          "sandbox.write": [str(tmp_path / "scratch")],
                          "sandbox.devices": ["/dev/zero"]},
                    build=f"""for dir in {tmp_path}/software {tmp_path}/scratch /usr ~ /tmp; do
                                   if [ -w $dir ]; then touch $dir/new; echo ${{dir##*/}}; fi
                               done""")
    assert build_log(job).split() == ["scratch", "home", "tmp"]
    assert (tmp_path / "scratch/new").exists()


@pytest.mark.parametrize("network", [True, False])
def test_the_network_can_be_taken_away(build_dir, network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        job = build_dir(host={"sandbox.network": network},
                        build=f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}")
        assert (job.result()["outcome"] == DONE) == network


def test_without_a_sandbox_the_daemons_credentials_are_still_withheld(build_dir):
    job = build_dir(host={"sandbox.enabled": False, "env": ["SITE=lab"]}, build="env",
                    env={"GITHUB_TOKEN": "hush", "SSH_AUTH_SOCK": "hush", "MPI_HOME": "/opt/mpi"})
    log = build_log(job)
    assert "hush" not in log and "MPI_HOME=/opt/mpi" in log and "SITE=lab" in log


def test_the_preflight_runs_outside_the_sandbox_before_the_code(build_dir, tmp_path):
    job = build_dir(host={"preflight": f"touch {tmp_path}/seen; echo first"}, setup="echo second")
    assert build_log(job) == "first\nsecond\n" and (tmp_path / "seen").exists()


@pytest.mark.parametrize("sandbox", [True, False])
def test_only_trusted_code_changes_the_cache(build_dir, sandbox):
    def build(word, **order):
        return build_log(build_dir(
            host={"sandbox.enabled": sandbox}, order=order,
            build=f'cd "$MPITALLY_CACHE"; echo {word} >>file; cat file')).split()
    assert build("early", trusted=False) == ["early"]
    assert build("first") == ["first"]
    assert build("stranger", trusted=False) == ["first", "stranger"]
    assert build("second") == ["first", "second"]
    assert build("other", cache_key="lab/app other") == ["other"]


def test_ccache_serves_an_untrusted_job_in_another_folder(build_dir):
    need("ccache")
    spec = {"files": {"a.c": "int a;\n"},
            "build": 'ccache -z >/dev/null; ccache cc -g -c "$PWD/a.c"; ccache --print-stats'}
    assert "direct_cache_hit\t0" in build_log(build_dir(**spec))
    assert "cache_miss\t0" in build_log(build_dir(order={"trusted": False}, **spec)).split("\n")


def test_a_workdir_gets_the_tree_and_is_left_empty(build_dir, tmp_path):
    workdir = tmp_path / "it's a workdir"
    job = build_dir({"t/a": "#!/bin/sh\npwd"}, {"s": {"programs": ["t/*"]}},
                    {"workdir": str(workdir)})
    assert job.run("s")["ok"] and str(workdir) in job.log(1)
    job.end()
    assert not os.listdir(workdir / "jobs")


def test_the_stack_tools_show_no_file_from_outside(build_dir, tmp_path):
    need("gdb")
    (tmp_path / "token").write_text("hush\n")
    (tmp_path / "eu-stack").write_text("#!/bin/sh\nexit 127\n")
    (tmp_path / "eu-stack").chmod(0o755)
    job = build_dir({"a.c": f'#line 1 "{tmp_path}/token"\nint main(void) {{ for (;;); }}\n'},
                    {"s": {"programs": ["a.out"], "stall_ms": 2000}}, build="cc -g a.c",
                    env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "main (token:1)" in job.run("s")["tests"]["a.out"]["stacks"]
    assert "hush" not in job.log(1)


def test_a_huge_comment_does_not_stop_a_job(build_dir):
    job = build_dir(order={"env": ["MPITALLY_COMMENT=" + "x" * 200_000]},
                    build="echo ${#MPITALLY_COMMENT}")
    assert int(build_log(job)) == 100_000


@pytest.mark.parametrize("remote_host", [False, True], ids=["here", "over ssh"])
def test_a_sandbox_that_apparmor_blocks_names_the_profile(sshd, remote, remote_host):
    (remote.path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (remote.path / "bwrap").chmod(0o755)
    remote.site.env["PATH"] = path = f"{remote.path}:{os.environ['PATH']}"
    sshd.restart(PATH=path)
    host = sshd.host(agent=str(BUILD / "mpitally-agent")) if remote_host else {"kind": "local"}
    remote.configure({"far": {**host, "sandbox": True}})
    done = remote.site.cli("run", "--source", remote.project.path, expect=None)
    named = re.search(r"AppArmor.* profile (\S+)", " ".join((done.stdout + done.stderr).split()))
    assert done.returncode and "userns," in (ROOT / named[1]).read_text()
