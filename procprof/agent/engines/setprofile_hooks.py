"""Python 3.10 and 3.11: give every thread its own cProfile profiler as its profile hook."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from ..errors import Refusal

TAKEN = "another profiler has Python's profile hook; stop it, or use --engine sample"
DISPLACED = "Another profiler took over a thread, so that thread's later calls are missing"


class SetprofileHooks:
    def __init__(self, adopt: Callable[[], Any], builtins: bool) -> None:
        from .thread_states import ThreadStates

        if sys.getprofile() is not None or threading.getprofile() is not None:
            raise Refusal(TAKEN)
        self._states = ThreadStates()
        self._adopt = adopt
        self._builtins = builtins
        self._first_event = self._hook_this_thread
        self._ours: dict[int, Any] = {id(self._first_event): self._first_event}
        self._installed = False

    def install(self) -> None:
        hooks = self._states.hooks()
        if any(hooks.values()):
            raise Refusal(TAKEN)
        self._installed = True
        threading.setprofile(self._first_event)
        self._states.set(self._states.hooks().keys(), self._first_event)

    def _hook_this_thread(self, frame: Any, event: str, argument: object) -> None:
        sys.setprofile(None)
        try:
            profiler = self._adopt()
            if profiler is not None:
                self.route(profiler)
                self._states.replay(frame, event, argument)
        except Exception:
            # Raising here would raise in the user's code.
            return

    def route(self, profiler: Any) -> None:
        current = sys.getprofile()
        if self._installed and (current is None or id(current) in self._ours):
            self._ours[id(profiler)] = profiler
            profiler.enable(builtins=self._builtins)
            if not self._installed:
                profiler.disable()

    def remove(self) -> list[str]:
        self._installed = False
        if threading.getprofile() is self._first_event:
            threading.setprofile(None)
        hooks = self._states.hooks()
        self._states.set({state for state, hook in hooks.items() if hook in self._ours}, None)
        return [DISPLACED] if set(hooks.values()) - {0, *self._ours} else []

    def close(self, profiler: Any) -> bool:
        """This also clears the hook of the calling thread, which is procprof's own."""
        profiler.disable()
        return True

    def release(self, profiler: Any) -> None:
        """Dropped while enabled, a profiler would unhook whichever thread collects it."""
        profiler.disable()
        self._ours.pop(id(profiler), None)

    def abandon(self) -> None:
        self._installed = False
        threading.setprofile(None)
        sys.setprofile(None)
        for hook in self._ours.values():
            if hook is not self._first_event:
                hook.disable()
