"""Call many processes at once, within bounds, so that a frozen one holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

WIDTH = 8
SLOW_SECONDS = 1.0


async def _keep_nothing(_reply: object) -> None:
    return


class FanOut:
    """A call holds a slot until its reply is kept, so replies never pile up in memory.

    A call that is slow to be answered gives up its slot and carries on.
    """

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(WIDTH)

    async def run(
        self,
        call: Callable[[], Awaitable[T]],
        timeout: float | None,
        keep: Callable[[T], Awaitable[None]] = _keep_nothing,
    ) -> T:
        """The timeout is for the answer alone, and counts from the call's own start."""
        answer = None
        try:
            async with self._slots:
                answer = asyncio.ensure_future(asyncio.wait_for(call(), timeout))
                await asyncio.wait([answer], timeout=SLOW_SECONDS)
                if answer.done():
                    await keep(answer.result())
                    return answer.result()
            reply = await answer
            async with self._slots:
                await keep(reply)
            return reply
        finally:
            if answer is not None:
                answer.cancel()
