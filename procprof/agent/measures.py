"""What can be measured on a call path. Storing, merging and filtering go by this table alone."""

from collections.abc import Iterable, Sequence
from typing import Any

# Each measure's unit. One with no unit counts events, and stays with its frame. Any other is an
# amount, which a hidden frame hands to its caller.
MEASURES = {"count": "", "resumes": "", "wall": "ns", "cpu": "ns"}
CLOCKS = tuple(name for name, unit in MEASURES.items() if unit == "ns")


def stored_name(measure: str) -> str:
    return f"{measure}_{MEASURES[measure]}".rstrip("_")


def columns_of(names: Sequence[str], rows: Iterable[Sequence[object]]) -> dict[str, Any]:
    return dict(zip(names, list(zip(*rows, strict=True)) or [()] * len(names), strict=True))
