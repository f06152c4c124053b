"""CPU and memory over time: their totals, and their curves on one grid of times."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from procprof.telemetry.model import GAUGES, MICROSECONDS, Samples, Usage

Curve = list[float | None]

MOST_BINS = 1200
FINEST_STEP = 250_000


def samples_from_columns(
    process: str, columns: Mapping[str, Sequence[Any]], names: Sequence[str], shift: float
) -> Samples | None:
    """From an agent's cumulative rows. `shift` takes its times to the capture's."""
    times = [round((time + shift) * MICROSECONDS) for time in columns["time"]]
    # Where the clock was set back, time stands still instead.
    times = [time + n for n, time in enumerate(accumulate(times, max))]
    if len(times) < 2:
        return None
    found = {}
    for name in names:
        if name not in columns or (name == "memory" and not any(columns[name])):
            continue
        scale = MICROSECONDS if name == "cpu" else 1
        values = [round(value * scale) for value, _ in zip(columns[name], times, strict=True)]
        if name in GAUGES:
            found[name] = [max(values[:2]), *values[2:]]
        else:
            found[name] = [max(0, after - before) for before, after in pairwise(values)]
    return Samples(process, times[:-1], [b - a for a, b in pairwise(times)], found)


def end_of(samples: Samples) -> int:
    return samples.start[-1] + samples.length[-1]


def once_per_host(series: Iterable[Samples]) -> Samples:
    """Every process of a host reads the same counters, so each moment is taken from just one."""
    ordered = sorted(series, key=lambda samples: (samples.start[0], samples.process))
    starts: list[int] = []
    lengths: list[int] = []
    columns: dict[str, list[int]] = {name: [] for name in ordered[0].columns}
    covered = ordered[0].start[0]
    for samples in ordered:
        for n, (start, length) in enumerate(zip(samples.start, samples.length, strict=True)):
            fresh = min(length, start + length - covered)
            if fresh > 0:
                covered = start + length
                starts.append(covered - fresh)
                lengths.append(fresh)
                for name, column in columns.items():
                    column.append(samples.columns[name][n] * fresh // length)
    return Samples(ordered[0].process, starts, lengths, columns)


def usage_of(series: Sequence[Samples], byte_seconds: float) -> Usage:
    """Over the time from the first one's start to the last one's end."""
    seconds = (max(map(end_of, series)) - min(s.start[0] for s in series)) / MICROSECONDS
    cpu_seconds = sum(sum(samples.columns["cpu"]) for samples in series) / MICROSECONDS
    memory = summed_steps([s for s in series if "memory" in s.columns], "memory")
    peak = max((int(level) for _, level in memory), default=None)
    mean = None if peak is None else min(peak, round(byte_seconds / seconds))
    return Usage(seconds, cpu_seconds, mean, peak)


def summed_steps(series: Sequence[Samples], column: str) -> list[tuple[int, float]]:
    """Each time at which the sum changes, and its level from then: bytes, or use per second."""
    changes: dict[int, float] = defaultdict(int)
    for samples in series:
        values = samples.columns[column]
        for start, length, value in zip(samples.start, samples.length, values, strict=True):
            level = value if column in GAUGES else value * MICROSECONDS / length
            changes[start] += level
            changes[start + length] -= level
    times = sorted(changes)
    return list(zip(times, accumulate(map(changes.__getitem__, times)), strict=True))


@dataclass(frozen=True)
class Grid:
    """Equal bins from time 0. Times are microseconds."""

    step: int
    bins: int

    @classmethod
    def covering(cls, end: int, most: int = MOST_BINS, finest: int = FINEST_STEP) -> "Grid":
        bins = max(1, min(most, end // finest))
        return cls(max(1, -(-end // bins)), bins)

    def overlaps(self, start: int, stop: int) -> list[tuple[int, int]]:
        """The bins that an interval touches, each with how much of the interval is in it."""
        step = self.step
        first, last = max(0, start // step), min(self.bins - 1, (stop - 1) // step)
        return [
            (n, min(stop, (n + 1) * step) - max(start, n * step)) for n in range(first, last + 1)
        ]


def curve(series: Sequence[Samples], column: str, grid: Grid) -> Curve | None:
    """Their sum: a gauge's peak in each bin, or else the mean use per second.

    A bin in which none was measured has no value.
    """
    series = [samples for samples in series if column in samples.columns]
    if not series:
        return None
    values = [0.0] * grid.bins
    is_gauge = column in GAUGES
    for (start, level), (stop, _) in pairwise(summed_steps(series, column)):
        for n, overlap in grid.overlaps(start, stop):
            values[n] = (
                max(values[n], level) if is_gauge else values[n] + level * overlap / grid.step
            )
    measured = [False] * grid.bins
    for samples in series:
        first = max(0, samples.start[0] // grid.step)
        last = max(first, min(grid.bins, -(-end_of(samples) // grid.step)))
        measured[first:last] = [True] * (last - first)
    return [max(0.0, v) if seen else None for v, seen in zip(values, measured, strict=False)]
