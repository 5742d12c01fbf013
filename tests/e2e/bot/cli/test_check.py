"""`mpitally check` says what works, and how to mend what does not."""
import socket

from support.base import free_port, mpitally, need

BUILD = {"app": {"build": "true"}}


def outcomes(site, *args, expect=0):
    report = site.json("check", *args, expect=expect)
    assert report["ok"] == (expect == 0)
    return [f"{each['state']} {each['subject']}: {each['message']}" for each in report["checks"]]


def said(lines, start, words=""):
    return any(line.startswith(start) and words in line for line in lines)


def test_offline_it_lists_the_jobs_and_tries_nothing(site, project):
    site.configure_local(project, {"app": {"matrix": {"mpi": ["a", "b"]}, "build": "true"}})
    assert [job["name"] for job in site.json("check", "--offline")["jobs"]] == ["app/a", "app/b"]
    assert "app/b" in site.cli("check", "--offline").stdout
    assert not site.state.exists()


def test_the_file_is_found_and_its_mistake_is_placed(tmp_path):
    own = {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    for path, env in [("config/mpitally/mpitally.yml", own), ("mpitally.yml", own),
                      ("named.yml", {**own, "MPITALLY_CONFIG": "named.yml"})]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("forge:\n  pol: 5s\n")
        assert mpitally("check", cwd=tmp_path, env=env, expect=2).stderr == (
            f'mpitally: {tmp_path / path}:2:3: unknown key "pol" (did you mean "poll"?)\n')


def test_the_token_the_clone_and_the_host_are_tried_without_a_write(site, github):
    github.configure(site, BUILD)
    (site.path / "token").chmod(0o644)
    lines = outcomes(site)
    assert said(lines, "ok forge", "write access") and said(lines, "ok clone", "/lab/app.git")
    assert said(lines, "ok host local", "sandbox") and said(lines, "warning secret", "chmod 600")
    assert not github.writes() and not list((site.state / "checks").iterdir())
    (site.path / "token").write_text("wrong")
    assert said(outcomes(site, expect=3), "failed forge")


def test_a_silent_clone_is_given_up(site, project):
    project.commit({})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/x"
        site.configure_local(project, {"app": {"build": "true", "sources": {"x": {"clone": url}}}})
        assert said(outcomes(site, "--timeout", 1, expect=3), "failed clone", "no answer within")


def test_each_host_has_its_own_outcome(site, project, sshd):
    project.commit({})
    site.configure_local(project, BUILD, hosts={
        "far": sshd.host(), "unfit": {"preflight": "echo no fabric; false"},
        "down": {**sshd.host(), "ssh_options": ["-p", str(free_port()), *sshd.options]}})
    lines = outcomes(site, expect=3)
    assert said(lines, "ok host far") and said(lines, "failed host unfit", "no fabric")
    assert said(lines, "failed host down", "ssh must log in")


def test_another_mpis_launcher_is_caught_and_each_is_tried_once(site, project):
    need("mpicc.mpich", "mpiexec.mpich", "mpiexec.openmpi")
    project.commit({})
    site.configure_local(project, {"app": {
        "matrix": {"launcher": ["mpich", "openmpi"], "mode": ["debug", "release"]},
        "setup": "export MPICC=mpicc.mpich MPIEXEC=mpiexec.$launcher",
        "suites": {"all": {"programs": "*.x", "ranks": 2}}}})
    good, bad = [line for line in outcomes(site, expect=3) if " launcher: " in line]
    assert good.startswith("ok launcher: app/mpich/debug") and "ran 2 ranks" in good
    assert bad.startswith("failed launcher: app/openmpi/debug") and "another MPI" in bad


def test_it_warns_where_a_job_over_several_nodes_can_read_the_token(site, github, slurm):
    site.env.update(slurm.env)
    github.configure(site, BUILD, top={"hosts": {"cluster": slurm.host("--nodes=2")}})
    assert said(outcomes(site), "warning host cluster",
                f"can read {site.path}/token; jobs over several nodes cannot be sandboxed")
