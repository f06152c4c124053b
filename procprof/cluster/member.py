"""What a link knows of one scheduler, worker or nanny."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Member:
    id: str
    role: str
    name: str
    address: str
    process_id: str = ""
    trace_available: bool = False
    refused: bool = False
    silent: bool = False
    leaving: bool = False
    left_at: float | None = None
    clock_offset: float = 0.0
    round_trip: float = math.inf
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    handed_in: asyncio.Event = field(default_factory=asyncio.Event)
    start: asyncio.Task[None] | None = None

    def note_departure(self) -> None:
        self.left_at = self.left_at or time.monotonic()
        self.gone.set()

    def note_clock(self, asked: float, reply: dict[str, Any]) -> bool:
        """Keeps the estimate from the shortest round trip, and says whether it changed.

        An offset that the round trip could explain is taken to be none.
        """
        if "received" not in reply:
            return False
        out, back = reply["received"] - asked, time.time() - reply["sent"]
        if out + back >= self.round_trip:
            return False
        before, self.round_trip = self.clock_offset, out + back
        self.clock_offset = 0.0 if out >= 0 and back >= 0 else (back - out) / 2
        return self.clock_offset != before
