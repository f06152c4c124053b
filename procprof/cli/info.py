from typing import Any

import click

from procprof.cli import reading


@click.command(epilog=reading.examples("info", "info before --json", "info nightly --strict"))
@reading.sources_argument
@reading.selector_options
@reading.json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Show processes, versions, totals and warnings."""
    capture = reading.opened(sources, strict=False)
    reading.show(capture.info(**options), as_json)
    if strict:
        capture.require_complete()
