"""Tests that fail on the base too, with the output that the runner really stores."""
from support.lab import PASS, result, verdicts

STEPS = "seq -f 'step %g of the solver has converged' {} {}\n"


def failing(body):
    return f"#!/bin/sh\n{body}\necho 'error: no lustre'\nexit 1\n"


def amid_steps(count, line):
    return failing(STEPS.format(1, count) + line + "\n" + STEPS.format(count + 1, 2 * count))


def test_all_output_counts_but_for_what_is_random(lab):
    unchanged = {
        "fine.t": PASS,
        "random.t": failing('echo "request $(od -An -N8 -tx8 /dev/urandom) of $$ in $PWD: got 5"'),
        "long.t": amid_steps(3000, 'echo "in $PWD at $(date +%T) as $$"'),
        "longer.t": amid_steps(20000, ""),
    }
    lab.configure()
    lab.branch({**unchanged, "line.t": amid_steps(3000, ""), "value.t": amid_steps(20000, ""),
                "beside.t": failing('echo "request $$: got 5"')},
               {"line.t": amid_steps(3000, "echo 'buf[3] = 0, should be 9'"),
                "value.t": amid_steps(20000, STEPS.format(0, 0)),
                "beside.t": failing('echo "request $$: got 6"')})
    run = lab.ask()
    assert verdicts(run) == {"random.t": "base", "long.t": "base", "longer.t": "base",
                             "line.t": "unknown", "value.t": "unknown", "beside.t": "unknown"}
    assert "buf[3] = 0, should be 9" in lab.summary()
    assert "summary" not in result(run, "line.t")


def test_the_whole_of_a_log_that_automake_keeps_to_itself_counts(lab):
    def check(line):
        results = ("PASS: fine", "FAIL: same", "FAIL: other", "=====", "Testsuite summary for a 1", "=====",
                   "# TOTAL: 3", "# PASS:  1", "# SKIP:  0", "# XFAIL: 0", "# FAIL:  2", "# XPASS: 0",
                   "# ERROR: 0", "=====")
        return {"same": amid_steps(3000, ""), "other": amid_steps(3000, line),
                "check": "#!/bin/sh\nfor t in same other; do\n"
                         "./$t >$t.log; echo ':test-result: FAIL' >$t.trs; done\n"
                         + "".join(f"echo '{text}'\n" for text in results) + "exit 2\n"}

    lab.configure({"suites": {"all": {"run": "./check", "format": "automake"}}})
    lab.branch(check(""), check("echo NaN"))
    assert verdicts(lab.ask()) == {"same": "base", "other": "unknown"}
