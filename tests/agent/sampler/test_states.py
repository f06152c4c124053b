"""The bounds are loose enough for chance. `scripts/benchmark state_accuracy` gives the figures."""

import gc
import os
import subprocess
import sys
import threading
import time

import pytest

import procprof
from tests.support import state_work
from tests.support.state_work import collect, io, lock, native, python, sleep, state_shares

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="states are read from Linux")


@pytest.mark.quiet
@pytest.mark.parametrize(
    "threads", [[[python]] * 3, [[python, native, lock, io, sleep]], [[collect, sleep]]]
)
def test_each_state_gets_its_share(threads, out):
    seen, true = state_shares(out, threads, 2)
    assert max(abs(seen[state] - true[state]) for state in seen | true) < 0.25, (seen, true)
    assert all(seen[state] for state in true if true[state] > 0.15)


def test_a_wait_for_the_gil_knows_who_held_it(out):
    def hold():
        sum(range(30_000_000))

    def wait():
        while holder.is_alive():
            time.sleep(0.001)

    holder = threading.Thread(target=lambda: [time.sleep(0.05), hold()])
    with procprof.capture(output=out, roles="client", engine="sample", rate=200):
        holder.start()
        wait()
    samples = procprof.load(out).source.samples("client")
    totals = samples.totals(lambda _: [(0, float("inf"))])
    context, _ = max(
        (key for key in totals if samples.contexts[key[0]]["state"] == "gil-wait"),
        key=lambda key: totals[key][1],
    )
    assert samples.contexts[context]["holder_thread"] == "other"
    _, path = max(totals, key=lambda key: totals[key][3])
    assert samples.frames(path)[0][0].name.endswith("hold")


def test_a_collection_that_waits_for_a_core_is_still_a_collection(out):
    kept, cores = [[] for _ in range(200_000)], os.sched_getaffinity(0)
    with procprof.capture(output=out, roles="client", engine="sample", rate=200):
        os.sched_setaffinity(0, [min(cores)])
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                for _ in range(5):
                    collect()
            finally:
                rival.kill()
                os.sched_setaffinity(0, cores)
    del kept
    waiting = procprof.load(out).top(focus="collect", state="core-wait").to_dict()["functions"]
    assert waiting[0]["name"] == "<garbage collection>"


@pytest.mark.parametrize("engine", ["cprofile", "trace", "sample"])
def test_collections_are_counted_exactly_and_not_blamed_on_the_code(engine, out):
    def innocent():
        for _ in range(10):
            state_work.collect()

    kept = [[] for _ in range(500_000)]
    callbacks, before = list(gc.callbacks), gc.get_stats()[2]["collections"]
    with procprof.capture(output=out, roles="client", engine=engine, builtins=False):
        innocent()
    most = gc.get_stats()[2]["collections"] - before
    del kept
    assert gc.callbacks == callbacks
    capture = procprof.load(out)
    (pauses,) = capture.info().to_dict()["pauses"]
    assert 10 <= pauses["gc_generations"][2]["count"] <= most
    first = capture.top(focus="innocent").to_dict()["functions"][0]
    if engine == "sample":
        assert first["name"] == "<garbage collection>"
    else:
        assert first["name"] == "collect"
        assert first["gc_seconds"] > first["self_seconds"] / 10
