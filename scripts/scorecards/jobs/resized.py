"""Jobs to rerun on half and twice the workers. Sleeps stand in for cores that the host lacks."""

import time

import dask
import numpy as np

from ..catalogue import job
from ..work import simulate


def pause(seconds, *inputs):
    time.sleep(seconds)


@job(workers=4, threads=2, for_scaling=True)
def wide_waits(client):
    client.gather(client.map(pause, np.random.default_rng(0).uniform(0.1, 0.3, 120).tolist()))


@job(workers=4, for_scaling=True)
def tree_reduction(client):
    level = [dask.delayed(pause)(0.15) for _ in range(32)]
    while len(level) > 1:
        level = [dask.delayed(pause)(0.2, *level[n : n + 2]) for n in range(0, len(level), 2)]
    level[0].compute()


@job(workers=4, for_scaling=True)
def narrow_pipeline(client):
    chains = [None] * 3
    for _ in range(12):
        chains = [dask.delayed(pause)(0.25, chain) for chain in chains]
    dask.compute(chains)


@job(workers=4, for_scaling=True)
def fan_out_rounds(client):
    """Dask leaves a round's branches on the worker that has their input, and steals few."""
    state = None
    for _ in range(8):
        branches = [dask.delayed(pause)(0.3, state) for _ in range(3)]
        state = dask.delayed(pause)(0.1, *branches)
    state.compute()


@job(for_scaling=True)
def trivial_tasks(client):
    client.gather(client.map(abs, range(1300)))


def make_block(seed):
    time.sleep(0.1)
    return np.full(5_000_000, float(seed))


@job(for_scaling=True)
def all_to_all(client):
    for _ in range(4):
        blocks = [dask.delayed(make_block)(seed) for seed in range(8)]
        dask.compute([dask.delayed(pause)(0.08, *blocks) for _ in range(8)])


@job(for_scaling=True)
def cpu_bound(client):
    client.gather(client.map(simulate, [100] * 40, pure=False))
