import contextlib
from dataclasses import asdict
from typing import Any

import click

from procprof.cli.record_options import conclude, engine_options, options_from, say
from procprof.errors import ProcprofError

EXAMPLES = """\b
Examples:
  procprof demo
  procprof demo -o demo --engine sample
"""


@click.command(epilog=EXAMPLES)
@engine_options
def command(output: str | None, **given: Any) -> None:
    """Start a local cluster, capture a task shuffle on all three roles, and draw the graphs."""
    options = options_from(given)

    from procprof.api.record import capture
    from procprof.record.demo import demo_cluster, shuffle
    from procprof.store.directory import claim_directory, give_back

    give_back(claim_directory(output))
    say("Starting a scheduler and two workers.")
    with demo_cluster() as client:
        say("Profiling a task shuffle.")
        groups = shuffle()

        def around_script() -> None:
            """Profiles leave out what runs under any other frame of procprof's."""
            groups.compute()

        with capture(client, output, **asdict(options)) as recording:
            around_script()
    say("Drawing.")
    pictures = recording.save_graphs()
    # A sampler may miss so short a part.
    with contextlib.suppress(ProcprofError):
        pictures += recording.save_graphs(role="scheduler", focus="transitions")
    conclude(recording.path)
    click.echo("\nGraphs:\n" + "\n".join(f"  {path}" for path in pictures))
