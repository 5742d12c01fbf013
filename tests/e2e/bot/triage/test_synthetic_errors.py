"""What tells a fault of the whole suite from a test."""
from support.lab import verdicts


def test_a_name_in_parentheses_is_a_test_like_any_other(lab):
    lab.configure({"suites": {"all": {"run": "cat points"}}},
                  expected_failures=[{"test": "*", "reason": "no input"}])
    lab.branch({"points": "1..2\nnot ok 1 - (empty)\nok 2 - full\n"},
               {"points": "1..3\nnot ok 1 - (empty)\nok 2 - full\n"})
    seen = verdicts(lab.ask())
    assert seen["(empty)"] == "known" and seen["(plan)"] != "known"
