"""What some threads of a role were doing over time, and in which code. Times are microseconds."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from procprof.answers.why.bins import Bins
from procprof.answers.why.causes import Cause
from procprof.answers.why.marks import marked
from procprof.profile.functions import Function
from procprof.profile.model import Labels
from procprof.profile.samples import SampleSet

Key = TypeVar("Key")
Classifier = Callable[[Labels, int], Cause | None]
NS = 1000


class Tally(defaultdict[Key, float], Generic[Key]):
    def __init__(self, amounts: Iterable[tuple[Key, float]] = ()) -> None:
        super().__init__(float)
        for key, amount in amounts:
            self[key] += amount

    @property
    def total(self) -> float:
        return sum(self.values())

    def of(self, *keys: Key) -> float:
        return sum(self.get(key, 0) for key in keys)

    def share(self, *keys: Key) -> float:
        return self.of(*keys) / (self.total or 1)

    def shares(self) -> dict[Key, float]:
        """Largest first."""
        total, ranked = self.total, sorted(self.items(), key=lambda item: -item[1])
        return {key: amount / total for key, amount in ranked if amount > 0}

    @property
    def top(self) -> Key | None:
        return next(iter(self.shares()), None)


class Cell(NamedTuple):
    """`blocking` is how long other threads waited for the GIL that it held."""

    cause: Cause
    state: str
    prefix: str
    path: int
    wall: float
    blocking: float
    growth: float


class Piece(NamedTuple):
    start: int
    end: int
    cells: Sequence[Cell]


class Place(NamedTuple):
    """The user's nearest frame, or else the innermost. `inside` is the innermost."""

    function: Function
    line: int
    is_users: bool
    inside: Function
    prefix: str
    role: str


class Activity:
    def __init__(self, role: str, samples: SampleSet | None, classify: Classifier) -> None:
        self.role, self.samples = role, samples
        self.pieces: list[Piece] = []
        self._classify = classify
        if samples:
            self._marked = marked(samples)
            self.pieces = list(self._classified(samples))

    def __bool__(self) -> bool:
        return any(piece.cells for piece in self.pieces)

    def _classified(self, samples: SampleSet) -> Iterator[Piece]:
        known: dict[tuple[int, int], tuple[Cause, str, str] | None] = {}
        for piece in samples.slices:
            cells = []
            for (context, path), (_, wall, _, blocking, growth, _) in samples.cells(piece):
                key = context, self._marked.marks[path]
                if key not in known:
                    labels = samples.contexts[context]
                    cause = self._classify(labels, key[1])
                    known[key] = cause and (cause, labels["state"], labels["prefix"])
                if own := known[key]:
                    cells.append(Cell(*own, path, wall / NS, blocking / NS, growth))
            start = piece.start_ns // NS
            yield Piece(start, max(piece.end_ns // NS, start + 1), cells)

    @property
    def computing_share(self) -> float:
        """Of the busy time, that which was not a wait for the GIL or a core."""
        states = Tally((cell.state, cell.wall) for piece in self.pieces for cell in piece.cells)
        return 1 - states.share("gil-wait", "core-wait")

    def marks(self, path: int) -> int:
        return self._marked.marks[path] if path >= 0 else 0

    def by_bin(
        self, bins: Bins, key: Callable[[Cell], Key], measure: str = "wall"
    ) -> list[Tally[Key]]:
        found = [Tally[Key]() for _ in bins.lengths]
        place = Cell._fields.index(measure)
        for start, end, cells in self.pieces:
            overlaps = list(bins.overlaps(start, end))
            amounts = Tally[Key]((key(c), c[place]) for c in cells if overlaps)  # type: ignore[misc]
            for number, overlap in overlaps:
                for name, amount in amounts.items():
                    found[number][name] += amount * overlap / (end - start)
        return found

    def weighed(self, bins: Bins, weights: Sequence[float]) -> Iterator[tuple[Cell, float]]:
        """Each cell with the share of its time that counts, if `weights` of each bin do."""
        for start, end, cells in self.pieces:
            overlaps = bins.overlaps(start, end)
            weight = sum(min(weights[n] / bins.lengths[n], 1) * time for n, time in overlaps)
            if weight:
                yield from ((cell, weight / (end - start)) for cell in cells)

    def place(self, amounts: Mapping[tuple[int, str], float]) -> tuple[Place, float] | None:
        """Of amounts by path and prefix, the heaviest function, at its heaviest line."""
        if not (self.samples and any(amounts.values())):
            return None
        samples, (_, users, inners) = self.samples, self._marked
        rows = [
            (users[path] if users[path] >= 0 else inners[path], path, prefix, amount)
            for (path, prefix), amount in amounts.items()
            if path >= 0 and inners[path] >= 0 and amount
        ]
        functions = Tally((samples.function[site], amount) for site, *_, amount in rows)
        own = Tally((samples.function[site], a) for site, path, _, a in rows if users[path] >= 0)
        chosen = own.top if 3 * own.total >= functions.total else functions.top
        if chosen is None:
            return None
        rows = [row for row in rows if samples.function[row[0]] == chosen]
        line = Tally((samples.line[site], amount) for site, *_, amount in rows).top
        inside = Tally((samples.function[inners[path]], a) for _, path, _, a in rows).top
        prefix = Tally((prefix, amount) for *_, prefix, amount in rows).top
        function, inner = samples.functions[chosen], samples.functions[inside or 0]
        place = Place(function, line or 0, chosen in own, inner, prefix or "", self.role)
        return place, functions[chosen]

    def culprit(
        self,
        bins: Bins,
        weights: Sequence[float],
        causes: Collection[Cause] = tuple(Cause),
        measure: str = "wall",
        prefix: str | None = None,
    ) -> Place | None:
        amounts = Tally(
            ((cell.path, cell.prefix), getattr(cell, measure) * weight)
            for cell, weight in self.weighed(bins, weights)
            if cell.cause in causes and prefix in (None, cell.prefix)
        )
        found = self.place(amounts)
        return found and found[0]
