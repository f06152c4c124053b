"""Check the keywords of the Python API, as click checks options."""

import math
from collections.abc import Sequence
from typing import Any, get_args, overload

from procprof.answers.graph import Limits
from procprof.errors import ProcprofError
from procprof.profile.model import THREAD_KINDS, Clock
from procprof.query.selection import Selection, Selectors
from procprof.spelling import choice_of, percent_of, seconds_of
from procprof.store.manifest import ROLES

# Layout time grows steeply, and a picture is unreadable long before this.
MOST_NODES = 1000
MOST_DEPTH = 50


def selection_from(selectors: Selectors) -> Selection:
    given: dict[str, Any] = {name: value for name, value in selectors.items() if value is not None}
    if unknown := given.keys() - Selectors.__annotations__.keys():
        known = ", ".join(Selectors.__annotations__)
        raise TypeError(f"{min(unknown)!r} is not a selector. The selectors are: {known}.")
    for name in given.keys() & {"focus", "ignore", "hide"}:
        given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
    for name, choices in (("role", ROLES), ("thread", THREAD_KINDS), ("clock", get_args(Clock))):
        given[name] = require_choice(name, given.get(name), choices)
    if "process" in given:
        given["process"] = str(given["process"])
    return Selection(**given)


@overload
def require_choice(name: str, value: str, choices: Sequence[str]) -> str: ...
@overload
def require_choice(name: str, value: None, choices: Sequence[str]) -> None: ...
def require_choice(name: str, value: str | None, choices: Sequence[str]) -> str | None:
    """The choice as procprof spells it."""
    choice = choice_of(value, choices)
    if value is not None and choice is None:
        raise ProcprofError(f"{name} cannot be {value!r}. Choose one of: {', '.join(choices)}.")
    return choice


def seconds_from(name: str, value: object) -> float:
    seconds = math.inf if value == math.inf else seconds_of(value)
    if seconds is None:
        raise ProcprofError(f"{name} cannot be {value!r}. Give a time such as 60, '90s' or '2m'.")
    return seconds


def percent_from(name: str, value: float | str, most: float = math.inf) -> float:
    percent = percent_of(value)
    if percent is None:
        raise ProcprofError(f"{name} cannot be {value!r}. Give a percentage such as 10 or '10%'.")
    require_range(name, percent, 0, most)
    return percent


def require_range(name: str, value: float, least: float, most: float = float("inf")) -> None:
    if not least <= value <= most:
        upwards = "up" if most == float("inf") else f"to {most}"
        raise ProcprofError(f"{name} cannot be {value}. Give a number from {least} {upwards}.")


def limits_from(max_nodes: int, node_threshold: float | str, edge_threshold: float | str) -> Limits:
    require_range("max_nodes", max_nodes, 1, MOST_NODES)
    return Limits(
        max_nodes,
        percent_from("node_threshold", node_threshold, 100),
        percent_from("edge_threshold", edge_threshold, 100),
    )
