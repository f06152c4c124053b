"""A profile as JSON columns, with its threads, task prefixes and stacks kept apart.

A table is an object of columns of equal length, a function is a row number of `functions`, and
times are whole nanoseconds.

    engine, clocks  what recorded it, and which of `wall` and `cpu`, the default first
    counts          `calls`, `samples` or `unknown`
    qualified       whether names carry their class
    facts           the engine's figures about itself, which add up in a merge
    functions       a table: module, name, file, line. A builtin has the file `~`
    parts           each has role, thread, thread_name, prefix, an optional phase (`import`), and
                    either `totals` and `edges`, or `stacks`:

    totals          function, calls, primitive_calls, self_ns, total_ns
    edges           caller, callee, and the same four figures
    stacks          parent (an earlier row, or -1), function, count, resumes, and the self times
                    wall_ns and cpu_ns
"""

import math
from array import array
from collections.abc import Iterable, Sequence
from operator import lt
from typing import Any, get_args

from procprof.agent.measures import CLOCKS, MEASURES, columns_of, stored_name
from procprof.errors import DamagedFileError
from procprof.profile.functions import Function
from procprof.profile.measures import Column
from procprof.profile.model import Counts, Labels, Part, Profile
from procprof.profile.pairs import COSTS, Pairs
from procprof.profile.stacks import NO_PARENT, Stacks

# A stored part has these labels even where they are empty.
USUAL_LABELS = dict.fromkeys(("role", "thread", "thread_name", "prefix"), "")


def profile_to_json(profile: Profile) -> dict[str, Any]:
    return {
        "engine": profile.engine,
        "clocks": profile.clocks,
        "counts": profile.counts,
        "qualified": profile.qualified,
        "facts": dict(profile.facts),
        "functions": columns_of(Function._fields, profile.functions),
        "parts": [
            USUAL_LABELS | part.labels | _calls_to_json(part.calls) for part in profile.parts
        ],
    }


def _calls_to_json(calls: Pairs | Stacks) -> dict[str, Any]:
    if isinstance(calls, Stacks):
        measures = {stored_name(name): column for name, column in calls.measures.items()}
        tables = {"stacks": {"parent": calls.parent, "function": calls.function, **measures}}
    else:
        edges = {"caller": calls.caller, "callee": calls.callee, **calls.edge_costs}
        tables = {"totals": {"function": calls.function, **calls.costs}, "edges": edges}
    return {kind: {name: list(c) for name, c in table.items()} for kind, table in tables.items()}


def profile_from_json(document: Any) -> Profile:
    try:
        functions = functions_from_json(document["functions"])
        profile = Profile(
            engine=str(document["engine"]),
            functions=functions,
            parts=[_part(part, len(functions)) for part in document["parts"]],
            clocks=tuple(document["clocks"]),
            counts=document["counts"],
            qualified=bool(document["qualified"]),
            facts={name: float(value) for name, value in document["facts"].items()},
        )
        require(bool(profile.clocks) and set(profile.clocks) <= set(CLOCKS))
        require(profile.counts in get_args(Counts))
        require(all(map(math.isfinite, profile.facts.values())))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise DamagedFileError("its profile tables are malformed") from error
    return profile


def require(condition: bool) -> None:
    if not condition:
        raise ValueError


def functions_from_json(table: Any) -> list[Function]:
    columns = [table[name] for name in Function._fields]
    for column, kind in zip(columns, (str, str, str, int), strict=True):
        require(set(map(type, column)) <= {kind})
    return [tuple.__new__(Function, row) for row in zip(*columns, strict=True)]


def _part(part: Any, function_count: int) -> Part[Pairs | Stacks]:
    labels = Labels(**{name: value for name, value in part.items() if type(value) is str})
    require("role" in part)

    def table(kind: str, ends: Sequence[str], figures: Iterable[str]) -> dict[str, Column]:
        """An unsigned array refuses anything but whole numbers from zero up."""
        columns: dict[str, Column] = {n: array("Q", part[kind][n]) for n in (*ends, *figures)}
        require(len(set(map(len, columns.values()))) == 1)
        require(all(max(part[kind][end], default=-1) < function_count for end in ends))
        return columns

    if "stacks" in part:
        names = {stored_name(m): m for m in MEASURES if stored_name(m) in part["stacks"]}
        columns = table("stacks", ["function"], names)
        parent, function = array("q", part["stacks"]["parent"]), columns.pop("function")
        require(len(parent) == len(function) and min(parent, default=0) >= NO_PARENT)
        require(all(map(lt, parent, range(len(parent)))))
        return Part(labels, Stacks(parent, function, {names[n]: columns[n] for n in names}))
    totals = table("totals", ["function"], COSTS)
    edges = table("edges", ["caller", "callee"], COSTS)
    ends = edges.pop("caller"), edges.pop("callee")
    return Part(labels, Pairs(totals.pop("function"), totals, *ends, edges))
