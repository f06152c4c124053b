"""Name the builtin in which a sampled frame waits, which has no frame of its own."""

from __future__ import annotations

import dis
from types import CodeType, FrameType

BUILTINS = {
    "sleep": "<built-in method time.sleep>",
    "acquire": "<method 'acquire' of '_thread.lock' objects>",
}
MAX_SITES = 10_000


class WaitSites:
    def __init__(self) -> None:
        self._known: dict[tuple[str, int, str, int], str | None] = {}

    def builtin_of(self, frame: FrameType) -> str | None:
        """For a thread that is not computing, and so is inside the call that it is making."""
        code = frame.f_code
        if BUILTINS.keys().isdisjoint(code.co_names):
            return None
        site = (code.co_filename, code.co_firstlineno, code.co_name, frame.f_lasti)
        if site not in self._known:
            if len(self._known) >= MAX_SITES:
                self._known.clear()
            self._known[site] = _builtin_called(code, frame.f_lasti)
        return self._known[site]


def _builtin_called(code: CodeType, offset: int) -> str | None:
    """The instruction must be a call, on a line that has just named one of BUILTINS."""
    lines = [(start, line) for start, _, line in code.co_lines() if start <= offset]
    first = offset
    for start, line in reversed(lines):
        if line != lines[-1][1]:
            break
        first = start
    on_the_line = [step for step in dis.get_instructions(code) if first <= step.offset <= offset]
    if not on_the_line or "CALL" not in on_the_line[-1].opname:
        return None
    names = [step.argval for step in on_the_line if step.opcode in dis.hasname]
    return next((BUILTINS[name] for name in names if name in BUILTINS), None)
