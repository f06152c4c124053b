"""Standard output that says what is wrong with it, whoever prints."""

import io
import os
from typing import TextIO

from procprof.errors import ProcprofError


class CheckedOutput(io.TextIOBase):
    """`stream` is None if the process was started with it closed."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding if self._stream else "utf-8"

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError("This stream takes text")
        if not text:
            return 0
        if self._stream is None:
            raise _cannot_print("it is closed")
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            # Python would try to write the rest as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if isinstance(error, BrokenPipeError):
                # A reader such as `head` has seen enough, for which click exits quietly.
                raise
            raise _cannot_print(error.strerror) from error
        return len(text)


def _cannot_print(reason: str | None) -> ProcprofError:
    return ProcprofError(f"Cannot write to standard output: {reason}. Send it somewhere else.")
