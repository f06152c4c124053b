"""A job's record with its time accounted for, and the figures that several findings quote."""

from collections.abc import Sequence
from functools import cached_property
from statistics import median

from procprof.answers.why.activity import Activity, Place, Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.ledger import Ledger
from procprof.answers.why.record import Record
from procprof.answers.why.workers import Worker
from procprof.query.patterns import pattern_for
from procprof.query.selection import Selection
from procprof.store.source import Source
from procprof.words import command_line


class Job(Record):
    """`sources` are the words by which a command names the capture."""

    def __init__(self, source: Source, selection: Selection, sources: Sequence[str]) -> None:
        super().__init__(source, selection)
        self.sources = sources
        self.ledger = Ledger(self)

    @cached_property
    def lengths(self) -> list[int]:
        return [self.tasks.end[task] - self.tasks.start[task] for task in self.chosen]

    @cached_property
    def usual_length(self) -> float:
        return median(self.lengths or [0])

    @cached_property
    def mean_length(self) -> float:
        return sum(self.lengths) / max(len(self.lengths), 1)

    @cached_property
    def counts(self) -> Tally[str]:
        """Of tasks, by prefix."""
        return Tally((self.prefix_of(task), 1) for task in self.chosen)

    @cached_property
    def busiest_prefix(self) -> str | None:
        return Tally(zip(map(self.prefix_of, self.chosen), self.lengths, strict=True)).top

    @cached_property
    def graph_bytes(self) -> int:
        return sum(graph.nbytes or 0 for graph in self.graphs)

    @cached_property
    def graph_tasks(self) -> int:
        return sum(graph.tasks or 0 for graph in self.graphs)

    @cached_property
    def scheduler_time(self) -> Tally[Cause]:
        return self.summed(self.scheduler_doings)

    @cached_property
    def loop_time(self) -> Tally[Cause]:
        return self.summed(self.loop_doings)

    @property
    def has_many_threads(self) -> bool:
        return any(worker.threads > 1 for worker in self.workers)

    @cached_property
    def hosts(self) -> dict[str, int | None]:
        """The workers' hosts, with their cores if known."""
        processes = (worker.process for worker in self.workers if worker.process)
        return {process.host: process.cores for process in processes}

    def prefix_of(self, task: int) -> str:
        return self.tasks.prefixes[self.tasks.prefix[task]]

    def worker_of(self, key: str | None) -> Worker | None:
        return next((worker for worker in self.workers if key in worker.keys), None)

    def time_in_tasks(self, weights: Sequence[float], tasks: Sequence[int]) -> Tally[int]:
        """Each task's time, as far as `weights` of each bin count."""
        shares = [weight / n for weight, n in zip(weights, self.bins.lengths, strict=True)]
        start, end, overlaps = self.tasks.start, self.tasks.end, self.bins.overlaps
        return Tally(
            (task, shares[number] * time)
            for task in tasks
            for number, time in overlaps(start[task], end[task])
        )

    def culprit(self, activity: Activity, *causes: Cause, measure: str = "wall") -> Place | None:
        """The code with most time of these causes."""
        return activity.culprit(self.bins, self.everything, causes, measure)

    def culprit_during(self, activity: Activity, *blamed: Cause) -> Place | None:
        """The code that these threads were in while the job lost time to these causes."""
        return activity.culprit(self.bins, self.ledger.weights(*blamed))

    def task_time(self, *causes: Cause) -> float:
        cells = self.running.weighed(self.bins, self.everything)
        return sum(cell.wall * weight for cell, weight in cells if cell.cause in causes)

    def command(self, name: str, *options: str) -> str:
        before = options[:1] if name == "lines" else ()
        words = [*before, *self.sources, *options[len(before) :], *self.selection.arguments()]
        return command_line(["procprof", name, *words])

    def lines_command(self, place: Place | None, *otherwise: str) -> str:
        samples = place and self.source.samples(place.role)
        if not (place and samples):
            return self.command(*otherwise)
        pattern = pattern_for(samples.functions, samples.functions.index(place.function))
        return self.command("lines", pattern, "--role", place.role)
