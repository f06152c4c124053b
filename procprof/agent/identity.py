"""Who this process is, what it runs, and its changed Dask settings, without secrets."""

import os
import platform
import re
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any

COMMIT_IN_VERSION = re.compile(r"\+(?:\d+\.)?g([0-9a-f]{7,40})")
HIDDEN = "<hidden>"
MAX_VALUE_LENGTH = 200
SECRET_NAME = re.compile(
    r"secret|passw|token|credential|auth|cert|private|tls|ssl|environ|preload|argv"
    r"|(^|[.-])(env|key|keys|apikey|pwd|pass)($|[.-])",
    re.IGNORECASE,
)
URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|[?#]\S*")


def process_id() -> str:
    """Host, pid and start time: pids are used again, and containers share them."""
    return f"{socket.gethostname()}:{os.getpid()}:{_start_time()}"


def _start_time() -> str:
    try:
        with open("/proc/self/stat") as stat:
            return stat.read().rpartition(")")[2].split()[19]
    except (OSError, IndexError):
        psutil = sys.modules.get("psutil")
        return f"{psutil.Process().create_time():.0f}" if psutil else ""


def cores() -> int | None:
    """Dask's count allows for the process's affinity and its container's quota."""
    return getattr(sys.modules.get("dask.system"), "CPU_COUNT", None) or os.cpu_count()


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("dask", "distributed"):
        version = getattr(sys.modules.get(package), "__version__", None)
        if version:
            found[package] = str(version)
            commit = COMMIT_IN_VERSION.search(found[package])
            if commit:
                found[f"{package}_commit"] = commit[1]
    return found


def changed_settings() -> dict[str, str]:
    """Text is kept only for settings that Dask itself defines: any other may be a secret."""
    config = sys.modules.get("dask.config")
    if config is None or not hasattr(config, "defaults"):
        return {}
    defaults = {name: value for tree in config.defaults for name, value in _flatten(tree)}
    return {
        name: _shown(name, value, known=name in defaults or name == "scheduler")
        for name, value in sorted(_flatten(config.config), key=lambda item: item[0])
        if name not in defaults or not _same(value, defaults[name])
    }


def _flatten(tree: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in list(tree.items()):
        name = path + str(key).replace("_", "-")
        if isinstance(value, Mapping):
            yield from _flatten(value, name + ".")
        else:
            yield name, value


def _same(value: object, default: object) -> bool:
    return isinstance(value, (str, int, float, list, type(None))) and value == default


def _shown(name: str, value: object, known: bool) -> str:
    if value is None or isinstance(value, bool):
        return str(value)
    if SECRET_NAME.search(name) or not known or not isinstance(value, (str, int, float, list)):
        return HIDDEN
    return URL_SECRETS.sub("", str(value))[:MAX_VALUE_LENGTH]
