"""Python 3.10 and 3.11: give every thread its own cProfile profiler as its profile hook."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from .profile_hook import ProfileHook, get_hook


class SetprofileHooks:
    def __init__(self, adopt: Callable[[], Any], profiler_type: type, builtins: bool) -> None:
        self._hook = ProfileHook(self._attach)
        self._adopt = adopt
        self._builtins = builtins
        first_event = self._hook.first_event

        def on_restored(profiler: object, frame: FrameType, event: str, argument: object) -> None:
            """A job that saves the hook and puts it back makes Python call it like a function."""
            if get_hook() is profiler:
                sys.setprofile(first_event)
                first_event(frame, event, argument)

        self.profiler_type = type("Profiler", (profiler_type,), {"__call__": on_restored})

    @property
    def warnings(self) -> list[str]:
        return self._hook.warnings

    def install(self) -> None:
        self._hook.install()

    def sweep(self) -> None:
        self._hook.sweep()

    def _attach(self, frame: FrameType, event: str, argument: object) -> None:
        profiler = self._adopt()
        if profiler is not None:
            self.route(profiler)
            self._hook.states.replay(frame, event, argument)

    def route(self, profiler: Any) -> None:
        hook, current = self._hook, get_hook()
        if hook.installed and (current is None or id(current) in hook.ours):
            hook.ours[id(profiler)] = profiler
            profiler.enable(builtins=self._builtins)
            if not hook.installed:
                profiler.disable()

    def was_displaced(self, profiler: Any) -> bool:
        current = get_hook()
        if current is profiler:
            return False
        self._hook.displaced |= self._hook.installed
        if current is None:
            profiler.disable()
        return True

    def remove(self) -> None:
        self._hook.remove()

    def close(self, profiler: Any) -> bool:
        """This also clears the hook of the calling thread, which is procprof's own."""
        profiler.disable()
        return True

    def release(self, profiler: Any) -> None:
        """Dropped while enabled, a profiler would unhook whichever thread collects it."""
        profiler.disable()
        self._hook.ours.pop(id(profiler), None)

    def abandon(self) -> None:
        self._hook.remove()
        for hook in list(self._hook.ours.values()):
            if isinstance(hook, self.profiler_type):
                hook.disable()  # type: ignore[attr-defined]
