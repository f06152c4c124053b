"""The result of comparing runs."""

from collections.abc import Iterator
from itertools import chain

from procprof.answers.comparison import Comparison
from procprof.answers.diff import diff_table, whole_change
from procprof.answers.graph import Limits, limits_from
from procprof.api.result import Result
from procprof.errors import CheckFailedError, ProcprofError
from procprof.render.pictures.diff_graph import draw_diff
from procprof.render.pictures.picture import Picture
from procprof.spelling import percent_from


class Diff(Result):
    """What changed. `to_dict()` and `graph()` are of the first role that has a match."""

    def __init__(self, comparisons: Iterator[Comparison], sort: str, limit: int) -> None:
        self._sort = sort
        self._leading = next(comparisons)
        everyone = map(self._sortable, chain([self._leading], comparisons))
        super().__init__(diff_table(comparison, sort, limit) for comparison in everyone)

    def _sortable(self, comparison: Comparison) -> Comparison:
        if self._sort == "calls" and not comparison.counted:
            raise ProcprofError("A sampled profile counts no calls. Leave out --sort calls.")
        return comparison

    def graph(
        self,
        *,
        max_nodes: int = Limits.max_nodes,
        node_threshold: float | str = Limits.node_threshold,
        edge_threshold: float | str = Limits.edge_threshold,
    ) -> Picture:
        """Red is more, and blue is less."""
        limits = limits_from(max_nodes, node_threshold, edge_threshold)
        if not any(run.nodes for run in self._leading.runs):
            raise ProcprofError(
                "Nothing ran in this selection. Add --idle, or use fewer selectors."
            )
        return Picture(draw_diff(self._leading, self._sort, limits))

    def fail_above(self, percent: float | str) -> None:
        """Raise CheckFailedError if the first role's selected time grew by more than this."""
        percent = percent_from("The limit", percent)
        whole = self._leading.whole
        if whole.difference > whole.before * percent / 100:
            role = self._leading.after[0].view.role
            raise CheckFailedError(
                f"The {role} is over the limit of +{percent:g}%. {whole_change(self._leading)}"
            )
