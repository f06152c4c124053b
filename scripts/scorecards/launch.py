"""Runs one job on a cluster of its own, and prints the seconds that its work took."""

import argparse
import time
from importlib import import_module

import dask
from distributed import Client, LocalCluster

from .catalogue import JOBS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module")
    parser.add_argument("name")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--fixed", action="store_true")
    options = parser.parse_args()

    import_module(options.module)
    job = JOBS[options.name]
    shape, arguments = dict(job.cluster), {}
    if options.fixed:
        shape.update(job.fix.cluster)
        arguments.update(job.fix.arguments)
    if options.workers:
        shape["n_workers"] = options.workers

    with (
        dask.config.set(job.config),
        LocalCluster(
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            preload=[options.module],  # Or the first task would pay for the imports.
            **shape,
        ) as cluster,
        Client(cluster) as client,
    ):
        start = time.perf_counter()
        job.work(client, **arguments)
        print(f"work took {time.perf_counter() - start:.3f} s")


if __name__ == "__main__":
    main()
