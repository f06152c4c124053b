"""What a sampler gives, and the book from which its stacks are named."""

from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple, Protocol

from ..names import Function, Names, builtin

STATES = ("", "python", "native", "gc", "gil-wait", "core-wait", "lock", "io", "sleep")
"""The first stands for a state that the platform hides."""
UNKNOWN, LOCK, SLEEP = map(STATES.index, ("", "lock", "sleep"))
WAITS = {
    SLEEP: builtin("<built-in method time.sleep>"),
    LOCK: builtin("<method 'acquire' of '_thread.lock' objects>"),
}
OFFSET_BITS = 20
KEY_BITS = 64 - OFFSET_BITS
# Unless it is given a rate, a sampler rests for this many times what a sample costs.
COSTS_PER_SLOT = 100


class Stay(NamedTuple):
    """Samples in a row that found a thread the same. Threads go by the kernel's ids.

    `stack` is 64-bit places, outermost first: a code's key, and below it the instruction's index.
    """

    tid: int
    ident: int
    label: int
    state: int
    holder: int
    start_ns: int
    wall_ns: int
    samples: int
    cpu_ns: int
    stack: bytes


class Tally(NamedTuple):
    samples_taken: int = 0
    samples_missed: int = 0
    sampled_ns: int = 0
    sampler_cpu_ns: int = 0


class Sampler(Protocol):
    """It runs from its creation. `take` gives the stays since it was last called."""

    clocks: tuple[str, ...]
    tally: Tally
    warnings: list[str]

    def label(self, ident: int, label: int, /) -> None: ...
    def take(self) -> list[Stay]: ...
    def stop(self) -> None: ...
    def abandon(self) -> None: ...


class Entry(NamedTuple):
    """`address` is that of the code that ran. `waits` are the states whose builtins it names."""

    code: CodeType
    address: int
    waits: tuple[int, ...]


class CodeBook:
    """Naming is put off, because it may read files and walk every class."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self._functions: dict[int, Function] = {}
        self._names = Names()

    def name_all(self) -> None:
        new = {
            key: entry for key, entry in list(self.entries.items()) if key not in self._functions
        }
        originals = {id(entry.code): entry.address for entry in new.values()}
        self._names.learn([entry.code for entry in new.values()], originals)
        self._functions |= {key: self._names.of(entry.code) for key, entry in new.items()}

    def path(self, stack: bytes, state: int) -> Iterable[Function]:
        """A builtin has no frame, but one that waits is known by its caller and the state."""
        keys = [place >> OFFSET_BITS for place in memoryview(stack).cast("Q")]
        yield from map(self._functions.__getitem__, keys)
        if state in self.entries[keys[-1]].waits:
            yield WAITS[state]
