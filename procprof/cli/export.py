from pathlib import Path
from typing import Any

import click

from procprof.cli.output import print_paths, say, warn
from procprof.cli.read_options import (
    examples,
    opened,
    output_option,
    selector_options,
    sources_argument,
)
from procprof.cli.values import Choice
from procprof.query.selection import selection_from
from procprof.render.exports import CSV_TABLES, FORMATS, export
from procprof.render.files import refuse_to_overwrite


@click.command(
    epilog=examples(
        "export --role worker --format speedscope -o workers.json",
        "export --focus transitions -o transitions.pstat",
        "export prof_*.pstat --idle --format csv -o functions.csv",
        "export --table tasks -o tasks.csv",
        "export --format perfetto -o trace.json",
    )
)
@sources_argument
@click.option("--format", type=Choice(tuple(FORMATS)), help="By default, from the file's ending.")
@click.option("--table", type=Choice(CSV_TABLES), help="For CSV; by default, functions.")
@output_option("The file to write.", required=True)
@selector_options
def command(
    sources: tuple[str, ...],
    format: str | None,
    table: str | None,
    output: Path,
    strict: bool,
    **selectors: Any,
) -> None:
    """Write a profile or telemetry in another format, after the selectors."""
    source = opened(sources, strict).source
    refuse_to_overwrite(source, [Path(path) for path in sources], output)
    notes = export(source, output, format, selection_from(selectors), table)
    print_paths([output])
    for remark in notes.footer:
        say(remark)
    warn(notes.warnings)
