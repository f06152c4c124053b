"""Two causes in one job, one after the other or together."""

import tempfile
from pathlib import Path

import dask

from ..catalogue import Cause, job
from ..work import addresses
from .scheduling import to_celsius
from .shapes import fit
from .submitting import parse_batch
from .threads import build_tree, geocode
from .waste import flaky_export


@job(Cause("client-bound", function="parse_batch"), Cause("io", function="geocode"))
def parse_then_geocode(client):
    for batch in range(2):
        rows = [parse_batch(batch) for _ in range(8)]
        dask.compute([dask.delayed(geocode)(row) for row in rows * 2])


@job(Cause("tiny-tasks", prefix="to_celsius"), Cause("straggler", key="fit-5"))
def convert_then_fit(client):
    client.gather(client.map(to_celsius, range(700)))
    tolerances = [0.0006 if trial == 5 else 0.04 for trial in range(12)]
    client.gather(client.map(fit, tolerances, key=[f"fit-{trial}" for trial in range(12)]))


@job(Cause("gc", function="build_tree"), Cause("imbalance"))
def garbage_on_one_worker(client):
    workers = addresses(client)[:1]
    client.gather(client.map(build_tree, [100_000] * 8, workers=workers, pure=False))


@job(Cause("gil"), Cause("lost-work", prefix="flaky_export"), workers=1, threads=2)
def retries_in_threads(client):
    with tempfile.TemporaryDirectory() as scratch:
        exports = [dask.delayed(flaky_export)(Path(scratch, str(n))) for n in range(6)]
        client.gather(client.compute(exports, retries=5))
