"""From a branch or a working folder to a tree."""
import os
import shutil
import subprocess

import pytest

from support.base import SANITIZED, mpitally
from support.site import Project


@pytest.fixture(params=["folder", "http"])
def served(request, project, checkout, git_server):
    """The project has a main branch, and the checkout reaches it in either way."""
    project.commit({"a": "1\n", "run.sh": "#!/bin/sh\n"})
    checkout.remote["clone"] = (project.path if request.param == "folder"
                                else git_server().url + "/app")


@pytest.fixture
def working(project, checkout):
    project.commit({"a": "1\n", "gone": "", ".gitignore": "*.o\nout/\n"})
    checkout.remote["source_dir"] = project.path


def test_the_head_is_merged_into_the_base_the_same_way_each_time(served, project, checkout):
    first = project.commit({"b": "2\n"}, "fix", "Add b")
    head = project.commit({"b": "3\n"}, "fix", "Mend b\n\nAt length.")
    base = project.commit({"a": "4\n"})
    pinned = checkout.pin("fix", "main")
    assert (pinned["head"], pinned["base"]) == (head, base)
    assert pinned["commits"] == [{"id": first, "subject": "Add b"},
                                 {"id": head, "subject": "Mend b"}]
    shutil.rmtree(checkout.mirrors)
    assert checkout.lay("fix", "main") == {}
    assert checkout.git("log", "-1", "--format=%H %P") == f"{pinned['commit']} {base} {head}"
    assert [(checkout.tree / name).read_text() for name in "ab"] == ["4\n", "3\n"]
    assert os.access(checkout.tree / "run.sh", os.X_OK)

    assert checkout.ask("lay", commit=first, merge_into=base) == {}
    assert [(checkout.tree / name).read_text() for name in "ab"] == ["4\n", "2\n"]


def test_a_conflict_names_its_files(served, project, checkout):
    head = project.commit({"a": "2\n", "run.sh": None, "fine": ""}, "fix")
    base = project.commit({"a": "3\n", "run.sh": "#!/bin/bash\n"})
    pinned = checkout.pin("fix", "main")
    assert pinned["conflicts"] == ["a", "run.sh"] and "commit" not in pinned
    assert checkout.ask("lay", commit=head, merge_into=base) == {"conflicts": ["a", "run.sh"]}


def test_a_changed_rename_among_many_added_files_is_no_conflict(project, checkout):
    text = "".join(f"line {number}\n" for number in range(50))
    project.commit({"old.c": text})
    project.commit({"old.c": None, "new.c": text + "the head's\n",
                    **{f"data/{number}": f"{number}\n" for number in range(1100)}}, "fix")
    project.commit({"old.c": "the base's\n" + text})
    assert checkout.lay("fix", "main", clone=project.path) == {}
    assert (checkout.tree / "new.c").read_text() == f"the base's\n{text}the head's\n"


def test_an_approved_commit_is_used_wherever_its_ref_has_moved(served, project, checkout):
    approved = project.commit({"b": "good\n"}, "fix")
    project.commit({"b": "evil\n"}, "fix")
    assert checkout.pin("fix", "main", head=approved)["commit"] == approved
    assert "has no commit 1111" in checkout.pin("fix", "main", head="1" * 40)["error"]
    assert "whole hash" in checkout.pin("fix", "main", head=approved[:7])["error"]


def test_a_deleted_branch_is_not_taken_from_the_mirror(served, project, checkout):
    project.commit({"b": ""}, "fix")
    assert "commit" in checkout.pin("fix")
    project.git("checkout", "-q", "main")
    project.git("branch", "-qD", "fix")
    assert "has no ref refs/heads/fix" in checkout.pin("fix")["error"]
    assert "has no branch fix" in checkout.pin("main", "fix")["error"]
    head = project.commit({"c": ""}, "fix/again")
    assert checkout.pin("fix/again")["head"] == head


