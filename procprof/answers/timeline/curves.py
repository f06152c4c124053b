"""Resources on one grid of times, ready to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from procprof.telemetry.model import GAUGES, Samples
from procprof.telemetry.usage import end_of, summed_steps

Curve = list[float | None]

MOST_BINS = 1200
FINEST_STEP = 250_000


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
