"""Who this process is, and what it runs."""

from __future__ import annotations

import os
import platform
import re
import socket
import sys

COMMIT_IN_VERSION = re.compile(r"\+(?:\d+\.)?g([0-9a-f]{7,40})")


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
