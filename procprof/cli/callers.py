from typing import Any

import click

from procprof.answers.call_tree import MOST_DEPTH
from procprof.cli.output import show
from procprof.cli.read_options import (
    examples,
    json_option,
    limit_option,
    opened,
    selector_options,
    sources_argument,
)


@click.command(
    epilog=examples(
        "callers WorkerState.__hash__",
        "callers hash before --role scheduler --depth 4",
        "callers TCP.write --callees",
    )
)
@click.argument("pattern")
@sources_argument
@click.option("--callees", is_flag=True, help="Show what it calls instead.")
@click.option(
    "--depth",
    type=click.IntRange(1, MOST_DEPTH),
    metavar="N",
    default=3,
    show_default=True,
    help="How many levels to follow.",
)
@limit_option(10, "direct callers")
@selector_options
@json_option
def command(sources: tuple[str, ...], strict: bool, as_json: bool, **options: Any) -> None:
    """Show who calls a function, how often and at what cost."""
    show(opened(sources, strict).callers(**options), as_json)
