"""The results page over plain HTTP: its documents, its limits, and how the daemon runs it."""
import hashlib
import hmac
import html
import re
import shutil
import signal
import socket
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

from support.base import ROOT, free_port, wait_for
from support.lab import PASS, PROGRAMS, fails, fails_once


def import_tests(site, job, cases, sha):
    """cases maps a name to "", "failure" or "skipped"."""
    suite = ElementTree.Element("testsuite", name="all")
    for name, result in cases.items():
        case = ElementTree.SubElement(suite, "testcase", classname="io", name=name, time="0.5")
        if result:
            ElementTree.SubElement(case, result, message=f"{name} went wrong")
    ElementTree.ElementTree(suite).write(site.path / "import.xml")
    site.cli("import", "--pr", 1, "--sha", sha, "--job", job, site.path / "import.xml", expect=None)


def walk(web, query=""):
    """The names on every page of run 1's grid."""
    names, query = [], f"?{query}"
    while query:
        page = web.json(f"/runs/1/grid.json{query}")
        assert len(page["tests"]) <= 100
        names += [row["test"] for row in page["tests"]]
        query = page["next"]
    return names


@pytest.fixture
def idle(lab, web):
    lab.branch({"a.t": PASS}, {"b.t": PASS})
    lab.configure()
    return web


def test_the_documents_agree_with_the_command_line(lab, site, web):
    lab.branch({"a.t": PASS, "b.t": PASS, "c.t": fails_once()}, {"b.t": fails()})
    lab.configure()
    run = lab.ask()
    web.start()

    assert web.json("/runs/1.json") == run
    assert web.json("/index.json")["runs"] == site.status()["runs"]
    assert web.json("/index.json?before=1")["runs"] == []
    assert web.json("/test.json?name=b.t") == site.json("history", "b.t")
    assert [test["test"] for test in web.json("/flaky.json")["tests"]] == ["c.t"]
    cases = {case.get("name"): case.find("failure") is not None
             for case in ElementTree.fromstring(web.get("/runs/1/junit.xml")).iter("testcase")}
    assert cases == {"a.t": False, "b.t": True, "c.t": False}

    rows = web.json("/runs/1/grid.json")["tests"]
    assert [(row["test"], row["results"][0]["verdict"]) for row in rows] == \
        [("b.t", "new"), ("c.t", "flaky"), ("a.t", None)]
    tries = web.json(f"/{rows[0]['results'][0]['path']}.json")["tries"]
    assert [(each["side"], each["result"]["status"]) for each in tries] == \
        [("head", "failed")] * 10 + [("base", "passed")]
    assert "size is 10" in web.get("/" + tries[0]["logs"][0]["path"])

    metrics = web.get("/metrics").splitlines()
    assert {'mpitally_runs{repo="lab/app",state="failed"} 1', "mpitally_jobs_queued 0",
            'mpitally_host_slots{host="here"} 1', 'mpitally_recent_failures{verdict="new"} 1',
            "mpitally_scheduler_failing 0"} <= set(metrics)
    for line in metrics:
        assert re.fullmatch(r'# (HELP|TYPE) mpitally_\w+ .+|mpitally_\w+({(\w+="[^"]*",?)+})? [\d.]+',
                            line)
    assert web.get("/healthz") == "ok\n"
    assert not list(site.state.glob("page.*"))


def test_pages_of_the_grid_hold_every_test_once_with_failures_first(lab, site, web):
    head = lab.branch({"a.t": PASS}, {"b.t": PASS})
    lab.configure({**PROGRAMS, "automatic": False})
    site.cli("comment", "work", "hello")
    site.serve_until_idle()
    cases = {f"case_{i}": "failure" if i % 7 == 3 else "skipped" if i % 5 == 0 else ""
             for i in range(1000)}
    import_tests(site, "other", cases, head)
    web.start()

    def having(*results):
        return [f"io.{name}" for name, result in cases.items() if result in results]

    everything = having("failure") + having("", "skipped")
    assert walk(web) == everything
    assert walk(web, "show=failed") == having("failure")
    assert walk(web, "show=skipped") == having("skipped")
    assert walk(web, "q=CASE_1") == [name for name in everything if "case_1" in name]
    assert walk(web, "q=case&show=skipped") == having("skipped")
    assert walk(web, "q=%25") == walk(web, "q=c_se") == []
    assert "Only the first 100" in web.get("/test?name=case")


