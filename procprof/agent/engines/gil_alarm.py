"""An alarm clock that wakes its thread with the GIL at once, and says who had it.

A thread that wants the GIL waits for the switch interval, 5 ms, before it asks for it. So a plain
sampler sees the next place where the GIL is released, wherever the time went. This one cuts the
interval in the instant between waking and waiting, and puts it back as soon as it has the GIL.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import threading
import time
from collections.abc import Callable

from ..threads import OWN_THREAD_PREFIX
from . import native_steps, thread_states
from .native_steps import NativeSteps, libc

# Any less, and a thread that shares its core with the holder never lets the holder run.
HURRIED_MICROSECONDS = 11
# A native call may hold the GIL for minutes, during which no thread should ask for it that often.
PATIENCE_NS = 150_000
PATIENT_MICROSECONDS = 331
OUR_INTERVALS = (HURRIED_MICROSECONDS, PATIENT_MICROSECONDS)
# A wait that times out goes to the back of the queue for the GIL. The guard's seldom does.
GUARD_SLACK_NS = 20_000_000
TFD_TIMER_ABSTIME = 1
RTLD_DL_SYMENT = 1
ELF_SYMBOL_SIZE_OFFSET = 16


class _Gil(ctypes.Structure):
    """How CPython's `_gil_runtime_state` begins."""

    _fields_ = (
        ("interval", ctypes.c_ulong),
        ("last_holder", ctypes.c_size_t),
        ("locked", ctypes.c_int),
        ("switch_number", ctypes.c_ulong),
    )


class _Timer(ctypes.Structure):
    _fields_ = (
        ("repeat", ctypes.c_long * 2),
        ("seconds", ctypes.c_long),
        ("nanoseconds", ctypes.c_long),
    )


class _Shared(ctypes.Structure):
    """What the steps read and write."""

    _fields_ = (
        ("seen", _Gil),
        ("hurried", ctypes.c_ulong),
        ("patient", ctypes.c_ulong),
        ("patience", _Timer),
        ("expirations", ctypes.c_uint64),
    )


def find_gil() -> int | None:
    """The one place in the runtime's state that says what the GIL must say right now."""
    try:
        if not native_steps.supported():
            return None
        runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
        about, symbol = (ctypes.c_void_p * 4)(), ctypes.c_void_p()
        libc().dladdr1(ctypes.c_void_p(runtime), about, ctypes.byref(symbol), RTLD_DL_SYMENT)
    except (AttributeError, OSError, ValueError):
        return None
    if not symbol.value or about[3] != runtime:
        return None
    size = ctypes.c_uint64.from_address(symbol.value + ELF_SYMBOL_SIZE_OFFSET).value
    interval = round(sys.getswitchinterval() * 1e6)
    expected = struct.pack("LPi", interval, thread_states.this_state(), 1)
    memory = ctypes.string_at(runtime, size)
    return runtime + memory.find(expected) if memory.count(expected) == 1 else None


class GilAlarm:
    """`open`, `wait` and `close` belong to the sampling thread.

    If the holder is slow to let go, a second thread, the guard, eases the hurry. It is then likely
    to get the GIL first, and calls `glance` with the holder's ident before that can move on.
    """

    def __init__(self, gil: int, glance: Callable[[int], None]) -> None:
        self._glance = glance
        self._gil = _Gil.from_address(gil)
        self._ident_offset = thread_states.ident_offset()
        self._timers: list[int] = []
        for _ in range(2):
            self._timers.append(libc().timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC))
        if min(self._timers) < 0:
            self._close_timers()
            raise OSError("no timer is to be had")
        self._bell, self._limit = self._timers
        self._shared = _Shared.from_address(native_steps.allocate(ctypes.sizeof(_Shared)))
        self._shared.hurried, self._shared.patient = OUR_INTERVALS
        self._usual = self._gil.interval
        self._shared.patience.nanoseconds = PATIENCE_NS
        self._time, self._never = _Timer(), ctypes.byref(_Timer())
        self._set_timer = libc().timerfd_settime
        self._ringing = threading.Lock()
        self._cancelled = False
        self._guard = threading.Thread(
            target=self._end_long_hurries, name=f"{OWN_THREAD_PREFIX}-sampler-guard", daemon=True
        )

    def _address(self, field: str) -> int:
        return ctypes.addressof(self._shared) + int(getattr(_Shared, field).offset)

    def _wait_for(self, timer: int) -> native_steps.Step:
        return "read", (timer, self._address("expirations"), _Shared.expirations.size)

    def _set_interval(self, field: str) -> native_steps.Step:
        return "memcpy", (ctypes.addressof(self._gil), self._address(field), _Gil.interval.size)

    def open(self) -> None:
        self._guard.start()
        native_steps.prepare_thread(slack_ns=1)
        self._steps = NativeSteps(
            self._wait_for(self._bell),
            ("timerfd_settime", (self._limit, 0, self._address("patience"), 0)),
            ("memcpy", (self._address("seen"), ctypes.addressof(self._gil), ctypes.sizeof(_Gil))),
            self._set_interval("hurried"),
        )

    def wait(self, until_ns: int) -> int | None:
        """The ident of the thread that had the GIL at that time, if any."""
        shared, gil = self._shared, self._gil
        self._time.seconds, self._time.nanoseconds = divmod(until_ns, 1_000_000_000)
        if self._set_timer(self._bell, TFD_TIMER_ABSTIME, ctypes.byref(self._time), None):
            self._timers = []
            raise OSError("the program closed the sampler's timer")
        if self._cancelled:
            return None
        shared.seen.locked = 0
        self._steps.run()
        # The program may have set an interval of its own, before the bell or since.
        if shared.seen.interval not in OUR_INTERVALS:
            self._usual = shared.seen.interval
        if gil.interval in OUR_INTERVALS:
            gil.interval = self._usual
        # Any thread that began a hurried wait now finds it outdated, and leaves us the GIL.
        gil.switch_number += 1
        self._set_timer(self._limit, 0, self._never, None)
        return self._holder()

    def _holder(self) -> int | None:
        seen = self._shared.seen
        return (
            thread_states.read_slot(seen.last_holder, self._ident_offset) if seen.locked else None
        )

    def _end_long_hurries(self) -> None:
        native_steps.prepare_thread(GUARD_SLACK_NS)
        steps = NativeSteps(self._wait_for(self._limit), self._set_interval("patient"))
        while not self._cancelled:
            steps.run()
            self._gil.switch_number += 1
            if (holder := self._holder()) is not None:
                self._glance(holder)
        steps.close()

    def cancel(self) -> None:
        """Any thread may end the wait."""
        with self._ringing:
            self._cancelled = True
            if self._timers:
                self._ring(self._bell)

    def _ring(self, timer: int) -> None:
        self._set_timer(timer, 0, ctypes.byref(_Timer(nanoseconds=1)), None)

    def close(self) -> None:
        self._cancelled = True
        if not self._timers:
            # Nothing can wake the guard now, so its memory must stay.
            return
        self._shared.patient = self._gil.interval
        self._ring(self._limit)
        if self._guard.ident is not None:
            self._guard.join()
        if hasattr(self, "_steps"):
            self._steps.close()
        with self._ringing:
            self.abandon()
        native_steps.free(ctypes.addressof(self._shared))

    def abandon(self) -> None:
        if self._gil.interval in OUR_INTERVALS:
            self._gil.interval = self._usual
        self._close_timers()

    def _close_timers(self) -> None:
        timers, self._timers = self._timers, []
        for timer in timers:
            if timer >= 0:
                os.close(timer)
