"""Order functions by cost, and add up self time by group."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from procprof.analysis.selecting import Piece, Selected
from procprof.analysis.views import View
from procprof.model.profile import Function

SORTS = ("self", "total", "calls")
GROUPINGS = ("prefix", "module", "package", "process", "thread")
OUTSIDE_TASKS, UNKNOWN_THREAD = "(outside tasks)", "(not recorded)"


@dataclass(frozen=True)
class Group:
    name: str
    calls: float
    self_ns: float
    estimated_calls: bool


def ranked(selected: Selected, sort: str = "self") -> list[int]:
    """Ties go to the other times, and then to the name."""
    first, second = {"self": (2, 3), "total": (3, 2), "calls": (0, 2)}[sort]
    nodes, functions = selected.graph.nodes, selected.functions
    return sorted(nodes, key=lambda f: (-nodes[f][first], -nodes[f][second], functions[f]))


def grouped(view: View, by: str, sort: str = "self") -> list[Group]:
    calls: dict[str, float] = defaultdict(float)
    self_ns: dict[str, float] = defaultdict(float)
    estimated = set()
    for process, selected in _selections(view, by):
        for piece in selected.pieces:
            for function, cost in piece.graph.nodes.items():
                name = process or _group_name(by, piece, selected.functions[function])
                calls[name] += cost.calls
                self_ns[name] += cost.self_ns
                if selected.counted and function in piece.graph.estimated_calls:
                    estimated.add(name)
    groups = [Group(name, calls[name], self_ns[name], name in estimated) for name in sorted(calls)]
    return sorted(groups, key=lambda group: -(group.calls if sort == "calls" else group.self_ns))


def _selections(view: View, by: str) -> Iterator[tuple[str, Selected]]:
    if by != "process":
        yield "", view.selected
        return
    names = [process.name for process in view.processes]
    repeated = len(set(names)) < len(names)
    for member in view.members():
        if member.selected:
            name, key = member.process.name, member.process.key
            yield f"{name} ({key})" if repeated else name, member.selected


def _group_name(by: str, piece: Piece, function: Function) -> str:
    if by == "prefix":
        return piece.labels.prefix or OUTSIDE_TASKS
    if by == "thread":
        return piece.labels.thread or UNKNOWN_THREAD
    is_whole = by == "module" or function.module.startswith("<")
    return function.module if is_whole else function.module.partition(".")[0]
