from pathlib import Path
from typing import Any

import click

from procprof.cli.output import print_paths, say, warn
from procprof.cli.read_options import (
    examples,
    opened,
    output_option,
    picture_options,
    selector_options,
    sources_argument,
)
from procprof.render.pictures.picture import picture_suffix


@click.command(
    epilog=examples(
        "graph",
        "graph --focus transitions",
        "graph --role worker --process representative -o worker.png",
        "graph scheduler.pstat --callers-of decide_worker -o callers.svg",
    )
)
@sources_argument
@output_option("One picture: .svg, .png, .dot or .mmd.")
@click.option("--callers-of", metavar="PATTERN", help="Draw the paths that lead to it.")
@picture_options
@selector_options
def command(sources: tuple[str, ...], output: Path | None, strict: bool, **options: Any) -> None:
    """Draw a call graph.

    Without -o, each role that has a match is drawn as SVG and PNG, into the capture's graphs/
    folder, or for other sources into the current directory.
    """
    if output:
        picture_suffix(output)
    capture = opened(sources, strict)
    if output:
        picture = capture.graph(**options)
        print_paths([picture.save(output)])
        if not options["role"] and len(capture.source.roles) > 1:
            say(f"Drew {picture.title}. Choose another role with --role.")
        warn(picture.warnings)
    else:
        paths, warnings = capture.draw_roles(**options)
        print_paths(paths)
        warn(warnings)
