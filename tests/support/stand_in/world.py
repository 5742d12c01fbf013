"""What the stand-in holds, and what people can do to it."""
import os
import subprocess
from dataclasses import dataclass, field
from types import SimpleNamespace

from support.site import GIT_ENV
from support.stand_in.merge_queue import MergeQueue

BOT, ADMIN, MAINTAINER, STRANGER = "ci-bot", "admin", "maintainer", "stranger"


@dataclass(eq=False)
class Comment:
    """kind is conversation, inline or review. user is a login, or None for a deleted account."""
    issue: "Issue" = field(repr=False)
    kind: str
    id: int
    user: str
    body: str
    created: int
    updated: int
    commit: str = None
    state: str = "COMMENTED"
    hidden: bool = False  # missing from lists for now, as a new comment can be
    reactions: list = field(default_factory=list)
    review: "Comment" = field(default=None, repr=False)  # that an inline comment came with

    def submit(self):
        """Submits a pending review, which also moves its inline comments' time of change."""
        with self.issue.hub.lock:
            self.state, self.created = "COMMENTED", self.issue.hub.now()
            for each in self.issue.all_comments:
                if each.review is self:
                    each.updated = self.created
            self.issue.touch()

    def edit(self, body):
        """As anyone with write access can: user stays."""
        with self.issue.hub.lock:
            self.body, self.updated = body, self.issue.hub.now()

    def delete(self):
        with self.issue.hub.lock:
            self.issue.all_comments.remove(self)


class Issue:
    is_pull = False

    def __init__(self, repo, by, title, body):
        self.repo, self.hub = repo, repo.hub
        self.number = len(repo.issues) + 1
        self.id = self.hub.next_id()
        self.user, self.title, self.body = by, title, body
        self.state, self.locked, self.draft, self.milestone = "open", False, False, None
        self.labels, self.assignees, self.reviewers = [], [], []
        self.all_comments, self.reactions = [], []
        self.created = self.hub.now()
        self.touch()

    def touch(self):
        self.updated, self.order = self.hub.now(), self.hub.next_id()

    def update(self, **fields):
        """Changes title, body, draft, state, locked, user, or a pull request's base."""
        with self.hub.lock:
            for name, value in fields.items():
                getattr(self, name)
                setattr(self, name, value)
            self.touch()

    def close(self):
        self.update(state="closed")

    def reopen(self):
        self.update(state="open")

    def comment(self, text, by=MAINTAINER, kind="conversation", **fields):
        with self.hub.lock:
            now = self.hub.now()
            fields.setdefault("commit", getattr(self, "head", None))
            made = Comment(self, kind, self.hub.next_id(kind), by, text, now, now, **fields)
            self.all_comments.append(made)
            self.touch()
            return made

    def comments(self, by=None):
        """The conversation, oldest first."""
        return [each for each in list(self.all_comments)
                if each.kind == "conversation" and by in (None, each.user)]

    def summaries(self, site="lab"):
        return [each for each in self.comments(self.hub.bot)
                if each.body.endswith(f"<!-- mpitally summary: {site} -->")]

    def summary(self, site="lab"):
        """The text of the site's one summary, or None."""
        found = self.summaries(site)
        assert len(found) <= 1, found
        return found[0].body if found else None

    def replies(self):
        """The texts of the bot's other comments."""
        return [each.body for each in self.comments(self.hub.bot)
                if "<!-- mpitally summary: " not in each.body]


