"""JUnit both ways: other tools' files give their expected counts, and ours fit both schemas."""
import json
import random
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from support.base import FIXTURES, SHARED, mpitally, need

SAMPLES = SHARED / "junit-samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())["files"]
LOGS = sorted(SHARED.glob("logs/*/*.log"))
HOSTILE = [b"\x00", b"\x1b[31m", b"\x1b]0;", b"\xff\xfe", b"\xed\xa0\x80", b"\xef\xbf\xbf", b"]]>",
           b"<![CDATA[", b"&#27;", b"&x;", b"</testcase>", b"\"'", b"\xc3", b"\x08\x0b\x0c\x7f",
           b"\xf4\x90\x80\x80", "\U0001f600".encode(), b"--", b"%s%n"]


def check_reports(reports):
    need("xmllint")
    schemas = sorted(SHARED.glob("reference/schemas/*.xsd"))
    assert len(schemas) == 2 and reports
    for schema in schemas:
        done = subprocess.run(["xmllint", "--noout", "--nonet", "--schema", schema, *reports],
                              capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stderr
    for report in reports:
        names = [(case.get("classname"), case.get("name"))
                 for case in ElementTree.parse(report).iter("testcase")]
        assert len(set(names)) == len(names), report


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_expected_counts(name):
    want = EXPECTED[name]
    suite = json.loads(mpitally("parse", "--json", SAMPLES / name, expect=None).stdout)
    got = suite["counts"]
    if want["tests"] == 0:
        assert [test["name"] for test in suite["tests"]] == ["(no tests)"]
        return
    # The expected counts go by child elements alone, so they take a disabled case for a pass.
    disabled = sum(case.get("status") == "disabled" and len(case) == 0
                   for case in ElementTree.parse(SAMPLES / name).iter("testcase"))
    assert suite["format"] == "junit" and suite["finished"]
    assert (sum(got.values()), got["failed"], got["error"], got["skipped"] + got["xfail"]) == \
        (want["tests"], want["failed"], want["errors"], want["skipped"] + disabled)


def test_the_report_of_every_log_is_valid_and_agrees_with_the_json(tmp_path):
    for number, log in enumerate(LOGS + sorted(SAMPLES.glob("*.xml"))):
        report = tmp_path / f"{number}-{log.stem}.xml"
        suite = json.loads(mpitally("parse", "--json", "--junit", report, log, expect=None).stdout)
        root = ElementTree.parse(report).getroot()
        counts = suite["counts"]
        assert len(root.findall("testcase")) == int(root.get("tests")) == sum(counts.values()), log
        assert len(root.findall("*/failure")) == counts["failed"], log
        assert len(root.findall("*/error")) == counts["error"], log
        assert suite["ok"] == (counts["failed"] + counts["error"] == 0), log
    check_reports(sorted(tmp_path.glob("*.xml")))


def test_the_report_is_valid_whatever_bytes_a_test_printed(tmp_path):
    chance = random.Random(3)
    for number, log in enumerate(sorted(FIXTURES.glob("logs/*/*.log"))):
        data = bytearray(log.read_bytes())
        for _ in range(len(data) // 40):
            at = chance.randrange(1, len(data))
            data[at:at] = chance.choice(HOSTILE)
        done = mpitally("parse", "--format", log.parent.name, "--junit", tmp_path / f"{number}.xml",
                        input=bytes(data), text=False, expect=None)
        assert done.returncode in (0, 1, 2), log
    check_reports(sorted(tmp_path.glob("*.xml")))
