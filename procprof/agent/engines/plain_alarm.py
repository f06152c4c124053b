"""The alarm clock for platforms on which `gil_alarm` cannot work."""

from __future__ import annotations

import sys
import threading
import time

# Windows waits in whole milliseconds, and would spin on anything less.
SWITCH_SECONDS = 0.001 if sys.platform == "win32" else 0.0001


class PlainAlarm:
    """Shortens the switch interval throughout, so that less time passes before each sample."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._usual = self._short = sys.getswitchinterval()

    def open(self) -> None:
        _set_interval(min(self._usual, SWITCH_SECONDS))
        self._short = sys.getswitchinterval()

    def wait(self, until_ns: int) -> int | None:
        self._cancelled.wait((until_ns - time.monotonic_ns()) / 1e9)
        return None

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        if sys.getswitchinterval() == self._short:
            _set_interval(self._usual)

    abandon = close


def _set_interval(seconds: float) -> None:
    """Python rounds down to microseconds, so what it gave may not come back as it was."""
    sys.setswitchinterval(seconds + 0.5e-6)
