"""The slow job of docs/slow-job.md. With --fixed, it follows procprof's advice."""

import sys
from datetime import datetime

import dask.dataframe as dd
import pandas as pd
from distributed import Client

FORMAT = "%Y-%m-%d %H:%M:%S"


def load(day):
    times = pd.date_range(f"2024-01-{day}", periods=40_000, freq="2s")
    return pd.DataFrame({"placed": times.astype(str), "price": range(len(times))})


def add_hour(orders):
    orders = orders[orders.price > 0]
    hours = [datetime.strptime(text, FORMAT).hour for text in orders.placed]
    return orders.assign(hour=hours)


def add_hour_fixed(orders):
    orders = orders[orders.price > 0]
    hours = pd.to_datetime(orders.placed, format=FORMAT).dt.hour
    return orders.assign(hour=hours.astype("int64"))


if __name__ == "__main__":
    with Client(n_workers=1, threads_per_worker=4, dashboard_address="127.0.0.1:0"):
        step = add_hour_fixed if "--fixed" in sys.argv else add_hour
        orders = dd.from_map(load, range(1, 25)).map_partitions(step)
        print(orders.groupby("hour").price.mean().compute().idxmax())
