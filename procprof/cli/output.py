"""What the reading commands print."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from shutil import get_terminal_size

import click

from procprof.api.result import Result, fitted_text
from procprof.words import printable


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


def terminal_width() -> int | None:
    return get_terminal_size().columns if sys.stdout.isatty() else None


def show(result: Result, as_json: bool) -> None:
    if as_json:
        data = result.to_dict()
        click.echo(json.dumps(data, indent=1))
        warn(data["warnings"])
        return
    text = fitted_text(result, terminal_width())
    print_text(text)
    # On a terminal, what the table has just said need not be said again.
    seen = " ".join(text.split()) if sys.stdout.isatty() and sys.stderr.isatty() else ""
    warn(warning for warning in result.warnings if warning not in seen)
