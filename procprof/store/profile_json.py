"""A profile as JSON columns, with its threads, task prefixes and stacks kept apart."""

import math
from array import array
from dataclasses import fields
from operator import lt
from typing import Any, get_args

from procprof.errors import DamagedFileError
from procprof.profile.model import (
    NO_PARENT,
    Clock,
    Column,
    Costs,
    Counts,
    Function,
    Labels,
    Pairs,
    Part,
    Profile,
    Stacks,
)

STACK_COLUMNS = tuple(column.name for column in fields(Stacks))


def profile_to_json(profile: Profile) -> dict[str, Any]:
    return {
        "engine": profile.engine,
        "clocks": profile.clocks,
        "counts": profile.counts,
        "qualified": profile.qualified,
        "facts": dict(profile.facts),
        "functions": {
            name: [function[position] for function in profile.functions]
            for position, name in enumerate(Function._fields)
        },
        "parts": [part.labels._asdict() | _calls_to_json(part.calls) for part in profile.parts],
    }


def _calls_to_json(calls: Pairs | Stacks) -> dict[str, Any]:
    if isinstance(calls, Stacks):
        return {"stacks": {name: list(getattr(calls, name)) for name in STACK_COLUMNS}}
    totals = {"function": calls.function, **calls.costs._asdict()}
    edges = {"caller": calls.caller, "callee": calls.callee, **calls.edge_costs._asdict()}
    return {
        "totals": {name: list(column) for name, column in totals.items()},
        "edges": {name: list(column) for name, column in edges.items()},
    }


def profile_from_json(document: Any) -> Profile:
    try:
        functions = _functions(document["functions"])
        profile = Profile(
            engine=str(document["engine"]),
            functions=functions,
            parts=[_part(part, len(functions)) for part in document["parts"]],
            clocks=tuple(document["clocks"]),
            counts=document["counts"],
            qualified=bool(document["qualified"]),
            facts={name: float(value) for name, value in document["facts"].items()},
        )
        _require(bool(profile.clocks) and set(profile.clocks) <= set(get_args(Clock)))
        _require(profile.counts in get_args(Counts))
        _require(all(map(math.isfinite, profile.facts.values())))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise DamagedFileError("its profile tables are malformed") from error
    return profile


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _functions(table: Any) -> list[Function]:
    columns = [table[name] for name in Function._fields]
    for column, kind in zip(columns, (str, str, str, int), strict=True):
        _require(set(map(type, column)) <= {kind})
    return [tuple.__new__(Function, row) for row in zip(*columns, strict=True)]


def _part(part: Any, function_count: int) -> Part:
    labels = Labels(*(str(({"phase": ""} | part)[name]) for name in Labels._fields))
    if "stacks" in part:
        parent = array("q", part["stacks"]["parent"])
        function, *figures = _columns(part["stacks"], STACK_COLUMNS[1:], 1, function_count)
        _require(len(parent) == len(function) and min(parent, default=0) >= NO_PARENT)
        _require(all(map(lt, parent, range(len(parent)))))
        return Part(labels, Stacks(parent, function, *figures))
    function, *costs = _columns(part["totals"], ("function", *Costs._fields), 1, function_count)
    caller, callee, *edge_costs = _columns(
        part["edges"], ("caller", "callee", *Costs._fields), 2, function_count
    )
    return Part(labels, Pairs(function, Costs(*costs), caller, callee, Costs(*edge_costs)))


def _columns(
    table: Any, names: tuple[str, ...], function_columns: int, function_count: int
) -> list[Column]:
    """An unsigned array refuses anything but whole numbers from zero up."""
    columns: list[Column] = [array("Q", table[name]) for name in names]
    _require(len(set(map(len, columns))) == 1)
    for name in names[:function_columns]:
        _require(max(table[name], default=-1) < function_count)
    return columns
