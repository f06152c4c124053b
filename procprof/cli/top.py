from typing import Any

import click

from procprof.answers.top import GROUPINGS, SORTS
from procprof.cli import reading
from procprof.cli.values import Choice


@click.command(
    epilog=reading.examples(
        "top",
        "top --role scheduler --focus transitions --sort total",
        "top --role worker --by prefix",
        "top prof_*.pstat --idle --limit 0 --json",
    )
)
@reading.sources_argument
@click.option("--sort", type=Choice(SORTS), default="self", show_default=True, help="Rank by.")
@reading.limit_option(20, "rows")
@click.option("--by", type=Choice(GROUPINGS), help="Add up the time by group.")
@reading.selector_options
@reading.json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """List the functions that take the most time."""
    reading.show(reading.opened(sources, strict).top(**options), as_json)