def test_a_pull_requests_ref_is_fetched(served, project, checkout):
    head = project.commit({"b": ""}, "fork")
    project.git("update-ref", "refs/pull/7/head", head)
    project.git("checkout", "-q", "main")
    project.git("branch", "-qD", "fork")
    assert checkout.pin(head_ref="refs/pull/7/head", base="main")["commit"] == head


def test_the_tree_stands_alone_and_shares_no_file_with_the_mirror(served, project, checkout):
    project.git("tag", "-a", "-m", "One", "v1.0")
    project.commit({"b": ""})
    checkout.tree.mkdir(parents=True)
    (checkout.tree / "stale").write_text("")
    assert checkout.lay() == {}
    assert checkout.files() == ["a", "b", "run.sh"]
    assert all(path.stat().st_nlink == 1 for path in checkout.tree.rglob("*") if path.is_file())
    shutil.rmtree(checkout.mirrors)
    assert checkout.git("describe") == project.git("describe")
    assert checkout.git("status", "--porcelain") == ""
    checkout.git("fsck", "--strict")


def test_the_accounts_git_settings_do_not_change_the_tree(served, checkout, tmp_path):
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = true\n")
    checkout.env["HOME"] = str(tmp_path)
    assert checkout.lay() == {}
    assert (checkout.tree / "a").read_bytes() == b"1\n"


def test_branches_are_listed(served, project, checkout):
    fix = project.commit({"b": ""}, "fix/x")
    main = project.commit({"c": ""})
    assert checkout.ask("list") == {"default_branch": "main",
                                    "branches": {"fix/x": fix, "main": main}}


def test_sources_stay_at_their_pinned_commits(served, checkout, tmp_path):
    suite = Project(tmp_path / "suite")
    old = suite.commit({"t": "old"})
    suite.git("tag", "-a", "-m", "One", "v1")
    suite.commit({"t": "pinned"})
    clone = str(checkout.remote["clone"])[:-len("app")] + "suite"
    refs = {"branch": "main", "tag": "v1", "hash": old, "default": "HEAD"}
    sources = [{"name": name, "clone": clone, "ref": ref} for name, ref in refs.items()]
    pinned = checkout.pin(sources=sources)
    suite.commit({"t": "later"})
    assert checkout.ask("lay", commit=pinned["commit"], sources=sources,
                        pinned=pinned["sources"]) == {}
    assert {name: (checkout.sources / name / "t").read_text() for name in refs} == {
        "branch": "pinned", "tag": "old", "hash": "old", "default": "pinned"}
    missing = checkout.pin(sources=[{"name": "s", "clone": clone, "ref": "v9"}])
    assert "source s" in missing["error"] and not missing["code_fault"]


def test_many_fetches_do_not_pile_up_files(served, project, checkout):
    for number in range(26):
        project.commit({f"{number}/{each}": f"{number} {each}" for each in range(15)})
        assert "commit" in checkout.pin()
    assert checkout.lay() == {}
    assert sum(path.is_file() for path in (checkout.tree / ".git/objects").rglob("*")) == 2
    checkout.git("fsck", "--strict")
    project.commit({"last": ""})
    assert checkout.lay() == {}


def test_a_child_killed_at_any_step_leaves_the_mirror_usable(served, project, checkout):
    if not SANITIZED.exists():
        pytest.skip("the build with crash points is absent")
    project.commit({"b/c": "2\n"}, "fix")
    project.commit({"d": "3\n"})
    request = checkout.request("pin", head_ref="refs/heads/fix", base_ref="main")
    for step in range(1, 100):
        shutil.rmtree(checkout.mirrors, ignore_errors=True)
        if step % 2 == 0:
            checkout.pin()
        killed = mpitally("checkout", input=request, program=SANITIZED, expect=None,
                          env={"MPITALLY_CRASH_AT": str(step)})
        assert checkout.lay("fix", "main") == {}
        checkout.git("fsck", "--strict")
        if killed.returncode == 0:
            break
    assert 1 < step < 99


