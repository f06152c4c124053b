"""Boxes and arrows, ready to be written as DOT or Mermaid."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from procprof.answers.notes import Local, Notes

Ramp = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Box:
    """`size` is the name's font size in points. `figures` are the lines under the name."""

    id: int
    name: str
    module: str
    figures: Sequence[str]
    tooltip: str
    size: float
    fill: str
    border: str
    hot: bool = False


@dataclass(frozen=True)
class Arrow:
    tail: int
    head: int
    label: str
    tooltip: str
    width: float
    colour: str
    dotted: bool = False
    hot: bool = False


@dataclass(frozen=True)
class Drawing:
    notes: Notes
    boxes: Sequence[Box]
    arrows: Sequence[Arrow]
    legend: Sequence[str] = ()

    @property
    def caption(self) -> Notes:
        return self.notes.remarking(*self.legend)


def picture_key(colours: str, size: str, lines: str) -> Local:
    """Where a drawing is quoted as a diagram, its names are all of one size."""
    return Local(f"{colours} Larger name: {size}. {lines}", f"{colours} {lines}")


def blend(ramp: Ramp, position: float) -> str:
    """The colour at a position along a ramp of `#rrggbb` stops."""
    for (start, low), (end, high) in pairwise(ramp):
        if position <= end:
            step = max(position - start, 0) / (end - start)
            ends = zip(bytes.fromhex(low[1:]), bytes.fromhex(high[1:]), strict=True)
            return "#" + bytes(round(a + (b - a) * step) for a, b in ends).hex()
    return ramp[-1][1]
