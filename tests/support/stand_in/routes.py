"""GitHub's endpoints, with the rules and the traps that its schemas leave out."""
import calendar
import re
import time
from types import SimpleNamespace
from urllib.parse import quote, urlencode

from support.stand_in import shapes

ROUTES = []
R = "/repos/{owner}/{repo}"
CONCLUSIONS = "success failure neutral cancelled skipped timed_out action_required".split()
REACTIONS = "+1 -1 laugh confused heart hooray rocket eyes".split()


class Refusal(Exception):
    """With fault, it is one that a correct client never earns."""

    def __init__(self, status, message, fault=False, **headers):
        self.status, self.message, self.fault = status, message, fault
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


def route(method, template, needs=None):
    """needs is the permission that an App must have."""
    def register(function):
        part = ".*" if "/matching-refs/" in template else "[^/]+"
        pattern = re.compile(re.sub(r"\{(\w+)\}", rf"(?P<\1>{part})", template))
        ROUTES.append(SimpleNamespace(method=method, template=template, pattern=pattern,
                                      function=function, needs=needs))
        return function
    return register


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def valid(condition, message):
    if not condition:
        raise Refusal(422, f"Validation Failed: {message}", fault=True)


def narrow(text):
    return all(ord(char) <= 0xFFFF for char in text)


def named(names, name):
    return next((each for each in names if each.lower() == name.lower()), None)


def can_push(call):
    return call.by_app or call.repo.permission(call.login) in ("write", "admin")


