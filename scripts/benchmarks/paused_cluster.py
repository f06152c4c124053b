"""A real cluster that runs only when it is its turn, so that many can be compared on few cores.

Every process is forked from one parent, and so has the same hash seed and addresses as its peers
in the other clusters. Each keeps its profiler on throughout: starting or stopping one makes Python
optimise its code afresh, which would be charged to the next.
"""

import asyncio
import contextlib
import gc
import inspect
import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any

import dask
from distributed import Client, Scheduler, Worker

PRELOADED = ["dask.dataframe", "dask.datasets", "scripts.benchmarks.engine_cost"]
SETTINGS = {
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.profile.enabled": False,
}
# For the timers that fell due in the pause.
SETTLING_SECONDS = 0.02
ANSWER_SECONDS = 600


class Member:
    """One process, which calls the functions that it is sent with its server, on its event loop."""

    def __init__(self, role: str, scheduler: str = "") -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(PRELOADED)
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_live, args=(role, scheduler, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def send(self, function: Callable[..., Any], *arguments: object) -> None:
        self._pipe.send((function, arguments))

    def answer(self) -> Any:
        if not self._pipe.poll(ANSWER_SECONDS):
            raise TimeoutError(f"Process {self.process.pid} did not answer")
        return self._pipe.recv()

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        self.send(function, *arguments)
        return self.answer()


def call_all(members: Sequence[Member], function: Callable[..., Any], *arguments: object) -> Any:
    for member in members:
        member.send(function, *arguments)
    return [member.answer() for member in members]


class PausedCluster:
    def __init__(self, workers: int) -> None:
        self.scheduler = Member("scheduler")
        address = self.scheduler.answer()
        self.client = Member("client", address)
        self.members = [self.scheduler, self.client]
        self.members += [Member("worker", address) for _ in range(workers)]
        for member in self.members[1:]:
            member.answer()
        self._signal(signal.SIGSTOP)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        time.sleep(SETTLING_SECONDS)
        yield
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        for member in self.members:
            member.process.kill()
        for member in self.members:
            member.process.join()

    def _signal(self, number: int) -> None:
        for member in self.members:
            os.kill(member.process.pid, number)


def _live(role: str, scheduler: str, pipe: Connection) -> None:
    logging.disable(logging.WARNING)
    dask.config.set(SETTINGS)
    # A collection of all that was imported would fall into some rounds and not others.
    gc.freeze()
    asyncio.run(_serve(role, scheduler, pipe))


async def _serve(role: str, scheduler: str, pipe: Connection) -> None:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    if role == "scheduler":
        server = await Scheduler(port=0, dashboard=False, **local)
    elif role == "worker":
        server = await Worker(scheduler, nthreads=1, memory_limit=0, **local)
    else:
        server = await Client(scheduler, asynchronous=True)
    pipe.send(getattr(server, "address", None))

    asked = asyncio.Event()
    asyncio.get_running_loop().add_reader(pipe.fileno(), asked.set)
    while await asked.wait():
        asked.clear()
        if pipe.poll():
            function, arguments = pipe.recv()
            result = function(server, *arguments)
            pipe.send(await result if inspect.isawaitable(result) else result)
