from pathlib import Path
from typing import Any

import click

from procprof.answers.comparison import PER
from procprof.answers.top import SORTS
from procprof.cli.output import print_paths, say, show, warn
from procprof.cli.read_options import (
    limit_option,
    opened,
    output_option,
    picture_options,
    reading_command,
)
from procprof.cli.values import Choice, Percent
from procprof.render.pictures.picture import picture_suffix


def _percentage(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> float | None:
    if text is None:
        return None
    percent = Percent().convert(text, None, None)
    if 0 < percent < 1 and "%" not in text:
        raise click.BadParameter(f"write {text}% or {100 * percent:g}%, whichever you mean")
    return percent


@reading_command(
    "diff before after",
    "diff before after --focus transitions --per task -o diff.png",
    "diff before after --sort calls",
    "diff --before a1 --before a2 --after b1 --after b2 --role scheduler --fail-above 10%",
    json=True,
    sources=False,
)
@click.argument("runs", nargs=-1, metavar="BEFORE AFTER")
@click.option("--before", metavar="SOURCE", multiple=True, help="A run before; repeat for several.")
@click.option("--after", metavar="SOURCE", multiple=True, help="A run after; repeat for several.")
@click.option("--per", type=Choice(PER), help="Divide each run by its size.")
@click.option(
    "--sort", type=Choice(SORTS), default="self", show_default=True, help="Rank by change in."
)
@limit_option(20, "functions")
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=_percentage,
    help="Exit with status 3 if the selection's busy time grew by more. It is of one role: "
    "the first shown.",
)
@output_option("Draw a red and blue graph: .svg, .png, .dot or .mmd.")
@picture_options
def diff_command(
    runs: tuple[str, ...],
    before: tuple[str, ...],
    after: tuple[str, ...],
    fail_above: float | None,
    output: Path | None,
    strict: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Show what changed between two runs, or between two sets of runs."""
    if len(runs) == 2:
        before, after = (runs[0], *before), (runs[1], *after)
    if len(runs) not in (0, 2) or not (before and after):
        raise click.UsageError("Give BEFORE and AFTER, or --before and --after once for each run")
    if output:
        picture_suffix(output)
    limits = {name: options.pop(name) for name in ("max_nodes", "node_threshold", "edge_threshold")}
    first, *others = (opened([source], strict) for source in before)
    diff = first.diff([opened([source], strict) for source in after], before=others, **options)
    if output:
        picture = diff.graph(**limits)
        picture.save(output)
    if output and not as_json:
        print_paths([output])
        say(f"Drew {picture.title}.")
        warn(picture.warnings)
    else:
        show(diff, as_json)
    if fail_above is not None:
        diff.fail_above(fail_above)
