"""The one recording that a process may have, shared by every role that the process serves.

While anything is recorded or held, this module is also `sys.modules[SLOT]`, so that a call from
the cluster finds the same agent as the program does.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from .errors import Refusal
from .loader import PACKAGE, SLOT, uninstall
from .recording import Recording

recording: Recording | None = None
users: set[object] = set()
_lock = threading.RLock()


def join(plan: Mapping[str, Any], own_role: str, holder: object) -> Recording:
    """The recording for this capture. It is new, and still to be started, unless it is active."""
    global recording
    with _lock:
        if recording is None or not recording.active:
            recording = Recording(plan, own_role)
        elif recording.plan["id"] != plan["id"]:
            raise Refusal(f"it is already being profiled by {recording.plan['owner']}")
        recording.holders.add(holder)
        return recording


def enter(user: object) -> None:
    with _lock:
        if sys.modules.setdefault(SLOT, sys.modules[__name__]) is not sys.modules[__name__]:
            raise Refusal("another procprof is recording it, or holding its data")
        users.add(user)


def leave(user: object) -> None:
    """The last to leave takes the agent out of the process."""
    global recording
    with _lock:
        users.discard(user)
        if users or sys.modules.get(SLOT) is not sys.modules.get(__name__, False):
            return
        recording = None
        del sys.modules[SLOT]
        if __name__.startswith(PACKAGE):
            uninstall()


async def answer(request: dict[str, Any], server: Any, comm: Any = None) -> bytes:
    call = object()
    enter(call)
    try:
        service = import_module(".servers.service", __package__)
        reply: bytes = await service.answer(request, server, comm)
        return reply
    finally:
        leave(call)