def test_locks_and_half_packs_of_a_killed_child_are_swept(served, project, checkout):
    checkout.pin()
    mirror, = checkout.mirrors.iterdir()
    litter = [mirror / "git/objects/pack" / name for name in ("pack_git2_1", "pack-1.idx")]
    litter += [ref.with_suffix(".lock") for ref in mirror.glob("git/refs/seen/*")]
    for path in [mirror / "busy", *litter]:
        path.write_text("half")
    os.utime(mirror / "lock", (1, 1))
    project.commit({"b": ""})
    assert checkout.lay() == {}
    assert not any(path.exists() for path in litter)
    assert (mirror / "lock").stat().st_mtime > 1


def test_children_that_share_a_mirror_take_turns(served, project, checkout):
    project.commit({"b": ""}, "fix")
    project.commit({"c": ""})
    request = checkout.request("pin", head_ref="refs/heads/fix", base_ref="main")
    children = [subprocess.Popen([checkout.program, "checkout"], stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, text=True) for _ in range(4)]
    for child in children:
        child.stdin.write(request)
        child.stdin.close()
    answer, = {child.stdout.read() for child in children}
    assert [child.wait() for child in children] == [0] * 4 and '"commit"' in answer


@pytest.mark.parametrize("names", [["x", "x"], ["..", "y"], [".GIT", "y"], ["a/b", "y"]])
def test_a_tree_that_git_would_not_make_is_refused(project, checkout, tmp_path, names):
    outside = tmp_path / "outside"
    outside.mkdir()
    project.commit({"target": str(outside)})
    inner, link = (bytes.fromhex(project.git("rev-parse", name))
                   for name in ("HEAD^{tree}", "HEAD:target"))
    (tmp_path / "raw").write_bytes(b"120000 %s\0%s40000 %s\0%s" % (
        names[1].encode(), link, names[0].encode(), inner))
    tree = project.git("hash-object", "-w", "-t", "tree", "--literally", tmp_path / "raw")
    project.git("branch", "evil", project.git("commit-tree", "-m", "Evil", tree))
    answer = checkout.lay("evil", clone=project.path)
    assert "unsafe path" in answer["error"] and answer["code_fault"]
    assert not list(outside.iterdir())


def test_a_clean_working_folder_is_its_own_head(working, project, checkout):
    assert checkout.pin()["head"] == project.git("rev-parse", "HEAD")


def test_a_working_folder_is_taken_as_it_is_and_left_alone(working, project, checkout):
    project.write({"kept.o": "", "out/kept": ""})
    project.git("add", "-f", "kept.o", "out/kept")
    project.write({"a": "2\n", "gone": None, "new/file": "", "x.o": "", "out/x": "",
                   "state/db": "", "token": "secret"})
    (project.path / "link").symlink_to("a")
    os.mkfifo(project.path / "pipe")
    before = {path: path.lstat().st_mtime_ns for path in project.path.rglob("*")}
    assert checkout.lay(exclude_dir=project.path / "state", secrets=[project.path / "token"]) == {}
    assert checkout.files() == [".gitignore", "a", "kept.o", "link", "new/file", "out/kept"]
    assert (checkout.tree / "link").is_symlink() and (checkout.tree / "a").read_text() == "2\n"
    assert before == {path: path.lstat().st_mtime_ns for path in project.path.rglob("*")}


def drop_checksum(project):
    """As index.skipHash does, which older versions of git do not know."""
    index = project.path / ".git/index"
    index.write_bytes(index.read_bytes()[:-20] + bytes(20))


@pytest.mark.parametrize("change", [
    lambda project: project.git("sparse-checkout", "set", "src"),
    lambda project: project.git("sparse-checkout", "set", "--sparse-index", "src"),
    lambda project: (project.git("config", "core.repositoryformatversion", "1"),
                     project.git("sparse-checkout", "set", "src")),
    lambda project: project.git("update-index", "--split-index"),
    lambda project: project.git("update-index", "--index-version", "4"),
    drop_checksum], ids=["sparse", "sparse index", "sparse in format 1", "split", "version 4", "no checksum"])
