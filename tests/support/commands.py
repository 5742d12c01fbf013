"""What the tests of the comment commands share."""
import pytest

# Nothing runs by itself, so that a run is always a command's.
ON_REQUEST = {"app": {"automatic": False, "build": "true"}}
QUICK = {"app": {"build": "true"}}
ENDLESS = {"app": {"build": "sleep 3600"}}


def runs(site):
    """Oldest first."""
    return site.status()["runs"][::-1]


def job_names(run):
    return sorted(job["name"] for job in run["jobs"])


def record(site, pull, *args):
    return site.status("--pr", pull.number, *args)["commands"]


def outcomes(site, pull):
    return [each["outcome"] for each in record(site, pull)]


def say(site, where, text, **options):
    """Comments, and lets the site do all that follows from it."""
    comment = where.comment(text, **options)
    site.serve_until_idle()
    return comment


def only_reply(where):
    (reply,) = where.replies()
    return reply


@pytest.fixture
def quiet(github, site):
    """A site that has started once, and whose one job runs only on request."""
    return github.attach(site, ON_REQUEST)
