"""Sample every thread's stack from a thread of our own, with the standard library alone.

Time is cut into equal slots, with one sample at a random moment in each, so that no rhythm of the
job's can line up with the samples. A late sample stands for all the moments that it missed: while
a native call holds the GIL no stack can change.
"""

from __future__ import annotations

import contextlib
import opcode
import random
import sys
import threading
import time
from types import FrameType
from typing import Any

from ..notices import notice
from ..threads import (
    OWN_THREAD_PREFIX,
    Threads,
    is_own_thread,
    thread_name,
    thread_of,
    without_collections,
)
from . import Options
from .gil_alarm import GilAlarm, find_gil
from .plain_alarm import PlainAlarm
from .sample_log import SampleLog, other_frames, stack_of
from .thread_watch import Place, Sites, ThreadWatch
from .waits import WaitSites

DEFAULT_RATE = 100.0
SAMPLES_PER_BATCH = 200
MOST_THREADS_PER_CORE = 8
LATE_NS = 1_000_000
FALLBACK = notice("biased-samples")


def check() -> None:
    """It works everywhere, if not equally well."""


def create(threads: Threads, options: Options) -> SampleEngine:
    return SampleEngine(threads, options.get("rate") or DEFAULT_RATE)


class SampleEngine:
    def __init__(self, threads: Threads, rate: float) -> None:
        self._threads = threads
        self._slot_ns = max(1, round(1e9 / rate))
        self._log = SampleLog(threads)
        self._sites = Sites()
        self._waits = WaitSites()
        self._watches: dict[int, ThreadWatch] = {}
        self._glances: dict[int, Place] = {}
        self._alarm: GilAlarm | PlainAlarm = PlainAlarm()
        self._thread = threading.Thread(
            target=self._run, name=f"{OWN_THREAD_PREFIX}-sampler", daemon=True
        )
        # A forked process's `Thread` objects still have their parent's ids.
        self._starter: dict[int, int] = {}
        self._sampling = threading.Lock()
        self._running = False
        self._failures: list[str] = []
        self._taken = self._missed = self._own_cpu_ns = 0

    @property
    def _precise(self) -> bool:
        return isinstance(self._alarm, GilAlarm)

    @property
    def warnings(self) -> list[str]:
        return ([] if self._precise else [FALLBACK]) + self._failures + self._log.warnings()

    def start(self) -> None:
        gil = find_gil()
        if gil is not None:
            with contextlib.suppress(OSError, ValueError):
                self._alarm = GilAlarm(gil, self._glance)
        self._starter = {threading.get_ident(): threading.get_native_id()}
        for thread in threading.enumerate():
            if thread.ident is not None:
                self._watch(thread.ident).start_from_now()
        self._running = True
        self._thread.start()

    def _run(self) -> None:
        try:
            self._alarm.open()
            self._sample_until_stopped()
        except Exception as error:
            self._failures.append(notice("sampler-failed", error=repr(error)))
        finally:
            self._alarm.close()

    def _sample_until_stopped(self) -> None:
        # The job may have seeded the shared generator, and rely on what comes next.
        chance, length = random.Random().random, self._slot_ns
        slot = time.monotonic_ns()
        moment = slot + int(chance() * length)
        while True:
            self._glances = {}
            holder = self._alarm.wait(moment)
            if not self._running:
                return
            now = time.monotonic_ns()
            late = now - moment > LATE_NS
            slots = max(1, (now - slot) // length)
            slots += chance() * length < now - (slot + slots * length)
            with self._sampling:
                without_collections(self._sample, holder, slots, late)
            slot += slots * length
            passed = max(0, now - slot)
            moment = slot + passed + int(chance() * (length - passed))

    def _sample(self, holder: int | None, slots: int, late: bool) -> None:
        watches = self._watches
        # As near to the moment as can be, unless the GIL has just changed hands: that wakes a
        # thread which is only waiting for it.
        if holder is None:
            self._read_clocks()
        frames = other_frames()
        self._follow_threads(frames)
        if holder is not None:
            self._read_clocks()
        wall_ns = slots * self._slot_ns
        all_used_ns = sum(watch.used_ns for watch in watches.values())
        for ident, watch in watches.items():
            if is_own_thread(watch.name):
                continue
            frame = frames[ident]
            # The slots that were missed are shared among the threads that surely ran in them.
            since_ns = watch.used_ns if ident == holder else max(0, watch.used_ns - self._slot_ns)
            computing_ns = (wall_ns - self._slot_ns) * since_ns // max(1, all_used_ns)
            if watch.used_ns and ident == holder:
                computing_ns += self._slot_ns
            elif watch.used_ns and self._sites.computing(watch, frame):
                computing_ns = wall_ns
            # A call can hold the GIL while it sleeps, as well as while it waits for a core.
            computing_ns = min(computing_ns, MOST_THREADS_PER_CORE * watch.used_ns + self._slot_ns)
            place = None
            if ident in self._glances:
                place = self._glances[ident]
            elif watch.has_moved():
                place = self._place(ident, frame, held_on=late and ident == holder)
                if not computing_ns and (wait := self._waits.builtin_of(frame)):
                    place = place[0], (wait, *place[1])
            watch.note(place, wall_ns, computing_ns)
        self._taken += 1
        self._missed += slots - 1
        if self._taken % SAMPLES_PER_BATCH == 0:
            self._hand_over()
        self._own_cpu_ns = time.thread_time_ns()

    def _glance(self, holder: int) -> None:
        def look() -> None:
            frame = other_frames().get(holder)
            if frame is not None:
                self._glances[holder] = self._place(holder, frame, held_on=True)

        without_collections(look)

    def _place(self, ident: int, frame: FrameType, held_on: bool) -> Place:
        begun = held_on and _has_just_begun(frame)
        return self._threads.prefix(ident), stack_of(frame.f_back if begun else frame)

    def _read_clocks(self) -> None:
        for watch in self._watches.values():
            watch.read_clock()

    def _follow_threads(self, frames: dict[int, FrameType]) -> None:
        """A new thread often gets the ident of one that has just ended."""
        for ident, watch in list(self._watches.items()):
            if ident not in frames or watch.thread is not thread_of(ident):
                self._log.extend(self._watches.pop(ident).samples())
        for ident in frames.keys() - self._watches.keys():
            self._watch(ident).read_clock()

    def _watch(self, ident: int) -> ThreadWatch:
        thread, name = thread_of(ident), thread_name(ident)
        tid = self._starter.pop(ident, None) or getattr(thread, "native_id", None)
        timed = self._precise and not is_own_thread(name)
        watch = self._watches[ident] = ThreadWatch(ident, thread, name, tid if timed else None)
        return watch

    def _hand_over(self) -> None:
        for watch in self._watches.values():
            self._log.extend(watch.samples())

    def switch(self, prefix: str) -> None:
        """Each sample looks the prefix up."""

    def tidy(self) -> None:
        self._log.tidy()

    def snapshot(self) -> dict[str, Any]:
        with self._sampling:
            self._hand_over()
            facts = {
                "samples_taken": self._taken,
                "samples_missed": self._missed,
                "sampled_ns": (self._taken + self._missed) * self._slot_ns,
                "sampler_cpu_ns": self._own_cpu_ns,
            }
        return self._log.profile("sample", ("wall", "cpu") if self._precise else ("wall",), facts)

    def stop(self) -> None:
        self._running = False
        self._alarm.cancel()
        if self._thread.ident is None:
            self._alarm.abandon()
        else:
            self._thread.join()

    def restore(self) -> None:
        """The sampling thread undoes everything itself."""

    def abandon(self) -> None:
        self._running = False
        self._alarm.abandon()


def _has_just_begun(frame: FrameType) -> bool:
    """After a long operator, the next chance to give up the GIL may be a function's start."""
    if sys.version_info < (3, 11):
        return frame.f_lasti < 0
    return frame.f_code.co_code[frame.f_lasti] == opcode.opmap["RESUME"]