def test_a_working_folder_may_have_any_kind_of_index(working, project, checkout, change):
    head = project.commit({"src/b": "2\n", "doc/c": "3\n"})
    change(project)
    assert checkout.pin()["commit"] == head
    project.write({"src/b": "edited\n", "src/forced.o": "", "src/ignored.o": "", "gone": None})
    project.git("add", "-f", "src/forced.o")
    change(project)
    assert checkout.lay() == {}
    assert checkout.files() == [".gitignore", "a", "doc/c", "src/b", "src/forced.o"]
    assert (checkout.tree / "src/b").read_text() == "edited\n"


def test_a_sparse_partial_clone_is_tested_with_the_files_that_it_has(project, checkout, tmp_path):
    project.commit({"src/b": "2\n", "doc/c": "3\n"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", "--sparse", f"file://{project.path}", tmp_path / "part")
    project.git("-C", tmp_path / "part", "sparse-checkout", "set", "src")
    assert checkout.lay(source_dir=tmp_path / "part") == {}
    assert checkout.files() == ["src/b"]


def test_a_damaged_index_is_named(working, project, checkout):
    (project.path / ".git/index").write_bytes(b"not an index" * 10)
    answer = checkout.pin()
    assert "cannot read the index" in answer["error"] and not answer["transient"]


def test_a_working_folder_is_merged_into_any_revision(working, project, checkout):
    project.git("branch", "fix")
    base = project.commit({"b": ""})
    project.git("checkout", "-q", "fix")
    project.write({"c": ""})
    assert checkout.pin(base="main~0")["base"] == base
    assert checkout.lay(base="main") == {}
    assert {"b", "c"} <= set(checkout.files())
    assert "has no revision nowhere" in checkout.pin(base="nowhere")["error"]


def test_a_folder_outside_git_keeps_its_ignore_rules(checkout, tmp_path):
    (tmp_path / "plain").mkdir()
    for name, text in {".gitignore": "*.o\n", "a.c": "", "a.o": ""}.items():
        (tmp_path / "plain" / name).write_text(text)
    checkout.remote["source_dir"] = tmp_path / "plain"
    assert checkout.lay() == {}
    assert checkout.files() == [".gitignore", "a.c"]
    assert "not the top of a git repository" in checkout.pin(base="main")["error"]


def test_a_folder_inside_a_repository_follows_its_rules(working, project, checkout):
    project.write({"part/a.c": "", "part/a.o": "", "out/a.o": ""})
    assert checkout.lay(source_dir=project.path / "part") == {}
    assert checkout.files() == ["a.c"]
    assert checkout.lay(source_dir=project.path / "out") == {}
    assert checkout.files() == ["a.o"]


def test_a_shallow_clone_works_as_far_as_its_history_goes(project, checkout, tmp_path):
    for number in range(3):
        project.commit({"a": str(number)})
    head = project.commit({"b": ""}, "fix", "Add b")
    project.commit({"c": ""})
    project.git("clone", "-q", "--depth=1", "--no-single-branch", "-b", "fix",
                f"file://{project.path}", tmp_path / "shallow")
    checkout.remote["source_dir"] = tmp_path / "shallow"
    assert checkout.lay() == {}
    assert checkout.git("log", "--format=%H") == head
    assert "--unshallow" in checkout.pin(base="main")["error"]
    project.git("-C", tmp_path / "shallow", "fetch", "-q", "--deepen=1")
    assert checkout.pin(base="main")["commits"] == [{"id": head, "subject": "Add b"}]
    assert checkout.lay(base="main") == {}
    assert checkout.files() == ["a", "b", "c"]
    checkout.git("fsck")


def test_a_clone_that_is_no_repository_is_named(checkout, tmp_path):
    assert "there is no folder" in checkout.pin(clone=tmp_path / "absent")["error"]
    assert checkout.pin(clone=tmp_path) == {"error": f"{tmp_path} is not a git repository",
                                            "transient": False, "code_fault": False}
