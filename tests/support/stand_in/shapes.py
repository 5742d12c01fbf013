"""The stand-in's things as GitHub's JSON, with all that its OpenAPI description requires."""
import time
import zlib
from urllib.parse import quote

REPO_URLS = """archive assignees blobs branches collaborators comments commits compare contents
    contributors deployments downloads events forks git_commits git_refs git_tags hooks
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls
    releases stargazers statuses subscribers subscription tags teams trees git ssh svn""".split()
USER_URLS = """avatar events followers following gists html organizations received_events repos
    starred subscriptions""".split()
EPOCH = "2020-01-01T00:00:00Z"


def stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def node(id, url):
    return {"id": id, "node_id": f"N_{id}", "url": url}


def urls(base, names):
    return {f"{name}_url": f"{base}/{name}" for name in names}


def api(repo):
    return f"{repo.hub.url}/repos/{repo.name}"


def web(repo):
    return f"{repo.hub.origin}/{repo.name}"


def user(hub, login):
    if login is None:
        return None
    url = f"{hub.url}/users/{quote(login)}"
    return {**node(2**31 + zlib.crc32(login.lower().encode()), url), **urls(url, USER_URLS),
            "login": login, "gravatar_id": "", "site_admin": False,
            "type": "Bot" if login.endswith("[bot]") else "User"}


def profile(hub, login):
    return {**user(hub, login), "created_at": EPOCH, "updated_at": EPOCH,
            **dict.fromkeys("bio blog company email hireable location name".split()),
            **dict.fromkeys("followers following public_gists public_repos".split(), 0)}


def repository(repo, name=None):
    name = name or repo.name
    return {**node(repo.id, api(repo)), **urls(api(repo), REPO_URLS), "full_name": name,
            "name": name.split("/")[1], "owner": user(repo.hub, name.split("/")[0]),
            "html_url": f"{repo.hub.origin}/{name}", "clone_url": f"{repo.hub.origin}/{name}.git",
            "default_branch": "main", "private": repo.private, "archived": repo.archived,
            "fork": name != repo.name, "disabled": False,
            **{f"has_{part}": True
               for part in "issues projects wiki pages discussions downloads".split()},
            **dict.fromkeys("description homepage language mirror_url license".split()),
            **dict.fromkeys("pushed_at created_at updated_at".split(), EPOCH),
            **dict.fromkeys("""forks forks_count open_issues open_issues_count size stargazers_count
                watchers watchers_count network_count subscribers_count""".split(), 0)}


def label(repo, name):
    return {**node(2**32 + zlib.crc32(name.encode()), f"{api(repo)}/labels/{quote(name, '')}"),
            "name": name, "description": "", "color": "ededed", "default": False,
            "archived_at": None, "archived_by": None}


def milestone(repo, title):
    if title is None:
        return None
    found = next(each for each in repo.milestones if each.title == title)
    url = f"{api(repo)}/milestones/{found.number}"
    return {**node(found.id, url), **urls(url, ["html", "labels"]), "number": found.number,
            "title": title, "state": found.state, "open_issues": 0, "closed_issues": 0,
            "created_at": EPOCH, "updated_at": EPOCH,
            **dict.fromkeys("creator description due_on closed_at".split())}


def issue(it):
    repo, url = it.repo, f"{api(it.repo)}/issues/{it.number}"
    html = f"{web(repo)}/{'pull' if it.is_pull else 'issues'}/{it.number}"
    assignees = [user(it.hub, login) for login in it.assignees]
    shape = {**node(it.id, url), **urls(url, ["comments", "events", "labels", "repository"]),
             "html_url": html, "number": it.number, "state": it.state, "locked": it.locked,
             "title": it.title, "body": it.body, "user": user(it.hub, it.user or "ghost"),
             "labels": [label(repo, name) for name in it.labels], "assignees": assignees,
             "assignee": assignees[0] if assignees else None, "comments": len(it.comments()),
             "milestone": milestone(repo, it.milestone), "author_association": "NONE",
             "created_at": stamp(it.created), "updated_at": stamp(it.updated),
             "closed_at": None if it.state == "open" else stamp(it.updated)}
    if it.is_pull:
        shape["pull_request"] = {"url": f"{api(repo)}/pulls/{it.number}", "html_url": html,
                                 **urls(html, ["diff", "patch"])}
    return shape


