"""Unchanged code on a noisy host gets no remark on its speed."""
# Each run takes 1 to 3 times the usual, and one in ten runs starts a load that lasts for three.
SUITE = """#!/usr/bin/python3
import os, pathlib, random
state = pathlib.Path(os.environ["LAB"], "state")
calls, loaded = map(int, state.read_text().split()) if state.exists() else (0, 0)
random.seed(calls)
loaded = loaded - 1 if loaded else 3 if random.random() < 0.1 else 0
state.write_text(f"{calls + 1} {loaded}")
seconds = 2.3 * min(3, random.lognormvariate(0, 0.25)) * (3 if loaded else 1)
pathlib.Path("report.xml").write_text(f'<testsuite><testcase name="solve" time="{seconds}"/></testsuite>')
"""


def test_no_remark_in_a_hundred_runs(lab):
    lab.configure({"suites": {"all": {"run": "./suite", "reports": "report.xml"}}})
    lab.project.commit({"suite": SUITE})
    timed = 0
    for number in range(100):
        lab.project.write({"other": str(number)})
        [job] = lab.site.json("run", "--source", lab.project.path, "--base", "main")["jobs"]
        assert job["changes"] == []
        timed += len(job["attempts"]) > 1
    assert timed > 0, "the noise never looked like a slower test"
