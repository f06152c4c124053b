"""Stretches of time, one after another, and amounts shared out over them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from procprof.answers.why.task_table import Interval

FEWEST, MOST = 8, 1000


class Bins:
    """They run from the first period's start to the last one's end, and break at `breaks`."""

    def __init__(self, periods: Sequence[Interval], breaks: Iterable[int] = ()) -> None:
        first, last = periods[0][0], periods[-1][1]
        inner = sorted({time for time in breaks if first < time < last})
        if len(inner) < FEWEST:
            inner += range(first, last, max((last - first) // 100, 1))
        ends = (time for period in periods for time in period)
        self.edges = sorted({*ends, *inner[:: len(inner) // MOST + 1]})
        self.lengths = [end - start for start, end in pairwise(self.edges)]
        self.chosen = [n for start, end in periods for n, _ in self.overlaps(start, end)]

    def __len__(self) -> int:
        return len(self.lengths)

    def overlaps(self, start: float, end: float) -> Iterator[tuple[int, float]]:
        edges = self.edges
        for number in range(max(bisect_right(edges, start) - 1, 0), len(self)):
            if edges[number] >= end:
                return
            yield number, min(end, edges[number + 1]) - max(start, edges[number])

    def covered(self, intervals: Iterable[Interval]) -> list[float]:
        amounts = [0.0] * len(self)
        for start, end in intervals:
            for number, overlap in self.overlaps(start, end):
                amounts[number] += overlap
        return amounts
