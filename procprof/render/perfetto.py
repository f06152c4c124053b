"""Tasks and resources in the JSON trace format that Perfetto opens."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from procprof.answers.records import GAUGE_FIELDS, RATE_FIELDS, Record
from procprof.store.manifest import Manifest
from procprof.telemetry.model import MICROSECONDS
from procprof.words import printable

Event = dict[str, Any]


def perfetto_bytes(
    manifest: Manifest, tasks: Iterable[Record], resources: Iterable[Record], notes: Iterable[str]
) -> bytes:
    labels = {process.key: process.label for process in manifest.processes}
    numbers: dict[str, int] = defaultdict(lambda: len(numbers) + 1)
    events = [*_slices(tasks, numbers), *_counters(resources, numbers)]
    names = [_name("process", labels.get(key, key), pid, 0) for key, pid in numbers.items()]
    trace = {"traceEvents": names + events, "otherData": {"warnings": list(notes)}}
    return json.dumps(trace, separators=(",", ":")).encode()


def _name(kind: str, name: str, pid: int, tid: int) -> Event:
    names = {"name": printable(name)}
    return {"ph": "M", "name": f"{kind}_name", "pid": pid, "tid": tid, "args": names}


def _time(seconds: float) -> int:
    """Perfetto drops events before time 0, so a task that was already running is cut there."""
    return max(0, round(seconds * MICROSECONDS))


def _slices(tasks: Iterable[Record], numbers: Mapping[str, int]) -> Iterator[Event]:
    """Slices on a track must not overlap, so those that would go to a further track."""
    groups: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for task in tasks:
        action, start = task["action"], _time(task["start"])
        track = f"thread {task['thread']}" if action == "compute" else action
        event = {"ph": "X", "name": printable(task["prefix"]), "cat": action, "ts": start}
        event |= {"dur": _time(task["stop"]) - start, "pid": numbers[task["process"]]}
        event["args"] = {"task": task["task"], "outcome": task["outcome"]}
        groups[task["process"], track].append(event)
    # Perfetto takes a thread whose id is its process's for the main thread.
    last_tid = len(numbers)
    for (key, track), events in sorted(groups.items()):
        free_from: dict[int, int] = {}
        for event in sorted(events, key=lambda event: (event["ts"], event["dur"])):
            tid = next((tid for tid, time in free_from.items() if time <= event["ts"]), None)
            if tid is None:
                tid = last_tid = last_tid + 1
                yield _name("thread", track, numbers[key], tid)
            free_from[tid] = event["ts"] + event["dur"]
            yield event | {"tid": tid}


def _counters(resources: Iterable[Record], numbers: Mapping[str, int]) -> Iterator[Event]:
    ends: dict[tuple[int, str], float] = {}
    for row in resources:
        pid = numbers[row["process"] or f"host {row['host']}"]
        levels = {name: row[name] for name in (*GAUGE_FIELDS.values(), *RATE_FIELDS.values())}
        if row["cpu_seconds"] is not None:
            levels["cpu_cores"] = row["cpu_seconds"] / max(row["stop"] - row["start"], 1e-6)
        for name, level in levels.items():
            if level is not None:
                ends[pid, name] = row["stop"]
                yield _counter(pid, name, row["start"], round(level, 4))
    for (pid, name), end in ends.items():
        yield _counter(pid, name, end, 0)


def _counter(pid: int, name: str, seconds: float, level: float) -> Event:
    what, _, unit = name.partition("_bytes") if "_bytes" in name else name.partition("_")
    unit = f"bytes{unit}" if "_bytes" in name else unit
    return {"ph": "C", "name": what, "pid": pid, "ts": _time(seconds), "args": {unit: level}}
