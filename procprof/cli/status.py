import asyncio
import json
from datetime import datetime
from typing import Any

import click

from procprof.cli.record_options import address_options, pop_target, timeout_option
from procprof.words import printable

EXAMPLES = """\b
Examples:
  procprof status tcp://scheduler:8786
  procprof status --scheduler-file s.json --json
"""


@click.command(epilog=EXAMPLES)
@address_options
@timeout_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(timeout: float | None, as_json: bool, **given: Any) -> None:
    """Show the captures that a cluster is running or holding."""
    from procprof.record.held import list_captures

    captures = [_facts(c) for c in asyncio.run(list_captures(pop_target(given), timeout))]
    if as_json:
        click.echo(json.dumps({"captures": captures}, indent=2))
    else:
        click.echo("\n\n".join(map(_describe, captures)) or "No capture is on this cluster.")


def _facts(capture: dict[str, Any]) -> dict[str, Any]:
    plan, recording = capture["plan"], capture["state"] == "recording"
    members = capture.get("stragglers") or [m for m in capture["roster"] if not m["left"]]
    return {
        "id": plan["id"],
        "state": "running" if recording else "held" if capture["abandoned"] else "collecting",
        "owner": plan["owner"],
        "engine": plan["engine"],
        "output": plan["output"],
        "started": capture["started"],
        "workers": len(members),
        "reason": capture["abandoned"] or None,
        "seconds_left": capture["hold_left"] if capture["abandoned"] else None,
    }


def _describe(capture: dict[str, Any]) -> str:
    since = datetime.fromtimestamp(capture["started"]).strftime("%Y-%m-%d %H:%M:%S")
    lines = [
        f"Capture {capture['id']} is {capture['state']}.",
        f"  Started  {since} by {capture['owner']}",
        f"  Engine   {capture['engine']}, on {capture['workers']} worker(s)",
        f"  Output   {capture['output']}",
    ]
    if capture["state"] == "running":
        lines.append("End it with `procprof stop`.")
    elif capture["state"] == "held":
        lines.append(
            f"Profiling stopped after {capture['reason']}. "
            f"Fetch the data within {capture['seconds_left']:.0f} s with `procprof recover`."
        )
    return "\n".join(map(printable, lines))
