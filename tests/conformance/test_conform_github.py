"""Our requests, and the stand-in's replies, against GitHub's OpenAPI description."""
import json

import jsonschema
import pytest

from support.base import SHARED
from support.github import ADMIN, STRANGER
from support.stand_in.routes import ROUTES

# Endpoints of GitHub that the subset leaves out.
UNDESCRIBED = {("POST", "/repos/{owner}/{repo}/issues/{issue_number}/reactions"),
               ("GET", "/orgs/{org}/public_members/{username}"),
               ("GET", "/repos/{owner}/{repo}/git/matching-refs/{ref}")}
CASES = "".join(f'<testcase name="case{n}" file="io.c" line="{n + 1}"><failure message="size {n}"/>'
                "</testcase>" for n in range(60))
JOBS = {"app": {"suites": {"io": {"run": "cp cases out.xml", "reports": "out.xml"}}}}


def allow_nulls(node):
    """OpenAPI's `nullable` means nothing to a JSON Schema validator."""
    if isinstance(node, list):
        return [allow_nulls(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {key: allow_nulls(value) for key, value in node.items() if key != "nullable"}
    return {"anyOf": [{"type": "null"}, plain]} if node.get("nullable") is True else plain


class Description:
    def __init__(self):
        path = SHARED / "reference" / "github-openapi-subset.json"
        self.spec = allow_nulls(json.loads(path.read_text()))
        self.resolver = jsonschema.RefResolver.from_schema(self.spec)

    def resolve(self, node):
        return self.resolver.resolve(node["$ref"])[1] if "$ref" in node else node

    def validate(self, schema, value):
        jsonschema.Draft4Validator(schema, resolver=self.resolver).validate(value)

    def fields(self, schema):
        schema = self.resolve(schema)
        choices = schema.get("oneOf", []) + schema.get("anyOf", [])
        return set(schema.get("properties", {})).union(*map(self.fields, choices))

    def check_request(self, operation, call):
        parameters = {each["name"]: each for each in map(self.resolve, operation.get("parameters",
                                                                                     []))}
        for name, value in {**call.query, **call.parts}.items():
            schema = self.resolve(parameters[name]["schema"])
            self.validate(schema, int(value) if schema.get("type") == "integer" else value)
        if call.body is None:
            assert not operation.get("requestBody", {}).get("required")
            return
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        self.validate(schema, call.body)
        assert set(call.body) <= self.fields(schema)

    def check(self, call):
        operation = self.spec["paths"][call.template][call.method.lower()]
        self.check_request(operation, call)
        # Any GET can be conditional, though few say so.
        if call.status != 304:
            content = self.resolve(operation["responses"][str(call.status)]).get("content")
            if content:
                self.validate(content["application/json"]["schema"], call.reply)


def use_every_endpoint(github, site):
    github.push(files={"cases": '<testsuite><testcase name="fine"/></testsuite>', "io.c": ""})
    github.orgs["other"], github.teams["lab/release"] = [], {ADMIN: "active"}
    github.add_milestone("v1")
    github.configure(site, JOBS, retries=0, watch=[{"branch": "main"}], merge_queue=True,
                     top={"web": {"public_url": "http://127.0.0.1:1"}},
                     allow={"manage": ["org:other", "team:lab/release", "org:lab"]})
    site.serve_until_idle()
    github.advance(2)
    pull = github.open_pull(files={"cases": f"<testsuite>{CASES}</testsuite>"},
                            body="bot:retest")
    github.open_pull("outside", by=STRANGER, fork=True).comment("bot:help", by=STRANGER)
    pull.comment(f"bot:label:bug bot:milestone:v1 bot:assign:{ADMIN} bot:reviewer:{ADMIN}",
                 by=ADMIN)
    pull.inline("bot:label:enhancement")
    github.open_issue().comment("bot:label:bug")
    github.fail("POST", "/statuses/", "lost")
    github.fail("POST", "/check-runs$", "lost")
    site.serve_until_idle()
    github.advance(2)
    pull.review(f"bot:nolabel:bug bot:nomilestone bot:unassign:{ADMIN} bot:retest")
    pull.comment("bot:unassign")
    github.queue.add(pull)
    site.serve_until_idle()


def test_requests_and_replies_fit_the_description(github, site):
    use_every_endpoint(github, site)
    github.queue.remove(github.queue.entries[0])
    github.use_app()
    github.write_times.clear()  # An App has a limit of its own.
    site.state.rename(site.path / "earlier-state")
    use_every_endpoint(github, site)

    description = Description()
    used = {(call.method, call.template) for call in github.requests}
    assert used == {(route.method, route.template) for route in ROUTES}
    for call in github.requests:
        if (call.method, call.template) not in UNDESCRIBED:
            description.check(call)
    print(f"{len(github.requests)} exchanges on {len(used)} operations")


def test_the_check_can_fail(github, bot):
    github.open_pull()
    bot.serve_until_idle()
    call = github.sent("POST", "/statuses/")[0]
    call.body["state"] = "green"
    with pytest.raises(jsonschema.ValidationError):
        Description().check(call)
