"""Write a capture's telemetry as CSV, or as a trace for Perfetto."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from procprof.answers import records
from procprof.answers.notes import missing_data
from procprof.answers.records import Record
from procprof.errors import ProcprofError
from procprof.query.scope import views
from procprof.query.selection import Selection
from procprof.render.exports import csv_bytes
from procprof.render.perfetto import perfetto_bytes
from procprof.store.source import Source

TABLES = {
    "tasks": (records.TASK_FIELDS, records.task_records),
    "resources": (records.RESOURCE_FIELDS, records.resource_records),
    "metrics": (records.METRIC_FIELDS, records.metric_records),
}


def telemetry_warnings(source: Source) -> list[str]:
    return [*missing_data(source), *source.manifest.warnings]


def telemetry_bytes(source: Source, table: str | None, selection: Selection) -> bytes:
    """One table as CSV, or with no table, the trace."""
    if unusable := replace(selection, role=None, process=None, prefix=None).arguments():
        raise ProcprofError(
            f"{unusable[0]} selects calls, which telemetry does not have. "
            "Use only --role, --process and --prefix."
        )
    telemetry = source.telemetry
    if telemetry.absent:
        raise ProcprofError(f"{telemetry.absent} Export its functions instead, or record again.")
    keys = _process_keys(source, selection)

    def rows(name: str) -> Iterator[Record]:
        return _chosen(TABLES[name][1](source.manifest, telemetry), keys, selection.prefix)

    if selection.prefix and table != "resources" and not any(rows(table or "tasks")):
        raise ProcprofError(
            f'No task has the prefix "{selection.prefix}". Leave out --prefix to see them all.'
        )
    if table:
        return csv_bytes(TABLES[table][0], (list(row.values()) for row in rows(table)))
    notes = telemetry_warnings(source)
    return perfetto_bytes(source.manifest, rows("tasks"), rows("resources"), notes)


def _process_keys(source: Source, selection: Selection) -> set[str] | None:
    if not (selection.role or selection.process):
        return None
    view = next(views(source, Selection(selection.role, selection.process)))
    return {p.key for p in (view.processes if selection.process else source.serving(view.role))}


def _chosen(rows: Iterable[Record], keys: set[str] | None, prefix: str | None) -> Iterator[Record]:
    for row in rows:
        own = row.get("prefix", prefix or "")
        if (keys is None or row["process"] in keys) and (
            not prefix or own == prefix or fnmatchcase(own, prefix)
        ):
            yield row
