from typing import Any

import click

from procprof.cli.output import show
from procprof.cli.read_options import (
    examples,
    json_option,
    limit_option,
    opened,
    selector_options,
    sources_argument,
)


@click.command(epilog=examples("hotspots", "hotspots before --role scheduler --focus transitions"))
@sources_argument
@limit_option(8, "functions")
@selector_options
@json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Rank findings, with their evidence.

    It finds heavy self time, cheap functions that are called very often, and a worker that
    differs from the rest, and splits each role's busy time by topic.
    """
    show(opened(sources, strict).hotspots(**options), as_json)
