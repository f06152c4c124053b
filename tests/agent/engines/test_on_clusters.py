"""Each engine through capture, run, exec and the API, with real processes."""

import os
import re
import sys
import time
from pathlib import Path

import pytest
import workloads

import procprof as api
from tests.support import profiles
from tests.support.cluster import Cluster, end_capture, read_manifest, statuses, wait_until
from tests.support.commands import procprof, procprof_json, refusal
from tests.support.fixtures import cluster_hooks, wait_until_as_found

each_engine = pytest.mark.parametrize("engine", ["sample", "pyinstrument", "trace"])

LOCAL_CLUSTER = """
import time
from distributed import Client

def burn():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: pass
def on_scheduler(): burn()
def in_task(): burn()
def in_script(): burn()

if __name__ == "__main__":
    address = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, processes=False, **address) as client:
        client.run_on_scheduler(on_scheduler)
        client.submit(in_task).result()
        in_script()
"""
SHARED_LEAF = """
import time
def leaf(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass
def between(seconds): leaf(seconds)
def cheap():
    for _ in range(1000): between(0)
def dear():
    for _ in range(10): between(0.05)
cheap()
dear()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    env = {"PYTHONPATH": f"{Path(api.__file__).parents[1]}:{Path(workloads.__file__).parent}"}
    with Cluster(tmp_path_factory.mktemp("cluster"), 1, has_procprof=True, env=env) as cluster:
        cluster.found = cluster_hooks(cluster)
        yield cluster


def functions(*arguments):
    table = procprof_json("top", *arguments, "--limit", 0)
    return table, {row["name"].rpartition(".")[2]: row for row in table["functions"]}


@each_engine
def test_capture_tells_work_and_waits_in_a_task_from_idling(installed, engine, tmp_path):
    def doze():
        time.sleep(0.5)

    out, client = tmp_path / "out", installed.client
    capture = installed.start_capture(out, "--engine", engine)
    client.gather([client.submit(work, pure=False) for work in (doze, workloads.left)])
    end_capture(capture)
    wait_until_as_found(installed, installed.found)

    assert statuses(out) == {"scheduler": "complete", "w0": "complete"}
    assert profiles.own_frames(out) == set()
    in_pstats = profiles.table(out, "worker").items()
    assert sum(row[3] for key, row in in_pstats if key[2].endswith("doze")) > 0.4
    table, rows = functions(out, "--role", "worker", "--prefix", "doze")
    assert rows["doze"]["total_seconds"] > 0.4
    assert rows["doze"]["calls"] == (1 if engine == "trace" else None)
    table, rows = functions(out, "--role", "scheduler")
    assert table["idle_seconds"] > max(0.3, table["seconds"])
    if engine == "trace":
        assert profiles.callers(out, "worker", "leaf") == {"left": workloads.LEFT_CALLS}
    if engine == "sample":
        assert "Too few samples of the scheduler" in " ".join(table["warnings"])
        assert functions(out, "--role", "worker", "--clock", "cpu")[0]["seconds"] < 0.4
        samples = procprof_json("info", out)["roles"][0]["samples"]
        assert samples["taken"] + samples["missed"] >= 45
        assert samples["sampler_cpu_seconds"] > 0


@each_engine
def test_a_killed_recorder_leaves_the_cluster_as_found(installed, engine, tmp_path):
    capture = installed.start_capture(tmp_path / "out", "--engine", engine)
    capture.kill()
    capture.communicate()
    wait_until(lambda: not any(installed.client.run(workloads.is_profiling).values()))
    procprof("recover", installed.address, "-o", tmp_path / "out")
    assert set(statuses(tmp_path / "out")) == {"scheduler", "w0"}
    wait_until_as_found(installed, installed.found)


@each_engine
def test_the_api_records_the_client_too(installed, engine, tmp_path):
    def doze():
        time.sleep(0.5)

    with api.capture(installed.client, output=tmp_path / "out", engine=engine):
        doze()
    _, rows = functions(tmp_path / "out", "--role", "client", "--idle")
    assert rows["doze"]["total_seconds"] > 0.25
    wait_until_as_found(installed, installed.found)


def test_a_bare_cluster_is_sent_the_extension_and_says_what_else_it_lacks(tmp_path):
    # Some builds of Python, such as conda-forge's 3.14, cannot make a file in memory.
    place = "/memfd:procprof" if hasattr(os, "memfd_create") else r"/procprof-\w+/\w+\.so"

    def mapped():
        with open("/proc/self/maps") as maps:
            return len({line.split()[4] for line in maps if re.search(f"{place} .deleted", line)})

    (tmp_path / "pyinstrument.py").write_text("raise ImportError")
    with Cluster(tmp_path, 1) as cluster:
        found = cluster_hooks(cluster)
        capture = ("capture", cluster.address, "--duration", 0.2, "-o")
        line = refusal(*capture, tmp_path / "none", "--engine", "pyinstrument")
        assert "pip install" in line and "scheduler" in line and "w0" in line
        assert "--no-native" in refusal(
            *capture, tmp_path / "none", "--engine=trace", "--no-native"
        )
        procprof(*capture, tmp_path / "plain", "--engine", "sample", "--no-native")
        assert "native sampler" in read_manifest(tmp_path / "plain")["warnings"][0]
        assert cluster.client.run_on_scheduler(mapped) == 0

        procprof(*capture, tmp_path / "sampled", "--engine", "sample")
        assert read_manifest(tmp_path / "sampled")["warnings"] == []
        running = cluster.start_capture(tmp_path / "traced", "--engine", "trace")
        cluster.add_worker()
        for worker in ("w0", "w1"):
            cluster.client.submit(workloads.left, 0, workers=worker, pure=False).result()
        end_capture(running)
        _, rows = functions(tmp_path / "traced", "--role", "worker")
        assert rows["leaf"]["calls"] == 2 * workloads.LEFT_CALLS
        wait_until_as_found(cluster, found)
        assert {cluster.client.run_on_scheduler(mapped), *cluster.client.run(mapped).values()} == {
            1
        }


@each_engine
def test_run_gives_each_role_of_a_local_cluster_its_own_time(engine, tmp_path):
    (tmp_path / "job.py").write_text(LOCAL_CLUSTER)
    out = tmp_path / "out"
    procprof("run", "--engine", engine, "-o", out, tmp_path / "job.py")
    clock = ("--clock", "cpu") if engine == "sample" else ()
    names = {"scheduler": "on_scheduler", "worker": "in_task", "client": "in_script"}
    for role, name in names.items():
        _, rows = functions(out, "--role", role, *clock)
        assert rows.keys() & names.values() == {name}
        assert rows[name]["total_seconds"] > 0.1
        assert not any(row["module"].startswith(("click", "runpy")) for row in rows.values())
    assert profiles.own_frames(out) == set()


@each_engine
def test_exec_gives_a_close_up_that_needs_no_estimate(engine, tmp_path):
    (tmp_path / "job.py").write_text(SHARED_LEAF)
    out = tmp_path / "out"
    procprof("exec", "--engine", engine, "-o", out, "--", sys.executable, tmp_path / "job.py")
    table, rows = functions(out, "--focus", "dear")
    assert not table["estimated"]
    assert rows["leaf"]["total_seconds"] > 0.25
    if engine == "trace":
        table, rows = functions(out, "--focus", "cheap")
        assert rows["leaf"]["calls"] == 1000
        assert not table["estimated"]
