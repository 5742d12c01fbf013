"""The results page in a real browser. The tests that only read share one site."""
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from support.base import BUILD, free_port, need, wait_for
from support.browser import DESKTOP, PHONE
from support.lab import PASS, Lab, fails, fails_once
from support.site import GIT_ENV, Project, Site
from support.web import Web

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
RANK_TWO_FAILS = """#!/bin/sh
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
echo "this is rank $rank"
[ "$rank" != 2 ] || { echo "error: short write"; exit 1; }
"""
FAILS_ON_NODE2 = '#!/bin/sh\n[ "$MPITALLY_HOST" != node2 ] || { echo "error: no fabric"; exit 1; }\n'
PULL_RUN, LATER_RUNS = 4, 55
# For each table: the rows of run 2, and the columns that hold an id of a copied row.
RUN_TWO = {
    "runs": ("id = 2", ["id"]),
    "jobs": ("run_id = 2", ["id", "run_id", "build_id"]),
    "builds": ("job_id IN (SELECT id FROM temp.jobs_2)", ["id", "job_id"]),
    "suite_runs": ("build_id IN (SELECT id FROM temp.builds_2)", ["id", "build_id"]),
    "results": ("suite_run_id IN (SELECT id FROM temp.suite_runs_2)", ["suite_run_id"]),
    "findings": ("job_id IN (SELECT id FROM temp.jobs_2)", ["job_id", "suite_run_id"]),
}


