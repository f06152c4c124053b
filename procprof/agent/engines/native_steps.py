"""Run several C library calls in a row without the GIL, on Linux with glibc.

ctypes takes the GIL back after each call. But `makecontext` can link calls so that each starts as
the last returns, and to ctypes the whole row is one call.
"""

from __future__ import annotations

import ctypes
import os
import platform
import signal
import struct
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
MACHINES = tuple(SCHED_SETATTR)
PR_SET_TIMERSLACK = 29
SHORTEST_SLICE_NS = 100_000
CONTEXT_BYTES = 8 * 1024
STACK_BYTES = 64 * 1024

Step = tuple[str, Sequence[int]]
"""The name of a C function, and its arguments: numbers and addresses."""


class _ContextStart(ctypes.Structure):
    """How `ucontext_t` begins on all of MACHINES."""

    _fields_ = (
        ("flags", ctypes.c_ulong),
        ("link", ctypes.c_void_p),
        ("stack", ctypes.c_void_p),
        ("stack_flags", ctypes.c_int),
        ("stack_bytes", ctypes.c_size_t),
    )


@cache
def libc() -> Any:
    """Its functions keep the GIL."""
    library = ctypes.PyDLL(None)
    library.calloc.restype = ctypes.c_void_p
    return library


def supported() -> bool:
    if sys.platform != "linux" or platform.machine() not in MACHINES or sys.maxsize < 2**32:
        return False
    with open("/proc/self/status") as status:
        # glibc would map a new shadow stack for each step, each time.
        if any(line.startswith("x86_Thread_features:") and "shstk" in line for line in status):
            return False
    return hasattr(libc(), "gnu_get_libc_version")


def prepare_thread(slack_ns: int) -> None:
    """Set how late this thread's timed waits may end, and have it run as soon as it wakes.

    Otherwise it may have to wait until the thread on its core makes a system call, and samples
    would gather there. Neither needs a privilege.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    libc().prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(slack_ns), 0, 0, 0)
    if os.sched_getscheduler(0) == os.SCHED_OTHER:
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        wish = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, nice, 0, SHORTEST_SLICE_NS, 0, 0)
        libc().syscall(ctypes.c_long(SCHED_SETATTR[platform.machine()]), 0, wish, 0)


def allocate(size: int) -> int:
    """Zeroed memory that no garbage collector frees under a sleeping thread."""
    address: int | None = libc().calloc(ctypes.c_size_t(1), ctypes.c_size_t(size))
    if address is None:
        raise MemoryError
    return address


def free(address: int) -> None:
    libc().free(ctypes.c_void_p(address))


class NativeSteps:
    """Create, run and close it on one thread."""

    def __init__(self, *steps: Step) -> None:
        each = CONTEXT_BYTES + STACK_BYTES
        self._memory = allocate(each * len(steps) + CONTEXT_BYTES)
        contexts = [self._memory + each * position for position in range(len(steps) + 1)]
        self._ends = ctypes.c_void_p(contexts[-1]), ctypes.c_void_p(contexts[0])
        self._swap = ctypes.CDLL(None).swapcontext
        self._make = libc().makecontext
        self._recipes = []
        for context, link, (name, arguments) in zip(contexts, contexts[1:], steps, strict=False):
            libc().getcontext(ctypes.c_void_p(context))
            start = _ContextStart.from_address(context)
            start.link, start.stack, start.stack_bytes = link, context + CONTEXT_BYTES, STACK_BYTES
            words = map(ctypes.c_void_p, arguments)
            function = getattr(libc(), name)
            self._recipes.append((ctypes.c_void_p(context), function, len(arguments), *words))

    def run(self) -> None:
        for recipe in self._recipes:
            self._make(*recipe)
        self._swap(*self._ends)

    def close(self) -> None:
        free(self._memory)
