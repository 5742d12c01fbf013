"""The results page in headless Chromium. Set MPITALLY_SCREENSHOTS to a folder to keep pictures."""
import os
import shutil
from pathlib import Path

import pytest

from support.base import need, wait_for
from support.lab import GATE, PASS, fails

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
RANK_TWO_FAILS = """#!/bin/sh
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
echo "this is rank $rank"
[ "$rank" != 2 ] || { echo "error: short write"; exit 1; }
"""


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def text(browser, selector="body"):
    """In one call, because a live page may replace an element between two."""
    return browser.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''",
                                  selector)


def click(browser, words):
    before = browser.current_url
    browser.execute_script("[...document.links].find(a => a.innerText == arguments[0]).click()",
                           words)
    wait_for(lambda: browser.current_url != before and text(browser), f"the page behind {words}")


def picture(browser, name):
    if folder := os.environ.get("MPITALLY_SCREENSHOTS"):
        browser.save_screenshot(str(Path(folder) / f"{name}.png"))


def brightness(browser, scheme):
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    picture(browser, f"run-{scheme}")
    return browser.execute_script("""
        const style = getComputedStyle(document.body);
        return [style.backgroundColor, style.color].map(colour => +colour.match(/\\d+/)[0]);""")


def test_a_failing_ranks_output_is_two_clicks_from_the_front_page(lab, site, web, browser, tmp_path):
    need("mpiexec")
    lab.branch({"a.t": PASS, "write.t": PASS}, {"write.t": RANK_TWO_FAILS})
    lab.configure({"suites": {"all": {"programs": "*.t", "ranks": [3]}}}, retries=0)
    lab.ask()
    web.start()

    browser.get(web.url("/"))
    assert "1 new failure" in text(browser, "#runs") and "here" in text(browser, "#hosts")
    click(browser, "Run 1")
    assert "on rank 2" in text(browser, "#failures")
    assert [cell.text for cell in find(browser, ".grid td")] == \
        ["write.t", "new np 3", "a.t", "✓ np 3"]
    assert [link.text for link in find(browser, ".logs .bad")] == ["rank 2"]
    paper, ink = brightness(browser, "dark")
    assert paper < 50 and ink > 200
    paper, ink = brightness(browser, "light")
    assert paper > 200 and ink < 50
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    click(browser, "rank 2")
    assert text(browser).splitlines() == ["this is rank 2", "error: short write"]

    browser.get(web.url("/runs/1"))
    find(browser, "#tests input")[0].send_keys("A.T\n")
    wait_for(lambda: "q=" in browser.current_url and find(browser, "footer"), "the filter")
    assert [cell.text for cell in find(browser, ".grid code")] == ["a.t"]
    click(browser, "write.t")
    picture(browser, "test")
    for marks in ".strip a", "svg rect":
        assert [mark.get_attribute("class") for mark in find(browser, marks)] == ["bad", "good"]

    site.stop()
    site.cli("status", 1, "--html", tmp_path / "run.html")
    shutil.rmtree(site.state)
    browser.get((tmp_path / "run.html").as_uri())
    assert not find(browser, "[href]:not(link), [src], script, form")
    assert "this is rank 0" not in find(browser, ".logs")[0].text
    next(each for each in find(browser, "summary") if each.text == "rank 0").click()
    assert "this is rank 0" in find(browser, ".logs")[0].text
    assert brightness(browser, "dark")[0] < 50


def test_a_run_is_live_until_it_ends_and_leaves_typing_alone(lab, site, web, browser):
    lab.branch({"a.t": PASS}, {"b.t": fails()})
    lab.configure({"suites": {"all": {"programs": "*.t"}, "slow": {"run": GATE, "format": "exit"}}},
                  retries=0)
    web.start()
    site.cli("comment", "work", "bot:retest")
    wait_for(lambda: "running slow" in web.get("/") and "b.t" in web.get("/runs/1"), "the job")

    browser.get(web.url("/runs/1"))
    assert "running" in text(browser, "h1")
    picture(browser, "running")
    find(browser, "#tests input")[0].send_keys("half a wo")
    lab.open_gate()
    wait_for(lambda: "1 new failure failed" in text(browser, "h1"), "the page to follow")
    assert browser.title.startswith("Run 1 failed")
    assert find(browser, "#tests input")[0].get_attribute("value") == "half a wo"
    browser.execute_script("document.activeElement.blur()")
    wait_for(lambda: not find(browser, "[data-live]"), "the page to rest")
    assert "slow" in text(browser, ".grid")

    browser.get(web.url("/"))
    site.stop()
    wait_for(lambda: find(browser, "#stale")[0].is_displayed(), "the warning")


def test_everybodys_text_stays_text_on_every_page(lab, site, web, browser, tmp_path):
    lab.project.commit({"a.t": PASS})
    lab.project.commit({f"{MARKUP}.t": f"#!/bin/sh\ncat <<'E'\nerror: </pre>{MARKUP}\nE\nexit 1\n"},
                       branch="work", message=MARKUP)
    lab.configure(retries=0)
    lab.ask()
    web.start()
    site.cli("status", 1, "--html", tmp_path / "run.html")
    result = web.json("/runs/1/grid.json")["tests"][0]["results"][0]["path"]
    browser.get(web.url("/runs/1"))
    history = find(browser, ".grid code a")[0].get_attribute("href")

    for url in [web.url("/runs/1"), web.url(f"/{result}"), history,
                web.url("/runs/1?" + history.split("?")[1].replace("name=", "q=")),
                (tmp_path / "run.html").as_uri()]:
        browser.get(url)
        assert f"{MARKUP}.t" in text(browser) and not find(browser, "img"), url
    policy = web.request("/runs/1").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
