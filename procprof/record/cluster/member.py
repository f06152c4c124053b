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
    offset_bounds: tuple[float, float] = (-math.inf, math.inf)
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    handed_in: asyncio.Event = field(default_factory=asyncio.Event)
    start: asyncio.Task[None] | None = None

    def note_departure(self) -> None:
        self.left_at = self.left_at or time.monotonic()
        self.gone.set()

    def note_clock(self, asked: float, reply: dict[str, Any]) -> None:
        """Keeps the estimate from the quickest way out and the quickest way back.

        An offset that the round trip could explain is taken to be none.
        """
        if "received" not in reply:
            return
        least = max(self.offset_bounds[0], asked - reply["received"])
        most = min(self.offset_bounds[1], time.time() - reply["sent"])
        self.offset_bounds = (least, most)
        self.clock_offset = 0.0 if least <= 0 <= most else (least + most) / 2
