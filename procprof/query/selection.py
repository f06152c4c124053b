"""The selectors that every reading command shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from procprof.profile.model import Clock

REPRESENTATIVE = "representative"


class Selectors(TypedDict, total=False):
    """The selectors as keywords of the Python API."""

    role: str | None
    process: str | None
    thread: str | None
    prefix: str | None
    focus: str | Sequence[str] | None
    ignore: str | Sequence[str] | None
    hide: str | Sequence[str] | None
    idle: bool
    imports: bool
    clock: Clock | None


@dataclass(frozen=True)
class Selection:
    role: str | None = None
    process: str | None = None
    thread: str | None = None
    prefix: str | None = None
    focus: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    idle: bool = False
    imports: bool = False
    clock: Clock | None = None

    def arguments(self) -> list[str]:
        """The command-line arguments that make this selection."""
        words = []
        for name, value in vars(self).items():
            if value is True:
                words.append(f"--{name}")
            elif value:
                for text in (value,) if isinstance(value, str) else value:
                    words += [f"--{name}", text]
        return words
