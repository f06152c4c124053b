from pathlib import Path
from typing import Any

import click

from procprof.cli.output import print_paths, warn
from procprof.cli.read_options import (
    examples,
    opened,
    output_option,
    selector_options,
    sources_argument,
)
from procprof.errors import ProcprofError

DEFAULT_NAME = "report.html"


@click.command(
    epilog=examples(
        "report", "report before -o before.html", "report scheduler.pstat worker-*.pstat"
    )
)
@sources_argument
@output_option(f"By default, {DEFAULT_NAME} in the capture, or else here.")
@selector_options
def command(sources: tuple[str, ...], output: Path | None, strict: bool, **options: Any) -> None:
    """Write one offline HTML report.

    It has a summary, a timeline of tasks, CPU and memory, the profiles of each role and topic,
    and Dask's fine performance metrics. The selectors narrow the hotspots and the profiles.
    """
    if output and output.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{output.name} does not end in .html", param_hint="-o")
    capture = opened(sources, strict)
    if output is None:
        output = (capture.source.directory or Path()) / DEFAULT_NAME
        if output.is_symlink():
            raise ProcprofError(f"{output} is a link to another file. Choose a file with -o.")
    report = capture.report(**options)
    print_paths([report.save(output)])
    warn(report.warnings)
