"""Samples as they are taken, and the slower step that names them.

Naming is put off because it may read files, and it is done soon because it lets go of the code
objects, of which every task may bring its own.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from functools import reduce
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..names import Function, Names, builtin
from ..threads import Threads
from .path_tree import FOLDED_WARNING, ROOT, Paths, PathTree

SECONDS_BETWEEN_NAMINGS = 3.0
MAX_DEPTH = 1000

Stack = tuple[CodeType | str, ...]
"""The innermost frame first. A builtin goes by the name that cProfile gives it."""


class Sample(NamedTuple):
    ident: int
    thread_name: str
    prefix: str
    stack: Stack
    samples: int
    wall_ns: int
    cpu_ns: int


def other_frames() -> dict[int, FrameType]:
    """Python 3.11 deadlocks if a collection begins in here."""
    frames = sys._current_frames()
    # This very frame would keep them all alive, in a cycle.
    del frames[threading.get_ident()]
    return frames


def stack_of(frame: FrameType | None) -> Stack:
    """Of a very deep stack, the two ends."""
    codes = []
    while frame is not None:
        codes.append(frame.f_code)
        frame = frame.f_back
    del codes[MAX_DEPTH // 2 : -MAX_DEPTH // 2]
    return tuple(codes)


class SampleLog:
    """Any thread may `extend` it. The rest is for the recorder's thread."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._waiting: deque[Sample] = deque()
        self.extend = self._waiting.extend
        self._names = Names()
        self._tree = PathTree()
        self._count = 0
        self._named_at = time.monotonic()

    def tidy(self) -> None:
        if time.monotonic() - self._named_at > SECONDS_BETWEEN_NAMINGS:
            self._name_samples()

    def profile(
        self, engine: str, clocks: tuple[str, ...], facts: Mapping[str, float]
    ) -> dict[str, Any]:
        self._name_samples()
        facts = {"samples_taken": self._count, **facts, "folded_samples": self._tree.folded_count()}
        return self._tree.tables().profile(engine, clocks, "samples", facts)

    def warnings(self) -> list[str]:
        return [FOLDED_WARNING] if self._tree.folded_count() else []

    def _name_samples(self) -> None:
        self._named_at = time.monotonic()
        samples = [self._waiting.popleft() for _ in range(len(self._waiting))]
        frames = {id(frame): frame for sample in samples for frame in sample.stack}
        self._names.learn(frame for frame in frames.values() if not isinstance(frame, str))
        functions: dict[int, Function] = {
            key: builtin(frame) if isinstance(frame, str) else self._names.of(frame)
            for key, frame in frames.items()
        }
        places: dict[tuple[object, ...], tuple[Paths, int]] = {}
        for ident, name, prefix, stack, count, wall_ns, cpu_ns in samples:
            key = (ident, name, prefix, *map(id, stack))
            if key not in places:
                paths = self._tree.paths(self._threads.label(ident, name), prefix)
                path = [functions[id(frame)] for frame in reversed(stack)]
                places[key] = paths, reduce(paths.step, path, ROOT)
            paths, row = places[key]
            paths.add(row, count, 0, wall_ns, cpu_ns)
            self._count += count