class Pull(Issue):
    is_pull = True

    def __init__(self, repo, by, title, body, branch, base, fork):
        super().__init__(repo, by, title, body)
        self.branch, self.base, self.fork, self.fork_deleted = branch, base, fork, False
        self.head = self.base_sha = self.pushed = None

    def push(self, files=None):
        """Commits files, if any, and pushes the project's branch. Returns the new head."""
        project = self.repo.project
        head = (project.git("rev-parse", f"refs/heads/{self.branch}") if files is None
                else project.commit(files, self.branch))
        refs = [f"+{head}:refs/pull/{self.number}/head"]
        if not self.fork:
            refs.append(f"+{head}:refs/heads/{self.branch}")
        project.git("push", "-q", self.repo.path, *refs)
        self.update(head=head, pushed=self.hub.now())
        return head

    def inline(self, text, by=MAINTAINER, **fields):
        return self.comment(text, by, "inline", **fields)

    def review(self, text, by=MAINTAINER, **fields):
        return self.comment(text, by, "review", **fields)

    def statuses(self, sha=None):
        """The latest state of each context, on the head or on another commit."""
        return {each.context: each.state for each in self.repo.latest_statuses(sha or self.head)}

    def history(self, context, sha=None):
        """Every status that a context was given, oldest first."""
        return [each for each in self.repo.statuses
                if each.sha == (sha or self.head) and each.context == context]

    def checks(self, sha=None):
        return [each for each in self.repo.checks if each.head_sha == (sha or self.head)]


class Repo:
    """A bare repository, which a support.site.Project pushes to."""

    def __init__(self, hub, name, project):
        self.hub, self.name, self.project, self.id = hub, name, project, hub.next_id()
        self.path = hub.path / f"{self.id}.git"
        self.private, self.archived, self.old_names = False, False, []
        self.access = {BOT: "write", MAINTAINER: "write", ADMIN: "admin"}
        self.labels, self.milestones = ["bug", "enhancement"], []
        self.issues, self.statuses, self.checks = {}, [], []
        self.queue = MergeQueue(self)
        project.git("init", "-q", "--bare", "--template=", "-b", "main", self.path)

    def git(self, *args):
        done = subprocess.run(["git", "--git-dir", self.path, *args], capture_output=True,
                              text=True, env={**os.environ, **GIT_ENV})
        return done.stdout.strip() if done.returncode == 0 else None

    def push(self, branch="main", files=None):
        """Commits files, if any, and pushes the project's branch. Returns its tip."""
        if files is None and not self.project.git("branch", "--list", branch):
            files = {"README": "A project.\n"}
        if files is not None:
            self.project.commit(files, branch)
        self.project.git("push", "-q", self.path, f"+refs/heads/{branch}:refs/heads/{branch}")
        return self.project.git("rev-parse", f"refs/heads/{branch}")

    def open_pull(self, branch="fix", files=None, by=MAINTAINER, base="main", fork=False,
                  title="A change", body=None, draft=False):
        """Pushes the base and the branch, which gets a commit if it is new or files are given."""
        base_sha = self.push(base)
        if files is None and not self.project.git("branch", "--list", branch):
            files = {f"{branch.replace('/', '-')}.txt": "A change.\n"}
        pull = Pull(self, by, title, body, branch, base, fork)
        pull.draft, pull.base_sha = draft, base_sha
        pull.push(files)
        with self.hub.lock:
            self.issues[pull.number] = pull
        return pull

    def open_idle_pulls(self, count):
        """Many at once, from forks, at the tip of main. Their refs cannot be fetched."""
        tip = self.push()
        with self.hub.lock:
            for _ in range(count):
                pull = Pull(self, STRANGER, "An old change", None, "old", "main", True)
                pull.head = pull.base_sha = tip
                self.issues[pull.number] = pull

    def open_issue(self, title="A problem", body=None, by=MAINTAINER):
        with self.hub.lock:
            issue = Issue(self, by, title, body)
            self.issues[issue.number] = issue
            return issue

    def add_milestone(self, title, state="open"):
        self.milestones.append(SimpleNamespace(title=title, state=state, id=self.hub.next_id(),
                                               number=len(self.milestones) + 1))

    def rename(self, name):
        self.old_names.append(self.name)
        self.name = name

    def permission(self, login):
        """Everyone can read a public repository."""
        known = {name.lower(): level for name, level in self.access.items()}
        return known.get(login.lower(), "none" if self.private else "read")

    def latest_statuses(self, sha):
        return list({each.context.lower(): each
                     for each in list(self.statuses) if each.sha == sha}.values())
