from typing import Any

import click

from procprof.answers.call_tree import MOST_DEPTH
from procprof.cli import reading


@click.command(
    epilog=reading.examples(
        "callers WorkerState.__hash__",
        "callers hash before --role scheduler --depth 4",
        "callers TCP.write --callees",
    )
)
@click.argument("pattern")
@reading.sources_argument
@click.option("--callees", is_flag=True, help="Show what it calls instead.")
@click.option(
    "--depth",
    type=click.IntRange(1, MOST_DEPTH),
    metavar="N",
    default=3,
    show_default=True,
    help="How many levels to follow.",
)
@reading.limit_option(10, "direct callers")
@reading.selector_options
@reading.json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Show who calls a function, how often and at what cost."""
    reading.show(reading.opened(sources, strict).callers(**options), as_json)
