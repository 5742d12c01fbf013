"""make install, make deb, the man pages and completion."""
import os
import subprocess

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
    assert "setup.md (setup.md)" not in pages[1].stdout
    assert not any("\u2010\n" in page.stdout for page in pages)

    make("uninstall", *where)
    assert [path for path in top.rglob("*") if path.is_file()] == []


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
