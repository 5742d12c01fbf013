"""The results page of a site: plain requests to it, and a real browser."""
import http.client
import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest

from support.base import need


class Web:
    """The daemon takes any free port, and its log says which."""

    def __init__(self, site):
        self.site = site

    def configure(self, **web):
        self.site.configure(**{**self.site.config, "web": {"listen": "127.0.0.1:0", **web}})

    def start(self, **web):
        self.configure(**web)
        self.site.start()

    @property
    def port(self):
        return int(re.findall(r"results page is at http://127.0.0.1:(\d+)/", self.site.logged())[-1])

    def url(self, path=""):
        return f"http://127.0.0.1:{self.port}{path}"

    def request(self, path, method="GET", body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            return SimpleNamespace(status=reply.status, headers=reply.headers,
                                   text=reply.read().decode())
        finally:
            connection.close()

    def get(self, path, expect=200):
        reply = self.request(path)
        assert reply.status == expect, f"{path}: {reply.status} {reply.text[-600:]}"
        return reply.text

    def json(self, path, expect=200):
        return json.loads(self.get(path, expect))


def start_browser(folder):
    need("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium's sandbox does not start as root or in most containers.
    for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--disable-background-networking", "--disable-component-update",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1280,900", f"--user-data-dir={folder}/profile"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"),
                                               env={**os.environ, "HOME": str(folder)})
    return webdriver.Chrome(service=service, options=options)


@pytest.fixture
def web(site):
    return Web(site)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    driver = start_browser(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.quit()


@pytest.fixture
def browser(chromium):
    """A test fails if a page breaks its own policy, or its script throws."""
    yield chromium
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []
