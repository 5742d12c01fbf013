"""A site on the embedded forge whose tests are shell scripts, for trying verdicts and scheduling."""
import pytest

from support.site import results_of

PASS = "#!/bin/sh\nexit 0\n"
PROGRAMS = {"suites": {"all": {"programs": "*.t"}}}
# Holds a script until Lab.open_gate().
GATE = 'while [ ! -e "$LAB/go" ]; do sleep 0.05; done'


def fails(message="size is 10, expected 100", status=1):
    return f"#!/bin/sh\necho 'error: {message}'\nexit {status}\n"


def fails_once(name="once", how="echo 'error: port is busy'; exit 1"):
    """Fails the first time that it runs anywhere, and remembers that outside the tree."""
    return f'#!/bin/sh\nif mkdir "$LAB/{name}" 2>/dev/null; then {how}; fi\n'


class Lab:
    def __init__(self, site, project, folder):
        self.site = site
        self.project = project
        self.folder = folder
        folder.mkdir()

    def host(self, **more):
        return {"kind": "local", "sandbox": False, "env": {"LAB": str(self.folder)}, **more}

    def configure(self, job=None, jobs=None, hosts=None, **repo):
        self.site.configure_local(self.project, jobs or {"app": job or PROGRAMS},
                                  hosts or {"here": self.host()}, **repo)

    def branch(self, main, change, name="work"):
        self.project.commit(main)
        return self.project.commit(change, branch=name)

    def ask(self, text="bot:retest", branch="work"):
        """Comments, lets the daemon finish, and returns the latest run."""
        self.site.cli("comment", branch, text)
        self.site.serve_until_idle()
        return self.site.status(self.site.status()["runs"][0]["id"])

    def page(self, branch="work"):
        return self.site.json("comment", branch)

    def statuses(self, branch="work"):
        return {status["context"]: status["state"] for status in self.page(branch)["statuses"]}

    def summary(self, branch="work"):
        return next(comment["body"] for comment in self.page(branch)["comments"]
                    if comment["bot"] and "### " in comment["body"])

    def open_gate(self):
        (self.folder / "go").touch()

    def lines(self, name):
        """What jobs have appended to $LAB/name."""
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []


def verdicts(run):
    return {key[3]: test["verdict"] for key, test in results_of(run).items() if test.get("verdict")}


def result(run, name):
    return next(test for key, test in results_of(run).items() if key[3] == name)


@pytest.fixture
def lab(site, project, tmp_path):
    return Lab(site, project, tmp_path / "lab")
