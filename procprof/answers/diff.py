"""What changed between runs, as a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from procprof.answers.answer import Answer, function_data
from procprof.answers.comparison import Change, Comparison, Run
from procprof.answers.notes import ESTIMATE_KEY, Notes, method, notes_for, versions
from procprof.answers.table import Table
from procprof.profile.measures import NANOSECONDS
from procprof.query.view import View
from procprof.words import UNKNOWN, count, duration, listed, plural, rate, signed

UNEQUAL_SIZE = 1.2


def diff_table(comparison: Comparison, sort: str = "self", limit: int = 20) -> Answer:
    ranked = comparison.ranked(sort)
    shown = ranked[: limit or None]
    clocked = "total" if sort == "total" else "self"
    is_repeated = comparison.whole.spread is not None
    rows = [_row(comparison, function, sort, clocked, is_repeated) for function in shown]
    notes = diff_notes(comparison, marked=any(map(comparison.is_estimate, shown)))
    if len(shown) < len(ranked):
        more = f"Showing {len(shown):,} of {plural(len(ranked), 'function')}; --limit 0 lists all."
        notes = replace(notes, remarks=(*notes.remarks, more))
    header = [f"{clocked} before", "after", "change", "calls before", "after", "change"]
    header += ["spread"] * is_repeated
    table = Table(notes, [*header, "", "function", "module"], ">" * len(header) + "<<<", rows)
    whole = comparison.whole
    data = {
        "role": comparison.after[0].view.role,
        "per": comparison.per,
        "runs_before": len(comparison.before),
        "runs_after": len(comparison.after),
        **_figures("seconds", whole, NANOSECONDS),
        "change": whole.difference / whole.before if whole.before else None,
        "noise": whole.is_noise,
        "estimated": any(run.view.estimated for run in comparison.runs),
        "warnings": list(notes.warnings),
        "functions": [_entry(comparison, function, sort) for function in shown],
    }
    return Answer([table], data)


def calls_text(comparison: Comparison) -> Callable[[float], str]:
    if not comparison.counted:
        return lambda _: UNKNOWN
    return rate if comparison.per else count


def verdict(comparison: Comparison, function: int, sort: str) -> str:
    status = comparison.status(function)
    words = [status] * (status != "changed")
    return ", ".join(words + ["noise"] * bool(comparison.change(function, sort).is_noise))


def _row(comparison: Comparison, function: int, sort: str, clocked: str, spread: bool) -> list[str]:
    time, calls = comparison.change(function, clocked), comparison.change(function, "calls")
    as_calls = calls_text(comparison)
    row = [
        duration(time.before),
        duration(time.after),
        "~" * comparison.is_estimate(function) + signed(time.difference, duration),
        as_calls(calls.before),
        as_calls(calls.after),
        "~" * (function in comparison.estimated_calls)
        + (signed(calls.difference, as_calls) if comparison.counted else UNKNOWN),
    ]
    if spread:
        row.append(as_calls(calls.spread or 0) if sort == "calls" else duration(time.spread or 0))
    name, module = comparison.names[function], comparison.functions[function].module
    return [*row, verdict(comparison, function, sort), name, module]


def _entry(comparison: Comparison, function: int, sort: str) -> dict[str, Any]:
    calls = _figures("calls", comparison.change(function, "calls"), 1)
    if not comparison.counted:
        calls = dict.fromkeys(calls)
    elif not comparison.per:
        calls = {name: value if value is None else round(value) for name, value in calls.items()}
    return {
        **function_data(comparison.functions[function]),
        "status": comparison.status(function),
        **_figures("self_seconds", comparison.change(function, "self"), NANOSECONDS),
        **_figures("total_seconds", comparison.change(function, "total"), NANOSECONDS),
        **calls,
        "calls_estimated": function in comparison.estimated_calls,
        "noise": comparison.change(function, sort).is_noise,
    }


def _figures(name: str, change: Change, unit: int) -> dict[str, float | None]:
    return {
        f"{name}_before": change.before / unit,
        f"{name}_after": change.after / unit,
        f"{name}_spread": None if change.spread is None else change.spread / unit,
    }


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
    remarks = [whole_change(comparison)]
    if comparison.whole.spread is None:
        remarks.append("One run a side cannot tell change from noise: repeat --before and --after.")
    else:
        remarks.append(
            "Figures are medians. Noise is a change within the spread, the wider side's range."
        )
    if comparison.per == "second" and not all(run.view.window for run in comparison.runs):
        remarks.append("A pstats file's window is taken to be all the time in it.")
    if view.selection.hide:
        remarks.append(
            f"Hidden, with self time given to callers: {', '.join(view.selection.hide)}."
        )
    remarks += [*method(view), *[ESTIMATE_KEY] * marked]
    return Notes(
        title=f"{own[-1][1].title}, before and after",
        subtitle=f"before: {_side(comparison.before)} · after: {_side(comparison.after)}",
        alerts=tuple(dict.fromkeys(alerts)),
        remarks=tuple(remarks),
        warnings=tuple(dict.fromkeys(alerts + warnings)),
    )


def _side(runs: Sequence[Run]) -> str:
    view = runs[0].view
    facts = [view.processes[0].name] if view.selection.process and view.processes else []
    facts = facts or [plural(len(view.processes), "process")]
    if len(runs) == 1:
        facts += [duration(view.window * NANOSECONDS)] if view.window else []
        facts += [plural(view.source.manifest.tasks, "task")] if view.source.manifest.tasks else []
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
    tasks = [manifest.tasks for manifest in recorded if manifest.tasks]
    if not comparison.per and tasks and max(tasks) > UNEQUAL_SIZE * min(tasks):
        yield f"The runs have {min(tasks):,} to {max(tasks):,} tasks. Compare with --per task."
