"""cProfile, with one profiler for each thread and task prefix.

One profiler for all would miss threads up to Python 3.11, and mix their stacks from 3.12.
"""

from __future__ import annotations

import sys
import threading
import weakref
from collections import deque
from importlib import import_module
from typing import Any, Protocol

from ..errors import Refusal
from ..naming import Function, Names, builtin
from ..tables import Edges, ProfileTables, Totals
from ..threads import Label, Threads, current_thread_name, is_own_thread
from . import Options
from .collecting import without_collections
from .own_calls import remove_own_calls
from .path_tree import ThreadLabels
from .stray_returns import mend_totals

# A profiler keeps every code object that it has seen, and each task may unpickle its own.
TASKS_PER_PROFILER = 200


class Hooks(Protocol):
    """How this Python sends a thread's events to a profiler."""

    def install(self) -> None: ...
    def route(self, profiler: Any) -> None: ...
    def remove(self) -> list[str]: ...
    def close(self, profiler: Any) -> bool: ...
    def release(self, profiler: Any) -> None: ...
    def abandon(self) -> None: ...


def check() -> None:
    for module in ("_lsprof",) if sys.version_info >= (3, 12) else ("_lsprof", "ctypes"):
        try:
            import_module(module)
        except ImportError:
            raise Refusal(f"its Python lacks {module}; use --engine sample") from None


def create(threads: Threads, options: Options) -> CProfileEngine:
    return CProfileEngine(threads, builtins=options.get("builtins") is not False)


class _Presence:
    """Lives as long as its thread."""


class _Seat:
    """One thread's profilers, by task prefix."""

    def __init__(self, name: str, presence: _Presence) -> None:
        self.ident = threading.get_ident()
        self.name = name
        self.presence = weakref.ref(presence)
        self.profilers: dict[str, Any] = {}
        self.tasks_run: dict[str, int] = {}
        self.prefix = ""


class CProfileEngine:
    def __init__(self, threads: Threads, builtins: bool) -> None:
        self.warnings: list[str] = []
        self._threads = threads
        self._builtins = builtins
        self._profiler_type = import_module("_lsprof").Profiler
        self._names = Names()
        self._local = threading.local()
        self._seats: list[_Seat] = []
        self._retired: deque[tuple[_Seat, str, Any]] = deque()
        self._booked: dict[tuple[Label, str], tuple[Totals, Edges]] = {}
        self._labels = ThreadLabels()
        self._running = False
        self._hooks = self._choose_hooks()

    def _choose_hooks(self) -> Hooks:
        if sys.version_info >= (3, 12):
            from .monitoring_hooks import MonitoringHooks

            return MonitoringHooks(self._adopt, self._profiler_type, self._builtins)
        from .setprofile_hooks import SetprofileHooks

        return SetprofileHooks(self._adopt, self._builtins)

    def start(self) -> None:
        self._running = True
        self._hooks.install()

    def _adopt(self) -> Any:
        """The profiler for the calling thread, or None if it is to have none."""
        seat = getattr(self._local, "seat", None)
        if seat is None:
            name = current_thread_name()
            if is_own_thread(name) or not self._running:
                return None
            self._local.presence = _Presence()
            seat = self._local.seat = _Seat(name, self._local.presence)
            seat.prefix = self._threads.prefix(seat.ident)
            self._seats.append(seat)
        return self._profiler(seat)

    def _profiler(self, seat: _Seat) -> Any:
        if seat.prefix not in seat.profilers:
            seat.profilers[seat.prefix] = self._profiler_type(builtins=self._builtins)
        return seat.profilers[seat.prefix]

    def switch(self, prefix: str) -> None:
        # Entering and leaving take the same path, so the calls that one profiler is left with
        # are closed by the returns that it sees when it is next switched to.
        seat = getattr(self._local, "seat", None)
        if seat is None or not self._running:
            return
        left, seat.prefix = seat.prefix, prefix
        self._hooks.route(self._profiler(seat))
        if left and left != prefix:
            seat.tasks_run[left] = seat.tasks_run.get(left, 0) + 1
            if seat.tasks_run[left] % TASKS_PER_PROFILER == 0:
                self._retired.append((seat, left, seat.profilers.pop(left)))

    def tidy(self) -> None:
        for seat in [seat for seat in self._seats if seat.presence() is None]:
            self._seats.remove(seat)
            self._retired.extend((seat, *entry) for entry in seat.profilers.items())
        while self._retired:
            seat, prefix, profiler = self._retired.popleft()
            self._book(self._booked, seat, prefix, profiler)
            self._hooks.release(profiler)

    def stop(self) -> None:
        self._running = False
        self.warnings += self._hooks.remove()
        live = [profiler for seat in self._seats for profiler in list(seat.profilers.values())]
        if not all(list(map(self._hooks.close, live))):
            self.warnings.append(
                "Calls still running at the stop are left out, because another cProfile was on"
            )
        self.tidy()

    def restore(self) -> None:
        """Every thread can be unhooked from the recording's own."""

    def abandon(self) -> None:
        self._running = False
        self._hooks.abandon()

    def snapshot(self) -> dict[str, Any]:
        self.tidy()
        parts = {
            key: ({f: row[:] for f, row in totals.items()}, {e: row[:] for e, row in edges.items()})
            for key, (totals, edges) in self._booked.items()
        }
        for seat in list(self._seats):
            for prefix, profiler in list(seat.profilers.items()):
                self._book(parts, seat, prefix, profiler)
        tables = ProfileTables()
        for (label, prefix), (totals, edges) in parts.items():
            remove_own_calls(totals, edges)
            tables.add_pairs(label, prefix, totals, edges)
        return tables.profile("cprofile")

    def _book(
        self,
        parts: dict[tuple[Label, str], tuple[Totals, Edges]],
        seat: _Seat,
        prefix: str,
        profiler: Any,
    ) -> None:
        entries = without_collections(profiler.getstats)
        calls = [call for entry in entries for call in entry.calls or ()]
        codes = {id(entry.code): entry.code for entry in (*entries, *calls)}
        self._names.learn(code for code in codes.values() if not isinstance(code, str))
        functions: dict[int, Function] = {
            key: builtin(code) if isinstance(code, str) else self._names.of(code)
            for key, code in codes.items()
        }
        totals: Totals = {}
        edges: Edges = {}
        for entry in entries:
            caller = functions[id(entry.code)]
            _add(totals, caller, entry)
            for call in entry.calls or ():
                _add(edges, (caller, functions[id(call.code)]), call)
        if sys.version_info[:2] == (3, 11):
            mend_totals(totals, edges)
        booked = parts.setdefault((self._label(seat), prefix), ({}, {}))
        _add_rows(booked[0], totals)
        _add_rows(booked[1], edges)

    def _label(self, seat: _Seat) -> Label:
        return self._labels.bounded(self._threads.label(seat.ident, seat.name))


def _add(table: dict[Any, list[int]], key: Any, entry: Any) -> None:
    if entry.callcount:
        row = table.setdefault(key, [0, 0, 0, 0])
        row[0] += entry.callcount
        row[1] += entry.callcount - entry.reccallcount
        row[2] += max(0, round(entry.inlinetime * 1e9))
        row[3] += max(0, round(entry.totaltime * 1e9))


def _add_rows(sums: dict[Any, list[int]], rows: dict[Any, list[int]]) -> None:
    for key, row in rows.items():
        sums[key] = list(map(int.__add__, sums[key], row)) if key in sums else row
