import asyncio
from typing import Any

import click

from procprof.cli.record_options import address_options, pop_target, timeout_option
from procprof.record.options import Options
from procprof.words import printable

EXAMPLES = """\b
Examples:
  procprof stop tcp://scheduler:8786
"""


@click.command(epilog=EXAMPLES)
@address_options
@timeout_option
def command(timeout: float | None, **given: Any) -> None:
    """End the capture that is running on a cluster. Its owner collects it, if it is alive."""
    from procprof.record.held import stop_capture

    capture = asyncio.run(stop_capture(pop_target(given), Options(timeout=timeout)))
    if capture is None:
        click.echo("No capture is running on this cluster.")
        return
    owner, output = capture["plan"]["owner"], capture["plan"]["output"]
    if capture["collected"]:
        outcome = f"{owner} saved it in {output}."
    elif capture["abandoned"]:
        outcome = f"{owner} did not answer. Fetch the data with `procprof recover`."
    else:
        outcome = f"{owner} is still collecting it."
    click.echo(printable(f"The capture has stopped. {outcome}"))
