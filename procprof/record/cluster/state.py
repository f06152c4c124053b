"""Where the owner stands with one cluster, and the tasks that it has under way there."""

import asyncio
import math
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from procprof.errors import ProcprofError

Phase = Enum("Phase", "RECORDING COLLECTING")


@dataclass
class OwnerState:
    """`ended` is set when the collection should begin. `deadline` is on the monotonic clock.

    `lost` is set, with its time and reason, when the scheduler is out of reach for good. It
    `was_cut_off` if the scheduler stopped recording while the connection was down.
    """

    phase: Phase = Phase.RECORDING
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    deadline: float | None = None
    heard_at: float = field(default_factory=time.time)
    lost: asyncio.Event = field(default_factory=asyncio.Event)
    lost_at: float = math.inf
    lost_reason: str = ""
    was_cut_off: bool = False
    failure: ProcprofError | None = None
    tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def lose_contact(self, reason: str, when: float) -> None:
        if not self.lost.is_set():
            self.lost_reason, self.lost_at = reason, when
        self.lost.set()
        self.ended.set()

    @property
    def is_due(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def meant_end(self) -> float:
        """Now, or the end of the duration if that has passed."""
        overdue = 0.0 if self.deadline is None else max(0.0, time.monotonic() - self.deadline)
        return time.time() - overdue

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """If the task fails, the capture ends with its failure."""
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error is not None:
            known = isinstance(error, ProcprofError)
            self.failure = self.failure or ProcprofError(
                str(error) if known else f"The capture failed: {error!r}. Try `procprof recover`."
            )
            self.ended.set()

    def cancel_tasks(self) -> None:
        for task in self.tasks:
            task.cancel()
