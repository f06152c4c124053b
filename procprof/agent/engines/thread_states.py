"""Read the states of other threads, and up to Python 3.11 set their profile hooks, as debuggers do.

A thread that ends frees its state, so a pointer is only good while the GIL is held. Every walk
here is therefore one chain of C iterators and C functions, which runs no bytecode.
"""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, chain, compress, repeat, starmap, takewhile, tee
from operator import attrgetter, indexOf
from types import FrameType
from typing import Any

from ..notices import Refusal, notice
from ..threads import without_collections

POINTER = ctypes.c_void_p
POINTER_BYTES = ctypes.sizeof(POINTER)
# `c_profilefunc`, `c_tracefunc` and `c_profileobj` lie side by side, near the start.
SLOTS_TO_SEARCH = 16
SLOTS_TO_IDENT = 28
CALL_EVENTS = {"call": 0, "c_call": 4}


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_this_state = _c_function("PyThreadState_Get", POINTER)
_this_interpreter = _c_function("PyInterpreterState_Get", POINTER)
_first_state = _c_function("PyInterpreterState_ThreadHead", POINTER, POINTER)
_next_state = _c_function("PyThreadState_Next", POINTER, POINTER)
_set_profile = _c_function("_PyEval_SetProfile", ctypes.c_int, POINTER, POINTER, POINTER)
_HOOK = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.py_object, ctypes.py_object, ctypes.c_int, ctypes.py_object
)


def _own_slots() -> Any:
    return (ctypes.c_size_t * SLOTS_TO_SEARCH).from_address(_this_state())


def _ident_offset() -> int:
    """Where a thread's state holds its ident. Raises ValueError if it is not found."""
    slots = (ctypes.c_size_t * SLOTS_TO_IDENT).from_address(_this_state())
    ident = threading.get_ident()
    return indexOf(slots, ident) * POINTER_BYTES


class ThreadStates:
    """Create it on a thread that has no profile hook."""

    def __init__(self) -> None:
        probe, slots = "".format, _own_slots()
        sys.setprofile(probe)
        hooked = slots[:]
        sys.setprofile(None)
        object_slot = hooked.index(id(probe)) if id(probe) in hooked else 0
        self._function_slot = object_slot - 2
        if object_slot < 2 or not hooked[self._function_slot] or slots[self._function_slot]:
            raise Refusal(notice("no-thread-states"))
        self._object_offset = object_slot * POINTER_BYTES
        self._call_python_hook = hooked[self._function_slot]
        self._ident_offset = _ident_offset()

    def replay(self, frame: FrameType, event: str, argument: object) -> None:
        """Give this thread's new C hook the call during which it was set."""
        function, hook = _own_slots()[self._function_slot], sys.getprofile()
        if function and hook is not None and event in CALL_EVENTS:
            _HOOK(function)(hook, frame, CALL_EVENTS[event], argument)

    def hooks(self) -> dict[int, int]:
        """For each thread's state, the `id` of its hook's object, or 0."""
        return _read_every_state(self._object_offset)

    def idents(self) -> dict[int, int]:
        return _read_every_state(self._ident_offset)

    def replace(
        self, states: Collection[int], old: Collection[int], new: Callable[..., None] | None
    ) -> None:
        """In those of the states whose hook, as `hooks` gives it, is still one of the old."""
        function, target = (None, None) if new is None else (self._call_python_hook, id(new))
        alive, again = tee(filter(states.__contains__, _live_states()))
        chosen = compress(alive, map(old.__contains__, _slots(again, self._object_offset)))
        without_collections(list, map(_set_profile, chosen, repeat(function), repeat(target)))


def _read_every_state(offset: int) -> dict[int, int]:
    states, again = tee(_live_states())
    return without_collections(dict, zip(states, _slots(again, offset), strict=True))


def _slots(states: Iterator[int], offset: int) -> Iterator[int]:
    return map(attrgetter("value"), map(ctypes.c_size_t.from_address, map(offset.__add__, states)))


def _live_states() -> Iterator[int]:
    first = starmap(_first_state, [(_this_interpreter(),)])
    # ctypes passes the spare second argument that `accumulate` gives, and C ignores it.
    return takewhile(bool, accumulate(chain(first, repeat(0)), _next_state))
