"""On an event loop's thread, only the loop's own wait is idle, under every engine and loop."""

import json
import threading
import time
from pathlib import Path

import pytest
import workloads

import procprof
from tests.support.builders import POLL, SLEEP, figures, profile, write_capture
from tests.support.cluster import Cluster, read_manifest

TURN = "asyncio.base_events::BaseEventLoop._run_once"
SELECT = "selectors::EpollSelector.select"
CALLBACK = f"{TURN};asyncio.events::Handle._run"


@pytest.fixture(scope="module", params=["asyncio", "uvloop"])
def cluster(request, tmp_path_factory):
    env = {
        "PYTHONPATH": f"{Path(procprof.__file__).parents[1]}:{Path(workloads.__file__).parent}",
        "DASK_DISTRIBUTED__ADMIN__EVENT_LOOP": json.dumps(request.param),
    }
    with Cluster(tmp_path_factory.mktemp("cluster"), 0, has_procprof=True, env=env) as cluster:
        assert cluster.client.run_on_scheduler(workloads.loop_module).startswith(request.param)
        yield cluster


@pytest.mark.parametrize("engine", ["cprofile", "sample", "pyinstrument", "trace"])
def test_a_blocked_loop_is_busy_and_a_waiting_one_is_not(cluster, engine, tmp_path):
    def block():
        began = time.perf_counter()
        time.sleep(0.5)
        threading.Event().wait(0.5)
        return time.perf_counter() - began

    with procprof.capture(cluster.client, tmp_path, engine=engine, roles="scheduler") as capture:
        blocked = cluster.client.run_on_scheduler(block)
        cluster.client.run_on_scheduler(workloads.let_the_loop_wait, 1)
    table = capture.top(thread="loop").to_dict()
    (scheduler,) = read_manifest(tmp_path)["processes"]
    window = scheduler["stopped"] - scheduler["started"]
    assert 0.75 * blocked < table["seconds"] < window - 0.5


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("thread", "outside"), [("loop", 8), ("main", 0), ("", 0)])
def test_the_same_waits_are_idle_or_busy_by_who_calls_them(thread, outside, whole, tmp_path):
    paths = {
        f"{TURN};{SELECT};{POLL}": 1,
        f"{CALLBACK};query;{SELECT};{POLL}": 2,
        f"{CALLBACK};flush;{SLEEP}": 4,
        f"start;{SLEEP}": 8,
    }
    write_capture(tmp_path, {"scheduler": profile({(thread, ""): paths}, whole=whole)})
    result = procprof.load(tmp_path).top(limit=0)
    own = figures(result)
    assert own["time.sleep"] == pytest.approx(4 + outside)
    assert own["epoll.poll"] == pytest.approx(2)
    assert result.to_dict()["idle_seconds"] == pytest.approx(9 - outside)