def pull(it, full):
    repo, url = it.repo, f"{api(it.repo)}/pulls/{it.number}"
    owner = repo.name.split("/")[0]
    author = (it.user or "ghost") if it.fork else owner
    head = {"label": f"{author}:{it.branch}", "user": user(it.hub, author),
            "repo": repository(repo, f"{quote(author)}/{repo.name.split('/')[1]}")}
    if it.fork and it.pushed:
        head["repo"]["pushed_at"] = stamp(it.pushed)
    shape = {**issue(it), **node(it.id, url), "draft": it.draft, "auto_merge": None,
             **urls(url, "commits diff issue patch statuses".split()),
             **urls(url, ["review_comment", "review_comments"]),
             "_links": {name: {"href": url} for name in """comments commits statuses html issue
                 review_comments review_comment self""".split()},
             "merge_commit_sha": None, "merged_at": None,
             "requested_reviewers": [user(it.hub, login) for login in it.reviewers],
             "head": {"ref": it.branch, "sha": it.head,
                      **(dict.fromkeys(head) if it.fork_deleted else head)},
             # Not the base's tip, which has moved on since.
             "base": {"ref": it.base, "sha": it.base_sha, "label": f"{owner}:{it.base}",
                      "user": user(it.hub, owner), "repo": repository(repo)}}
    del shape["pull_request"]
    if full:
        shape.update(mergeable=None, mergeable_state="unknown", merged=False, merged_by=None,
                     maintainer_can_modify=False, additions=1, deletions=0, changed_files=1,
                     commits=1, review_comments=0)
    return shape


def comment(it):
    repo, number = it.issue.repo, it.issue.number
    html = f"{web(repo)}/{'pull' if it.issue.is_pull else 'issues'}/{number}#{it.kind}-{it.id}"
    shape = {**node(it.id, f"{api(repo)}/issues/comments/{it.id}"), "html_url": html,
             "user": user(repo.hub, it.user), "body": it.body, "author_association": "MEMBER"}
    times = {"created_at": stamp(it.created), "updated_at": stamp(it.updated)}
    on_pull = {"pull_request_url": f"{api(repo)}/pulls/{number}",
               "_links": {name: {"href": html} for name in ("self", "html", "pull_request")}}
    if it.kind == "inline":
        return {**shape, **times, **on_pull, "path": "README",
                "pull_request_review_id": it.review and it.review.id,
                "diff_hunk": "@@ -1 +1 @@", "commit_id": it.issue.head,
                "original_commit_id": it.commit}
    if it.kind == "review":
        submitted = {} if it.state == "PENDING" else {"submitted_at": stamp(it.created)}
        return {**shape, **on_pull, **submitted, "state": it.state, "commit_id": it.commit}
    if it.body is None:
        del shape["body"]
    return {**shape, **times, "issue_url": f"{api(repo)}/issues/{number}"}


def status(repo, it):
    return {**node(it.id, f"{api(repo)}/statuses/{it.sha}"), "state": it.state,
            "context": it.context, "description": it.description, "target_url": it.target_url,
            "avatar_url": None, "creator": user(repo.hub, it.user),
            "created_at": stamp(it.created), "updated_at": stamp(it.created)}


def reference(repo, name, sha):
    return {"ref": name, "node_id": "REF_1", "url": f"{api(repo)}/git/{name}",
            "object": {"type": "commit", "sha": sha, "url": f"{api(repo)}/git/commits/{sha}"}}


def app(hub):
    return {"id": hub.app.id, "node_id": "A_1", "slug": hub.app.slug, "name": hub.app.slug,
            "owner": user(hub, "lab"), "description": None, "permissions": hub.app.permissions,
            "events": [], "created_at": EPOCH, "updated_at": EPOCH,
            **urls(hub.origin, ["external", "html"])}


def installation(hub):
    return {"id": hub.app.installation, "app_id": hub.app.id, "app_slug": hub.app.slug,
            "target_id": 1, "target_type": "Organization", "repository_selection": "all",
            "events": [], "permissions": hub.app.permissions,
            "created_at": EPOCH, "updated_at": EPOCH,
            **dict.fromkeys("account single_file_name suspended_by suspended_at".split()),
            **urls(hub.url, ["access_tokens", "html", "repositories"])}


def check_run(repo, it):
    url = f"{api(repo)}/check-runs/{it.id}"
    return {**node(it.id, url), "html_url": url, "check_suite": {"id": 1}, "app": app(repo.hub),
            "pull_requests": [], "started_at": EPOCH, "completed_at": it.conclusion and EPOCH,
            **{name: getattr(it, name) for name in
               "head_sha name details_url status conclusion external_id".split()},
            "output": {"title": it.title, "summary": it.summary, "text": None,
                       "annotations_count": len(it.annotations),
                       "annotations_url": f"{url}/annotations"}}
