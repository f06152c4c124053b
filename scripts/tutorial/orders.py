"""The slow job of docs/slow-job.md. With --fixed, it follows procprof's advice."""

import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client


def load(day):
    random = np.random.default_rng(day)
    return pd.DataFrame(random.uniform(1, 20, (100_000, 2)), columns=["price", "weight"])


def charge(order):
    return order.price + (5.0 if order.weight > 10 else 2.0)


def bill(orders):
    orders = orders[orders.price > 2]
    totals = orders.apply(charge, axis=1)
    return totals.round(2)


def bill_fixed(orders):
    orders = orders[orders.price > 2]
    totals = orders.price + np.where(orders.weight > 10, 5.0, 2.0)
    return totals.round(2)


if __name__ == "__main__":
    with Client(n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0"):
        step = bill_fixed if "--fixed" in sys.argv else bill
        orders = dd.from_map(load, range(12))
        print(orders.map_partitions(step, meta=(None, "float64")).sum().compute())
