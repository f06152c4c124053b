"""Write a selection in another tool's format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from procprof.answers.notes import notes_for
from procprof.api.telemetry_export import TABLES, telemetry_bytes, telemetry_warnings
from procprof.errors import ProcprofError
from procprof.query.scope import views
from procprof.query.selection import Selection
from procprof.query.view import View
from procprof.render.exports import ESTIMATED_STACKS, PROFILE_FORMATS
from procprof.render.pictures.picture import write_file
from procprof.spelling import require_choice
from procprof.store import layout
from procprof.store import telemetry_files as telemetry
from procprof.store.manifest import ROLES
from procprof.store.source import Source

FORMATS = (*PROFILE_FORMATS, "perfetto")
CSV_TABLES = ("functions", *TABLES)
SUFFIXES = {
    ".pstat": "pstats",
    ".pstats": "pstats",
    ".prof": "pstats",
    ".speedscope.json": "speedscope",
    ".perfetto.json": "perfetto",
    ".folded": "folded",
    ".csv": "csv",
}


@dataclass(frozen=True)
class Exported:
    """`remarks` say what the file holds."""

    path: Path
    remarks: Sequence[str]
    warnings: Sequence[str]


def export(
    source: Source,
    inputs: Sequence[Path],
    path: Path,
    format: str | None,
    selection: Selection,
    table: str | None = None,
) -> Exported:
    format = format or _format_of(path)
    require_choice("format", format, FORMATS)
    require_choice("table", table, CSV_TABLES)
    if table and format != "csv":
        raise ProcprofError(f"Only CSV has tables to choose from. Leave out --table for {format}.")
    refuse_to_overwrite(source, inputs, path)
    if format == "perfetto" or table in TABLES:
        write_file(path, telemetry_bytes(source, table, selection))
        remark = f"Exported the {table}." if table else "Exported tasks and resources for Perfetto."
        return Exported(path, [remark], telemetry_warnings(source))
    view = next(views(source, selection))
    write_file(path, PROFILE_FORMATS[format](view))
    notes = notes_for(view, marked=False)
    remarks = [f"Exported {notes.title}. {notes.remarks[0]}", *_limits(view, format)]
    return Exported(path, remarks, notes.warnings)


def _format_of(path: Path) -> str:
    for suffix, format in SUFFIXES.items():
        if path.name.lower().endswith(suffix):
            return format
    raise ProcprofError(
        f"Cannot tell a format from {path.name}. Give --format, one of: {', '.join(FORMATS)}."
    )


def _limits(view: View, format: str) -> list[str]:
    if format in ("speedscope", "folded") and not view.exact:
        return [f"This profile has no whole stacks, so the file has {ESTIMATED_STACKS}."]
    found = ["Some figures are estimates."] * view.estimated
    if format == "pstats" and not view.counted:
        found.append("Calls are unknown, so the counts in this file are not calls.")
    return found


def refuse_to_overwrite(source: Source, inputs: Sequence[Path], path: Path) -> None:
    if not path.exists():
        return
    own = list(inputs)
    if folder := source.directory:
        names = [layout.MANIFEST, *map(layout.role_pstats, ROLES), *map(layout.role_profile, ROLES)]
        own += [*(folder / name for name in names), *(folder / layout.PROCESSES).glob("*")]
        own += (folder / telemetry.FOLDER).glob("*")
    else:
        stems = {process.name.rpartition("/")[2] for process in source.manifest.processes}
        is_inside = any(path.resolve().is_relative_to(given.resolve()) for given in inputs)
        own += [path] if is_inside and path.stem in stems else []
    if any(file.exists() and path.samefile(file) for file in own):
        raise ProcprofError(f"{path} is part of what is being read. Choose another file with -o.")
