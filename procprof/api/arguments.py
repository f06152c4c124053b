"""Check the keywords of the Python API, as click checks options."""

from collections.abc import Sequence
from typing import Any, get_args

from procprof.analysis.trimming import Limits
from procprof.errors import ProcprofError
from procprof.model.capture import ROLES
from procprof.model.profile import THREAD_KINDS, Clock
from procprof.model.selection import Selection, Selectors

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
        require_choice(name, given.get(name), choices)
    if "process" in given:
        given["process"] = str(given["process"])
    return Selection(**given)


def require_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise ProcprofError(f"{name} cannot be {value!r}. Choose one of: {', '.join(choices)}.")


def require_range(name: str, value: float, least: float, most: float = float("inf")) -> None:
    if not least <= value <= most:
        upwards = "up" if most == float("inf") else f"to {most}"
        raise ProcprofError(f"{name} cannot be {value}. Give a number from {least} {upwards}.")


def limits_from(max_nodes: int, node_threshold: float, edge_threshold: float) -> Limits:
    require_range("max_nodes", max_nodes, 1, MOST_NODES)
    require_range("node_threshold", node_threshold, 0, 100)
    require_range("edge_threshold", edge_threshold, 0, 100)
    return Limits(max_nodes, node_threshold, edge_threshold)
