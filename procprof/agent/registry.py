"""The one recorder that a process may have, shared by every role that the process serves.

While anything is recorded or held, this module is also `sys.modules[SLOT]`, so that a call from
the cluster finds the same agent as the program does.
"""

import sys
import threading

from .loader import PACKAGE, SLOT, uninstall
from .notices import Refusal, notice
from .protocol import Plan
from .recorder import Recorder

recorder: Recorder | None = None
users: set[object] = set()
_lock = threading.RLock()


def join(plan: Plan, own_role: str, holder: object) -> Recorder:
    """The recorder for this capture. It is new, and still to be started, unless it is active."""
    global recorder
    with _lock:
        if recorder is None or not recorder.active:
            recorder = Recorder(plan, own_role)
        elif recorder.plan["id"] != plan["id"]:
            raise Refusal(notice("profiled-already", owner=recorder.plan["owner"]))
        recorder.holders.add(holder)
        return recorder


def enter(user: object) -> None:
    with _lock:
        if sys.modules.setdefault(SLOT, sys.modules[__name__]) is not sys.modules[__name__]:
            raise Refusal(notice("other-agent"))
        users.add(user)


def leave(user: object) -> None:
    """The last to leave takes the agent out of the process."""
    global recorder
    with _lock:
        users.discard(user)
        if users or sys.modules.get(SLOT) is not sys.modules.get(__name__, False):
            return
        recorder = None
        del sys.modules[SLOT]
        if __name__.startswith(PACKAGE):
            uninstall()
