"""Python's profile hook on every thread, shared with a job that may use the hook too."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable
from types import FrameType

from ..notices import Refusal, notice
from ..threads import is_own_thread, thread_name
from . import thread_states

TAKEN = notice("hook-taken")
DISPLACED = notice("hook-displaced")
FOUND_LATE = notice("found-late")

get_hook = sys.getprofile
"""Python's own, which the pyinstrument engine wraps."""


class ProfileHook:
    """Calls `attach` on each thread that has no hook, at its next event.

    `attach` sets a hook written in C, and puts it in `ours`.
    """

    def __init__(self, attach: Callable[[FrameType, str, object], None]) -> None:
        if get_hook() is not None or threading.getprofile() is not None:
            raise Refusal(TAKEN)
        self.states = thread_states.ThreadStates()
        self.installed = False
        self.displaced = False
        self.first_event = self._on_first_event
        self.ours: dict[int, object] = {id(self.first_event): self.first_event}
        self._attach = attach
        self._found_late = False
        self._earlier: set[int] = set()

    @property
    def warnings(self) -> list[str]:
        return [*[DISPLACED] * self.displaced, *[FOUND_LATE] * self._found_late]

    def install(self) -> None:
        if any(self.states.hooks().values()):
            raise Refusal(TAKEN)
        self.installed = True
        self._earlier = set(self.states.idents().values())
        threading.setprofile(self.first_event)
        self.sweep()

    def sweep(self) -> None:
        """Finds the threads that `threading` did not start, and those that the job unhooked."""
        if self.installed:
            idents = self.states.idents()
            self._earlier.intersection_update(idents.values())
            jobs = {state for state in idents if not is_own_thread(thread_name(idents[state]))}
            self.states.replace(jobs, {0}, self.first_event)

    def _on_first_event(self, frame: FrameType, event: str, argument: object) -> None:
        # A hook of the job's may pass its events on to the one that it replaced.
        if get_hook() is not self.first_event:
            return
        try:
            bootstrap = _bootstrap_frames(frame)
            # Before `run`, threading has yet to set this same hook.
            if self.installed and bootstrap[-1:] not in ([], ["run"], [""]):
                return
            sys.setprofile(None)
            if self.installed:
                self._found_late |= not bootstrap and threading.get_ident() not in self._earlier
                self._attach(frame, event, argument)
                if not self.installed:
                    sys.setprofile(None)
        except Exception:
            # Raising here would raise in the user's code.
            return

    def remove(self) -> None:
        self.installed = False
        if threading.getprofile() is self.first_event:
            threading.setprofile(None)
        hooks = self.states.hooks()
        self.states.replace(hooks.keys(), set(self.ours), None)
        self.displaced |= bool(set(hooks.values()) - {0, *self.ours})


def _bootstrap_frames(frame: FrameType) -> list[str]:
    """The names of a `threading` thread's three outermost frames, or "" for one of the job's."""
    outermost = deque([frame], maxlen=3)
    while (caller := outermost[0].f_back) is not None:
        outermost.appendleft(caller)
    names = [f.f_code.co_name if f.f_globals is vars(threading) else "" for f in outermost]
    return names if names[0] == "_bootstrap" else []
