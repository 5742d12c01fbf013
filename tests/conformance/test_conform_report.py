"""The JUnit of whole runs, with verdicts and jobs that never ran, against both schemas."""
import subprocess

from support.base import SHARED, need

TAP = """echo 1..4; echo not ok 1 - new; echo not ok 2 - known; printf 'ok 3 - \\033[1m<&\\377\\n'
if mkdir "$MARKS/once"; then echo not ok 4 - flaky; else echo ok 4 - flaky; fi"""


def test_a_run_with_every_kind_of_result_is_valid_junit(site, project, tmp_path):
    need("xmllint")
    project.commit({"a": ""})
    project.commit({"b": ""}, branch="fix")
    hosts = {"here": {"kind": "local", "sandbox": False},
             "bad": {"kind": "local", "sandbox": False, "preflight": "false"}}
    jobs = {"tests": {"setup": f"export MARKS={tmp_path}", "hosts": ["here"],
                      "suites": {"tap": {"run": TAP}}},
            "broken": {"build": "test ! -e b", "hosts": ["here"]},
            "homeless": {"build": "true", "hosts": ["bad"]}}
    site.configure_local(project, jobs, hosts,
                         expected_failures=[{"test": "known", "reason": "a <reason>"}])
    site.cli("comment", "fix", "bot:retest")
    site.serve_until_idle()
    files = site.json("junit", 1, "--out", tmp_path / "out")["files"]
    whole = site.cli("junit", 1).stdout
    for element in ("flakyFailure", "rerunFailure", "skipped", "error", "failure"):
        assert f"<{element} " in whole
    schemas = SHARED / "reference" / "schemas"
    assert len(files) == 3
    for schema in ("junit-10.xsd", "surefire-test-report.xsd"):
        subprocess.run(["xmllint", "--noout", "--schema", schemas / schema, *files], check=True)
    subprocess.run(["xmllint", "--noout", "--schema", schemas / "junit-10.xsd", "-"], check=True,
                   input=whole, text=True)
