"""Build the JSON columns of a profile. `profile.stored` reads them."""

from collections.abc import Mapping, Sequence
from typing import Any

from .measures import ENGINE_MEASURES, columns_of, stored_name
from .names import Function
from .threads import Label

Totals = dict[Function, list[int]]
Edges = dict[tuple[Function, Function], list[int]]

COSTS = ("calls", "primitive_calls", "self_ns", "total_ns")
STACKS = ("parent", "function", *map(stored_name, ENGINE_MEASURES))


class ProfileTables:
    def __init__(self) -> None:
        self._positions: dict[Function, int] = {}
        self._parts: list[dict[str, Any]] = []

    def position(self, function: Function) -> int:
        return self._positions.setdefault(function, len(self._positions))

    def add_pairs(
        self, label: Label, prefix: str, totals: Totals, edges: Edges, importing: bool = False
    ) -> None:
        at = self.position
        total_rows = [(at(function), *costs) for function, costs in totals.items()]
        edge_rows = [(at(caller), at(callee), *costs) for (caller, callee), costs in edges.items()]
        if total_rows:
            self._add_part(
                label,
                prefix,
                phase="import" if importing else "",
                totals=columns_of(("function", *COSTS), total_rows),
                edges=columns_of(("caller", "callee", *COSTS), edge_rows),
            )

    def add_stacks(self, label: Label, prefix: str, rows: Sequence[Sequence[int]]) -> None:
        """Rows have the figures of STACKS. A function is a `position`; a root's parent is -1."""
        if rows:
            self._add_part(label, prefix, stacks=columns_of(STACKS, rows))

    def _add_part(self, label: Label, prefix: str, **tables: object) -> None:
        role, kind, name = label
        labels = {"role": role, "thread": kind, "thread_name": name, "prefix": prefix}
        self._parts.append({**labels, **tables})

    def profile(
        self,
        engine: str,
        clocks: Sequence[str] = ("wall",),
        counts: str = "calls",
        facts: Mapping[str, float] | None = None,
    ) -> dict[str, Any]:
        return {
            "engine": engine,
            "clocks": list(clocks),
            "counts": counts,
            "qualified": True,
            "facts": dict(facts or {}),
            "functions": columns_of(("module", "name", "file", "line"), self._positions),
            "parts": self._parts,
        }