def repeat_run_two(site):
    """As though later commits had the same results. Really running them would take a minute."""
    with closing(sqlite3.connect(site.state / "mpitally.db")) as db, db:
        for table, (rows, _) in RUN_TWO.items():
            db.execute(f"CREATE TEMP TABLE {table}_2 AS SELECT * FROM {table} WHERE {rows}")
        for _ in range(LATER_RUNS):
            db.execute("UPDATE runs_2 SET head = lower(hex(randomblob(20)))")
            for table, (_, ids) in RUN_TWO.items():
                db.execute(f"UPDATE {table}_2 SET " + ", ".join(f"{id} = {id} + 100" for id in ids))
                db.execute(f"INSERT INTO {table} SELECT * FROM {table}_2")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Runs 1 and 2 are of lab/lib's main, where coll.t breaks on node2; run 3 bisects that. Run 4 is a
    pull request of lab/app, which has a coll.t too. Both repositories have a flaky port.t."""
    need("mpiexec")
    path = tmp_path_factory.mktemp("shared")
    with closing(Site(path / "site")) as site:
        app, lib = Project(path / "app"), Project(path / "lib")
        lab, web = Lab(site, app, path / "lab"), Web(site)
        programs = {"all": {"programs": "*.t"}}
        site.configure(forge={"kind": "local"}, hosts={"node1": lab.host(), "node2": lab.host()}, repos={
            "lab/lib": {"clone": str(lib.path), "watch": ["main"], "retries": 1, "race_tries": 2,
                        "jobs": {"gcc": {"hosts": ["node1"], "suites": programs},
                                 "clang": {"hosts": ["node2"], "suites": programs}}},
            "lab/app": {"clone": str(app.path), "retries": 1, "race_tries": 2, "jobs": {"app": {
                "hosts": ["node1"], "build": "[ ! -e large ] || seq -f %099g 60000",
                "suites": {**programs, "io": {"programs": "*.x", "ranks": [3]}}}}}})
        app.commit({"coll.t": PASS, "port.t": PASS, "write.x": PASS, "quiet.x": PASS})
        lib.commit({"coll.t": PASS, "port.t": fails_once("lib")})
        site.serve_until_idle()
        web.broken_at = lib.commit({"coll.t": FAILS_ON_NODE2})
        site.serve_until_idle()
        app.commit({"write.x": RANK_TWO_FAILS, "port.t": fails_once("app"), "large": "",
                    f"{MARKUP}.t": f"#!/bin/sh\ncat <<'E'\nerror: </pre>{MARKUP}\nE\nexit 1\n"},
                   branch="work")
        site.cli("comment", "--repo", "lab/app", "work", "bot:retest")
        site.serve_until_idle()
        repeat_run_two(site)
        del site.config["repos"]["lab/lib"]["watch"]
        web.start()
        yield web


def test_a_red_run_leads_to_each_failure_and_each_ranks_output(shared, browser):
    browser.open(shared.url("/?before=5"))
    assert "2 new failures" in browser.text("#runs")
    browser.click(f"Run {PULL_RUN}")
    browser.picture("run")
    assert browser.text("h1") == f"Run {PULL_RUN}: 2 new failures"
    assert "on rank 2" in browser.text("#failures") and browser.texts(".logs .bad") == ["rank 2"]
    assert {"write.x new np 3", "quiet.x ✓ np 3"} <= set(browser.texts(".grid tr"))
    paper, ink = browser.brightness("dark")
    assert paper < 50 and ink > 200
    paper, ink = browser.brightness("light")
    assert paper > 200 and ink < 50
    assert browser.script("return performance.getEntriesByType('resource')") == []
    browser.click("rank 2")
    assert browser.text().splitlines() == ["this is rank 2", "error: short write"]

    browser.open(shared.url(f"/runs/{PULL_RUN}"))
    browser.click("write.x")
    assert "short write" in browser.text("article.bad")
    browser.open(shared.url(f"/runs/{PULL_RUN}"))
    browser.submit("#tests input", " QUIET ")
    assert browser.texts(".grid code") == ["quiet.x"]
    browser.leave(browser.find(".grid .mark")[0].click)
    assert "rank 0" not in browser.text() and "has other tests too" in browser.text("article.good")

    browser.open(shared.url("/runs/2"))
    assert browser.texts("#failures h3") == ["failed coll.t"]
    assert "unknown" not in browser.text(".grid") + shared.site.cli("status", 2).stdout


def test_one_link_saves_a_whole_log_or_the_junit(shared, browser):
    browser.open(shared.url(f"/runs/{PULL_RUN}"))
    log = browser.save("whole log", f"lab-app-run-{PULL_RUN}.log")
    assert log == shared.site.cli("log", PULL_RUN, "--all").stdout
    assert "".join(f"{number:099}\n" for number in range(1, 60001)) in log
    assert "==> app on node1: io at 3 ranks, try 2 <==" in log and "short write" in log
    assert re.search(r"==> app on node1, base \w{7}: build", log)
    junit = ElementTree.fromstring(browser.save("JUnit", f"lab-app-run-{PULL_RUN}-junit.xml"))
    assert len(list(junit.iter("testcase"))) == 5

    browser.leave(browser.find("#jobs a")[0].click)
    assert browser.save("whole log", f"lab-app-run-{PULL_RUN}-app.log") == log
    browser.leave(browser.find(".logs a")[0].click)
    build = re.search(r"/logs/(\d+)/0", browser.driver.current_url)[1]
    assert browser.save("Save all", f"run-{PULL_RUN}-build-{build}-step-0.log").count("\n") == 60000


def test_history_says_since_when_and_where_a_test_fails_in_each_repository(shared, browser):
    since = rf"Fails on main since {shared.broken_at[:7]} \(\d+-\d+-\d+, run 2\), on node2, in clang\."
    browser.open(shared.url("/"))
    browser.submit("header input", "  COLL ")
    assert browser.texts("h2") == ["lab/app", "lab/lib"]
    browser.click("lab/lib")
    browser.picture("history")
    assert re.match(since + r" Before that it passed at .*It passes on node1", browser.text("article"))
    assert [row.split(" failed ")[0] for row in browser.texts("#by-hosts tbody tr")] == \
        ["node2 main", "node1 main"]
    assert browser.tab_to("#list a") < 20

    seen = browser.texts("#list tbody tr")
    while browser.find("[rel=next]"):
        browser.click("Older results")
        seen += browser.texts("#list tbody tr")
    assert len(seen) == len(set(seen)) == 2 * (2 + LATER_RUNS) and "unknown" not in "".join(seen)
    browser.click("See the first failure")
    assert "no fabric" in browser.text("article:target") and "Run 2" in browser.text()

    browser.open(shared.url("/test?name=write.x"))
    assert len(browser.texts("#by-hosts tbody tr")) == 2
    browser.submit("[name=branch]", "main")
    assert browser.texts("#by-hosts tbody tr") == ["node1 main failed 0 of 1"]

    def history(*args):
        return shared.site.json("history", *args)
    assert re.search(since, shared.site.cli("history", "coll.t").stdout)
    assert [(each["repo"], len(each["breaks"])) for each in history("coll.t")["repos"]] == \
        [("lab/app", 0), ("lab/lib", 1)]
    assert history("write.x", "--branch", "main")["failures"] == 0
    assert history("write.x", "--branch", "main", "--pulls")["failures"] == 2


def test_a_bisection_does_not_call_the_broken_commit_passed(shared, browser):
    browser.open(shared.url("/?before=4"))
    assert browser.texts("#runs tbody tr")[0].startswith("Run 3 bisected")
    for link in "Run 3", "clang":
        browser.click(link)
        assert "bisected" in browser.text("h1") and "first fails at" in browser.text()
        assert "passed" not in browser.text("h1") and "no named tests" not in browser.text()


def test_a_flake_leads_to_its_try_and_a_search_finds_pull_requests(shared, browser):
    browser.open(shared.url("/flaky"))
    assert browser.texts("tbody td:first-child") == ["port.t lab/app", "port.t lab/lib"]
    browser.click("Failing try in run 1")
    assert "port is busy" in browser.text("article:target")
    browser.click("History")
    browser.click("Last failure, in run 1")
    assert "port is busy" in browser.text("article:target")

    assert browser.find("header input:invalid"), "an empty search must not be sent"
    head = shared.site.status(PULL_RUN)["head"]
    for text in "#1", " 1 ", "WOR", head[:8]:
        browser.open(shared.url("/flaky"))
        browser.submit("header input", text)
        assert browser.texts("#runs td:first-child") == [f"Run {PULL_RUN}"], text


def test_every_page_fits_a_phone_and_keeps_everybodys_text_as_text(shared, browser, tmp_path):
    run = f"/runs/{PULL_RUN}"
    result = next(row["results"][0]["path"] for row in shared.json(f"{run}/grid.json")["tests"]
                  if MARKUP in row["test"])
    log = shared.json(f"/{result}.json")["tries"][0]["logs"][0]["path"]
    shared.site.cli("status", PULL_RUN, "--html", tmp_path / "run.html")
    with_markup = [shared.url(path) for path in (
        run, f"{run}?q={quote(MARKUP)}", f"/{result}", f"/{log}", "/test?name=onerror")]
    others = [shared.url(path) for path in (
        "/", "/runs/2", "/flaky", "/test?name=coll.t&repo=lab/lib", "/" + result.split("/tests")[0])]

    browser.resize(PHONE)
    for number, url in enumerate(others + with_markup + [(tmp_path / "run.html").as_uri()]):
        browser.open(url)
        browser.picture(f"phone-{number}")
        assert browser.script("return innerWidth") == PHONE and not browser.out_of_sight(), url
        assert (url in others or MARKUP in browser.text()) and not browser.find("img"), url
    assert "failed and then passed" in browser.text(".key")
    assert not browser.find("[href]:not(link), [src], script, form, button")
    next(each for each in browser.find("summary") if each.text == "rank 0").click()
    assert "this is rank 0" in browser.text(".logs")
    policy = shared.request(run).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_progress_from_ssh_and_slurm_is_live_and_leaves_the_keyboard_alone(sshd, slurm, remote, web,
                                                                           browser):
    remote.site.env.update(slurm.env)
    agent = str(BUILD / "mpitally-agent")
    suites = {"first": {"programs": "a.t"}, "second": {"programs": "*.t"}}
    remote.configure({"far": sshd.host(agent=agent), "hpc": slurm.host(agent=agent)},
                     {name: {"hosts": [name], "record": False, "suites": suites}
                      for name in ("far", "hpc")},
                     {"a.t": PASS, "b.t": fails(), "c.t": f"#!/bin/sh\n{remote.hold}\n", "d.t": PASS})
    web.start()
    browser.open(web.url("/"))
    browser.tab_to("header input")
    remote.site.cli("comment", "fix", "bot:retest")
    progress = "running second · 2 of 4 · 1 passed · 1 failed · now c.t"
    wait_for(lambda: browser.text("#queue").count(progress) == 2, "both hosts' progress")
    assert browser.text("#queue").count("In suites that have ended: 1 passed") == 2
    browser.tab_to("#queue a")
    before = browser.text("#queue")
    wait_for(lambda: browser.text("#queue") != before, "the page to refresh")
    browser.leave(lambda: browser.press("ENTER"))

    wait_for(lambda: browser.text("#jobs").count("b.t failed (provisional)") == 2, "the failures")
    assert [bar.get_attribute("value") for bar in browser.find("progress")] == ["2", "2"]
    for width in PHONE, DESKTOP:
        browser.resize(width)
        browser.picture(f"running-{width}")
        assert not browser.out_of_sight()
    browser.find("#tests input")[0].send_keys("half a wo")
    remote.release()
    wait_for(lambda: not browser.find("[data-live]"), "the run to end")
    assert browser.text("h1") == "Run 1: 1 failure" and "d.t" in browser.text(".grid")
    assert browser.driver.title.startswith("Run 1 failed")
    assert browser.script("return document.activeElement.value") == "half a wo"

    browser.open(web.url("/"))
    remote.finish()
    wait_for(lambda: browser.find("#stale")[0].is_displayed(), "the warning")


def test_gitea_and_the_page_link_to_each_other_and_a_copied_script_runs_in_a_clone(
        gitea, site, web, browser, tmp_path):
    repo = "maintainer/page"
    clone = gitea.api("POST", "/user/repos", name="page", auto_init=True,
                      default_branch="main")["clone_url"]
    gitea.api("PUT", f"/repos/{repo}/collaborators/bot", permission="admin")
    subprocess.run(["git", "clone", "-q", clone, tmp_path / "clone"], check=True)
    gitea.add_file(repo, "size", "10", branch="main", new_branch="fix")
    gitea.add_file(repo, "wanted", "100", branch="main")
    gitea.configure(site, repo, {"app": {
        "matrix": {"unit": ["bytes"]}, "env": {"API_TOKEN": "s3cret"}, "record": False,
        "automatic": False, "build": "cat size wanted >built || cat wanted wanted >built",
        "suites": {"check": {"format": "exit", "run": 'echo "error: $(cat built) $unit"; [ ! -e size ]'}}}},
        retries=0)
    address = f"127.0.0.1:{free_port()}"
    web.start(listen=address, public_url=f"http://{address}")
    pull = gitea.api("POST", f"/repos/{repo}/pulls", head="fix", base="main", title=MARKUP)
    wait_for(lambda: site.cli("start", "--pr", 1, "app", expect=None).returncode == 0, "the poll")
    wait_for(lambda: any("1 new failure\n" in each["body"]
                         for each in gitea.api("GET", f"/repos/{repo}/issues/1/comments")), "the answer")

    browser.open(pull["html_url"])
    in_comment = browser.script("return document.querySelector('.markup details pre').textContent")
    browser.leave(browser.find(f".markup a[href^='{web.url()}']")[0].click)
    assert "1 new failure" in browser.text("h1") and f"#1 {MARKUP}" in browser.text("#summary")
    browser.find(".reproduce summary")[0].click()
    browser.find(".copy")[0].click()
    wait_for(lambda: browser.texts(".copy")[0] == "Copied", "the copy")
    browser.picture("reproduce")
    script = browser.paste()
    assert script.strip() == in_comment.strip() and "s3cret" not in script
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path / "clone", text=True,
                          capture_output=True, env={**os.environ, **GIT_ENV})
    assert done.returncode == 1 and "error: 10100 bytes" in done.stdout, done.stderr

    browser.submit("header input", "@Maintainer")
    browser.click("#1")
    assert browser.driver.current_url == pull["html_url"] and MARKUP in browser.text("h1")
