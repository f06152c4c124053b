"""Columns of numbers in a file that cannot be trusted."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

LARGEST = 2**62


def finite(value: Any) -> float:
    if not (math.isfinite(value) and abs(value) < 1e100):
        raise ValueError(value)
    return float(value)


def to_steps(times: Sequence[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise([0, *times])]


def from_steps(steps: Any) -> list[int]:
    return integers(list(accumulate(integers(steps, -LARGEST))), -LARGEST)


def checked_column(values: Any, size: int, bound: int = LARGEST) -> list[int]:
    if len(values) != size:
        raise ValueError("columns differ in length")
    return integers(values, 0, bound)


def integers(values: Any, least: int = 0, bound: int = LARGEST) -> list[int]:
    if not isinstance(values, list) or set(map(type, values)) - {int}:
        raise TypeError("not a list of integers")
    if values and not least <= min(values) <= max(values) < bound:
        raise ValueError("out of range")
    return values


def optional_column(values: Any, size: int) -> list[int | None]:
    """A figure that is unknown is stored as -1."""
    if len(values) != size:
        raise ValueError("columns differ in length")
    return [None if value < 0 else value for value in integers(values, -1)]


def with_unknowns(values: Iterable[int | None]) -> list[int]:
    return [-1 if value is None else value for value in values]
