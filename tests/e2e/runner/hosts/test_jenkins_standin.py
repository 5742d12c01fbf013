"""The stand-in for Jenkins, as an independent client sees it."""
import pytest

from support.jenkins import TOKEN, USER

library = pytest.importorskip("jenkins", reason="python3-jenkins is not installed")


@pytest.fixture
def client(jenkins):
    return library.Jenkins(jenkins.url, USER, TOKEN, timeout=120)


def test_python_jenkins_follows_a_build_from_the_queue_to_its_report(jenkins, client):
    jenkins.add_job("mpi/pr tests", ["sha1", "other"])
    item = client.build_job("mpi/pr tests", {"sha1": "abc", "undeclared": "x"})
    assert client.get_queue_item(item)["why"]
    assert [each["id"] for each in client.get_queue_info()] == [item]

    build = jenkins.items[0].start()
    assert build.parameters == {"sha1": "abc", "other": "default"}
    assert client.get_queue_item(item)["executable"]["number"] == 1
    assert client.get_build_info("mpi/pr tests", 1)["building"]
    assert client.get_build_test_report("mpi/pr tests", 1) is None

    build.finish("UNSTABLE", [("coll", "bcast", "FAILED", "wrong sum")], "hello\n")
    assert client.get_build_info("mpi/pr tests", 1)["result"] == "UNSTABLE"
    assert client.get_build_console_output("mpi/pr tests", 1) == "hello\nFinished: UNSTABLE\n"
    report = client.get_build_test_report("mpi/pr tests", 1)
    assert report["failCount"] == 1
    assert report["suites"][0]["cases"][0]["errorDetails"] == "wrong sum"
    assert client.get_job_info("mpi/pr tests")["builds"][0]["queueId"] == item


def test_python_jenkins_cancels_a_request_and_stops_a_build(jenkins, client):
    jenkins.add_job("plain")
    first = client.build_job("plain")
    client.cancel_queue(first)
    assert client.get_queue_item(first)["cancelled"]

    client.build_job("plain")
    jenkins.items[1].start()
    client.stop_build("plain", 1)
    assert client.get_build_info("plain", 1)["result"] == "ABORTED"


def test_python_jenkins_is_refused_with_a_wrong_token(jenkins):
    jenkins.add_job("plain")
    with pytest.raises(library.JenkinsException, match="authentication failed"):
        library.Jenkins(jenkins.url, USER, "wrong", timeout=120).build_job("plain")
    assert not jenkins.items