def page(call, items, shape):
    size = min(int(call.query.get("per_page", 30)), 100)
    number, last = int(call.query.get("page", 1)), max(1, -(-len(items) // size))
    if number * size > 30000:
        raise Refusal(422, "Pagination is limited for this resource", fault=True)
    path = re.sub(r"^/repos/[^/]+/[^/]+", f"/repositories/{call.repo.id}", call.path)
    links = [("prev", number - 1)] * (number > 1) + [("last", last), ("next", number + 1)] * (
        number < last)
    if links:
        call.reply_headers["Link"] = ", ".join(
            f'<{call.hub.url}{path}?{urlencode({**call.query, "page": to})}>; rel="{rel}"'
            for rel, to in links)
    return [shape(each) for each in items[(number - 1) * size:number * size]]


def issue_of(call):
    return found(call.repo.issues.get(int(call.parts["issue_number"])))


def pull_of(call):
    issue = call.repo.issues.get(int(call.parts["pull_number"]))
    return found(issue if issue and issue.is_pull else None)


def comments_of(issues, kind):
    return sorted((each for issue in issues for each in issue.all_comments if each.kind == kind),
                  key=lambda each: each.id)


def comment_of(call, kind="conversation"):
    return found(next((each for each in comments_of(call.repo.issues.values(), kind)
                       if each.id == int(call.parts["comment_id"])), None))


def commit_of(call, ref):
    return call.repo.git("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")


@route("GET", "/user")
def get_user(call):
    if call.by_app:
        raise Refusal(403, "Resource not accessible by integration", fault=True)
    return shapes.profile(call.hub, call.login)


@route("GET", "/app")
def get_app(call):
    return shapes.app(call.hub)


@route("GET", R + "/installation")
def get_installation(call):
    found(call.hub.app.installation)
    return shapes.installation(call.hub)


@route("POST", "/app/installations/{installation_id}/access_tokens")
def create_token(call):
    hub = call.hub
    found(call.parts["installation_id"] == str(hub.app.installation) or None)
    token = f"ghs_{hub.app.id}_{hub.next_id()}" + "x" * 500
    hub.app.tokens[token] = hub.now() + hub.app.token_life
    return 201, {"token": token, "expires_at": shapes.stamp(hub.app.tokens[token]),
                 "permissions": hub.app.permissions}


@route("GET", R)
def get_repo(call):
    rights = {"admin": call.repo.permission(call.login) == "admin", "push": can_push(call),
              "pull": True}
    return {**shapes.repository(call.repo), "permissions": rights}


@route("GET", R + "/issues/comments")
@route("GET", R + "/pulls/comments")
def list_feed(call):
    kind = "inline" if call.path.endswith("/pulls/comments") else "conversation"
    valid("since" in call.query, "deep paging ends, so always send since")
    since = calendar.timegm(time.strptime(call.query["since"], "%Y-%m-%dT%H:%M:%SZ"))
    items = [each for each in comments_of(call.repo.issues.values(), kind)
             if each.updated > since and not each.hidden
             and not (each.review and each.review.state == "PENDING")]
    if "sort" in call.query:
        items.sort(key=lambda each: getattr(each, call.query["sort"]),
                   reverse=call.query.get("direction") != "asc")
    return page(call, items, shapes.comment)


@route("GET", R + "/issues/{issue_number}/comments")
def list_comments(call):
    return page(call, [each for each in issue_of(call).comments() if not each.hidden],
                shapes.comment)


def comment_body(call):
    body = call.body.get("body")
    valid(isinstance(body, str) and body.strip(), "body cannot be blank")
    valid(len(body.encode()) <= 65535, "body is too long (maximum is 65536 characters)")
    return body


@route("POST", R + "/issues/{issue_number}/comments", "pull_requests")
def create_comment(call):
    issue = issue_of(call)
    if issue.locked or len(issue.comments()) >= 2500:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    return 201, shapes.comment(issue.comment(comment_body(call), call.login))


@route("PATCH", R + "/issues/comments/{comment_id}", "pull_requests")
def edit_comment(call):
    comment = comment_of(call)
    if comment.user != call.login and not can_push(call):
        raise Refusal(403, "Must have admin rights to Repository.")
    comment.edit(comment_body(call))
    return shapes.comment(comment)


@route("POST", R + "/issues/comments/{comment_id}/reactions", "pull_requests")
@route("POST", R + "/pulls/comments/{comment_id}/reactions", "pull_requests")
@route("POST", R + "/issues/{issue_number}/reactions", "pull_requests")
def react(call):
    target = (issue_of(call) if "issue_number" in call.parts else
              comment_of(call, "inline" if "/pulls/comments/" in call.path else "conversation"))
    content = call.body.get("content")
    valid(content in REACTIONS, "content is not a reaction")
    is_new = content not in target.reactions
    if is_new:
        target.reactions.append(content)
    return 201 if is_new else 200, {"id": call.hub.next_id(), "node_id": "R_1", "content": content,
                                    "user": shapes.user(call.hub, call.login),
                                    "created_at": shapes.EPOCH}


@route("GET", R + "/issues/{issue_number}")
def get_issue(call):
    return shapes.issue(issue_of(call))


def assignable(call, logins):
    """The others are dropped in silence."""
    return [name for login in logins if (name := named(call.repo.access, login))]


@route("PATCH", R + "/issues/{issue_number}", "pull_requests")
def edit_issue(call):
    issue = issue_of(call)
    titles = {None: None, **{each.number: each.title for each in call.repo.milestones}}
    valid("labels" not in call.body, "labels here would replace them all")
    valid(call.body.get("milestone") in titles, "milestone takes a milestone's number")
    if "milestone" in call.body and can_push(call):
        issue.update(milestone=titles[call.body["milestone"]])
    if "assignees" in call.body and can_push(call):
        issue.update(assignees=assignable(call, call.body["assignees"]))
    return shapes.issue(issue)


@route("POST", R + "/issues/{issue_number}/assignees", "pull_requests")
@route("DELETE", R + "/issues/{issue_number}/assignees", "pull_requests")
def change_assignees(call):
    issue, adds = issue_of(call), call.method == "POST"
    if can_push(call):
        logins = assignable(call, call.body["assignees"])
        others = [each for each in issue.assignees if each not in logins]
        issue.update(assignees=(others + logins * adds)[:10])
    return 201 if adds else 200, shapes.issue(issue)


@route("GET", R + "/labels")
def list_labels(call):
    return page(call, call.repo.labels, lambda name: shapes.label(call.repo, name))


@route("GET", R + "/labels/{name}")
def get_label(call):
    return shapes.label(call.repo, found(named(call.repo.labels, call.parts["name"])))


@route("POST", R + "/issues/{issue_number}/labels", "pull_requests")
@route("DELETE", R + "/issues/{issue_number}/labels/{name}", "pull_requests")
def change_labels(call):
    issue = issue_of(call)
    if not can_push(call):
        raise Refusal(403, "Must have admin rights to Repository.")
    if call.method == "DELETE":
        issue.labels.remove(found(named(issue.labels, call.parts["name"])))
    for name in call.body["labels"] if call.method == "POST" else []:
        if not named(call.repo.labels, name):
            call.repo.labels.append(name)
            call.hub.faults.append(f"the label {name} was created")
        if not named(issue.labels, name):
            issue.labels.append(named(call.repo.labels, name))
    issue.touch()
    return [shapes.label(call.repo, name) for name in issue.labels[:30]]


@route("GET", R + "/milestones")
def list_milestones(call):
    state = call.query.get("state", "open")
    return page(call, [each.title for each in call.repo.milestones if state in ("all", each.state)],
                lambda title: shapes.milestone(call.repo, title))


@route("GET", R + "/pulls")
def list_pulls(call):
    state, sort = call.query.get("state", "open"), call.query.get("sort", "created")
    direction = call.query.get("direction", "desc" if sort == "created" else "asc")
    pulls = sorted((each for each in call.repo.issues.values()
                    if each.is_pull and state in ("all", each.state)),
                   key=lambda each: (getattr(each, sort), each.order), reverse=direction == "desc")
    return page(call, pulls, lambda each: shapes.pull(each, full=False))


@route("GET", R + "/pulls/{pull_number}")
def get_pull(call):
    return shapes.pull(pull_of(call), full=True)


@route("GET", R + "/pulls/{pull_number}/reviews")
def list_reviews(call):
    return page(call, comments_of([pull_of(call)], "review"), shapes.comment)


@route("POST", R + "/pulls/{pull_number}/requested_reviewers", "pull_requests")
def request_reviewers(call):
    pull, logins = pull_of(call), assignable(call, call.body["reviewers"])
    if len(logins) < len(call.body["reviewers"]):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    if pull.user in logins:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    pull.update(reviewers=list(dict.fromkeys(pull.reviewers + logins)))
    return 201, shapes.pull(pull, full=False)


@route("GET", R + "/collaborators/{username}/permission")
def get_permission(call):
    login = call.parts["username"]
    if not can_push(call):
        raise Refusal(403, "Must have push access to view collaborator permission.")
    if login.endswith("[bot]"):
        raise Refusal(404, f"{login} is not a user")
    role = call.repo.permission(login)
    return {"permission": {"maintain": "write", "triage": "read"}.get(role, role),
            "role_name": role, "user": {**shapes.user(call.hub, login), "role_name": role}}


@route("GET", "/orgs/{org}/members/{username}")
def get_member(call):
    org, login = call.parts["org"], call.parts["username"]
    members = found(call.hub.orgs.get(org))
    if call.login not in members and not call.by_app:
        call.reply_headers["Location"] = f"{call.hub.url}/orgs/{org}/public_members/{quote(login)}"
        return 302, None
    found(named(members, login))
    return 204, None


@route("GET", "/orgs/{org}/public_members/{username}")
def get_public_member(call):
    found(named(call.hub.public_members.get(call.parts["org"], []), call.parts["username"]))
    return 204, None


@route("GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}")
def get_team_member(call):
    team = found(call.hub.teams.get(f"{call.parts['org']}/{call.parts['team_slug']}"))
    return {"state": team[found(named(team, call.parts["username"]))], "role": "member",
            "url": call.hub.url + call.path}


@route("POST", R + "/statuses/{sha}", "statuses")
def create_status(call):
    repo, sha, body = call.repo, call.parts["sha"], call.body
    context, description = body.get("context", "default"), body.get("description") or ""
    found(can_push(call) or None)
    if not any(each.sha == sha for each in repo.statuses) and commit_of(call, sha) != sha:
        raise Refusal(422, f"No commit found for SHA: {sha}")
    valid(body.get("state") in ("pending", "success", "failure", "error"), "state is not valid")
    valid(len(description) <= 140, "description is too long (maximum is 140 characters)")
    valid(narrow(description + context), "4-byte Unicode is not accepted")
    valid(len(context) <= 255, "context is too long")
    valid(sum((each.sha, each.context.lower()) == (sha, context.lower())
              for each in repo.statuses) < 1000,
          "This SHA and context has reached the maximum number of statuses.")
    repo.statuses.append(SimpleNamespace(
        id=call.hub.next_id(), sha=sha, context=context, state=body["state"], user=call.login,
        description=description, target_url=body.get("target_url"), created=call.hub.now()))
    repo.queue.react()
    return 201, shapes.status(repo, repo.statuses[-1])


@route("GET", R + "/commits/{ref}/status")
def get_combined_status(call):
    repo, sha = call.repo, found(commit_of(call, call.parts["ref"]))
    latest = repo.latest_statuses(sha)
    states = {each.state for each in latest}
    state = ("failure" if states & {"failure", "error"} else
             "success" if states == {"success"} else "pending")
    return {"state": state, "sha": sha, "total_count": len(latest), "url": shapes.api(repo),
            "commit_url": shapes.api(repo), "repository": shapes.repository(repo),
            "statuses": page(call, latest, lambda each: shapes.status(repo, each))}


@route("GET", R + "/git/matching-refs/{ref}")
def list_matching_refs(call):
    """It has no pages, and the prefix need not end at a slash."""
    valid(not call.query, "this list takes no parameters")
    listed = call.repo.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return [shapes.reference(call.repo, *line.split()) for line in listed
            if line.startswith("refs/" + call.parts["ref"])]


def update_check(run, body):
    output = body.get("output", {})
    annotations = output.get("annotations", [])
    valid(body.get("status", "queued") in ("queued", "in_progress", "completed"), "status")
    valid(body.get("status") != "completed" or "conclusion" in body, "a conclusion is needed")
    valid(body.get("conclusion", "success") in CONCLUSIONS, "conclusion is not valid")
    valid(not run.conclusion or "conclusion" in body, "a completed run cannot start again")
    valid(not output or output.get("title") and output.get("summary"), "title and summary")
    valid(len(output.get("summary", "").encode()) <= 65535, "summary is too long")
    valid(len(annotations) <= 50, "no more than 50 annotations a request")
    for each in annotations:
        valid(each["path"] and 1 <= each["start_line"] <= each["end_line"], "annotation's place")
        valid(each["annotation_level"] in ("notice", "warning", "failure"), "annotation_level")
        valid(0 < len(each["message"].encode()) <= 65535, "annotation's message")
        valid(len(each.get("title", "")) <= 255, "annotation's title is too long")
        valid(narrow(each.get("title", "") + each["message"]), "4-byte Unicode is not accepted")
    for name, value in {**body, **output}.items():
        if name not in ("output", "annotations"):
            setattr(run, name, value)
    run.annotations += annotations


@route("POST", R + "/check-runs", "checks")
def create_check(call):
    if not call.by_app:
        raise Refusal(403, "You must authenticate via a GitHub App.", fault=True)
    if commit_of(call, call.body["head_sha"]) != call.body["head_sha"]:
        raise Refusal(422, "No commit found for SHA")
    run = SimpleNamespace(id=call.hub.next_id(), status="queued", annotations=[], **dict.fromkeys(
        "conclusion details_url external_id title summary".split()))
    update_check(run, call.body)
    call.repo.checks.append(run)
    return 201, shapes.check_run(call.repo, run)


@route("PATCH", R + "/check-runs/{check_run_id}", "checks")
def edit_check(call):
    run = found(next((each for each in call.repo.checks
                      if str(each.id) == call.parts["check_run_id"]), None))
    update_check(run, call.body)
    return shapes.check_run(call.repo, run)


@route("GET", R + "/commits/{ref}/check-runs")
def list_checks(call):
    runs = [each for each in call.repo.checks if each.head_sha == call.parts["ref"]
            and call.query.get("check_name", each.name) == each.name]
    if call.query.get("filter") != "all":
        runs = list({each.name: each for each in runs}.values())
    return {"total_count": len(runs),
            "check_runs": page(call, runs, lambda each: shapes.check_run(call.repo, each))}
