"""One sampled thread: where it is, and whether it is computing there."""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Iterator
from types import FrameType

from .native_steps import libc
from .sample_log import Sample, Stack

SURE = 4
ASKS_PER_DOUBT = 13
LOAN_MICROSECONDS = 80
MAX_SITES = 10_000

Site = tuple[str, int, int]
"""An instruction: its file, its function's line, and its offset."""
Place = tuple[str, Stack]
"""A task prefix and a stack."""


class Sites:
    """Tells whether a thread without the GIL is computing in native code.

    One that is on a core is. One that waits for a core, perhaps for the very core that the sampler
    took from it, may be computing or just about to sleep. That is found out by lending it the
    core, and remembered for the instruction that it is at.
    """

    def __init__(self) -> None:
        self._evidence: dict[Site, int] = {}
        self._buffer = ctypes.create_string_buffer(128)
        self._asked = 0

    def computing(self, watch: ThreadWatch, frame: FrameType) -> bool:
        site = (frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_lasti)
        evidence = self._evidence.get(site, 0)
        self._asked += 1
        sure = abs(evidence) == SURE and self._asked % ASKS_PER_DOUBT != 0
        if not watch.on_core and ((sure and evidence < 0) or not self._is_runnable(watch)):
            return False
        if not sure:
            evidence = max(-SURE, min(evidence + self._lend_core(watch), SURE))
            if len(self._evidence) >= MAX_SITES:
                self._evidence.clear()
            self._evidence[site] = evidence
        return watch.on_core or evidence > 0

    def _lend_core(self, watch: ThreadWatch) -> int:
        """1 if the thread goes on computing, -1 if it falls asleep, 0 if it gets no turn."""
        before = watch.cpu_ns()
        libc().usleep(LOAN_MICROSECONDS)
        if not self._is_runnable(watch):
            return -1
        return int(watch.cpu_ns() - before > LOAN_MICROSECONDS * 1000 // 2)

    def _is_runnable(self, watch: ThreadWatch) -> bool:
        """Python's own file functions would let go of the GIL."""
        file = libc().open(f"/proc/self/task/{watch.tid}/stat".encode(), os.O_RDONLY | os.O_CLOEXEC)
        if file < 0:
            return False
        size = libc().read(file, self._buffer, ctypes.c_size_t(len(self._buffer)))
        libc().close(file)
        return self._buffer.raw[: max(size, 0)].rpartition(b") ")[2].startswith(b"R")


class ThreadWatch:
    """Without a `tid`, the kernel's id for the thread, there is no CPU time."""

    def __init__(self, ident: int, thread: object, name: str, tid: int | None) -> None:
        self.ident = ident
        self.thread = thread
        self.name = name
        self.tid = tid
        self.on_core = False
        self.used_ns = 0
        # Linux's name for a thread's clock. `pthread_getcpuclockid` may crash if it has ended.
        self._clock = None if tid is None else ~tid << 3 | 6
        self._read_ns = 0
        self._booked_ns = 0
        self._stays: list[tuple[Place, list[int]]] = []

    def start_from_now(self) -> None:
        self.read_clock()
        self._booked_ns = self._read_ns

    def cpu_ns(self) -> int:
        try:
            return self._read_ns if self._clock is None else time.clock_gettime_ns(self._clock)
        except OSError:
            self._clock = None
            return self._read_ns

    def read_clock(self) -> None:
        now = self.cpu_ns()
        self.used_ns, self._read_ns = now - self._read_ns, now
        self.on_core = self.used_ns > 0 and self.cpu_ns() > now

    def has_moved(self) -> bool:
        return self.used_ns > 0 or self._clock is None or not self._stays

    def note(self, place: Place | None, wall_ns: int, computing_ns: int) -> None:
        """With no place, the thread is where it was."""
        if place is not None:
            self._stays.append((place, [0, 0, 0]))
        figures = self._stays[-1][1]
        figures[0] += 1
        figures[1] += wall_ns
        figures[2] += computing_ns

    def samples(self) -> Iterator[Sample]:
        """Those since it was last asked. The ones that found it computing share its CPU time."""
        stays, self._stays = self._stays, []
        computing_ns = sum(figures[2] for _, figures in stays)
        cpu_ns = self._read_ns - self._booked_ns
        if computing_ns:
            self._booked_ns = self._read_ns
        for (prefix, stack), (count, wall_ns, weight) in stays:
            share = weight and cpu_ns * weight // computing_ns
            yield Sample(self.ident, self.name, prefix, stack, count, wall_ns, share)
