"""Run a recorded graph again, on paper, with another number of threads. Times are microseconds."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from typing import NamedTuple


class Round(NamedTuple):
    """Tasks in the order in which they started, as columns. `needs` counts inputs among them.

    `released` is how long after the round's start the client sent each.
    """

    length: Sequence[float]
    cpu: Sequence[float]
    fetch: Sequence[float]
    released: Sequence[float]
    needs: Sequence[int]
    dependents: Sequence[Sequence[int]]


class Machine(NamedTuple):
    """For each task, the scheduler works for `scheduling`, and its thread waits for `handover`.
    Both servers use `server_cpu`. `cores` are shared by all, and fetches are scaled by `fetching`.
    """

    threads: int
    cores: float
    scheduling: float
    handover: float
    server_cpu: float
    fetching: float


STRETCH_STEP = 30_000


def replay(tasks: Round, machine: Machine) -> float:
    """The round's length. Where more CPU is asked for than the cores have, time stretches."""
    length, cpu, fetch, released, _, dependents = tasks
    free, cores, scheduling, handover, server_cpu, fetching = machine
    needs = list(tasks.needs)
    # A task's end, or as its complement its release.
    due = [(released[task], ~task) for task, count in enumerate(needs) if not count]
    heapify(due)
    ready: list[int] = []
    rates = [0.0] * len(needs)
    now = scheduler_free = mark = demand = used = stretched = 0.0
    while due:
        time, task = heappop(due)
        used, now = used + demand * (time - now), time
        if now - mark >= STRETCH_STEP:
            stretched, mark, used = stretched + max(now - mark, used / cores), now, 0
        if task < 0:
            heappush(ready, ~task)
        else:
            free, demand = free + 1, demand - rates[task]
            for other in dependents[task]:
                needs[other] -= 1
                if not needs[other] and released[other] > now:
                    heappush(due, (released[other], ~other))
                elif not needs[other]:
                    heappush(ready, other)
        while free and ready:
            task, free = heappop(ready), free - 1
            held = handover + fetch[task] * fetching + length[task]
            scheduler_free = max(scheduler_free, now) + scheduling
            end = max(scheduler_free, now + held, now + 1)
            rates[task] = (cpu[task] + server_cpu) / (end - now)
            demand += rates[task]
            heappush(due, (end, task))
    return stretched + max(now - mark, used / cores)
