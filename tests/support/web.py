"""The results page of a site, and plain requests to it."""
import http.client
import json
import re
from types import SimpleNamespace

import pytest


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


@pytest.fixture
def web(site):
    return Web(site)
