"""Finished tasks, noted cheaply where they end, and packed into chunks on an unprofiled thread."""

import gzip
import json
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import identity

ACTIONS = ("compute", "transfer", "disk-read", "disk-write")
OK, ERROR, RETRIED = range(3)
CHUNK_SECONDS = 2.0
CHUNK_TASKS = 20_000
MAX_UNPACKED = 500_000
MICROSECONDS = 1_000_000

Interval = Mapping[str, Any]
"""One of Dask's `startstops`: an action, a start and a stop."""


class TaskStream:
    """A probe whose data leaves through `deliver` as it goes, rather than in snapshots.

    `count` is exact whatever happens to the chunks, so a reader can tell how many it lacks.
    """

    name = "tasks"

    def __init__(self, stream_id: str, keep_intervals: bool) -> None:
        self.id = stream_id
        self.active = True
        self.count = 0
        self.deliver: Callable[[bytes], None] | None = None
        self.scheduler: Any = None
        self._keep_intervals = keep_intervals
        self._unpacked: deque[tuple[Any, ...]] = deque(maxlen=MAX_UNPACKED)
        self._chunks = 0
        self._due = 0.0

    def note(
        self,
        key: object,
        outcome: int,
        worker: str,
        thread: int | None,
        intervals: Sequence[Interval] | None,
        stimulus: str = "",
    ) -> None:
        """Runs on profiled threads. `worker` is empty for a task of a local scheduler."""
        if self.active:
            self.count += outcome != RETRIED
            if self._keep_intervals:
                # A worker in this process would go on adding to its own list.
                own = [*intervals] if intervals else [instant(time.time())]
                self._unpacked.append((key, outcome, worker, thread, own, stimulus))

    def attach(self, role: str, server: Any) -> None:
        """Tasks arrive through `note`."""

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + CHUNK_SECONDS
            self.drain()

    def stop(self) -> None:
        self.active = False
        self.drain()
        self.scheduler = self.deliver = None

    def snapshot(self) -> object:
        return {"stream": self.id, "count": self.count}

    def drain(self) -> None:
        waiting = len(self._unpacked)
        while waiting > 0 and self.deliver is not None:
            tasks = [self._unpacked.popleft() for _ in range(min(waiting, CHUNK_TASKS))]
            waiting -= len(tasks)
            self.deliver(self._pack(tasks))

    def _pack(self, tasks: list[tuple[Any, ...]]) -> bytes:
        key_split = sys.modules["dask.utils"].key_split
        origin = math.floor(time.time())
        lanes: dict[tuple[str, int], int] = {}
        prefixes: dict[str, int] = {}
        rows = []
        for key, outcome, worker, thread, intervals, stimulus in tasks:
            times = []
            is_plain = len(intervals) == 1 and intervals[0]["action"] == "compute"
            for interval in intervals if is_plain else _last_attempt(intervals):
                start, stop = interval["start"], interval["stop"]
                times += [
                    ACTIONS.index(interval["action"]),
                    round((start - origin) * MICROSECONDS),
                    round(max(0, stop - start) * MICROSECONDS),
                ]
            lane = lanes.setdefault((worker, thread or 0), len(lanes))
            prefix = prefixes.setdefault(str(key_split(key)) or "task", len(prefixes))
            rows.append([lane, prefix, outcome, _reported(stimulus, origin), *times])
        self._chunks += 1
        workers = getattr(self.scheduler, "workers", {})
        chunk = {
            "stream": self.id,
            "number": self._chunks,
            "count": self.count,
            "process": identity.process_id(),
            "server": getattr(self.scheduler, "id", ""),
            "origin": origin,
            "lanes": [
                [worker, str(getattr(workers.get(worker), "name", "")), thread]
                for worker, thread in lanes
            ],
            "prefixes": list(prefixes),
            "tasks": rows,
        }
        line = json.dumps(chunk, separators=(",", ":")) + "\n"
        return gzip.compress(line.encode(), 1, mtime=0)


def instant(when: float) -> Interval:
    return {"action": "compute", "start": when, "stop": when}


def _last_attempt(intervals: Sequence[Interval]) -> Iterator[Interval]:
    """Its computation comes last. A worker that ran the task before also reports those runs."""
    runs = [n for n, interval in enumerate(intervals) if interval["action"] == "compute"]
    earlier = runs[-2] if len(runs) > 1 else -1
    for n, interval in enumerate(intervals):
        action = interval["action"]
        is_stale = n <= earlier or (action == "disk-write" and runs and n < runs[-1])
        if action in ACTIONS[1:] and not is_stale:
            yield interval
    yield intervals[runs[-1]] if runs else instant(intervals[-1]["stop"])


def _reported(stimulus: str, origin: int) -> int | None:
    """When the worker reported the task, by its own clock: Dask puts that in the stimulus id."""
    kind, _, stamp = stimulus.rpartition("-")
    try:
        if kind in ("task-finished", "task-erred"):
            return round((float(stamp) - origin) * MICROSECONDS)
    except (OverflowError, ValueError):
        pass
    return None
