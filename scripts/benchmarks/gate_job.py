"""A shuffle of tiny tasks, on a scheduler that makes ARGUMENT more calls in each transition."""

import sys

import dask.bag
from distributed import Client, LocalCluster, SchedulerPlugin


def nothing() -> None:
    pass


class MoreCalls(SchedulerPlugin):
    def __init__(self, per_transition: float) -> None:
        self.per_transition, self.owed = per_transition, 0.0

    def transition(self, *arguments, **options) -> None:
        self.owed += self.per_transition - 1  # This call is one of them.
        while self.owed >= 1:
            self.owed -= 1
            nothing()


if __name__ == "__main__":
    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster, Client(cluster):
        if added := float(sys.argv[1]):
            cluster.scheduler.add_plugin(MoreCalls(added))
        numbers = dask.bag.range(2000, npartitions=16)
        numbers.groupby((97).__rmod__, shuffle="tasks").count().compute()
