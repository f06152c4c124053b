from typing import Any

import click

from procprof.cli.record_options import (
    address_options,
    conclude,
    engine_options,
    options_from,
    pop_target,
    process_options,
    remind_of_earlier_capture,
    say,
    strict_option,
)
from procprof.cli.values import Duration

EXAMPLES = """\b
Examples:
  procprof capture --duration 60
  procprof capture tcp://scheduler:8786 --duration 2m -o before
  procprof capture --scheduler-file s.json --role scheduler --engine sample
"""
CLIENT_HINT = "use `procprof run SCRIPT`, or `with procprof.capture(client)`"


@click.command(epilog=EXAMPLES)
@address_options
@click.option(
    "-d", "--duration", type=Duration(), help="Such as 60 or 2m.  [default: until Ctrl-C]"
)
@engine_options
@process_options
@strict_option
def command(duration: float | None, output: str | None, strict: bool, **given: Any) -> None:
    """Profile the scheduler and workers of a running cluster.

    ADDRESS defaults to Dask's own configuration, then to tcp://127.0.0.1:8786.
    """
    if "client" in given["roles"]:
        raise click.UsageError(f"`capture` cannot reach another program's client: {CLIENT_HINT}")
    target = pop_target(given)
    options = options_from(given)

    from procprof.cli.progress import Interrupts, wait_for_window
    from procprof.record.session import Session

    interrupts = Interrupts()
    session = Session.create(output, options, "capture")
    try:
        if not interrupts.wait_for(session.submit(session.attach(target)), limit=2):
            raise click.Abort
        session.submit(session.write(session.writer.publish)).result()
        if duration:
            session.end_after(duration)
        wait_for_window(session, duration, interrupts)
        say(
            "Collecting. Ctrl-C" + (" again" if interrupts.count else " twice") + " leaves at once."
        )
        if not interrupts.wait_for(session.submit(session.finish()), limit=2):
            session.finish_with_what_is_there()
            say("Left early. Within 10 minutes, `procprof recover` fetches the rest.")
    finally:
        session.close()
    remind_of_earlier_capture(session)
    peers = session.peers()
    if any(peer.silent for peer in peers):
        say("If the missing processes answer within 10 minutes, `procprof recover` fetches them.")
    say(f"To profile the client too, {CLIENT_HINT}.")
    if options.engine == "cprofile" and all(peer.trace_available for peer in peers):
        say("This cluster can also run `--engine trace`, which gives exact call paths for less.")
    conclude(session.path, strict)
