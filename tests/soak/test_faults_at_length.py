"""Every crash point of the daemon, many random kills, and its threads under ThreadSanitizer."""
import signal
import urllib.request

import pytest

from support.base import BUILD, free_port, wait_for
from support.faults import MAIN, NOTED, crash_the_daemon_at, kill_at_random, open_and_approve
from support.lab import fails

LAST_POINT = 260


@pytest.mark.parametrize("point", range(1, LAST_POINT + 1))
def test_a_crash_at_each_durable_step_loses_and_repeats_nothing(github, lab, point):
    crashed = crash_the_daemon_at(point, github, lab)
    assert point < LAST_POINT or not crashed, "there are more points than this test tries"


@pytest.mark.parametrize("seed", range(5))
def test_many_random_kills(github, lab, seed):
    kill_at_random(github, lab, pulls=30, kills=80, seed=seed)


def test_the_threads_do_not_race(github, lab):
    port = free_port()
    lab.project.commit(MAIN)
    github.use_app()
    github.attach(lab.site, {"app": NOTED},
                  top={"hosts": {"here": lab.host(slots=2)}, "web": {"listen": f"127.0.0.1:{port}"}})
    lab.site.program = BUILD / "tsan" / "mpitally"
    lab.site.env = {"G_SLICE": "always-malloc", "TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    lab.site.start()
    for number in range(1, 5):
        open_and_approve(github, lab, f"b{number}", {"bug.t": fails(), "x": str(number)})
        lab.site.daemon.send_signal(signal.SIGHUP)
        wait_for(lambda: lab.site.logged().count("reloaded") == number, "the reload")
        for page in ("", "metrics", "healthz"):
            assert urllib.request.urlopen(f"http://127.0.0.1:{port}/{page}").read()
    for number in range(1, 5):
        assert lab.site.wait_for_run(number)["state"] == "failed"
        assert urllib.request.urlopen(f"http://127.0.0.1:{port}/runs/{number}").read()
    assert lab.site.stop() == 0
    assert "ThreadSanitizer" not in lab.site.logged()
