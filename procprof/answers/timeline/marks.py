"""What happened to processes, as marks in time. Times are microseconds."""

from collections.abc import Iterator
from typing import NamedTuple

from procprof.agent.measures import COLLECTION
from procprof.answers.pauses import culprit, place_text, stalls_of
from procprof.store.manifest import Process
from procprof.store.source import Source
from procprof.telemetry.model import MICROSECONDS, Event
from procprof.words import duration

MARK_KINDS = ("unmeasured", "pause", "stall", "collection", "join", "leave", "death")
MOST_STALLS = 2000
NOTABLE_GAP = 500_000


class Mark(NamedTuple):
    """One of a moment ends when it starts. `process` is a key, or `scheduler` for its loop."""

    kind: str
    start: int
    end: int
    process: str
    text: str


def marks_of(source: Source, end: int) -> list[Mark]:
    """In the order of MARK_KINDS, which is that of drawing."""
    found = [*_of_events(source, end), *_of_stalls(source)]
    deaths = {mark.process: mark.start for mark in found if mark.kind == "death"}
    for process in source.manifest.processes:
        found += _of_process(source, process, deaths, end)
    return sorted(found, key=lambda mark: (MARK_KINDS.index(mark.kind), mark))


def _of_events(source: Source, end: int) -> Iterator[Mark]:
    labels = {process.key: process.label for process in source.manifest.processes}
    verbs = {"join": "joined", "leave": "left", "death": "died", "pause": "paused"}
    paused: dict[str, Event] = {}

    def mark(event: Event, until: int) -> Mark:
        text = f"{labels.get(event.process, event.process)} {verbs[event.kind]}"
        text += f": {event.reason}" * bool(event.reason)
        return Mark(event.kind, event.time, until, event.process, text)

    for event in source.telemetry.events():
        if event.kind == "pause":
            paused.setdefault(event.process, event)
        elif event.process in paused and event.kind in ("resume", "leave", "death"):
            yield mark(paused.pop(event.process), event.time)
        if event.kind in ("join", "leave", "death"):
            yield mark(event, event.time)
    yield from (mark(event, end) for event in paused.values())


def _of_stalls(source: Source) -> Iterator[Mark]:
    for process, stall, frames in stalls_of(source, source.manifest.processes)[:MOST_STALLS]:
        is_collection = bool(frames) and frames[0][0].name == COLLECTION[1]
        is_schedulers = stall.role == "scheduler"
        who = "The scheduler" if is_schedulers else process.label
        doing = "collected garbage" if is_collection else "stalled"
        text = f"{who} {doing} for {duration(stall.length_ns)}"
        if place := culprit(frames):
            held = stall.state == "gil-wait" and not is_collection
            text += f", {'while the GIL was held ' * held}in {place_text(*place)}"
        start = stall.start_ns // 1000
        yield Mark(
            "collection" if is_collection else "stall",
            *(start, start + stall.length_ns // 1000),
            "scheduler" if is_schedulers else process.key,
            text,
        )


def _of_process(
    source: Source, process: Process, deaths: dict[str, int], end: int
) -> Iterator[Mark]:
    origin = source.manifest.started
    if process.status == "complete" or origin is None:
        return

    def since_start(time: float | None, otherwise: int) -> int:
        return otherwise if time is None else round((time - origin) * MICROSECONDS)

    died = deaths.get(process.key, since_start(process.died, end))
    if process.died is not None and process.key not in deaths:
        yield Mark("death", died, died, process.key, f"{process.label} died")
    is_lost = process.status == "lost"
    last = since_start(process.started if is_lost else process.stopped, 0)
    if died - last >= NOTABLE_GAP:
        held = " Its memory is drawn at the last reading, and its CPU not at all." * (not is_lost)
        yield Mark("unmeasured", last, died, process.key, f"{process.label} is unmeasured.{held}")
