"""What the reading commands share: their options, and the sources that they open."""

import gc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from procprof.answers.graph import MOST_NODES, Limits
from procprof.api.capture import Capture, load
from procprof.cli import examples
from procprof.cli.decorators import together
from procprof.cli.output import say
from procprof.cli.values import Choice, Duration, Percent
from procprof.query.patterns import TOPICS
from procprof.query.selection import SELECTORS, Selector

PATTERN_HELP = (
    "A SOURCE is a capture directory, a bundle's zip, a pstats, speedscope or folded file, or a "
    "directory or zip of them; the default is the newest capture under ./procprof-captures/. "
    "A PATTERN is a name (decide_worker, WorkerState.__hash__, distributed.comm.tcp:TCP.write), "
    f"a glob, re:REGEX, or a topic: {', '.join(TOPICS)}."
)


def reading_command(
    *lines: str,
    sources: bool = True,
    json: bool = False,
    selectors: Sequence[str] = tuple(SELECTORS),
) -> Callable[[Callable[..., None]], click.Command]:
    """A command with these examples. After its own parameters come those that all share."""

    def decorate(function: Callable[..., None]) -> click.Command:
        command = click.command(epilog=f"{PATTERN_HELP}\n\n{examples(*lines)}")(function)
        if sources:
            path = click.Path(readable=False)
            click.argument("sources", nargs=-1, metavar="[SOURCE]...", type=path)(command)
        command.params += [_selector_option(name, SELECTORS[name]) for name in selectors]
        strict = "Exit with status 3 if any process or file is missing."
        click.option("--strict", is_flag=True, help=strict)(command)
        if json:
            click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)
        return command

    return decorate


def _selector_option(name: str, selector: Selector) -> click.Option:
    kind: dict[str, Any] = {"multiple": selector.default == (), "metavar": selector.metavar}
    kind |= {"type": Choice(selector.choices)} if selector.choices else {}
    kind = {"is_flag": True} if selector.default is False else kind
    kind |= {"type": Duration(zero_allowed=True)} if selector.metavar == "TIME" else {}
    return click.Option([f"--{selector.flag or name}", name], help=selector.help, **kind)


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
