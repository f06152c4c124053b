"""Samples over time, in memory that does not grow with the capture."""

from __future__ import annotations

from collections.abc import Sequence

MAX_ROWS = 1024


class Series:
    """When it is full, neighbouring rows merge, and from then on each covers twice as long.

    A row stands for the time since the row before. It keeps the last value of each counter and
    the greatest of each gauge, so totals and peaks survive any number of merges.
    """

    def __init__(self, counters: Sequence[str], gauges: Sequence[str] = ()) -> None:
        self._names = ("time", *counters, *gauges)
        self._first_gauge = 1 + len(counters)
        self._rows: list[tuple[float, ...]] = []
        self._samples_per_row = 1
        self._room_in_row = 0

    def add(self, *sample: float) -> None:
        """The time, then the counters, then the gauges."""
        rows = self._rows
        if self._room_in_row:
            rows[-1] = self._merged(rows[-1], sample)
            self._room_in_row -= 1
            return
        if len(rows) > MAX_ROWS:
            rows[1:] = map(self._merged, rows[1::2], rows[2::2])
            self._samples_per_row *= 2
        self._room_in_row = self._samples_per_row - 1
        rows.append(sample)

    def _merged(self, earlier: Sequence[float], later: Sequence[float]) -> tuple[float, ...]:
        split = self._first_gauge
        return (*later[:split], *map(max, earlier[split:], later[split:]))

    def columns(self) -> dict[str, list[float]]:
        return {name: [row[n] for row in self._rows] for n, name in enumerate(self._names)}
