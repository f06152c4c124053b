"""Interleaved rounds and their ratios, since single timings vary too much to compare."""

import math
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

Rounds = dict[int, float]
"""A contender's figure in each round that it took part in."""


def interleave(
    contenders: Mapping[str, Callable[[], float]], rounds: int
) -> dict[str, list[float]]:
    """Each contender returns its own figure. The order rotates, so that none is always first."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            figures[name].append(contenders[name]())
    return figures


def ratios(figures: Sequence[float], baseline: Sequence[float]) -> list[float]:
    return [figure / base for figure, base in zip(figures, baseline, strict=True)]


def ratio_of_sums(figures: Sequence[float], baseline: Sequence[float]) -> float:
    """Unlike a median, it counts a cost that falls into a few rounds only."""
    return sum(figures) / sum(baseline)


def estimate(figure: Callable[..., float], *contenders: Rounds, digits: int = 2) -> str:
    """The figure for the rounds that all took part in, and its 95% interval by the jackknife."""

    def over(rounds: set[int]) -> float:
        return figure(*([contender[turn] for turn in rounds] for contender in contenders))

    shared = set.intersection(*map(set, contenders))
    freedom = len(shared) - 1
    if freedom < 2:
        return f"{over(shared):.{digits}f} ± ?"
    error = math.sqrt(freedom * statistics.pvariance([over(shared - {turn}) for turn in shared]))
    students_t = 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 3.6 / freedom**3
    return f"{over(shared):.{digits}f} ± {students_t * error:.{digits}f}"


def spread(figures: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def seconds_to_run(*commands: Sequence[object]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start
