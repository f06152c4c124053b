import os
from pathlib import Path
from typing import Any

import click

from procprof.cli.record_options import (
    address_options,
    conclude,
    pop_target,
    strict_option,
    timeout_option,
)
from procprof.errors import ProcprofError

EXAMPLES = """\b
Examples:
  procprof recover tcp://scheduler:8786
  procprof recover --scheduler-file s.json -o run1
"""


@click.command(epilog=EXAMPLES)
@address_options
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    help="The capture to complete, or a new directory.  [default: where it was being saved]",
)
@timeout_option
@strict_option
def command(output: str | None, timeout: float | None, strict: bool, **given: Any) -> None:
    """Fetch the data that a cluster holds for a capture whose procprof was killed or cut off.

    With -o, it also finishes a capture whose `procprof exec` was killed.
    """
    if output and _finish_exec(output):
        conclude(Path(output), strict)
        return

    from procprof.record.held import recover

    conclude(recover(pop_target(given), output, timeout), strict)


def _finish_exec(output: str) -> bool:
    if os.name != "posix":
        return False

    from procprof.record.shared_capture import SharedCapture, is_unfinished_exec

    if not is_unfinished_exec(Path(output)):
        return False
    if not SharedCapture(output, None).leave():
        raise ProcprofError(
            f"A `procprof exec` is still recording {output}. End its command first."
        )
    return True
