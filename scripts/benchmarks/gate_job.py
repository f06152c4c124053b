"""A shuffle of tiny tasks, on a scheduler that makes ARGUMENT more calls in each transition."""

import sys

import dask.bag
from distributed import Client, LocalCluster
from distributed.scheduler import SchedulerState


def nothing() -> None:
    pass


def add_calls(per_transition: float) -> None:
    transition, owed = SchedulerState._transition, 0.0

    def costlier(*arguments, **options):
        nonlocal owed
        owed += per_transition - 1  # This call is one of them.
        while owed >= 1:
            owed -= 1
            nothing()
        return transition(*arguments, **options)

    SchedulerState._transition = costlier


if __name__ == "__main__":
    if added := float(sys.argv[1]):
        add_calls(added)
    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster, Client(cluster):
        numbers = dask.bag.range(2000, npartitions=16)
        numbers.groupby((97).__rmod__, shuffle="tasks").count().compute()
