"""The result of comparing runs."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, cast

from procprof.answers.answer import Answer, Table
from procprof.answers.comparison import Comparison
from procprof.answers.diff import Changes, diff_table
from procprof.answers.graph import Limits, limits_from
from procprof.answers.headline import headline_of
from procprof.api.result import Result
from procprof.errors import CheckFailedError, ProcprofError
from procprof.render.diff_comment import diff_comment
from procprof.render.pictures.diff_graph import draw_diff
from procprof.render.pictures.picture import Picture
from procprof.spelling import percent_from


class Diff(Result):
    """What changed. `to_dict()` and `graph()` are of the first role that has a match."""

    def __init__(
        self,
        comparisons: Iterator[Comparison],
        sort: str,
        limit: int,
        compare_jobs: Callable[[], Answer | None],
    ) -> None:
        self._sort, self._compare_jobs = sort, compare_jobs
        self._leading = next(comparisons)
        self._headline = headline_of(self._leading)
        everyone = map(self._sortable, chain([self._leading], comparisons))
        super().__init__(diff_table(comparison, sort, limit) for comparison in everyone)

    def _sortable(self, comparison: Comparison) -> Comparison:
        if self._sort == "calls" and not comparison.counted:
            raise ProcprofError("A sampled profile counts no calls. Leave out --sort calls.")
        return comparison

    @cached_property
    def _job(self) -> Answer | None:
        return self._compare_jobs()

    @cached_property
    def _tables(self) -> list[Table[Any]]:
        answers = filter(None, [*self._answers, self._job])
        return [table for answer in answers for table in answer.tables]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"job": dict(self._job.data) if self._job else None}

    def to_markdown(self, fail_above: float | str | None = None) -> str:
        """A comment for a pull request. With a limit, it says whether that was passed."""
        ruling = "" if fail_above is None else self._ruling(percent_from("The limit", fail_above))
        return diff_comment(cast(list[Changes], self._answers), self._job, ruling)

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
        """Raise CheckFailedError if the first role's metric grew by more than this."""
        percent = percent_from("The limit", percent)
        if self._headline.exceeds(percent):
            raise CheckFailedError(f"{self._ruling(percent)} {self._headline.sentence}")

    def _ruling(self, percent: float) -> str:
        role, limit = self._leading.after[0].view.role, f"the limit of +{percent:g}%"
        if self._headline.exceeds(percent):
            return f"The {role} is over {limit}."
        if self._leading.ignore_noise and self._headline.verdict == "inconclusive":
            return f"Passed: the {role} is not shown to be over {limit}."
        return f"Passed: the {role} is within {limit}."