def test_the_grid_joins_jobs_whose_tests_differ(lab, web):
    lab.branch({"a.t": PASS}, {"tap": '#!/bin/sh\necho 1..150\nfor i in $(seq 150); do\n'
                                      'echo "ok $i - t$((i * step))"; done\n'})
    lab.configure({"matrix": {"step": ["2", "3"]}, "suites": {"s": {"run": "./tap"}}})
    lab.ask()
    web.start()

    assert sorted(walk(web)) == sorted({f"t{i * step}" for i in range(1, 151) for step in (2, 3)})
    jobs = {row["test"]: [result["job"] for result in row["results"]]
            for row in web.json("/runs/1/grid.json")["tests"]}
    assert (jobs["t4"], jobs["t6"]) == (["app/2"], ["app/2", "app/3"])


def test_logs_and_artifacts_are_plain_text_a_window_at_a_time(lab, web):
    lab.branch({"a.t": PASS}, {"README": "x"})
    lab.configure({"build": r"printf '<b>first\033[31m\377\n'; seq 500000; mkdir out;"
                            " echo '<b>kept' >out/x.html; exit 1",
                   "artifacts": ["out/*"]}, compare_base=False)
    lab.ask()
    web.start()
    job = web.json("/runs/1/jobs/1.json")
    path = "/" + job["tries"][0]["logs"][0]["path"]

    tail = web.request(path)
    assert tail.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert tail.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in tail.headers["Content-Security-Policy"]
    assert tail.text.startswith("[from byte") and "\n500000\n" in tail.text
    assert len(tail.text) < 2.001 * 2**20
    head = web.get(path + "?from=0")
    assert "<b>first\ufffd\n1\n" in head and "from=2097152" in head[-100:]

    artifact = web.request("/" + job["artifacts"]["out/x.html"])
    assert (artifact.text, artifact.headers["Content-Type"][:10]) == ("<b>kept\n", "text/plain")
    web.get("/runs/1/jobs/1/artifact?name=../../../../mpitally.db", 404)
    web.get(path + "?log=../../../../../../serve", 404)
    kept = next(lab.site.state.glob("runs/1/**/x.html"))
    kept.unlink()
    kept.symlink_to(lab.site.file)
    assert "regular file" in web.get("/" + job["artifacts"]["out/x.html"], 404)


def test_a_failed_build_has_a_plain_heading_and_its_logs_do_not_vanish_without_a_word(lab, site, web):
    lab.branch({"a.t": PASS}, {"README": "x"})
    lab.configure({"build": "echo 'error: no compiler'; exit 1"}, compare_base=False)
    lab.ask()
    web.start()
    test = web.json("/runs/1/grid.json")["tests"][0]["results"][0]["path"]
    pages = ["/runs/1", "/runs/1/jobs/1", f"/{test}", "/runs/1/log.txt"]
    assert "<h1>Run 1: the build fails</h1>" in web.get("/runs/1")
    assert not any("removed by" in web.get(page) for page in pages)

    shutil.rmtree(site.state / "runs")
    assert all("removed by" in web.get(page) for page in pages)
    assert "no compiler" in web.get("/runs/1")


def test_bad_requests_are_told_what_is_wrong(idle, lab):
    lab.ask()
    idle.start()
    for path, status, words in [
            ("/runs/2", 404, "no run 2"), ("/runs/2/junit.xml", 404, "no run 2"),
            ("/runs/2.json", 404, '{"error"'), ("/runs/" + "9" * 30, 404, "no such page"),
            ("/runs/1/jobs/7", 404, "no such job"), ("/runs/1/jobs/1/tests/99", 404, "no such test"),
            ("/runs/1/logs/1/9", 404, "no such log"), ("/runs/1?after=-1", 400, "whole number"),
            ("/runs/1/jobs/7/log.txt", 404, "no such job"), ("/runs/2/log.txt", 404, "no run 2"),
            ("/test?name=a.t&repo=x", 400, "no repository"), ("/test?name=+", 400, "name"),
            ("/runs/1?show=x", 400, "show takes"), ("/test", 400, "name"),
            ("/test?name=%ff%3Cb%3E", 404, "\ufffd&lt;b&gt;"), ("/../mpitally.yml", 404, "no such")]:
        assert words in idle.get(path, status), path
    assert idle.request("/runs/1", "DELETE").headers["Allow"] == "GET, HEAD"
    assert idle.request("/runs/1", "HEAD").status == 200
    assert idle.request("/webhook", "POST", b"{}").status == 404


