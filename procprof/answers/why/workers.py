"""The workers of a job: their threads, when they were there, and what held each one back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from procprof.answers.why.causes import Cause
from procprof.answers.why.task_table import Interval, TaskTable
from procprof.store.manifest import Process
from procprof.store.source import Source
from procprof.telemetry.model import MICROSECONDS, Event

NEVER = 2**62
HOLDS = (
    *(Cause.LOST, Cause.PAUSED, Cause.IMPORTS, Cause.SPILL),
    *(Cause.BLOCKED, Cause.GC, Cause.GIL, Cause.TRANSFER),
)
"""What can hold a worker back. Of several at once, the first counts."""


@dataclass
class Worker:
    """A dead worker's threads count, as lost, until another worker joins. `lost` are the tasks
    that died with it. A local scheduler's pool is one worker.
    """

    keys: Sequence[str]
    label: str
    process: Process | None
    threads: int
    since: int = 0
    until: int = NEVER
    death: Event | None = None
    holds: dict[Cause, list[Interval]] = field(default_factory=lambda: defaultdict(list))
    lost: list[Interval] = field(default_factory=list)


def workers_of(source: Source, tasks: TaskTable) -> tuple[list[Worker], bool]:
    """And whether they are a local scheduler's. Of both kinds, those that ran more are chosen."""
    processes = {process.key: process for process in source.manifest.processes}
    lanes = Counter(lane.process for lane in tasks.lanes)
    times = [0] * len(tasks.processes)
    for place, start, end in zip(tasks.process, tasks.start, tasks.end, strict=True):
        times[place] += end - start + 1
    remote = [key for key in lanes if key not in processes]
    remote += [process.key for process in source.serving("worker")]
    local = [key for key in lanes if key not in remote]
    local_time = sum(time for key, time in zip(tasks.processes, times, strict=True) if key in local)
    if 2 * local_time > sum(times):
        owner = max(processes.values(), key=lambda process: process.local_threads)
        threads = owner.local_threads or sum(lanes[key] for key in local)
        return [Worker(local, "the pool", owner if owner.local_threads else None, threads)], True
    workers = {}
    for key in remote:
        process = processes.get(key)
        threads = (process and process.threads) or lanes[key]
        if threads:
            workers[key] = Worker([key], process.label if process else key, process, threads)
            workers[key].holds[Cause.TRANSFER] += tasks.fetches.get(key, ())
            workers[key].holds[Cause.SPILL] += tasks.disk.get(key, ())
    _follow(source, workers, tasks)
    return list(workers.values()), False


def _follow(source: Source, workers: dict[str, Worker], tasks: TaskTable) -> None:
    events, origin = source.telemetry.events(), source.manifest.started or 0
    for worker in workers.values():
        # Without events, a worker was there for as long as it was profiled.
        process = None if events else worker.process
        if process and process.started is not None and process.stopped is not None:
            worker.since = round((process.started - origin) * MICROSECONDS)
            worker.until = round((process.stopped - origin) * MICROSECONDS)
    joined, paused, replaced = set(), dict[str, int](), list[Worker]()
    for event in events:
        if (worker := workers.get(event.process)) is None:  # type: ignore[assignment]
            continue
        if event.kind == "join":
            if event.process not in joined:
                worker.since = event.time
            joined.add(event.process)
            worker.until = NEVER
            if replaced:
                replaced.pop(0).until = event.time
        elif event.kind == "pause":
            paused.setdefault(event.process, event.time)
        elif event.process in paused and event.kind in ("resume", "leave", "death"):
            worker.holds[Cause.PAUSED].append((paused.pop(event.process), event.time))
        if event.kind == "leave":
            worker.until = event.time
        elif event.kind == "death":
            worker.death = event
            worker.holds[Cause.LOST].append((event.time, NEVER))
            replaced.append(worker)
    for key, since in paused.items():
        workers[key].holds[Cause.PAUSED].append((since, NEVER))
    _fit_to_tasks(workers, tasks)


def _fit_to_tasks(workers: dict[str, Worker], tasks: TaskTable) -> None:
    firsts, lasts = [NEVER] * len(tasks.lanes), [0] * len(tasks.lanes)
    for lane, start, end in zip(tasks.lane, tasks.start, tasks.end, strict=True):
        firsts[lane], lasts[lane] = min(firsts[lane], start), max(lasts[lane], end)
    last_ends = defaultdict(list)
    for (key, _), first, last in zip(tasks.lanes, firsts, lasts, strict=True):
        if worker := workers.get(key):
            worker.since = min(worker.since, first)
            last_ends[key].append(last)
    for key, worker in workers.items():
        if death := worker.death:
            starts = sorted(last_ends[key], reverse=True) + [worker.since] * worker.threads
            running = starts[: min(len(death.running), worker.threads)]
            worker.lost = [(start, death.time) for start in running if start < death.time]
