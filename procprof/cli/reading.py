"""What the reading commands share: the selectors, sources, and ways of printing."""

import gc
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

import click

from procprof.answers.graph import MOST_NODES, Limits
from procprof.api.capture import Capture, load
from procprof.api.results import Result
from procprof.cli.decorators import together
from procprof.cli.values import Choice, Percent
from procprof.query.patterns import TOPICS
from procprof.query.selection import SELECTORS, Selector
from procprof.words import printable

PATTERN_HELP = (
    "A SOURCE is a capture directory, a bundle's zip, a pstats file, or a directory or zip of "
    "them; the default is the newest capture under ./procprof-captures/. A PATTERN is a name "
    "(decide_worker, WorkerState.__hash__, distributed.comm.tcp:TCP.write), a glob, re:REGEX, "
    f"or a topic: {', '.join(TOPICS)}."
)


def examples(*lines: str) -> str:
    """A command's epilog."""
    return f"{PATTERN_HELP}\n\n\b\nExamples:\n" + "".join(f"  procprof {line}\n" for line in lines)


sources_argument = click.argument(
    "sources", nargs=-1, metavar="[SOURCE]...", type=click.Path(readable=False)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
strict_option = click.option(
    "--strict", is_flag=True, help="Exit with status 3 if any process or file is missing."
)


def _selector_option(name: str, selector: Selector) -> Callable[[Any], Any]:
    kind: dict[str, Any] = {"multiple": selector.default == (), "metavar": selector.metavar}
    kind |= {"type": Choice(selector.choices)} if selector.choices else {}
    kind = {"is_flag": True} if selector.default is False else kind
    return click.option(f"--{name}", help=selector.help, **kind)


selector_options = together(*starmap(_selector_option, SELECTORS.items()), strict_option)
picture_options = together(
    click.option(
        "--max-nodes",
        type=click.IntRange(1, MOST_NODES),
        metavar="N",
        default=Limits.max_nodes,
        show_default=True,
        help="The most functions to draw.",
    ),
    *(
        click.option(
            f"--{part}-threshold",
            type=Percent(100),
            metavar="PERCENT",
            default=default,
            show_default=True,
            help=f"Drop {part}s under this share.",
        )
        for part, default in (("node", Limits.node_threshold), ("edge", Limits.edge_threshold))
    ),
)


def output_option(text: str, required: bool = False) -> Callable[[Any], Any]:
    path = click.Path(path_type=Path, readable=False)
    return click.option("-o", "--output", type=path, metavar="FILE", required=required, help=text)


def limit_option(default: int, what: str) -> Callable[[Any], Any]:
    return click.option(
        "--limit",
        type=click.IntRange(0),
        metavar="N",
        default=default,
        show_default=True,
        help=f"How many {what} to list; 0 lists all.",
    )


def opened(sources: Sequence[str], strict: bool) -> Capture:
    # A profile is very many small objects and no garbage, which the collector would keep walking.
    gc.set_threshold(20_000_000)
    capture = load(*sources)
    if not sources:
        say(f"Reading {capture.path}")
    if strict:
        capture.require_complete()
    return capture


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def print_text(text: str) -> None:
    """Letters that the terminal's encoding lacks are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        plain = text.translate(str.maketrans("·µ├└│─…±×", "|u|`|-.~x"))
        text = plain.encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text)


def print_paths(paths: Iterable[Path]) -> None:
    print_text("\n".join(printable(str(path)) for path in paths))


def show(result: Result, as_json: bool) -> None:
    if as_json:
        data = result.to_dict()
        click.echo(json.dumps(data, indent=1))
        warn(data["warnings"])
        return
    text = str(result)
    print_text(text)
    # On a terminal, what the table has just said need not be said again.
    seen = " ".join(text.split()) if sys.stdout.isatty() and sys.stderr.isatty() else ""
    warn(warning for warning in result.warnings if warning not in seen)
