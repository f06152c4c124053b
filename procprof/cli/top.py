from typing import Any

import click

from procprof.answers.top import GROUPINGS, SORTS
from procprof.cli.output import show
from procprof.cli.read_options import (
    examples,
    json_option,
    limit_option,
    opened,
    selector_options,
    sources_argument,
)
from procprof.cli.values import Choice


@click.command(
    epilog=examples(
        "top",
        "top --role scheduler --focus transitions --sort total",
        "top --role worker --by prefix",
        "top prof_*.pstat --idle --limit 0 --json",
    )
)
@sources_argument
@click.option("--sort", type=Choice(SORTS), default="self", show_default=True, help="Rank by.")
@limit_option(20, "rows")
@click.option("--by", type=Choice(GROUPINGS), help="Add up the time by group.")
@selector_options
@json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """List the functions that take the most time."""
    show(opened(sources, strict).top(**options), as_json)
