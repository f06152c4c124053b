"""Functions and calls with their costs: what is left of a profile after the selectors."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

ROOT = -1
ROUNDING_NS = 2
UNSEEN_NS = 1000


class Cost(NamedTuple):
    """Fractions appear where a cost has been shared out."""

    calls: float = 0
    primitive_calls: float = 0
    self_ns: float = 0
    total_ns: float = 0

    @property
    def callees_ns(self) -> float:
        return max(self.total_ns - self.self_ns, 0)

    @property
    def onward_calls(self) -> float:
        """None of them, if no time went to a callee: such calls cannot have called anything."""
        return self.calls if self.total_ns - self.self_ns > ROUNDING_NS else 0

    @property
    def is_nothing(self) -> bool:
        """Whether it would be shown as no calls and no time."""
        return self.calls < 0.5 and self.total_ns < UNSEEN_NS

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self[0] + other[0], self[1] + other[1], self[2] + other[2], self[3] + other[3])

    def times(self, share: float) -> "Cost":
        return Cost(self[0] * share, self[1] * share, self[2] * share, self[3] * share)


NOTHING = Cost()


@dataclass(frozen=True)
class CallGraph:
    """A function is its position in the profile's list of functions.

    `callers[callee][caller]` is the callee's cost when called from there, and has an entry for
    every node. Calls from nowhere known come from ROOT. `estimates` are the functions whose
    figures were shared out rather than measured, and `estimated_calls` those whose counts were.
    """

    nodes: Mapping[int, Cost]
    callers: Mapping[int, Mapping[int, Cost]]
    estimates: frozenset[int] = frozenset()
    estimated_calls: frozenset[int] = frozenset()

    def reworked(
        self,
        nodes: Mapping[int, Cost],
        callers: Mapping[int, Mapping[int, Cost]],
        estimates: Set[int] = frozenset(),
        estimated_calls: Set[int] = frozenset(),
    ) -> "CallGraph":
        """With other figures. What was an estimate is one still."""
        return CallGraph(
            nodes,
            callers,
            frozenset(nodes.keys() & (self.estimates | estimates)),
            frozenset(nodes.keys() & (self.estimated_calls | estimated_calls)),
        )

    @property
    def whole_ns(self) -> float:
        return sum(cost[2] for cost in self.nodes.values())
