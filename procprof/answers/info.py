"""What a source holds: its processes, versions, totals and warnings."""

from typing import Any

from procprof.answers.answer import Answer, calls_data
from procprof.answers.notes import Notes, mishaps, moment, shared_loops, versions
from procprof.answers.samples import HEADER, sampling_data, sampling_rows
from procprof.answers.table import Table
from procprof.answers.usage import cpu_seconds, role_tasks, size, usage_data, usage_tables
from procprof.profile.measures import NANOSECONDS
from procprof.query.view import View
from procprof.store.manifest import Process
from procprof.store.source import Source
from procprof.telemetry.model import Telemetry, Totals
from procprof.words import UNKNOWN, count, duration, plural, seconds


def source_info(
    source: Source, roles: list[View], processes: list[Process], telemetry: Telemetry
) -> Answer:
    manifest, window, totals = source.manifest, source.window(), telemetry.totals
    unreadable = [reason for view in roles for reason in view.unreadable]
    unreadable += [telemetry.absent] if telemetry.damaged else []
    alerts = tuple(dict.fromkeys((*mishaps(source), *unreadable, *shared_loops(processes))))
    facts = [manifest.state, manifest.engine]
    if manifest.started is not None:
        facts.append(moment(manifest.started))
    if window is not None:
        facts.append(f"{duration(window * NANOSECONDS)} window")
    if manifest.tasks is not None:
        facts.append(plural(manifest.tasks, "task"))
    notes = Notes(source.name, " · ".join(facts), alerts, warnings=(*alerts, *manifest.warnings))
    tables = [_role_table(notes, roles), *usage_tables(source, totals)]
    if rows := sampling_rows(roles):
        tables.insert(1, Table(Notes("Samples"), HEADER, "<>>>>>>", rows))
    tables.append(_process_table(source, processes, totals))
    if manifest.settings:
        heading = Notes("Dask settings that differ from the defaults")
        tables.append(Table(heading, (), "<<", sorted(manifest.settings.items())))
    data = {
        "state": manifest.state,
        "cut_short_at": manifest.cut_short_at,
        "cut_short_reason": manifest.cut_short_reason or None,
        "failure": manifest.failure or None,
        "engine": manifest.engine,
        "started": manifest.started,
        "seconds": window,
        "tasks": manifest.tasks,
        **usage_data(totals.cluster),
        "roles": [_role_data(view, totals) for view in roles],
        "processes": [_process_data(source, process, totals) for process in processes],
        "settings": dict(manifest.settings),
        "warnings": list(notes.warnings),
    }
    return Answer(tables, data)


def _calls(view: View) -> int | None:
    return calls_data(view, sum(c.calls for c in view.graph.nodes.values()))


def _role_table(notes: Notes, roles: list[View]) -> Table:
    imports = any(view.import_ns for view in roles)
    rows = [
        [
            view.role,
            count(len(view.processes)),
            seconds(view.whole_ns),
            seconds(view.idle_ns),
            *([seconds(view.import_ns)] if imports else []),
            count(len(view.graph.nodes)),
            count(_calls(view)),
        ]
        for view in roles
    ]
    busy = (
        "selected s"
        if any(v.whole_ns != v.busy_ns or v.selection.idle for v in roles)
        else "busy s"
    )
    header = ["role", "processes", busy, "idle s", *["imports s"] * imports, "functions", "calls"]
    return Table(notes, header, "<".ljust(len(header), ">"), rows)


def _role_data(view: View, totals: Totals) -> dict[str, Any]:
    usage = totals.roles.get(view.role)
    return {
        "role": view.role,
        "processes": len(view.processes),
        "seconds": view.whole_ns / NANOSECONDS,
        "idle_seconds": view.idle_ns / NANOSECONDS,
        "import_seconds": view.import_ns / NANOSECONDS,
        "calls": _calls(view),
        "samples": sampling_data(view),
        "run_seconds": usage.seconds if usage else None,
        "tasks": role_tasks(view.source, totals).get(view.role, 0) if totals.cluster else None,
        **usage_data(usage),
    }


def _process_table(source: Source, processes: list[Process], totals: Totals) -> Table:
    """Columns that no process has a value for, as with plain pstats files, are left out."""
    header = ["process", "role", "status", "host", "pid", "threads", "window"]
    header += ["CPU s", "peak memory", "versions"]
    rows = []
    for process in processes:
        window = None if process.status == "lost" else source.window(process)
        usage = totals.processes.get(process.key)
        rows.append(
            [
                process.name,
                ", ".join(process.roles or (process.role,)),
                process.status,
                process.host,
                str(process.pid or ""),
                str(process.threads or ""),
                "" if window is None else duration(window * NANOSECONDS),
                cpu_seconds(usage) if usage else "",
                size(usage.peak_memory_bytes) if usage else "",
                ", ".join(versions([process])),
            ]
        )
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return Table(
        Notes(""),
        [header[column] for column in used],
        "".join("<<<<>>>>><"[column] for column in used),
        [[row[column] or UNKNOWN for column in used] for row in rows],
    )


def _process_data(source: Source, process: Process, totals: Totals) -> dict[str, Any]:
    return {
        "role": process.role,
        "roles": list(process.roles or (process.role,)),
        "name": process.name,
        "key": process.key,
        "status": process.status,
        "reason": process.reason,
        "host": process.host,
        "pid": process.pid,
        "threads": process.threads,
        "seconds": None if process.status == "lost" else source.window(process),
        **usage_data(totals.processes.get(process.key)),
        "versions": dict(process.versions),
    }
