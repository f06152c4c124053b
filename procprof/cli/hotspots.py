from typing import Any

import click

from procprof.cli import reading


@click.command(
    epilog=reading.examples("hotspots", "hotspots before --role scheduler --focus transitions")
)
@reading.sources_argument
@reading.limit_option(8, "functions")
@reading.selector_options
@reading.json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Rank findings, with their evidence.

    It finds heavy self time, cheap functions that are called very often, and a worker that
    differs from the rest, and splits each role's busy time by topic.
    """
    reading.show(reading.opened(sources, strict).hotspots(**options), as_json)
