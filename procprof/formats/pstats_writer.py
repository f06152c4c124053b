"""Write the marshalled table that pstats, snakeviz and gprof2dot read."""

import marshal
from collections.abc import Sequence
from typing import Any

from procprof.profile.functions import Function
from procprof.profile.measures import NANOSECONDS, Columns
from procprof.profile.model import Profile
from procprof.profile.pairs import COSTS

Key = tuple[str, int, str]

# pstats refuses a file with no function in it.
PLACEHOLDER: Key = ("~", 0, "<no calls recorded>")
# The last marshal version without back-references, whose bytes depend on the data alone.
MARSHAL_VERSION = 2


def pstats_bytes(profile: Profile) -> bytes:
    """All the parts of a profile as one table, in wall time."""
    keys = _distinct_keys(profile.functions)
    totals: dict[int, list[int]] = {}
    edges: dict[tuple[int, int], list[int]] = {}
    for part in profile.parts:
        pairs = part.calls.pairs()
        _add_rows(totals, pairs.function, pairs.costs)
        _add_rows(edges, list(zip(pairs.caller, pairs.callee, strict=True)), pairs.edge_costs)

    # Readers drop or divide by a count of zero, which a sampled caller would otherwise have.
    least = 0 if profile.counts == "calls" else 1
    callers: dict[int, dict[Key, tuple[int, int, float, float]]] = {}
    for (caller, callee), (count, primitive, self_ns, total_ns) in edges.items():
        totals.setdefault(caller, [0, 0, 0, 0])
        callers.setdefault(callee, {})[keys[caller]] = (
            max(count, least),
            max(primitive, least),
            self_ns / NANOSECONDS,
            total_ns / NANOSECONDS,
        )
    table = {
        keys[function]: (
            max(primitive, least),
            max(count, least),
            self_ns / NANOSECONDS,
            total_ns / NANOSECONDS,
            callers.get(function, {}),
        )
        for function, (count, primitive, self_ns, total_ns) in totals.items()
    }
    return marshal.dumps(table or {PLACEHOLDER: (0, 0, 0.0, 0.0, {})}, MARSHAL_VERSION)


def _add_rows(sums: dict[Any, list[int]], keys: Sequence[Any], costs: Columns) -> None:
    for key, *row in zip(keys, *map(costs.__getitem__, COSTS), strict=True):
        known = sums.setdefault(key, row)
        if known is not row:
            known[:] = map(int.__add__, known, row)


def _distinct_keys(functions: Sequence[Function]) -> list[Key]:
    """Generated functions share a file and a line, and may share a name too."""
    keys: dict[Key, None] = {}
    for position, (module, name, file, line) in enumerate(functions):
        key = (file, line, name)
        keys[(file, line, f"{name} [{module} {position}]") if key in keys else key] = None
    return list(keys)
