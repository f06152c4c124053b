"""Find procprof's C extension, if this process has one that fits."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

EXTENSION = "procprof._native"
INTERFACE = 3


def extension(options: Mapping[str, Any]) -> Any:
    """None if there is none, or if the capture is to use no native code."""
    if options.get("native") is False:
        return None
    try:
        module = import_module(EXTENSION)
    except ImportError:
        return None
    return module if getattr(module, "INTERFACE", None) == INTERFACE else None
