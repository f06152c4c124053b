"""Moving data, to another worker or to disk, or holding too much of it."""

import threading
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait

from ..catalogue import Cause, Fix, job
from ..work import addresses, simulate, smooth

NEVER_KILLED = {"distributed.worker.memory.terminate": False}
ONLY_SPILLS = {**NEVER_KILLED, "distributed.worker.memory.pause": False}
HELD = {}


def crop(frame):
    return frame[1:]


@job(Cause("transfer"), fix=Fix("keep each array on one worker", {"stride": 0}))
def stages_on_different_workers(client, stride=1):
    workers = addresses(client)
    frames = [client.submit(np.ones, 12_000_000, workers=[w], pure=False) for w in workers]
    for stage in range(1, 29):
        frames = [
            client.submit(crop, frame, workers=[workers[(n + stage * stride) % 2]])
            for n, frame in enumerate(frames)
        ]
    wait(frames)


def read_prices(rows):
    return pd.DataFrame({"price": np.full(rows, Decimal("0.01")) * np.arange(rows)})


def count_rows(ours, theirs):
    return pd.Series([len(ours) + len(theirs)])


@job(Cause("transfer"), config={"dataframe.convert-string": False})
def object_columns_between_workers(client):
    workers = addresses(client)

    def table(offset):
        parts = [
            client.submit(read_prices, 110_000, workers=[workers[(n + offset) % 2]], pure=False)
            for n in range(10)
        ]
        return dd.from_delayed(parts, meta=read_prices(0), verify_meta=False)

    dd.map_partitions(count_rows, table(0), table(1), meta=(None, "i8")).sum().compute()


@job(
    Cause("spill"),
    memory_limit="500MB",
    config=ONLY_SPILLS,
    fix=Fix("more memory", cluster={"memory_limit": "4GB"}),
)
def persisted_beyond_memory(client):
    cube = da.ones(40 * 2_500_000, chunks=2_500_000).map_blocks(np.negative).persist()
    for reduction in (da.sum, da.max, da.min):
        reduction(cube).compute()


def read_day(day):
    return pd.DataFrame(np.full((500_000, 4), float(day)), columns=list("abcd"))


def daily_total(table, column):
    return table[column].sum()


@job(Cause("spill"), workers=1, threads=2, memory_limit="600MB", config=ONLY_SPILLS)
def tables_read_for_each_column(client):
    days = client.map(read_day, range(36))
    for column in "abc":
        client.gather(client.map(daily_total, days, column=column))


def hold(name, size, seconds):
    HELD[name] = np.ones(size, "u1")
    threading.Timer(seconds, HELD.pop, [name]).start()


def render_tile(tile):
    if tile % 10 == 1:
        hold(f"upload {tile}", 400_000_000, seconds=1.0)
    return simulate(20)


@job(Cause("paused"), workers=1, memory_limit="650MB", config=NEVER_KILLED)
def uploads_held_in_memory(client):
    client.gather(client.map(render_tile, range(30)))


def load_model():
    hold("model", 400_000_000, seconds=3.0)
    return 10


@job(Cause("paused"), workers=1, threads=2, memory_limit="650MB", config=NEVER_KILLED)
def model_in_an_expiring_cache(client):
    passes = dask.delayed(load_model)()
    da.ones(24 * 200_000, chunks=200_000).map_blocks(smooth, passes, dtype=float).sum().compute()
