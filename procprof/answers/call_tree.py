"""Follow a function's cost up through its callers, or down through its callees."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from procprof.profile.calls import Flow
from procprof.profile.graph import Cost
from procprof.query.view import View

MOST_DEPTH = 50
MOST_BRANCHES = 4
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Branch:
    """The calls and time that go by one path. Upwards they are those of the tree's own root.

    A `recursive` branch is a function that is already on the path, and is not followed again.
    """

    function: int
    calls: float
    total_ns: float
    estimated: bool
    estimated_calls: bool
    recursive: bool = False
    branches: Sequence["Branch"] = ()
    left_out: int = 0


def branches(view: View, roots: Set[int], depth: int, downwards: bool = False) -> list[Branch]:
    """Every direct caller or callee, heaviest first, and further on only those that matter."""
    flows = [flow for part in view.parts for flow in part.calls.flows(roots)]
    least_calls = LEAST_SHARE * sum(flow.times_called for flow in flows)
    least_ns = LEAST_SHARE * sum(flow.total_ns for flow in flows)

    def matters(group: Sequence[Flow]) -> bool:
        if sum(flow.total_ns for flow in group) > least_ns:
            return True
        return not downwards and sum(flow.times_called for flow in group) > least_calls

    def grow(flows: Sequence[Flow], path: Set[int], level: int) -> tuple[list[Branch], int]:
        groups = _next_steps(flows, downwards, first=level == 1)
        shown = groups if level == 1 else [g for g in groups if matters(g[1])][:MOST_BRANCHES]
        found = []
        for function, group in shown:
            onward = level < depth and function not in path and matters(group)
            further, left_out = grow(group, path | {function}, level + 1) if onward else ([], 0)
            found.append(
                Branch(
                    function,
                    sum(flow.times_called for flow in group),
                    sum(flow.total_ns for flow in group),
                    any(flow.estimated for flow in group),
                    any(flow.estimated_calls for flow in group),
                    function in path and (level > 1 or len(roots) == 1),
                    further,
                    left_out,
                )
            )
        return found, len(groups) - len(shown)

    return grow(flows, roots, 1)[0]


def _next_steps(
    flows: Sequence[Flow], downwards: bool, first: bool
) -> list[tuple[int, list[Flow]]]:
    groups: dict[int, list[Flow]] = defaultdict(list)
    for flow in flows:
        calls = flow.calls
        for function, onward in calls.down(flow) if downwards else calls.up(flow, first):
            groups[function].append(onward)
    costs = {
        function: Cost(sum(f.times_called for f in group), total_ns=sum(f.total_ns for f in group))
        for function, group in groups.items()
    }
    found = [group for group in groups.items() if not costs[group[0]].is_nothing]
    return sorted(found, key=lambda group: -sum(costs[group[0]]))


def direct_calls(view: View) -> dict[tuple[int, int], list[float]]:
    """By caller and callee: the calls, and their part of the caller's and of the callee's total.

    The two times differ under recursion, where each function's time counts once.
    """
    sums: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0, 0])
    for part in view.parts:
        for caller, callee, *figures in part.calls.direct_calls():
            known = sums[caller, callee]
            known[:] = map(sum, zip(known, figures, strict=True))
    return sums
