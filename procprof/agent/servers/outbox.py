"""News for the capture's owner. A message is kept until the owner says that it is on disk."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from typing import Any

from ..replies import Reply

BATCH_BYTES = 4 * 2**20


class Outbox:
    def __init__(self) -> None:
        self._messages: deque[tuple[dict[str, Any], bytes]] = deque()
        self._posted = 0
        self._news = asyncio.Event()

    def post(self, kind: str, payload: bytes = b"", **fields: object) -> None:
        self._posted += 1
        header = {"kind": kind, "number": self._posted, "bytes": len(payload), **fields}
        self._messages.append((header, payload))
        self.wake()

    def wake(self) -> None:
        self._news.set()

    async def fetch(self, saved: int, wait: float) -> Reply:
        while self._messages and self._messages[0][0]["number"] <= saved:
            self._messages.popleft()
        if not self._messages and wait:
            self._news.clear()
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._news.wait(), wait)
        headers, payloads, size = [], [], 0
        for header, payload in self._messages:
            if size > BATCH_BYTES:
                break
            headers.append(header)
            payloads.append(payload)
            size += len(payload)
        return {"messages": headers, "posted": self._posted}, b"".join(payloads)
