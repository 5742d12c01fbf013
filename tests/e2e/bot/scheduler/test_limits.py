"""Past each limit the answer names it, within a cap on memory and CPU time.

The limits on tests in a suite and on a step's log are costly to reach: see soak/test_large_limits.py.
"""
import json

import pytest

from support.base import mpitally, wait_for
from support.commands import ON_REQUEST, only_reply, say
from support.usage import cap

MIB = 1 << 20


@pytest.fixture
def parse(site):
    """Takes a log in pieces, so that it can be larger than the cap."""
    def run(*pieces, expect):
        log = site.path / "log"
        with log.open("w") as out:
            out.writelines(pieces)
        done = mpitally("parse", "--json", log, program=site.program, expect=expect)
        log.unlink()
        return done
    cap(site, mib=32)
    return run


def test_the_cap_is_felt(parse):
    assert parse(*(f"ok {n}\n" for n in range(1, 1_000_000)), expect=None).returncode < 0


def test_commands_past_the_fiftieth_are_not_carried_out(github, site):
    github.attach(cap(site), ON_REQUEST)
    issue = github.open_issue()
    say(site, issue, "bot:label:bug\n" * 50 + "bot:label:enhancement\n" * 2900)
    assert issue.labels == ["bug"] and "may hold 50 commands" in only_reply(issue)


def matrix(**sizes):
    axes = {key: [f"v{n}" for n in range(size)] for key, size in sizes.items()}
    return json.dumps({"repos": {"lab/app": {"clone": ".", "jobs": {
        "app": {"matrix": axes, "build": "true"}}}}})


def doubling_aliases():
    return "x-0: &a0 [a, a]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.mark.parametrize("limit, within, past", [
    ("limit of 1 MiB", "site: lab\n".ljust(MIB, "#"), "site: lab\n".ljust(MIB + 1, "#")),
    ("limit of 32 levels", "x-a: " + "[" * 31 + "]" * 31, "x-a: " + "[" * 500_000 + "]" * 500_000),
    ("limit of 100,000 nodes", "x-a: [" + "a," * 99_000 + "a]", doubling_aliases()),
    ("limit of 1,024 jobs", matrix(a=32, b=32), matrix(a=25, b=41)),
    ("65,536", matrix(a=1), matrix(**dict.fromkeys("abcdefghij", 100))),
], ids=["size", "levels", "nodes", "jobs", "combinations"])
def test_a_configuration_is_read_within_a_limit_and_refused_past_it(site, limit, within, past):
    cap(site, mib=64)
    site.file.write_text(within)
    site.cli("hosts")
    site.file.write_text(past)
    assert limit in site.cli("hosts", expect=2).stderr


def test_a_configuration_without_end_is_refused(site):
    site.file.touch()
    with site.file.open("r+") as file:
        file.truncate(1 << 32)
    assert "limit of 1 MiB" in cap(site, mib=32).cli("hosts", expect=2).stderr


def test_a_reply_past_the_limit_only_delays(github, site):
    github.attach(cap(site))
    issue = github.open_issue()
    issue.comment("bot:label:bug")
    github.fail("GET", "/issues/comments$", "huge", times=3)
    site.start()
    wait_for(lambda: issue.labels or site.daemon.poll() is not None, "the label")
    assert issue.labels == ["bug"] and "limit of 32 MiB" in site.logged()


def test_a_line_larger_than_memory_is_passed_over(parse):
    done = parse("1..2\nnot ok 1 - long ", *["x" * MIB] * 64, " # SKIP\nok 2 - next\n", expect=1)
    assert [test["status"] for test in json.loads(done.stdout)["tests"]] == ["failed", "passed"]


def test_output_larger_than_memory_keeps_its_head_and_tail(parse):
    noise = ("# " + "x" * 1021 + "\n") * 1024
    done = parse("1..1\nnot ok 1 - loud\n# first\n", *[noise] * 64, "# last\n", expect=1)
    output = json.loads(done.stdout)["tests"][0]["output"]
    assert len(output) <= 64 * 1024 and "cut" in output
    assert "first" in output[:100] and "last" in output[-100:]


def nested(levels):
    return "<testsuite>" * (levels - 1) + '<testcase name="a"/>' + "</testsuite>" * (levels - 1)


def test_xml_is_read_to_256_levels(parse):
    parse(nested(256), expect=0)
    for levels in 257, 1_000_000:
        assert "limit of 256 levels" in parse(nested(levels), expect=2).stderr


def test_no_entity_is_expanded_and_no_file_is_read(parse, tmp_path):
    (tmp_path / "private").write_text("private words")
    growing = '<!ENTITY e0 "word">' + "".join(
        f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 11))
    for entities in growing, f'<!ENTITY e10 SYSTEM "file://{tmp_path}/private">':
        done = parse(f'<?xml version="1.0"?><!DOCTYPE testsuite [{entities}]><testsuite>'
                     '<testcase name="a"><failure>&e10;</failure></testcase></testsuite>', expect=2)
        assert "entit" in done.stderr and "word" not in done.stdout + done.stderr
