"""Interleaved rounds and their ratios, since single timings vary too much to compare."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence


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


def spread(figures: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def seconds_to_run(*commands: Sequence[object]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start
