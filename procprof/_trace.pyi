"""The C half of the trace engine. Its sources are in csrc/. A process has one trace at a time."""

import sys
from collections.abc import Callable
from threading import Thread
from types import CodeType, FrameType
from typing import TypeAlias

# A thread's ident and object, and for each node what ran and four 64-bit numbers: its parent's
# position or -1, and its calls, resumes and self time in nanoseconds since they were last taken.
# What ran is code, a builtin's name, a root's task prefix, or None for the paths past the limit.
_Tree: TypeAlias = tuple[int, Thread | None, list[CodeType | str | None], bytes]
# Also the recursive calls folded so far, and whether memory ran out, a hook was lost, and a thread
# was found late.
_Taken: TypeAlias = tuple[list[_Tree], int, bool, bool, bool]

INTERFACE: int

def start(
    threads: dict[int, Thread],
    prefixes: dict[int, str],
    builtins: bool,
    frame_hook: bool,
    max_nodes: int,
    recursion_depth: int,
    counter: bool = True,
) -> None: ...
def switch(prefix: str, /) -> None: ...
def take_ended() -> _Taken: ...
def take_all() -> _Taken: ...
def stop() -> _Taken: ...

if sys.version_info >= (3, 12):
    on_start: Callable[..., None]
    on_resume: Callable[..., None]
    on_leave: Callable[..., None]
    on_call: Callable[..., None]
    on_builtin_return: Callable[..., None]
else:
    def attach(frame: FrameType, event: str, argument: object, /) -> None: ...
