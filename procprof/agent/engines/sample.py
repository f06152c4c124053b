"""Sample every thread's stack, natively where that can be done."""

import contextlib
import threading
from functools import reduce
from typing import Any

from .. import native
from ..threads import Threads, is_own_thread, name_of, thread_of
from . import Options
from .native_sampler import NativeSampler
from .path_tree import FOLDED_WARNING, ROOT, PathTree
from .samples import CodeBook, Sampler

DEFAULT_RATE = 100.0
MAX_UNNAMED = 10_000
MAX_THREAD_NAMES = 4096


def check() -> None:
    """It works everywhere, if not equally well."""


def create(threads: Threads, options: Options) -> "SampleEngine":
    return SampleEngine(threads, options)


def start_sampler(book: CodeBook, options: Options) -> Sampler:
    rate, extension = options.get("rate"), native.extension(options)
    slot_ns = max(1, round(1e9 / (rate or DEFAULT_RATE)))
    if hasattr(extension, "Sampler"):
        with contextlib.suppress(OSError):
            return NativeSampler(extension, book, slot_ns, adapts=not rate)
    from .plain_sampler import PlainSampler

    return PlainSampler(book, slot_ns, adapts=not rate)


class SampleEngine:
    def __init__(self, threads: Threads, options: Options) -> None:
        self._threads = threads
        self._options = options
        self._book = CodeBook()
        self._sampler: Sampler | None = None
        self._labels = {"": 0}
        self._labelling = threading.Lock()
        self._thread_names: dict[tuple[int, int], str] = {}
        self._unnamed: dict[tuple[int, str, int, int, bytes], list[int]] = {}
        self._tree = PathTree()

    @property
    def warnings(self) -> list[str]:
        own = self._sampler.warnings if self._sampler else []
        return own + [FOLDED_WARNING] * bool(self._tree.folded_count())

    def start(self) -> None:
        self._note_name()
        self._sampler = start_sampler(self._book, self._options)
        for ident, prefix in list(self._threads.prefixes.items()):
            self._sampler.label(ident, self._label(prefix))

    def switch(self, prefix: str) -> None:
        if self._sampler:
            self._sampler.label(threading.get_ident(), self._label(prefix))
            if prefix:
                self._note_name()

    def _label(self, prefix: str) -> int:
        if prefix not in self._labels:
            with self._labelling:
                self._labels.setdefault(prefix, len(self._labels))
        return self._labels[prefix]

    def _note_name(self) -> None:
        """While the thread is sure to be alive."""
        ident = threading.get_ident()
        if (key := (ident, threading.get_native_id())) not in self._thread_names:
            self._thread_names[key] = name_of(thread_of(ident))

    def _name(self, ident: int, tid: int) -> str:
        """A new thread often gets the ident of one that has just ended."""
        if (ident, tid) not in self._thread_names:
            thread = thread_of(ident)
            if thread is None or thread.native_id != tid:
                return name_of(None)
            self._thread_names[ident, tid] = name_of(thread)
        return self._thread_names[ident, tid]

    def tidy(self) -> None:
        for stay in self._sampler.take() if self._sampler else ():
            name = self._name(stay.ident, stay.tid)
            if not is_own_thread(name):
                key = (stay.ident, name, stay.label, stay.state, stay.stack)
                figures = self._unnamed.setdefault(key, [0, 0, 0])
                figures[0] += stay.samples
                figures[1] += stay.wall_ns
                figures[2] += stay.cpu_ns
        if len(self._thread_names) > MAX_THREAD_NAMES:
            self._thread_names = {}
        if len(self._unnamed) > MAX_UNNAMED:
            self._name_stacks()

    def _name_stacks(self) -> None:
        self._book.name_all()
        prefixes, unnamed, self._unnamed = list(self._labels), self._unnamed, {}
        for (ident, name, label, state, stack), (count, wall_ns, cpu_ns) in unnamed.items():
            paths = self._tree.paths(self._threads.label(ident, name), prefixes[label])
            row = reduce(paths.step, self._book.path(stack, state), ROOT)
            paths.add(row, count, 0, wall_ns, cpu_ns)

    def snapshot(self) -> dict[str, Any]:
        self.tidy()
        self._name_stacks()
        sampler = self._sampler
        facts = {"folded_samples": self._tree.folded_count()}
        facts |= sampler.tally._asdict() if sampler else {}
        clocks = sampler.clocks if sampler else ("wall",)
        return self._tree.tables().profile("sample", clocks, "samples", facts)

    def stop(self) -> None:
        if self._sampler:
            self._sampler.stop()

    def restore(self) -> None:
        """Any thread can stop a sampler."""

    def abandon(self) -> None:
        if self._sampler:
            self._sampler.abandon()
