"""From the events in the agents' chunks to the model's, and to memory limits."""

from collections.abc import Mapping
from typing import Any

from procprof.agent.notices import notice
from procprof.store.columns import LARGEST, finite, integers
from procprof.telemetry.model import EVENT_KINDS, MICROSECONDS, Event, RunningTask

# A nanny's word that it kills a worker comes within this long of the death.
NANNY_LAG = 30 * MICROSECONDS


class GatheredEvents:
    def __init__(self) -> None:
        self.limits: dict[str, int] = {}
        self._events: list[Event] = []
        self._over_memory: dict[str, int] = {}

    def add(self, noted: Mapping[str, Any], time: int, process: str) -> None:
        kind = noted["kind"]
        if noted.get("limit"):
            self.limits[process] = integers([noted["limit"]])[0]
        if kind == "over-memory":
            self._over_memory[process] = time
        elif kind in EVENT_KINDS:
            seconds = finite(noted.get("stop", noted["time"]) - noted["time"])
            length = max(0, round(seconds * MICROSECONDS))
            integers([time, length], -LARGEST)
            code = noted.get("reason")
            cause = {"cause": noted["cause"]} if code == "closed" else {}
            reason = notice(code, **cause) if code else ""
            tasks, size = (_count(noted.get(name)) for name in ("tasks", "bytes"))
            running = tuple(RunningTask(str(p), str(key)) for p, key in noted.get("running", ()))
            self._events.append(Event(time, kind, process, length, reason, tasks, size, running))

    def result(self) -> list[Event]:
        return sorted(map(self._explained, self._events), key=lambda event: event.time)

    def _explained(self, event: Event) -> Event:
        killed = self._over_memory.get(event.process)
        if event.kind == "death" and killed is not None and abs(killed - event.time) < NANNY_LAG:
            return event._replace(reason=notice("over-memory"))
        return event


def _count(value: Any) -> int | None:
    return None if value is None else integers([value])[0]
