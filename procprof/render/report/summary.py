"""The top of the report. Its figures and tables are those of `info` and `hotspots`."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from procprof.answers.hotspots.listing import hotspot_list
from procprof.answers.info import source_info
from procprof.answers.notes import Notes, notes_for, versions
from procprof.answers.samples import HEADER as SAMPLING_HEADER
from procprof.answers.samples import sampling_rows
from procprof.answers.table import Table
from procprof.answers.usage import size, usage_tables
from procprof.profile.measures import NANOSECONDS
from procprof.query.selection import Selection
from procprof.query.view import View
from procprof.store.source import Source
from procprof.telemetry.model import Telemetry
from procprof.words import command_line, count, duration, plural

FINDINGS_PER_ROLE = 3
# Stands for the source in commands, since where it is kept is no part of it.
PLACEHOLDER = "SOURCE"
TOTALS: dict[str, tuple[str, Callable[[float], str]]] = {
    "seconds": ("Run time", lambda seconds: duration(seconds * NANOSECONDS)),
    "tasks": ("Tasks", count),
    "cpu_seconds": ("CPU time", lambda seconds: duration(seconds * NANOSECONDS)),
    "mean_memory_bytes": ("Mean memory", size),
    "peak_memory_bytes": ("Peak memory", size),
}


class Total(NamedTuple):
    field: str
    label: str
    value: float
    text: str


class Finding(NamedTuple):
    claim: str
    share: float
    evidence: Sequence[str]
    command: str


class Hotspots(NamedTuple):
    role: str
    statement: str
    findings: Sequence[Finding]
    by_topic: str


@dataclass(frozen=True)
class Summary:
    title: str
    subtitle: str
    warnings: Sequence[str]
    totals: Sequence[Total]
    hotspots: Sequence[Hotspots]
    usage: Table | None
    roles: Table
    samples: Table | None
    processes: Table
    settings: Table | None


def summary(
    source: Source,
    selection: Selection,
    roles: list[View],
    telemetry: Telemetry,
    damage: Sequence[str],
) -> Summary:
    info = source_info(source, roles, list(source.manifest.processes), telemetry)
    by_role, *rest = info.tables
    by_column = {next(iter(table.header), ""): table for table in rest}
    samples = sampling_rows(roles)
    warnings = [*info.data["warnings"], *damage]
    warnings += [warning for view in roles for warning in notes_for(view).warnings]
    return Summary(
        title(source),
        subtitle(source, selection),
        list(dict.fromkeys(warnings)),
        _totals(info.data),
        list(map(_hotspots, roles)),
        next(iter(usage_tables(source, telemetry.totals)), None),
        by_role,
        Table(Notes(""), SAMPLING_HEADER, "<>>>>>>", samples) if samples else None,
        by_column["process"],
        by_column.get(""),
    )


def title(source: Source) -> str:
    started = source.manifest.started
    if started is None or not source.is_capture:
        return source.name
    return time.strftime("Capture of %Y-%m-%d %H:%M:%S UTC", time.gmtime(max(started, 0)))


def subtitle(source: Source, selection: Selection) -> str:
    manifest = source.manifest
    facts = [manifest.state, f"{manifest.engine} engine" if manifest.engine else ""]
    if threads := sum(process.threads for process in manifest.processes):
        workers = plural(len(source.serving("worker")), "worker process")
        facts.append(f"{workers}, {plural(threads, 'thread')}")
    facts += versions(manifest.processes)
    if arguments := selection.arguments():
        facts.append(f"hotspots and profiles are of {command_line(arguments)}")
    return " · ".join(filter(None, facts))


def _totals(info: Mapping[str, Any]) -> list[Total]:
    processes = len(info["processes"])
    known = [
        Total(field, label, info[field], shown(info[field]))
        for field, (label, shown) in TOTALS.items()
        if info[field] is not None
    ]
    return [*known, Total("processes", "Processes", processes, count(processes))]


def _hotspots(view: View) -> Hotspots:
    answer = hotspot_list(view, FINDINGS_PER_ROLE, [PLACEHOLDER])
    (table,) = answer.tables
    findings = [
        Finding(
            row[-1], data["share"], [d for d in details if d != data["command"]], data["command"]
        )
        for row, details, data in zip(
            table.rows, table.details, answer.data["findings"], strict=True
        )
    ]
    by_topic = " ".join(remark for remark in table.notes.remarks if remark.startswith("By topic"))
    return Hotspots(view.role, notes_for(view).remarks[0], findings, by_topic)
