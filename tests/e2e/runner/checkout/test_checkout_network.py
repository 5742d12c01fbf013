"""Submodules, and where the token and a stranger's .gitmodules may go."""
import json
import shutil
import subprocess

import pytest

from support.base import free_port, mpitally, need
from support.gitserver import SocksHandler, TunnelHandler
from support.site import Project

TOKEN = "t0ken-for-tests"


def link(project, url, commit, path="sub", more=""):
    """Commits a submodule without cloning it."""
    (project.path / path).mkdir(parents=True, exist_ok=True)
    project.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return project.commit({".gitmodules": f'[submodule "s"]\npath = {path}\nurl = {url}\n{more}'})


@pytest.fixture
def library(tmp_path):
    made = Project(tmp_path / "lib")
    made.head = made.commit({"lib.c": "1"})
    return made


@pytest.fixture
def forge(project, checkout, git_server):
    project.commit({"a": ""})
    server = git_server(token=TOKEN)
    checkout.remote.update(clone=server.url + "/app", token=TOKEN, token_url=server.url)
    return server


@pytest.fixture
def certificate(tmp_path):
    """For localhost, from a CA of its own in ca.pem."""
    need("openssl")
    new = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec", "-pkeyopt",
           "ec_paramgen_curve:prime256v1"]
    for options in (["-subj", "/CN=Lab CA", "-keyout", "ca.key", "-out", "ca.pem"],
                    ["-subj", "/CN=localhost", "-keyout", "host.key", "-out", "host.pem", "-CA",
                     "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=DNS:localhost",
                     "-addext", "basicConstraints=CA:FALSE"]):
        subprocess.run(new + options, cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "host.pem", tmp_path / "host.key"


def test_the_token_is_a_password_and_is_never_written(forge, checkout, tmp_path):
    assert checkout.lay() == {}
    assert f"x-access-token:{TOKEN}" in {login for _, login in forge.requests}
    assert not [path for path in tmp_path.rglob("*")
                if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_failures_say_whether_to_try_again(forge, checkout):
    def failure(**fields):
        answer = checkout.pin(**fields)
        assert not answer["code_fault"] and TOKEN not in answer["error"]
        return answer["error"], answer["transient"]

    for fields, words, transient in [
            ({"token": "wrong"}, "the token was refused", False),
            ({"token": None}, "no token for that host", False),
            ({"clone": forge.url + "/absent"}, "404", False),
            ({"head_ref": "refs/pull/9/head"}, "has no ref", True),
            ({"clone": f"http://127.0.0.1:{free_port()}/app"}, "connect", True)]:
        error, again = failure(**fields)
        assert words in error and again == transient, error
    forge.status = 503
    assert failure()[1]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_follows_no_redirect_to_another_host_or_port(forge, checkout, git_server, host):
    other = git_server(token="another")
    forge.moved["/app"] = f"http://{host}:{other.server_port}/app"
    for forge.token in (TOKEN, None):
        assert "redirect" in checkout.pin()["error"]
    assert not any(login for _, login in other.requests)


def test_a_renamed_repository_is_followed(forge, checkout):
    forge.moved["/old"] = forge.url + "/app"
    assert checkout.lay(clone=forge.url + "/old") == {}


def test_a_ca_file_adds_to_the_systems_authorities(project, checkout, git_server, certificate, tmp_path):
    need("bwrap")
    project.commit({"a": ""})
    system, unrelated = tmp_path / "system", tmp_path / "unrelated.pem"
    system.mkdir()
    shutil.copy(tmp_path / "ca.pem", system / "ca-certificates.crt")
    subprocess.run(["openssl", "rehash", system], check=True)
    subprocess.run(["openssl", "req", "-x509", "-nodes", "-subj", "/CN=Other CA", "-keyout", "/dev/null",
                    "-out", unrelated], check=True, capture_output=True)
    checkout.remote.update(clone=git_server(certificate=certificate).url + "/app", ca_file=unrelated)
    assert "ca_file" in checkout.pin()["error"]

    listed = mpitally("--dev-bind", "/", "/", "--bind", system, "/etc/ssl/certs", checkout.program,
                      "checkout", program="bwrap", input=checkout.request("list"))
    assert "main" in json.loads(listed.stdout)["branches"]


def test_https_needs_the_sites_ca_and_goes_through_its_proxy(project, checkout, git_server,
                                                             certificate, tmp_path):
    project.commit({"a": ""})
    server, proxy = git_server(token=TOKEN, certificate=certificate), git_server(TunnelHandler)
    checkout.remote.update(clone=server.url + "/app", token=TOKEN, token_url=server.url)
    refused = checkout.pin()
    assert "ca_file" in refused["error"] and not refused["transient"] and not server.requests
    assert "cannot use the ca_file" in checkout.pin(ca_file=tmp_path / "absent")["error"]

    checkout.remote["ca_file"] = tmp_path / "ca.pem"
    assert checkout.lay() == {} and not proxy.requests
    assert "certificate" in checkout.pin(
        clone=f"https://127.0.0.1:{server.server_port}/app")["error"]
    for fields, env, used in [({"proxy": proxy.url}, {}, True),
                              ({}, {"https_proxy": proxy.url}, True),
                              ({"proxy": proxy.url}, {"no_proxy": "localhost"}, False)]:
        proxy.requests.clear()
        checkout.env = env
        head = project.commit({})
        assert checkout.pin(**fields)["head"] == head
        assert bool(proxy.requests) == used


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_a_socks_proxy_carries_the_fetch(project, checkout, git_server, certificate, tmp_path, secure):
    project.commit({"a": ""})
    server, proxy = git_server(token=TOKEN, certificate=secure and certificate), git_server(SocksHandler)
    url = server.url.replace("127.0.0.1", "localhost")
    checkout.remote.update(clone=url + "/app", token=TOKEN, token_url=url, ca_file=tmp_path / "ca.pem",
                           proxy=f"socks5h://127.0.0.1:{proxy.server_port}")
    checkout.env = {"no_proxy": "", "NO_PROXY": ""}
    assert checkout.lay() == {}
    assert set(proxy.requests) == {"localhost"}


def test_a_redirect_never_drops_the_encryption(project, checkout, git_server, certificate, tmp_path):
    project.commit({"a": ""})
    secure, plain = git_server(certificate=certificate), git_server()
    secure.moved["/app"] = f"http://localhost:{plain.server_port}/app"
    assert "redirects" in checkout.pin(clone=secure.url + "/app", ca_file=tmp_path / "ca.pem")["error"]
    assert not plain.requests


@pytest.mark.parametrize("over_http", [False, True])
def test_nested_and_relative_submodules_are_mirrored(forge, project, library, checkout, tmp_path,
                                                     over_http):
    inner = Project(tmp_path / "inner")
    link(project, "../lib", link(library, "../inner", inner.commit({"deep.c": ""})), "3rd/lib")
    if not over_http:
        checkout.remote["clone"] = project.path
    assert checkout.lay() == {}
    assert {"3rd/lib/lib.c", "3rd/lib/sub/deep.c"} <= set(checkout.files())
    assert checkout.git("status", "--porcelain") == ""
    status = checkout.git("submodule", "status", "--recursive").splitlines()
    assert len(status) == 2 and not any(line[0] in "+-" for line in status)
    if over_http:
        forge.requests.clear()
        assert checkout.lay() == {}
        assert all(path.startswith("/app/") for path, _ in forge.requests)


@pytest.mark.parametrize("way", ["by hash", "by another ref"])
def test_a_submodule_commit_on_no_branch_is_found(forge, project, library, checkout, way):
    loose = library.git("commit-tree", "-p", "HEAD", "-m", "Loose", "HEAD^{tree}")
    link(project, "../lib", loose)
    missing = checkout.lay()
    assert "submodule sub" in missing["error"] and "was it pushed?" in missing["error"]
    assert missing["code_fault"]
    if way == "by hash":
        library.git("config", "uploadpack.allowAnySHA1InWant", "true")
    else:
        library.git("update-ref", "refs/pull/1/head", loose)
    assert checkout.lay() == {}
    assert checkout.git("-C", "sub", "rev-parse", "HEAD") == loose


def test_a_submodule_elsewhere_needs_leave_and_gets_no_token(forge, project, library, checkout,
                                                             git_server):
    other = git_server(token=TOKEN)
    link(project, other.url + "/lib", library.head)
    refused = checkout.lay()
    assert "submodule_urls" in refused["error"] and refused["code_fault"] and not other.requests
    checkout.remote["submodule_urls"] = [other.url + "/l*"]
    assert "no token for that host" in checkout.lay()["error"]
    other.token, other.status = None, 502
    outage = checkout.lay()
    assert outage["transient"] and not outage["code_fault"]
    other.status = None
    assert checkout.lay() == {}
    assert not any(login for _, login in other.requests)


def test_a_strangers_submodule_reaches_no_folder_or_other_host(forge, project, library, checkout,
                                                               git_server):
    other = git_server()
    there = other.url[len("http://"):]
    checkout.remote["submodule_urls"] = [other.url + "/open/*", "http://*.lab.invalid/*"]
    for url in [library.path, f"file://{library.path}", "lib", f"../../{there}/lib",
                f"../../../../..{library.path}", f"{forge.url}@{there}/lib",
                f"{other.url}/open/../lib", f"{other.url}/open/%2e%2e/lib",
                f"{other.url}/.lab.invalid/lib", "ext::true", "-oProxyCommand=true:x"]:
        link(project, url, library.head)
        answer = checkout.lay()
        assert answer["code_fault"] and "fetch" not in answer["error"], url
    assert not other.requests and "sub/lib.c" not in checkout.files()


def test_a_local_clone_reaches_only_the_folders_beside_it(project, checkout, tmp_path):
    hidden = Project(tmp_path / "home" / "private")
    head = hidden.commit({"secret": ""})
    (tmp_path / "alias").symlink_to(hidden.path)
    checkout.remote["clone"] = project.path
    for url in (hidden.path, "../home/private", "../alias"):
        link(project, url, head)
        assert "not a folder beside the clone" in checkout.lay()["error"]
    assert checkout.lay(submodule_urls=[f"{tmp_path}/alias"]) == {}


def test_gitmodules_cannot_read_other_files(forge, project, library, checkout):
    link(project, "../lib", library.head, more="[include]\npath = ../../other\n")
    assert "includes another file" in checkout.lay()["error"]
    (project.path / ".gitmodules").unlink()
    blob = project.git("rev-parse", "HEAD:a")
    tree = subprocess.run(["git", "mktree"], input=f"120000 blob {blob}\t.gitmodules\n", text=True,
                          cwd=project.path, capture_output=True, check=True).stdout.strip()
    project.git("branch", "link", project.git("commit-tree", "-m", "Link", tree))
    assert "not a plain file" in checkout.lay("link")["error"]


def test_a_submodule_that_is_not_to_be_updated_stays_empty(forge, project, library, checkout):
    link(project, "../absent", library.head, more="update = none\n")
    assert checkout.lay() == {}
    assert checkout.files() == [".gitmodules", "a"]


def test_changes_in_a_working_folders_submodule_are_tested(project, library, checkout):
    project.git("submodule", "-q", "add", "../lib", "sub")
    project.commit({})
    shutil.rmtree(library.path)
    project.write({"sub/lib.c": "edited"})
    assert checkout.lay(source_dir=project.path) == {}
    assert (checkout.tree / "sub/lib.c").read_text() == "edited"
    assert checkout.lay(clone=project.path) == {}
    assert (checkout.tree / "sub/lib.c").read_text() == "1"


def test_an_ssh_address_needs_a_known_host_and_a_key(project, checkout, sshd, tmp_path):
    project.commit({"a": ""})
    keys = tmp_path / "home" / ".ssh"
    keys.mkdir(parents=True)
    checkout.env = {"HOME": str(keys.parent), "SSH_AUTH_SOCK": str(tmp_path / "no-agent")}
    checkout.remote["clone"] = f"ssh://{sshd.user.pw_name}@127.0.0.1:{sshd.port}{project.path}"
    assert "hostkey" in checkout.pin()["error"]
    (keys / "known_hosts").write_text(
        f"[127.0.0.1]:{sshd.port} {(sshd.path / 'host.pub').read_text()}")
    assert "took no key" in checkout.pin()["error"]
    shutil.copy(sshd.path / "id", keys / "id_ed25519")
    assert checkout.lay() == {}


def test_an_ssh_address_takes_an_rsa_key_and_the_users_configuration(project, checkout, sshd, tmp_path):
    project.commit({"a": ""})
    keys = tmp_path / "home" / ".ssh"
    keys.mkdir(parents=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-N", "", "-f", keys / "id_rsa"],
                   check=True)
    shutil.copy(keys / "id_rsa.pub", sshd.path / "id.pub")
    (keys / "known_hosts").write_text(f"[127.0.0.1]:{sshd.port} {(sshd.path / 'host.pub').read_text()}")
    (keys / "config").write_text(
        f"Host forge\nHostName 127.0.0.1\nPort {sshd.port}\nRemoteCommand tmux attach\nRequestTTY force\n")
    checkout.env = {"HOME": str(keys.parent), "SSH_AUTH_SOCK": ""}
    (sshd.home / "it's here").symlink_to(project.path)
    for address in (f"forge:{project.path}", "ssh://forge/~/it's%20here"):
        head = project.commit({})
        assert checkout.pin(clone=address)["head"] == head
    assert "does not appear to be" in checkout.pin(clone="forge:absent")["error"]
    for address in ("forge:--help", "ssh://$(true)@forge/app"):
        assert "is not an https" in checkout.pin(clone=address)["error"]
