import contextlib
import os
import shutil
import signal
import sys
from typing import Any

import click

from procprof.cli.record_options import conclude, engine_options, options_from, say
from procprof.errors import ProcprofError

EXAMPLES = """\b
Examples:
  procprof exec -o run1 -- dask scheduler --scheduler-file s.json &
  procprof exec -o run1 -- dask worker --scheduler-file s.json --nworkers 4 &
  procprof exec -o run1 -- python shuffle.py
"""
SIGNALLED = 128


@click.command(epilog=EXAMPLES, context_settings={"allow_interspersed_args": False})
@engine_options
@click.argument("words", metavar="-- COMMAND", nargs=-1, required=True, type=click.UNPROCESSED)
def command(words: tuple[str, ...], output: str | None, **given: Any) -> int:
    """Profile every Python process that a command starts, from its birth to its exit.

    Commands that share -o make one capture, which the last to end finishes. The exit status is
    the command's.
    """
    options = options_from(given)
    if os.name != "posix":
        raise ProcprofError("`procprof exec` needs Linux or macOS. Use `procprof run`.")
    if shutil.which(words[0]) is None:
        hint = f"Try `python {words[0]}`" if words[0].endswith(".py") else "Check its name and PATH"
        raise ProcprofError(f"There is no command {words[0]} that can be run. {hint}.")

    from procprof.record.shared_capture import SharedCapture, run_child

    capture = SharedCapture(output, options)

    def take_deliveries() -> None:
        # A full disk must not end the command. The last attempt reports it.
        with contextlib.suppress(ProcprofError, OSError):
            capture.take_deliveries()

    try:
        status = run_child(words, capture.environment(), take_deliveries)
    finally:
        finished = capture.leave()
    if finished:
        conclude(capture.path, err=True)
    else:
        say(f"Saved in {capture.path}. The last command that shares it will finish the capture.")
    if -status in (signal.SIGINT, signal.SIGTERM):
        sys.stderr.flush()
        signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status if status >= 0 else SIGNALLED - status
