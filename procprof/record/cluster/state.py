"""Where the owner stands with one cluster, and the tasks that it has under way there."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from procprof.errors import ProcprofError

Phase = Enum("Phase", "RECORDING COLLECTING")
Contact = Enum("Contact", "OPEN LOST")


@dataclass
class OwnerState:
    """The phase only goes forward. Contact with the scheduler can be lost, and made again.

    `ended` is set when the collection should begin. `deadline` is on the monotonic clock, and
    `lost_at` is set only by a loss that cut the recording short.
    """

    phase: Phase = Phase.RECORDING
    contact: Contact = Contact.OPEN
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    deadline: float | None = None
    heard_at: float = field(default_factory=time.time)
    lost_at: float | None = None
    failure: ProcprofError | None = None
    tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def lose_contact(self) -> None:
        if self.phase is Phase.RECORDING and not self.ended.is_set():
            self.lost_at = time.time()
        self.contact = Contact.LOST
        self.ended.set()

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
