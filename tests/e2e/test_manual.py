"""The README and docs/ agree with the tree and the program, and their examples work."""
import functools
import os
import re
import shlex
import subprocess
import textwrap

import pytest
import yaml

from support.base import BUILD, ROOT, mpitally, need

README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^[ >]*(`{3,})(\w*)\n(.*?)^[ >]*\1$", re.M | re.S)
COMMAND = re.compile(r"(?:^|[$(&|:] *|/)mpitally ([a-z]+)([^#|&;)]*)")
JOB = {"build": "make"}
REST_OF_A_SITE = {"forge": {"kind": "github"}, "repos": {"a/b": {"jobs": {"a": JOB}}}, "hosts": {
    "here": {"kind": "local"}, "legacy": {"kind": "jenkins", "url": "https://ci.example.org", "job": "a"}}}
# Where a fragment belongs, by its first key. Any other is of the top level.
SECTIONS = {
    ("ssh_options",): lambda it: {"hosts": {"a": {"kind": "ssh", "address": "a", **it}}},
    ("build", "setup", "suites", "matrix"): lambda it: {"repos": {"a/b": {"jobs": {"a": it}}}},
    ("jobs", "watch", "expected_failures", "allow"):
        lambda it: {"repos": {"a/b": {"jobs": {"ompi/gnu/ucx": JOB}, **it}}},
}
CMAKE_PROJECT = {"CMakeLists.txt": """cmake_minimum_required(VERSION 3.10)
project(sum C)
find_package(MPI REQUIRED)
enable_testing()
add_executable(sum sum.c)
target_link_libraries(sum MPI::MPI_C)
add_test(NAME alone COMMAND ${MPIEXEC_EXECUTABLE} -n 1 $<TARGET_FILE:sum>)
add_test(NAME pair COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:sum>)
""", "sum.c": """#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        puts("sum is 5, expected 6");
    MPI_Finalize();
    return rank == 1;
}
"""}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(text, *languages):
    return [textwrap.dedent(found[3]) for found in FENCE.finditer(text) if found[2] in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall("`([^`]+)`", prose(page))]


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub("`[^`]+`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall("^#+ (.*)", prose(page), re.M)}


@functools.cache
def flags(command):
    listed = mpitally(command, "--help").stdout
    return set(re.findall(r"(?:^  |, )(--?[a-zA-Z][\w-]*)", listed, re.M))


@each_page
def test_every_link_leads_somewhere(page):
    for target in links(page):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), target


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {str(page.relative_to(DOCS)) for page in PAGES if page not in (README, index)} <= set(links(index))


def test_the_readme_is_short():
    assert len(README.read_text().split()) < 600


@each_page
def test_every_page_has_an_example(page):
    assert FENCE.search(page.read_text())


@functools.cache
def sources():
    """The program's text, with neighbouring string literals joined."""
    files = [file for top in ("bot", "runner", "parsers") for file in (ROOT / top).rglob("*.[ch]")]
    return re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))


def test_every_page_that_the_sources_name_exists():
    others = (ROOT / "Makefile").read_text() + (ROOT / "configs/packaging/rules.mk").read_text()
    named = set(re.findall(r"docs/[\w/-]+\.md", sources() + others))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_troubleshooting_has_the_programs_own_messages():
    page = (DOCS / "troubleshooting.md").read_text()
    messages = re.findall("^### `(.*)`$", page, re.M) + re.findall(r"^\| `(\(.*?\))`", page, re.M)
    assert len(messages) > 40
    assert [message for message in messages
            if not re.search("%[a-z]".join(map(re.escape, message.split("..."))), sources())] == []


@each_page
def test_every_source_file_that_is_named_exists(page):
    for span in code_spans(page):
        if re.fullmatch(r"(bot|runner|parsers|include|configs)/[a-z_./-]*", span):
            assert (ROOT / span).exists(), span


@each_page
def test_every_command_line_has_a_real_command_and_real_flags(page):
    lines = "".join(blocks(page.read_text(), "sh", "console")).replace("\\\n", " ").splitlines()
    for line in lines + code_spans(page):
        for command, rest in COMMAND.findall(line.strip()):
            used = re.findall(r"[ \[](--?[a-zA-Z][\w-]*)", rest.split(" -- ")[0])
            assert set(used) <= flags(command), line


def whole_configuration(example):
    first = next(iter(example))
    config = next((place(example) for keys, place in SECTIONS.items() if first in keys), example)
    return {**REST_OF_A_SITE, **config}


@each_page
def test_every_yaml_example_loads(page, tmp_path):
    (tmp_path / "xfail.conf").touch()
    for example in blocks(page.read_text(), "yaml"):
        config = whole_configuration(yaml.safe_load(example))
        (tmp_path / "mpitally.yml").write_text(yaml.safe_dump(config, sort_keys=False))
        done = mpitally("check", "--offline", cwd=tmp_path, expect=None)
        assert done.returncode == 0, example + done.stderr


@pytest.fixture
def type_in(tmp_path):
    """Runs a script as a reader would, in an empty home. The packages are there, and mpitally is built."""
    env = {**os.environ, "HOME": str(tmp_path), "PATH": f"{tmp_path}/.local/bin:{os.environ['PATH']}"}
    env.pop("XDG_STATE_HOME", None)
    (tmp_path / ".gitconfig").write_text("[user]\nname = ci\nemail = ci@example.org\n")
    prepared = f"""sudo() {{ :; }}
        make() {{ [ "$1" != setup ] || shift; command make -o all B={shlex.quote(str(BUILD))} "$@"; }}\n"""
    return lambda script, cwd: subprocess.run(
        ["sh", "-ec", prepared + script], cwd=cwd, env=env, text=True, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600)


def without_what_varies(text):
    for pattern, name in ((r"\d{4}-\S+Z", "DATE"), (r"\b[0-9a-f]{7}\b", "COMMIT"),
                          (r"\b[\d.]+ (ms|s|min)( \d+ s)?\b", "TIME"), (" +", " ")):
        text = re.sub(pattern, name, text)
    return text.strip()


def test_the_tutorial_works_and_shows_real_output(type_in, tmp_path):
    need("cmake", "mpicc")
    tutorial = (DOCS / "tutorial.md").read_text()
    ran = type_in("".join(blocks(tutorial, "sh")), ROOT)
    assert ran.returncode == 0, ran.stdout

    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(tutorial, "console")), re.M)
    assert len(steps) > 10
    for command, shown in steps:
        ran = type_in(command, tmp_path / "ring")
        assert ran.returncode == 0, command + "\n" + ran.stdout
        printed = without_what_varies(ran.stdout.replace(str(tmp_path), "/home/ci"))
        parts = [re.escape(without_what_varies(part)) for part in re.split(r"(?m)^\.\.\.$", shown)]
        assert re.fullmatch(".*".join(parts), printed, re.S), command + "\n" + ran.stdout


def test_the_readme_takes_a_cmake_project_to_the_failing_rank(project, tmp_path, type_in):
    need("cmake", "mpicc")
    project.commit(CMAKE_PROJECT)
    (tmp_path / "my-project").symlink_to(project.path)
    ran = type_in(blocks(README.read_text().split("## On your project")[1], "sh")[0], ROOT)
    assert ran.returncode == 1 and "1 passed · 1 failed" in ran.stdout, ran.stdout
    assert re.search("pair failed .* on rank 1.*\n +sum is 5, expected 6\n +reproduce: ", ran.stdout)
    hint = re.search("log: +(.*)", ran.stdout)[1]
    for command in (hint, hint + " --rank 1"):
        assert "sum is 5, expected 6" in type_in(command, project.path).stdout
