from pathlib import Path
from typing import Any

import click

from procprof.api.exporting import CSV_TABLES, FORMATS, export
from procprof.cli import reading
from procprof.cli.values import Choice
from procprof.query.selection import selection_from


@click.command(
    epilog=reading.examples(
        "export --role worker --format speedscope -o workers.json",
        "export --focus transitions -o transitions.pstat",
        "export prof_*.pstat --idle --format csv -o functions.csv",
        "export --table tasks -o tasks.csv",
        "export --format perfetto -o trace.json",
    )
)
@reading.sources_argument
@click.option("--format", type=Choice(FORMATS), help="By default, from the file's ending.")
@click.option("--table", type=Choice(CSV_TABLES), help="For CSV; by default, functions.")
@reading.output_option("The file to write.", required=True)
@reading.selector_options
def command(
    sources: tuple[str, ...],
    format: str | None,
    table: str | None,
    output: Path,
    strict: bool,
    **selectors: Any,
) -> None:
    """Write a profile or telemetry in another format, after the selectors."""
    source = reading.opened(sources, strict).source
    selection = selection_from(selectors)
    exported = export(source, [Path(path) for path in sources], output, format, selection, table)
    reading.print_paths([exported.path])
    for remark in exported.remarks:
        reading.say(remark)
    reading.warn(exported.warnings)
