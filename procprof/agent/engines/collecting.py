"""Keep the garbage collector out of a step that no other thread may interrupt."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def without_collections(action: Callable[..., T], *arguments: Any) -> T:
    """A collection could run Python code, and so let other threads run in the middle of a call."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return action(*arguments)
    finally:
        if collecting:
            gc.enable()
