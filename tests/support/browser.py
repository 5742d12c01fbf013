"""Headless Chromium, used as a reader would. MPITALLY_SCREENSHOTS names a folder for pictures."""
import os
import shutil
from pathlib import Path

import pytest

from support.base import need, wait_for

DESKTOP, PHONE = 1280, 390
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync")


class Browser:
    def __init__(self, folder):
        need("chromium", "chromedriver")
        webdriver = pytest.importorskip("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        # Chromium's sandbox does not start as root.
        for flag in FLAGS + (("--no-sandbox",) if os.geteuid() == 0 else ()):
            options.add_argument(flag)
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        options.add_argument(f"--user-data-dir={folder}/profile")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = webdriver.chrome.service.Service(shutil.which("chromedriver"),
                                                   env={**os.environ, "HOME": str(folder)})
        self.driver = webdriver.Chrome(service=service, options=options)
        self.keys = webdriver.Keys
        self.downloads = folder / "downloads"
        self.downloads.mkdir()
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                    {"behavior": "allow", "downloadPath": str(self.downloads)})

    def resize(self, width):
        self.width = width
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width == PHONE})

    def open(self, url):
        self.driver.get(url)

    def script(self, code, *args):
        return self.driver.execute_script(code, *args)

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        """In one call, because a live page may change between two."""
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".map(each => each.innerText.replace(/\\s*\\t\\s*/g, ' ').trim())", selector)

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def leave(self, action):
        """Waits for the page that the action leads to."""
        before = self.driver.current_url
        action()
        wait_for(lambda: self.driver.current_url != before
                 and self.script("return document.readyState") == "complete", "the next page")

    def link(self, words):
        return self.driver.find_element("partial link text", words)

    def click(self, words):
        self.leave(self.link(words).click)

    def submit(self, selector, text):
        self.leave(lambda: self.find(selector)[0].send_keys(text + "\n"))

    def press(self, key):
        self.driver.switch_to.active_element.send_keys(getattr(self.keys, key))

    def tab_to(self, selector):
        """Returns how many presses it took."""
        for presses in range(1, 40):
            self.press("TAB")
            if self.script("return document.activeElement.matches(arguments[0])", selector):
                return presses
        raise AssertionError(f"Tab does not reach {selector}")

    def save(self, words, name):
        self.link(words).click()
        wait_for((self.downloads / name).exists, f"the download {name}")
        return (self.downloads / name).read_text()

    def paste(self):
        """What the clipboard holds."""
        self.script("document.body.appendChild(document.createElement('textarea')).focus()")
        self.find("textarea")[0].send_keys(self.keys.CONTROL, "v")
        return self.find("textarea")[0].get_attribute("value")

    def out_of_sight(self):
        """The links, cells and text that reach past the side of the screen."""
        return self.script("""
            return [...document.querySelectorAll("a, td, pre, p, h1, rect, input, progress")]
                .filter(each => each.getBoundingClientRect().right > arguments[0])
                .map(each => each.outerHTML.slice(0, 200))""", self.width)

    def brightness(self, scheme):
        """Of the paper and of the ink."""
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        return self.script("""
            const style = getComputedStyle(document.body);
            return [style.backgroundColor, style.color].map(colour => +colour.match(/\\d+/)[0]);""")

    def picture(self, name):
        if folder := os.environ.get("MPITALLY_SCREENSHOTS"):
            self.driver.save_screenshot(str(Path(folder) / f"{name}.png"))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    made = Browser(tmp_path_factory.mktemp("chromium"))
    yield made
    made.driver.quit()


@pytest.fixture
def browser(chromium):
    """A test fails if a page of ours breaks its own policy, or its script throws. Gitea's are
    under /assets/."""
    chromium.resize(DESKTOP)
    yield chromium
    chromium.open("about:blank")
    assert [entry for entry in chromium.driver.get_log("browser")
            if entry["source"] != "network" and "/assets/" not in entry["message"]] == []
