"""Telemetry under `run` and `exec`, and for Dask's local schedulers."""

import os
import sys
import time
from collections import Counter

import pytest

import procprof as api
from tests.support.cluster import SUPPORT, read_manifest
from tests.support.commands import procprof, procprof_json

LOCAL = """
import sys, time
import dask
import measured_work as work

def nested():
    return dask.delayed(abs)(1).compute(scheduler="sync")

if __name__ == "__main__":
    print(*work.burn(float(sys.argv[1])))
    for scheduler in sys.argv[2:]:
        task = dask.delayed(work.burn)
        tasks = [task(0.1, dask_key_name=f"{scheduler}-{n}") for n in range(3)]
        results = dask.compute(*tasks, dask.delayed(nested)(), scheduler=scheduler, num_workers=1)
        for span in sorted(results[:3]):
            print(*span)
    try:
        dask.delayed(work.fail)().compute(scheduler=scheduler, num_workers=1)
    except ValueError as error:
        assert "as planned" in str(error)
"""
CLUSTER = """
from distributed import Client
import measured_work as work

if __name__ == "__main__":
    options = dict(n_workers=1, host="127.0.0.1", protocol="tcp://", dashboard_address=None)
    with Client(processes={processes}, **options) as client:
        client.gather(client.map(abs, range(20)))
        client.submit(work.use_gpu, 2.0).result()
"""


def record(folder, source, *command, arguments=()):
    (folder / "job.py").write_text(source)
    mode, *options = command
    program = ["--", sys.executable] if mode == "exec" else []
    environment = os.environ | {"PYTHONPATH": str(SUPPORT)}
    words = [mode, "-o", "out", "--engine", "sample", *options, *program, "job.py", *arguments]
    result = procprof(*words, cwd=folder, env=environment)
    return api.load(folder / "out"), result.stdout


def outcomes(capture):
    return Counter((t["prefix"], t["outcome"]) for t in capture.tasks if t["action"] == "compute")


def test_local_tasks_line_up_after_a_script_has_worked_for_a_while(tmp_path):
    schedulers = ["sync", "threads", "processes"]
    capture, printed = record(tmp_path, LOCAL, "run", arguments=[2, *schedulers])

    expected = {(name, "ok"): 3 for name in (*schedulers, "nested")} | {("fail", "error"): 1}
    assert outcomes(capture) == expected
    zero = read_manifest(capture.path)["started"] - (time.time() - time.monotonic())
    spans = [[float(t) - zero for t in line.split()] for line in printed.splitlines()[:10]]
    burns = [task for task in capture.tasks if task["prefix"] in schedulers]
    for task, (began, ended) in zip(
        sorted(burns, key=lambda t: t["start"]), spans[1:], strict=True
    ):
        assert task["start"] - 0.01 < began and abs(task["stop"] - ended) < 0.25
    before = [r for r in capture.resources if r["role"] == "client" and r["start"] < spans[0][1]]
    assert sum(row["cpu_seconds"] for row in before) >= 2
    assert min(task["start"] for task in capture.tasks) > spans[0][1] > 2
    info = capture.info().to_dict()
    assert info["tasks"] == 13
    assert any("only `procprof exec` records" in warning for warning in info["warnings"])


def test_under_exec_a_child_records_its_own_tasks(tmp_path):
    capture, _ = record(tmp_path, LOCAL, "exec", arguments=[0, "processes"])

    assert outcomes(capture) == {("processes", "ok"): 3, ("nested", "ok"): 1, ("fail", "error"): 1}
    info = capture.info().to_dict()
    assert (info["tasks"], info["warnings"]) == (5, [])


@pytest.mark.parametrize(("mode", "processes"), [("exec", True), ("run", False)])
def test_a_cluster_inside_a_program_is_recorded(tmp_path, mode, processes):
    capture, _ = record(tmp_path, CLUSTER.format(processes=processes), mode)

    assert outcomes(capture) == {("abs", "ok"): 20, ("use_gpu", "ok"): 1}
    info = capture.info().to_dict()
    assert info["tasks"] == 21
    assert {task["process"] for task in capture.tasks} <= {p["key"] for p in info["processes"]}
    assert [m["value"] for m in capture.metrics if m["unit"] == "gpu-seconds"] == [2.0]
    assert all(process["cpu_seconds"] > 0 for process in info["processes"])


def test_without_telemetry_tasks_are_only_counted(tmp_path):
    capture, _ = record(tmp_path, LOCAL, "run", "--no-telemetry", arguments=[0, "threads"])

    info = procprof_json("info", capture.path)
    assert (info["tasks"], info["cpu_seconds"], info["peak_memory_bytes"]) == (5, None, None)
    assert capture.tasks == capture.resources == capture.metrics == []
    assert not (capture.path / "telemetry").exists()


def test_a_program_without_dask_or_psutil_is_measured_and_gets_neither(tmp_path):
    source = (
        "import sys, measured_work\nmeasured_work.burn(0.5)\n"
        "print({'dask', 'psutil'} & set(sys.modules))"
    )
    capture, printed = record(tmp_path, source, "exec")

    info = capture.info().to_dict()
    assert printed.splitlines()[0] == "set()"
    assert info["cpu_seconds"] >= 0.5 and info["peak_memory_bytes"] > 2**20
    assert info["tasks"] is None
