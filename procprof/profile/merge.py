"""Add profiles together, one at a time, in memory that depends on the functions alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from procprof.errors import ProcprofError
from procprof.profile.functions import FunctionIndex
from procprof.profile.measures import Columns
from procprof.profile.model import LOCAL_LABELS, Labels, Part, Profile
from procprof.profile.pairs import Pairs
from procprof.profile.stacks import NO_PARENT, Stacks


def merge(profiles: Iterable[Profile], role: str | None = None) -> Profile:
    merger = Merger(role)
    for profile in profiles:
        merger.add(profile)
    return merger.result()


class Merger:
    """Keeps roles, thread kinds and task prefixes apart. With a role, takes only its parts."""

    def __init__(self, role: str | None = None) -> None:
        self._role = role
        self._index = FunctionIndex()
        self._pairs: dict[Labels, tuple[_Totals, _Totals]] = {}
        self._stacks: dict[Labels, _Totals] = {}
        self._engines: dict[str, None] = {}
        self._clocks: tuple[str, ...] = ()
        self._counts: set[Any] = set()
        self._qualified = True
        self._facts: Counter[str] = Counter()

    def add(self, profile: Profile) -> None:
        parts = [part for part in profile.parts if self._role in (None, part.labels["role"])]
        if not parts:
            return
        self._note_kind(profile)
        place = self._index.place(profile.functions).__getitem__
        for part in parts:
            labels, calls = part.labels.but(**dict.fromkeys(LOCAL_LABELS, "")), part.calls
            if isinstance(calls, Pairs):
                totals, edges = self._pairs.setdefault(labels, (_Totals(), _Totals()))
                totals.add([totals[place(function)] for function in calls.function], calls.costs)
                ends = zip(map(place, calls.caller), map(place, calls.callee), strict=True)
                edges.add(list(map(edges.__getitem__, ends)), calls.edge_costs)
            else:
                paths = self._stacks.setdefault(labels, _Totals())
                rows: list[int] = []
                for parent, function in zip(calls.parent, map(place, calls.function), strict=True):
                    rows.append(paths[NO_PARENT if parent == NO_PARENT else rows[parent], function])
                paths.add(rows, calls.measures)

    def _note_kind(self, profile: Profile) -> None:
        shared = tuple(clock for clock in self._clocks or profile.clocks if clock in profile.clocks)
        if not shared:
            raise ProcprofError(
                "These profiles mix wall time with CPU time, which cannot be added. "
                "Read them one at a time."
            )
        self._clocks = shared
        self._engines[profile.engine] = None
        self._counts.add(profile.counts)
        self._qualified &= profile.qualified
        self._facts.update(profile.facts)

    def result(self) -> Profile:
        """The engine of a mixed merge is the engines' names joined by `+`."""
        parts: list[Part[Pairs | Stacks]] = [
            Part(labels, Pairs(list(totals), totals.columns, *edges.ends(), edges.columns))
            for labels, (totals, edges) in self._pairs.items()
        ]
        parts += [
            Part(labels, Stacks(*paths.ends(), paths.columns))
            for labels, paths in self._stacks.items()
        ]
        return Profile(
            engine="+".join(self._engines),
            functions=self._index.functions,
            parts=parts,
            clocks=self._clocks or ("wall",),
            counts=next(iter(self._counts)) if len(self._counts) == 1 else "unknown",
            qualified=self._qualified,
            facts=dict(self._facts),
        )


class _Totals(dict[Any, int]):
    """Columns of sums, and the row that each key has in them."""

    def __init__(self) -> None:
        self.columns: dict[str, list[int]] = {}

    def __missing__(self, key: Any) -> int:
        row = self[key] = len(self)
        return row

    def add(self, rows: Sequence[int], columns: Columns) -> None:
        for name in self.columns | dict(columns):
            sums = self.columns.setdefault(name, [])
            sums += [0] * (len(self) - len(sums))
            for row, figure in zip(rows, columns.get(name, ()), strict=False):
                sums[row] += figure

    def ends(self) -> tuple[list[int], list[int]]:
        return [start for start, _ in self], [end for _, end in self]
