"""The stored form of events."""

from collections.abc import Sequence

from procprof.agent.notices import codes_of, decoded
from procprof.formats.packed_json import pack, unpack
from procprof.store.columns import (
    checked_column,
    from_steps,
    optional_column,
    to_steps,
    with_unknowns,
)
from procprof.telemetry.model import EVENT_KINDS, Event, RunningTask

TEXTS = ("kind", "process", "reason")


def events_to_bytes(events: Sequence[Event]) -> bytes:
    names: dict[str, int] = {}
    texts = {
        field: [names.setdefault(getattr(event, field), len(names)) for event in events]
        for field in TEXTS
    }
    document = {
        "names": list(names),
        **texts,
        "time": to_steps([event.time for event in events]),
        "length": [event.length for event in events],
        "tasks": with_unknowns(event.tasks for event in events),
        "bytes": with_unknowns(event.nbytes for event in events),
        "running": [[row, *task] for row, event in enumerate(events) for task in event.running],
        "notices": codes_of(event.reason for event in events),
    }
    return pack(document)


def events_from_bytes(data: bytes) -> list[Event]:
    """Events of a kind that this version does not know are left out."""
    document = unpack(data)
    names = [decoded(str(name), document["notices"]) for name in document["names"]]
    time = from_steps(document["time"])
    size = len(time)
    kind, process, reason = (
        [names[n] for n in checked_column(document[field], size, len(names))] for field in TEXTS
    )
    running: dict[int, list[RunningTask]] = {}
    for row, prefix, key in document["running"]:
        running.setdefault(row, []).append(RunningTask(str(prefix), str(key)))
    events = map(
        Event._make,
        zip(
            time,
            kind,
            process,
            checked_column(document["length"], size),
            reason,
            optional_column(document["tasks"], size),
            optional_column(document["bytes"], size),
            (tuple(running.get(row, ())) for row in range(size)),
            strict=True,
        ),
    )
    return [event for event in events if event.kind in EVENT_KINDS]
