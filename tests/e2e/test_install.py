"""make install, make deb, the man pages and completion."""
import os
import shutil
import subprocess

import pytest

from support.base import BUILD, PROGRAM, ROOT, mpitally, need
from support.lab import PASS


def shell(*args, **options):
    done = subprocess.run(list(map(str, args)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def make(*args):
    shell("make", "-C", ROOT, "-o", "all", f"B={BUILD}", *args)


def commands():
    listed = mpitally("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def test_an_installed_copy_stands_alone_and_is_removed_whole(lab, tmp_path):
    need("man", "cmark-gfm")
    where = (f"DESTDIR={tmp_path / 'a stage'}", "PREFIX=/opt/ci")
    make("install", *where)
    top = tmp_path / "a stage/opt/ci"
    lab.site.program = top / "bin/mpitally"
    lab.configure()
    lab.project.commit({"a.t": PASS})
    assert lab.site.json("run", cwd=lab.project.path)["state"] == "passed"
    lab.site.program = PROGRAM

    unit = (top / "share/systemd/user/mpitally.service").read_text()
    assert 'ExecStart="/opt/ci/bin/mpitally" serve' in unit and "KillMode=process" in unit
    pages = [shell("man", "--warnings", "-l", top / "share/man" / page, env={**os.environ, "MANWIDTH": "200"})
             for page in ("man1/mpitally.1", "man5/mpitally.yml.5")]
    assert [page.stderr for page in pages] == ["", ""]
    assert all(f"   {name}" in pages[0].stdout for name in commands())
    assert "--until-idle" in pages[0].stdout and "program_timeout" in pages[1].stdout
    assert ".md" not in pages[1].stdout
    assert (top / "share/doc/mpitally/docs/reference/configuration.md").exists()
    assert not any("\u2010\n" in page.stdout for page in pages)

    make("uninstall", *where)
    assert [path for path in top.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("env, prefix", [({}, "usr/local"), ({"PREFIX": "/opt/ci"}, "opt/ci")])
def test_the_prefix_is_usr_local_unless_the_environment_has_one(tmp_path, env, prefix):
    plain = {name: value for name, value in os.environ.items() if name != "PREFIX"}
    shell("make", "-C", ROOT, "-o", "all", f"B={BUILD}", "install", f"DESTDIR={tmp_path}",
          env={**plain, **env})
    assert (tmp_path / prefix / "bin/mpitally").exists()


def test_a_tilde_that_the_shell_left_in_the_prefix_is_the_home_folder(tmp_path):
    said = shell("make", "-C", ROOT, "-o", "all", f"B={BUILD}", "install", "PREFIX=~/my tools",
                 env={**os.environ, "HOME": str(tmp_path)}).stdout
    assert f'export PATH="{tmp_path}/my tools/bin:$PATH"' in said
    unit = (tmp_path / "my tools/share/systemd/user/mpitally.service").read_text()
    assert f'ExecStart="{tmp_path}/my tools/bin/mpitally" serve' in unit


def test_the_package_names_its_libraries_and_holds_a_working_program(tmp_path):
    need("dpkg-shlibdeps")
    make("deb")
    package = max(BUILD.glob("mpitally_*.deb"), key=os.path.getmtime)
    assert "libgit2" in shell("dpkg-deb", "-f", package, "Depends").stdout
    shell("dpkg-deb", "-x", package, tmp_path)
    assert shell(tmp_path / "usr/bin/mpitally", "--version").stdout == mpitally("--version").stdout
    assert (tmp_path / "usr/libexec/mpitally/mpitally-agent").exists()


def test_warnings_stop_only_the_builds_of_developers(tmp_path):
    def commands_of(*args):
        env = {name: value for name, value in os.environ.items() if name not in ("WERROR", "MAKEFLAGS")}
        return shell("make", "-C", ROOT, "-n", f"B={tmp_path}", *args, env=env).stdout

    assert "-Wall" in commands_of("all") and "-Werror" not in commands_of("all")
    assert "-Wextra -Werror" in commands_of("lint")


def test_a_library_that_is_too_old_is_named_before_anything_is_compiled(tmp_path):
    (tmp_path / "libgit2.pc").write_text("Name: libgit2\nDescription: old\nVersion: 0.26.8\n")
    done = subprocess.run(["make", "-C", ROOT, f"B={tmp_path}/build", f"{tmp_path}/build/obj/runner/spec.o"],
                          text=True, capture_output=True,
                          env={**os.environ, "PKG_CONFIG_PATH": str(tmp_path)})
    assert done.returncode and ">= 1.1" in done.stderr and "0.26.8" in done.stderr
    assert "CONDA=" in done.stderr and not list(tmp_path.rglob("*.o"))


def set_up_with(path, programs):
    """Runs setup on a machine that has only these programs, given as scripts."""
    (path / "dirname").symlink_to(shutil.which("dirname"))
    for name, script in {"id": "echo 0", **programs}.items():
        (path / name).write_text(f"#!/bin/sh\n{script}\n")
        (path / name).chmod(0o755)
    return subprocess.run([ROOT / "configs/setup.sh", "install"], env={"PATH": str(path)}, text=True,
                          capture_output=True)


@pytest.mark.parametrize("release, libgit2", [("8", "libgit2_1.7-devel"), ("9", "libgit2-devel")])
def test_setup_asks_dnf_for_what_is_missing(tmp_path, release, libgit2):
    rpm = f'[ "$1" != -E ] || echo {release}; case $3 in libgit2* | cjson*) exit 1 ;; esac'
    done = set_up_with(tmp_path, {"rpm": rpm, "dnf": 'echo "dnf $*"'})
    assert done.returncode == 0 and f"dnf install -y cjson-devel {libgit2}\n" in done.stdout


@pytest.mark.parametrize("programs, words", [
    ({}, ["libgit2-dev", "CONDA="]),
    ({"rpm": "exit 1", "dnf": "exit 1"}, ["cjson-devel", "EPEL", "CONDA="]),
    ({"rpm": "exit 1", "dnf": "", "id": "echo 1000"}, ["cjson-devel", "CONDA="])],
    ids=["no known tool", "no EPEL", "no sudo"])
def test_setup_says_what_it_cannot_install(tmp_path, programs, words):
    done = set_up_with(tmp_path, programs)
    assert done.returncode and all(word in done.stderr for word in words), done.stderr


def test_every_command_has_help():
    for name in commands():
        assert f"mpitally {name}" in mpitally(name, "--help").stdout
    assert 'did you mean "status"' in mpitally("stauts", expect=2).stderr


def test_bash_completes_commands_options_jobs_and_hosts(lab):
    lab.configure(jobs={"app": {"matrix": {"mpi": ["mpich", "openmpi"]}, "build": "true"}})

    def completed(*words):
        script = ('source <(mpitally completion bash); COMP_WORDS=(mpitally "$@"); COMP_CWORD=$#;'
                  '_mpitally; echo "${COMPREPLY[@]}"')
        return shell("bash", "-c", script, "bash", *words, cwd=lab.site.path,
                     env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}).stdout.split()

    assert completed("st") == ["status", "start"]
    assert completed("serve", "--u") == ["--until-idle"]
    assert completed("run", "app/o") == ["app/openmpi"]
    assert completed("run", "--junit", "") == []
    assert completed("hosts", "drain", "") == ["here"]
    assert completed("parse", "--format", "hd") == completed("parse", "-f", "hd") == ["hdf5"]
    assert completed("-c", "mpitally.yml", "ser") == ["serve"]
    assert completed("--config", "mpitally.yml", "run", "app/o") == ["app/openmpi"]
    assert completed("log", "") == [] and completed("log", "1", "app/m") == ["app/mpich"]
