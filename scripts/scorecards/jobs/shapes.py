"""The shape of the graph, or where its tasks run, leaves threads idle."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import wait

from ..catalogue import Cause, Fix, job
from ..work import addresses, simulate, smooth


def read_sales(rows):
    return pd.DataFrame({"amount": np.linspace(0, 1, rows)})


def forecast(sales):
    return sales.assign(amount=smooth(sales.amount.to_numpy(), passes=160))


def total_forecast(sizes):
    meta = read_sales(0)
    sales = dd.from_map(read_sales, sizes, meta=meta)
    return sales.map_partitions(forecast, meta=meta).amount.sum().compute()


@job(Cause("too-few-tasks"), fix=Fix("more partitions", {"partitions": 8}))
def one_partition(client, partitions=1):
    total_forecast([1_000_000 // partitions] * partitions)


def advance(state):
    return simulate(120, state)


@job(Cause("too-few-tasks", prefix="advance"), threads=2)
def serial_chain(client):
    state = 0.3
    for _ in range(30):
        state = dask.delayed(advance)(state)
    state.compute()


@job(Cause("straggler", key="11"), fix=Fix("split the large partition", {"pieces": 10}))
def one_large_partition(client, pieces=1):
    total_forecast([12_000] * 11 + [1_000_000 // pieces] * pieces + [12_000] * 4)


def fit(tolerance):
    return simulate(1 / tolerance)


@job(Cause("straggler", prefix="fit", key="fit-17"))
def one_slow_fit(client):
    tolerances = [0.0003 if trial == 17 else 0.025 for trial in range(24)]
    client.gather(client.map(fit, tolerances, key=[f"fit-{trial}" for trial in range(24)]))


@job(Cause("imbalance"), fix=Fix("let the tasks run on any worker", {"pinned": False}))
def pinned_to_one_worker(client, pinned=True):
    workers = addresses(client)[:1] if pinned else None
    client.gather(client.map(simulate, [100] * 36, workers=workers, pure=False))


@job(Cause("imbalance"), config={"distributed.scheduler.work-stealing": False})
def data_on_one_worker(client):
    signal = da.ones(26 * 200_000, chunks=200_000)
    signal = client.persist(signal, workers=addresses(client)[:1])
    wait(signal)
    signal.map_blocks(smooth, passes=35, dtype=float).sum().compute()
