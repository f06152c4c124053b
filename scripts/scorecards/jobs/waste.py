"""Work that is done more than once, and cores that are fought over."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np

from ..catalogue import Cause, Fix, job
from ..work import simulate, smooth


def publish(parts, marker):
    if not marker.exists():
        marker.touch()
        os._exit(1)  # As a crash in an extension would.
    return sum(parts)


@job(Cause("lost-work"), workers=1)
def worker_dies_at_the_end(client):
    with tempfile.TemporaryDirectory() as scratch:
        parts = [dask.delayed(simulate)(100) for _ in range(16)]
        dask.delayed(publish)(parts, Path(scratch, "crashed")).compute()


def flaky_export(log):
    result = simulate(120)
    with log.open("a") as file:
        file.write(".")
    if log.stat().st_size < 4:
        raise ConnectionError("the warehouse hung up")
    return result


@job(Cause("lost-work", prefix="flaky_export"))
def retried_tasks(client):
    with tempfile.TemporaryDirectory() as scratch:
        logs = [Path(scratch, str(n)) for n in range(12)]
        client.gather(client.map(flaky_export, logs, retries=5))


def solve_systems(seed):
    matrix = np.random.default_rng(seed).random((300, 300))
    return sum(np.linalg.inv(matrix)[0, 0] for _ in range(6))


@job(
    Cause("cpu-starved"),
    threads=2,
    config={"distributed.nanny.pre-spawn-environ.OPENBLAS_NUM_THREADS": os.cpu_count()},
)
def blas_pools_in_every_thread(client):
    dask.compute([dask.delayed(solve_systems)(seed) for seed in range(16)])


@job(Cause("cpu-starved"), fix=Fix("a host of the job's own", {"neighbours": 0}))
def busy_host(client, neighbours=3):
    spin = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
    others = [
        subprocess.Popen([sys.executable, "-c", spin]) for _ in range(neighbours * os.cpu_count())
    ]
    try:
        signal = da.ones(14 * 200_000, chunks=200_000)
        signal.map_blocks(smooth, passes=25, dtype=float).sum().compute()
    finally:
        for other in others:
            other.kill()
            other.wait()
