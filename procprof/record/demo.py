"""A small cluster of real processes on loopback, and a task shuffle to run on it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.bag
from distributed import Client

from procprof.errors import ProcprofError

WORKERS = 2
PARTITIONS = 48
RECORDS = 48_000
GROUPS = 997
START_SECONDS = 60
STOP_SECONDS = 5
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextlib.contextmanager
def demo_cluster() -> Iterator[Any]:
    """A client. Each role has its own process, as on a real cluster."""
    with tempfile.TemporaryDirectory(prefix="procprof-demo-") as folder:
        file, log = Path(folder, "scheduler.json"), Path(folder, "log")
        commands = [["distributed.cli.dask_scheduler", "--port", "0"]] + [
            ["distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1", "--name", str(number)]
            for number in range(WORKERS)
        ]
        environment = dict(os.environ)
        environment.pop("DASK_SCHEDULER_ADDRESS", None)
        with contextlib.ExitStack() as stack:
            output = stack.enter_context(log.open("wb"))
            processes = [
                subprocess.Popen(
                    [sys.executable, "-m", *command, *ON_LOOPBACK, "--scheduler-file", str(file)],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=folder,
                    env=environment,
                )
                for command in commands
            ]
            for process in processes:
                stack.callback(_end, process)
            _wait_for(file, processes, log)
            with dask.config.set(scheduler_address=None):
                client = stack.enter_context(Client(scheduler_file=str(file)))
            client.wait_for_workers(WORKERS, timeout=START_SECONDS)
            yield client


def _wait_for(file: Path, processes: list[subprocess.Popen[bytes]], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not file.exists():
        if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
            last_line = (log.read_text(errors="replace").splitlines() or ["no output"])[-1]
            raise ProcprofError(
                f"The demo's cluster did not start ({last_line}). Check Dask itself."
            )
        time.sleep(0.05)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def shuffle() -> Any:
    """Counts the groups of some numbers, by an all-to-all exchange made of ordinary tasks."""
    numbers = dask.bag.range(RECORDS, npartitions=PARTITIONS)
    return numbers.groupby(GROUPS.__rmod__, shuffle="tasks", max_branch=8).count()
