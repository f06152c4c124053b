"""Call many processes at once, within bounds, so that a frozen one holds up no other."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

WIDTH = 8
SLOW_SECONDS = 1.0


class FanOut:
    """A call that is slow gives up its slot and carries on."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(WIDTH)

    async def run(self, call: Callable[[], Awaitable[T]], timeout: float | None) -> T:
        """The timeout counts from the call's own start."""
        task = None
        try:
            async with self._slots:
                task = asyncio.ensure_future(asyncio.wait_for(call(), timeout))
                await asyncio.wait([task], timeout=SLOW_SECONDS)
            return await task
        finally:
            if task is not None and not task.done():
                task.cancel()
                with contextlib.suppress(BaseException):
                    await task
