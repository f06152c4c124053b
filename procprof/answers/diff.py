"""What changed between runs: as a table, and as the functions that a picture shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from procprof.answers.answer import Answer, Column, Table, function_columns
from procprof.answers.comparison import FIELDS, Comparison, Run
from procprof.answers.folding import launchers
from procprof.answers.graph import Limits, Trimmed, trimmed_to
from procprof.answers.notes import ESTIMATE_KEY, Local, Notes, method, notes_for, some_of, versions
from procprof.profile.graph import ROOT, CallGraph, Cost, add_cost
from procprof.profile.kinds import is_plumbing
from procprof.profile.measures import NANOSECONDS
from procprof.profile.model import Labels, Part
from procprof.profile.pairs import PairGraph
from procprof.query.view import View
from procprof.words import UNKNOWN, count, duration, listed, plural, rate, signed

UNEQUAL_SIZE = 1.2
SIDES = ("before", "after", "spread")
# Beside the largest change, one this small is not worth a box.
LEAST_OF_LARGEST = 0.04
CALLERS_SHOWN = 4


@dataclass(frozen=True)
class Changes(Answer):
    """`subject` is what was compared. `differences` are how the runs were unlike."""

    subject: str
    differences: Sequence[str]


def diff_table(comparison: Comparison, sort: str = "self", limit: int = 20) -> Changes:
    ranked = comparison.ranked(sort)
    shown = ranked[: limit or None]
    notes = diff_notes(comparison, marked=not comparison.estimates.isdisjoint(shown))
    notes = notes.remarking(*some_of(len(shown), len(ranked), "function"))
    table = Table(notes, _columns(comparison, sort), shown)
    whole, view = comparison.whole, comparison.after[0].view
    data = {
        "role": view.role,
        "per": comparison.per,
        "runs_before": len(comparison.before),
        "runs_after": len(comparison.after),
        **{f"seconds_{side}": _seconds(getattr(whole, side)) for side in SIDES},
        "change": whole.difference / whole.before if whole.before else None,
        "noise": whole.is_noise,
        "estimated": any(run.view.estimated for run in comparison.runs),
        "warnings": list(notes.warnings),
        "functions": table.records(),
    }
    return Changes([table], data, notes_for(view).title, list(_differences(comparison)))


def _seconds(ns: float | None) -> float | None:
    return None if ns is None else ns / NANOSECONDS


def _columns(comparison: Comparison, sort: str) -> list[Column[int]]:
    change, as_calls = cache(comparison.change), calls_text(comparison)
    clocked = "total" if sort == "total" else "self"

    def fields(name: str, figure: str) -> dict[str, Callable[[int], float | None]]:
        def value(side: str, function: int) -> float | None:
            found: float | None = getattr(change(function, figure), side)
            if figure != "calls":
                return _seconds(found)
            if found is None or not comparison.counted:
                return None
            return found if comparison.per else round(found)

        return {f"{name}_{side}": partial(value, side) for side in SIDES}

    def time_change(function: int) -> str:
        difference = signed(change(function, clocked).difference, duration)
        return "~" * (function in comparison.estimates) + difference

    def calls_change(function: int) -> str:
        difference = signed(change(function, "calls").difference, as_calls)
        mark = "~" * (function in comparison.estimated_calls)
        return mark + difference if comparison.counted else UNKNOWN

    def spread(function: int) -> str:
        return (as_calls if sort == "calls" else duration)(change(function, sort).spread or 0)

    return [
        Column(f"{clocked} before", lambda f: duration(change(f, clocked).before)),
        Column("after", lambda f: duration(change(f, clocked).after)),
        Column(
            "change",
            time_change,
            **fields("self_seconds", "self"),
            **fields("total_seconds", "total"),
        ),
        Column("calls before", lambda f: as_calls(change(f, "calls").before)),
        Column("after", lambda f: as_calls(change(f, "calls").after), **fields("calls", "calls")),
        Column("change", calls_change, calls_estimated=comparison.estimated_calls.__contains__),
        Column("spread", None if comparison.whole.spread is None else spread),
        Column(
            "",
            lambda f: verdict(comparison, f, sort),
            "words",
            status=comparison.status,
            noise=lambda f: change(f, sort).is_noise,
        ),
        *function_columns(comparison.functions.__getitem__, comparison.names.__getitem__),
    ]


def calls_text(comparison: Comparison) -> Callable[[float], str]:
    if not comparison.counted:
        return lambda _: UNKNOWN
    return rate if comparison.per else count


def verdict(comparison: Comparison, function: int, sort: str) -> str:
    status = comparison.status(function)
    words = [status] * (status != "changed")
    return ", ".join(words + ["noise"] * bool(comparison.change(function, sort).is_noise))


def whole_change(comparison: Comparison) -> str:
    whole, view = comparison.whole, comparison.after[0].view
    selection = view.selection
    basis = "CPU time" if view.clock == "cpu" else "All time" if selection.idle else "Busy time"
    basis += f" under {', '.join(selection.focus)}" if selection.focus else ""
    basis += f", ignoring {', '.join(selection.ignore)}," if selection.ignore else ""
    basis += f" per {comparison.per}" if comparison.per else ""
    relative = f" ({100 * whole.difference / whole.before:+.1f}%)" if whole.before else ""
    sentence = f"{basis} went from {duration(whole.before)} to {duration(whole.after)}{relative}"
    if whole.spread is not None:
        judged = "noise" if whole.is_noise else "not noise"
        sentence += f": {judged}, at a run-to-run spread of {duration(whole.spread)}"
    return f"{sentence}."


def diff_notes(comparison: Comparison, marked: bool) -> Notes:
    view = comparison.after[0].view
    own = [(run.view.source.name, notes_for(run.view)) for run in comparison.runs]
    alerts = [f"{name}: {alert}" for name, notes in own for alert in notes.alerts]
    alerts += _differences(comparison)
    warnings = [f"{name}: {warning}" for name, notes in own for warning in notes.warnings]
    one_run = "One run a side cannot tell change from noise"
    remarks = [
        Local(f"{one_run}: repeat --before and --after.", f"{one_run}.")
        if comparison.whole.spread is None
        else "Figures are medians. Noise is a change within the spread, the wider side's range."
    ]
    if comparison.per == "second" and not all(run.view.window for run in comparison.runs):
        remarks.append("A pstats file's window is taken to be all the time in it.")
    remarks += [*method(view), *[ESTIMATE_KEY] * marked]
    return Notes(
        title=f"{own[-1][1].title}, before and after",
        subtitle=f"before: {_side(comparison.before)} · after: {_side(comparison.after)}",
        alerts=tuple(dict.fromkeys(alerts)),
        statement=whole_change(comparison),
        remarks=tuple(remarks),
        warnings=tuple(dict.fromkeys(alerts + warnings)),
    )


def _side(runs: Sequence[Run]) -> str:
    view = runs[0].view
    facts = [view.processes[0].label] if view.selection.process and view.processes else []
    facts = facts or [plural(len(view.processes), "process")]
    if len(runs) == 1:
        facts += [duration(view.window * NANOSECONDS)] if view.window else []
        facts += [plural(view.tasks, "task")] if view.tasks else []
    facts += [version for version in versions(view.processes) if version.startswith("distributed")]
    return f"{listed([run.view.source.name for run in runs], 3)} ({', '.join(facts)})"


def _differences(comparison: Comparison) -> Iterator[str]:
    def differing(what: str, value: Callable[[View], object]) -> Iterator[str]:
        before, after = (
            list(dict.fromkeys(str(value(run.view)) for run in side))
            for side in (comparison.before, comparison.after)
        )
        if len({*before, *after}) > 1:
            yield f"{what} differ: {listed(before)} before, {listed(after)} after."

    views = [run.view for run in comparison.runs]
    yield from differing("Engines", lambda view: view.profile.engine)
    yield from differing("Worker counts", lambda view: len(view.source.serving("worker")))
    recorded = [view.source.manifest for view in views if view.source.manifest.id]
    if len(recorded) == len(views):
        yield from differing(
            "Python versions",
            lambda view: listed(sorted({p.versions.get("python", "?") for p in view.processes})),
        )
        names = sorted({name for manifest in recorded for name in manifest.settings})
        changed = [n for n in names if len({m.settings.get(n) for m in recorded}) > 1]
        if changed:
            yield f"Dask settings differ: {listed(changed)}. `procprof info` lists them."
    tasks = [view.tasks for view in views if view.tasks and view.source.manifest.id]
    if not comparison.per and tasks and max(tasks) > UNEQUAL_SIZE * min(tasks):
        yield f"The runs have {min(tasks):,} to {max(tasks):,} tasks. Compare with --per task."


def diff_graph(
    comparison: Comparison, sort: str, limits: Limits
) -> tuple[list[list[CallGraph]], View, Trimmed]:
    """The runs' graphs before and after, all of them added up, and what is drawn of that."""
    sides = [[_graph(run) for run in side] for side in (comparison.before, comparison.after)]
    both = _together(comparison, [graph for side in sides for graph in side])
    kept = _worth_drawing(comparison, both, sort, limits)
    return sides, both, trimmed_to(both, kept, limits)


