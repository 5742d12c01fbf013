"""bot:override: the failures that stand on a head stop blocking, and no others."""
from support.commands import only_reply, outcomes, say
from support.github import MAINTAINER, STRANGER

GREEN = {"lab": "success", "lab/app": "success"}
RED = {"lab": "failure", "lab/app": "failure"}
OPEN_HOST = {"hosts": {"here": {"kind": "local", "sandbox": False}}}


def jobs(outside):
    """The test "a" fails with a file of the tree, and "b" on a pull request with one outside it."""
    script = ("echo 1..2; test -e broken && printf 'not '; echo ok 1 a;"
              f"test -e broken -a -e {outside} && printf 'not '; echo ok 2 b")
    return {"app": {"suites": {"check": {"run": script, "format": "tap"}}}}


def test_an_override_names_who_and_why_and_lasts_until_a_push(github, site, tmp_path):
    github.attach(site, jobs(tmp_path / "later"), top=OPEN_HOST, retries=0)
    pull = github.open_pull(files={"broken": ""})
    first = pull.head
    site.serve_until_idle()
    say(site, pull, "bot:override mine is fine", by=STRANGER)
    say(site, pull, "bot:override")
    assert pull.statuses() == RED and outcomes(site, pull) == ["ignored", "refused"]

    asked = say(site, pull, "bot:override ask @all about `a` | <b>")
    assert pull.statuses() == GREEN and asked.reactions
    assert pull.history("lab")[-1].description == f"overridden by {MAINTAINER}: ask @all about `a` | <b>"
    assert f"**Overridden** by `{MAINTAINER}`" in pull.summary()
    assert "``ask @all about `a` | <b>``" in pull.summary().replace("`` ", "``").replace("> ``", ">``")
    run = site.status("--pr", pull.number)
    assert (run["current"]["state"], run["jobs"][0]["override_by"]) == ("green", MAINTAINER)

    say(site, pull, "bot:retest")
    assert pull.statuses() == GREEN
    (tmp_path / "later").touch()
    say(site, pull, "bot:retest")
    assert pull.statuses() == RED and "1 new failure" in pull.summary()
    say(site, pull, "bot:override b too")
    assert pull.statuses() == GREEN and "b too" in pull.summary()

    pull.push({"more": ""})
    site.serve_until_idle()
    assert pull.statuses() == RED and "verridden" not in pull.summary()
    github.project.git("reset", "-q", "--hard", first)
    pull.push()
    site.serve_until_idle()
    assert pull.head == first and pull.statuses() == RED


def test_an_override_covers_neither_a_later_head_nor_an_untested_job(github, site, tmp_path):
    github.attach(site, jobs(tmp_path / "never"), retries=0)
    pull = github.open_pull(files={"broken": ""})
    site.serve_until_idle()
    github.advance(5)
    late = pull.comment("bot:override known", hidden=True)
    github.advance(5)
    pull.push({"more": ""})
    site.serve_until_idle()
    late.hidden = False
    site.serve_until_idle()
    assert pull.statuses() == RED and "may have moved" in only_reply(pull)

    conflicting = github.open_pull("other", files={"README": "mine"})
    github.push(files={"README": "theirs"})
    site.serve_until_idle()
    say(site, conflicting, "bot:override never mind")
    assert conflicting.statuses() == RED and "cannot be overridden" in only_reply(conflicting)
