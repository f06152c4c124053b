"""Ranked findings, each with its evidence and the command that draws it, and the time by topic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import iter_modules

from procprof.answers.answer import Answer, Column, Table, view_data
from procprof.answers.hotspots import kinds
from procprof.answers.hotspots.finding import Finding, Question, plumbing_of, tasks_of
from procprof.answers.notes import Notes, notes_for
from procprof.profile.measures import NANOSECONDS
from procprof.query.patterns import INNERMOST_FIRST, in_topic
from procprof.query.view import View
from procprof.words import percent

EVENT_LOOP, OTHER = "event loop", "other"


@dataclass(frozen=True)
class Hotspots(Answer):
    view: View
    notes: Notes
    findings: Sequence[Finding]
    by_topic: str


def hotspots(view: View, limit: int = 8, sources: Sequence[str] = ()) -> Hotspots:
    """A finding about a process takes none of the places that the limit gives."""
    names = (f"{kinds.__name__}.{kind.name}" for kind in iter_modules(kinds.__path__))
    modules = sorted(map(import_module, names), key=lambda kind: kind.PLACE)
    findings = [found for kind in modules for found in kind.find(Question(view, limit, sources))]
    del findings[limit + sum(f.process is not None for f in findings) if limit else len(findings) :]
    topics, by_topic = time_by_topic(view), ""
    if topics.keys() - {OTHER}:
        least_ns = view.whole_ns / 2000
        shares = (f"{t} {percent(ns, view.whole_ns)}" for t, ns in topics.items() if ns > least_ns)
        about = "" if view.exact else "estimated; "
        by_topic = f"By topic ({about}an inner one counts first): {', '.join(shares)}."
    key = "A function's time includes the builtins and comprehensions that it runs itself."
    lead = (*filter(None, [by_topic]), key if findings else "Nothing stands out.")
    notes = replace(notes_for(view), lead=lead)
    columns: list[Column[Finding]] = [
        Column("", lambda f: f"{findings.index(f) + 1}."),
        Column("", lambda f: f.headline, "words"),
    ]
    table = Table(notes, columns, findings, lambda f: [*f.details, *f.cautions, f.command])
    data = view_data(view, notes) | {
        "tasks": tasks_of(view),
        "findings": [finding.data() for finding in findings],
        "topics": [
            {"name": topic, "seconds": ns / NANOSECONDS, "share": ns / view.whole_ns}
            for topic, ns in topics.items()
        ],
    }
    return Hotspots([table], data, view, notes, findings, by_topic, listed="findings")


def time_by_topic(view: View) -> dict[str, float]:
    """The parts add up to the whole: time under two topics counts for the inner one."""
    topics = {topic: in_topic(topic, view.functions) for topic in INNERMOST_FIRST}
    plumbing = plumbing_of(view)
    split: dict[str, float] = defaultdict(float)
    for part in view.parts:
        calls = part.calls
        left_ns = calls.whole_ns
        for topic, roots in topics.items():
            if not roots.isdisjoint(part.calls.graph.nodes):
                calls = calls.drop(roots, shrink_callers=False)
                split[topic] += left_ns - calls.whole_ns
                left_ns = calls.whole_ns
        if part.labels["prefix"]:
            split["tasks"] += left_ns
            continue
        loop_ns = sum(ns for function, ns in calls.self_times() if function in plumbing)
        split[EVENT_LOOP] += loop_ns
        split[OTHER] += left_ns - loop_ns
    order = sorted(split, key=lambda topic: (topic == OTHER, -split[topic]))
    return {topic: split[topic] for topic in order if split[topic] >= 1}