def _graph(run: Run) -> CallGraph:
    """Scaled, and in the comparison's own numbering."""
    places, graph = run.places, run.view.graph
    callers: dict[int, dict[int, Cost]] = {function: {} for function in run.nodes}
    for callee, edges in graph.callers.items():
        for caller, edge in edges.items():
            place = ROOT if caller == ROOT else places[caller]
            add_cost(callers[places[callee]], place, edge.times(run.scale))
    return CallGraph({f: cost.times(run.scale) for f, cost in run.nodes.items()}, callers)


def _together(comparison: Comparison, graphs: Sequence[CallGraph]) -> View:
    view = comparison.after[0].view
    return replace(
        view,
        profile=replace(view.profile, functions=comparison.functions),
        parts=[Part(Labels(), PairGraph(graph)) for graph in graphs],
        whole_ns=sum(graph.whole_ns for graph in graphs),
    )


def _worth_drawing(comparison: Comparison, both: View, sort: str, limits: Limits) -> set[int]:
    ranked = [f for f in comparison.ranked(sort) if not is_plumbing(comparison.functions[f])]
    real = [f for f in ranked[: 20 * limits.max_nodes] if not comparison.change(f, sort).is_noise]
    ranked = real or ranked or list(both.graph.nodes)
    least = LEAST_OF_LARGEST * abs(comparison.change(ranked[0], sort).difference)
    if sort != "calls":
        least = max(least, max(comparison.whole[:2]) * limits.node_threshold / 100)
    if not limits.node_threshold:
        least = 0
    changed = ranked[:3] + [
        function
        for function in ranked[3 : limits.max_nodes]
        if abs(comparison.change(function, sort).difference) >= least
    ]
    kept: dict[int, None] = {}
    folded = launchers(both).difference(changed)
    for function in changed:
        for _ in range(1 + CALLERS_SHOWN):
            if not (function in folded or is_plumbing(comparison.functions[function])) or not kept:
                kept[function] = None
            callers = {c: e for c, e in both.graph.callers[function].items() if c != function}
            function = _main_caller(comparison, function, callers, sort)
            if function == ROOT or function in kept:
                break
    return set(list(kept)[: limits.max_nodes])


def _main_caller(
    comparison: Comparison, callee: int, callers: Mapping[int, Cost], sort: str
) -> int:
    """The one whose own change could explain the most of the callee's."""
    figure = "calls" if sort == "calls" else "total"

    def weight(caller: int) -> tuple[float, float]:
        edge = callers[caller][FIELDS[figure]]
        is_fresh = caller != ROOT and comparison.status(caller) != "changed"
        change = abs(comparison.change(caller, figure).difference)
        return edge if is_fresh else min(edge, change), edge

    return max(callers, key=weight, default=ROOT)
