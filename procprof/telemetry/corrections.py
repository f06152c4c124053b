"""Correct what Dask reports about tasks: their times, and their use of the disk.

Dask stamps computations and transfers with the worker's clock plus its latest guess at the
scheduler's, and disk intervals with the worker's clock alone. The guess is taken out, so that
tasks get the same offset as their worker's CPU and memory.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from procprof.errors import DamagedFileError
from procprof.telemetry.model import (
    ACTIONS,
    DISK_READ,
    DISK_WRITE,
    MICROSECONDS,
    Resources,
    TaskPage,
    Telemetry,
)

DISK = (DISK_READ, DISK_WRITE)
SLACK = 50_000
ROUNDING = 5
NEARBY = 8
CLEAR_OFFSET_SECONDS = 0.5


def offset_from_scheduler(recordings: Sequence[Mapping[str, Any]]) -> float:
    """For `exec`, which makes no round trips of its own. Every heartbeat must have shown it."""
    delays = recordings[-1].get("delays") if recordings else None
    if delays and all(abs(delay) > CLEAR_OFFSET_SECONDS for _, _, delay in delays["rows"]):
        return float(delays["usual"])
    return 0.0


class Delays:
    """The values that one process's `scheduler_delay` had, in microseconds."""

    def __init__(self, snapshots: Sequence[Mapping[str, Any]], origin: float) -> None:
        self.usual: int = round(snapshots[-1]["usual"] * MICROSECONDS)
        rows = [row for snapshot in snapshots for row in snapshot["rows"]]
        # Each value with the stamps that it can have given.
        self._spells: list[tuple[int, int, int]] = sorted(
            (
                round((since + delay - origin) * MICROSECONDS) - SLACK,
                round((until + delay - origin) * MICROSECONDS) + SLACK,
                round(delay * MICROSECONDS),
            )
            for since, until, delay in rows
        )
        self._firsts = [first for first, _, _ in self._spells]

    def possible(self, stamp: int) -> list[int]:
        end = bisect_right(self._firsts, stamp)
        return [d for _, last, d in self._spells[max(0, end - NEARBY) : end] if stamp <= last]

    def of_computation(self, start: int, lead: int | None) -> int:
        """`lead` is its stamped end less the time of its report, which the delay cannot be under.

        The least delay that fits is wrong by no more than the wait for that report.
        """
        if lead is None:
            return self.usual
        fitting = [delay for delay in self.possible(start) if delay >= lead - ROUNDING]
        return min(fitting, default=max(self.usual, lead))

    def of_transfer(self, stop: int, of_computation: int) -> int:
        possible = self.possible(stop) or [self.usual]
        return min(possible, key=lambda delay: abs(delay - of_computation))


def without_false_disk_use(telemetry: Telemetry) -> Telemetry:
    """Dask calls it a disk write or read whenever storing a result or fetching the inputs takes
    over 5 ms, as a slow `sizeof` or a wait for the GIL does with everything in memory.
    """
    return replace(telemetry, tasks=lambda: _real_intervals(telemetry))


def _real_intervals(telemetry: Telemetry) -> Iterator[TaskPage]:
    """A worker's own metrics say which prefixes used the disk. Failing those, spilled bytes do."""
    try:
        resources, metrics = telemetry.resources(), telemetry.metrics()
    except DamagedFileError:
        resources, metrics = Resources(), ()
    on_disk = [m for m in metrics if m.activity in (ACTIONS[DISK_READ], ACTIONS[DISK_WRITE])]
    metered = {(m.process, m.prefix, m.activity) for m in on_disk}
    gauged = [samples for samples in resources.processes if "spilled" in samples.columns]
    spilled = {samples.process for samples in gauged if any(samples.columns["spilled"])}
    known = ({samples.process for samples in gauged} - spilled) | {m.process for m in on_disk}

    def is_real(page: TaskPage, row: int) -> bool:
        process, prefix = page.lanes[page.lane[row]].process, page.prefixes[page.prefix[row]]
        return process not in known or (process, prefix, ACTIONS[page.action[row]]) in metered

    for page in telemetry.tasks():
        false = {n for n, kind in enumerate(page.action) if kind in DISK and not is_real(page, n)}
        if false:
            rows = [row for n, row in enumerate(page.rows()) if n not in false]
            start, length, lane, prefix, action, outcome = (
                [row[column] for row in rows] for column in range(6)
            )
            columns = (start, length, lane, prefix, action, outcome)
            page = TaskPage(
                page.lanes, page.prefixes, *columns, first=page.first, details=page.details
            )
        yield page
