from typing import Any

import click

from procprof.cli.output import show
from procprof.cli.read_options import (
    examples,
    json_option,
    opened,
    selector_options,
    sources_argument,
)


@click.command(epilog=examples("info", "info before --json", "info nightly --strict"))
@sources_argument
@selector_options
@json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Show processes, versions, totals and warnings."""
    capture = opened(sources, strict=False)
    show(capture.info(**options), as_json)
    if strict:
        capture.require_complete()