def test_on_loopback_only_known_host_names_are_answered(idle):
    idle.start(public_url="https://ci.example.org/mpi")
    for host, status in [("localhost:9", 200), ("[::1]:9", 200), ("CI.example.org", 200),
                         ("other.example.org", 421)]:
        assert idle.request("/healthz", headers={"Host": host}).status == status


def test_links_work_under_a_prefix_whether_or_not_the_proxy_removes_it(idle, lab):
    idle.configure(public_url="https://ci.example.org/test")
    lab.ask()
    lab.site.start()

    assert "https://ci.example.org/test/runs/1" in lab.summary()
    for path in "/", "/runs/1", "/runs/1/jobs/1", "/test?name=a.t", "/flaky":
        for page in idle.get(path), idle.get("/test" + path):
            links = re.findall(r'(?:href|action|src)="([^"]*)"', page)
            assert len(links) > 4
            assert all(re.match(r"\.\.?/|[#?]|data:,$", html.unescape(link)) for link in links)
    lab.site.stop()
    idle.start(public_url="https://ci.example.org/mpi")
    assert idle.request("/mpi").headers["Location"] == "/mpi/"


def test_a_port_in_use_is_an_error_at_the_start_and_survivable_on_a_reload(idle, site):
    def reload(address):
        before = site.logged().count("reloaded")
        idle.configure(listen=address)
        site.daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: site.logged().count("reloaded") > before, "the reload")

    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        idle.configure(listen=address)
        assert f"cannot listen on {address}: Address already in use" in \
            site.serve_until_idle(expect=3).stderr
        idle.start()
        reload(address)
        assert "the results page stays as it was" in site.logged()
        assert idle.get("/healthz") == "ok\n"

    port = free_port()
    reload(f"127.0.0.1:{port}")
    assert (idle.port, idle.get("/healthz")) == (port, "ok\n")
    reload(None)
    with pytest.raises(ConnectionRefusedError):
        idle.get("/healthz")
    assert site.stop() == 0


def test_only_a_signed_webhook_wakes_the_poller(github, site, web):
    github.attach(site, {"app": {"build": "true", "automatic": False}})
    (site.path / "secret").write_text("s3cret\n")
    site.config["forge"].update(poll="1h", webhook_secret_file="secret")
    web.start()
    wait_for(lambda: site.status()["daemon"]["poll"]["last_ms"], "the first poll")
    polled = site.status()["daemon"]["poll"]["last_ms"]

    def deliver(body, secret):
        digest = hmac.new(secret, body, hashlib.sha256).hexdigest()
        return web.request("/webhook", "POST", body,
                           {"X-Hub-Signature-256": f"sha256={digest}"}).status

    assert deliver(b"{}", b"wrong") == web.request("/webhook", "POST", b"{}").status == 403
    assert web.request("/webhook").status == 405
    assert web.request("/webhook", "POST", None, {"Content-Length": 2**20 + 1}).status == 413
    with pytest.raises(ConnectionError):
        web.request("/webhook", "POST", iter([b"x" * 2**20] * 2))
    assert site.status()["daemon"]["poll"]["last_ms"] == polled

    assert deliver(b"\0" * 2**20, b"s3cret") == 202
    wait_for(lambda: site.status()["daemon"]["poll"]["last_ms"] != polled, "another poll")


def test_health_follows_the_scheduler(idle, site):
    idle.start()
    with closing(sqlite3.connect(site.state / "mpitally.db", timeout=120)) as db, db:
        db.execute("INSERT OR REPLACE INTO meta VALUES ('daemon.error', 'the disk is <full>')")
    assert idle.get("/healthz", 503) == "the disk is <full>\n"
    assert "mpitally_scheduler_failing 1\n" in idle.get("/metrics")
    assert "the disk is &lt;full&gt;" in idle.get("/")


def test_the_manual_lists_the_metrics_that_there_are(idle):
    idle.start()
    table = (ROOT / "docs/admin/monitoring.md").read_text().split("## Metrics")[1].split("##")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
    assert sorted(listed) == sorted(re.findall(r"# TYPE mpitally_(\w+)", idle.get("/metrics")))


def test_html_needs_one_run(idle, site):
    assert "give RUN or --pr" in site.cli("status", "--html", "x.html", expect=2).stderr
    assert "no run 4" in site.cli("status", 4, "--html", site.path / "x.html", expect=2).stderr
    assert not (site.path / "x.html").exists()
