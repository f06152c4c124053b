"""Time the tasks of Dask's synchronous, threaded and multiprocessing schedulers."""

from __future__ import annotations

import os
import threading
import time
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from .task_stream import ERROR, OK

if TYPE_CHECKING:
    from ..recording import Recording

# Evaluated in the child, which then needs nothing of procprof.
TIMED_BATCH = "[(now(), run([task])[0], now(), pid()) for task in batch]"
CHILDREN_UNSEEN = (
    "Dask's multiprocessing scheduler ran tasks in child processes, whose calls, CPU and memory "
    "only `procprof exec` records"
)


class LocalTimer:
    """A computation inside a task is part of that task, and is not counted again."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._busy: set[int] = set()
        self._counting = threading.Lock()

    def begin(self) -> float | None:
        recording, ident = self._recording, threading.get_ident()
        threads = recording.threads
        inside_task = ident in self._busy or ident in threads.prefixes
        if inside_task or threads.own_role == "worker" or not recording.active:
            return None
        self._busy.add(ident)
        return time.time()

    def end(self, key: object, began: float | None, result: Any) -> None:
        if began is not None:
            ident = threading.get_ident()
            self._busy.discard(ident)
            self.note(key, result is None or result[2], ident, began, time.time())

    def note(self, key: object, failed: bool, thread: int, start: float, stop: float) -> None:
        interval = {"action": "compute", "start": start, "stop": stop}
        with self._counting:
            self._recording.tasks.note(key, ERROR if failed else OK, "", thread, [interval])


class ChildTaskHook:
    """Times each task in the child that runs it. Under `exec`, the children do that themselves."""

    def __init__(self, recording: Recording, dask_multiprocessing: Any) -> None:
        self._recording = recording
        self._timer = LocalTimer(recording)
        self._module = dask_multiprocessing
        self._original = get_async = dask_multiprocessing.get_async

        def around_get_async(submit: Any, *arguments: object, **options: object) -> object:
            if recording.active:
                submit = partial(self.around_submit, submit)
            return get_async(submit, *arguments, **options)

        self._wrapper = dask_multiprocessing.get_async = around_get_async

    def remove(self) -> None:
        if self._module.get_async is self._wrapper:
            self._module.get_async = self._original

    def around_submit(self, submit: Any, run: Any, batch: list[Any]) -> Future[Any]:
        names = {"now": time.time, "pid": os.getpid, "run": run, "batch": batch}
        return self._untimed(submit(eval, TIMED_BATCH, names))

    def _untimed(self, timed: Future[Any]) -> Future[Any]:
        self._recording.warn(CHILDREN_UNSEEN)
        plain: Future[Any] = Future()
        timed.add_done_callback(partial(self._pass_on, plain))
        return plain

    def _pass_on(self, plain: Future[Any], timed: Future[Any]) -> None:
        try:
            rows = timed.result()
            for start, (key, _, failed), stop, child in rows:
                self._timer.note(key, failed, child, start, stop)
        except BaseException as error:
            plain.set_exception(error)
        else:
            plain.set_result([row[1] for row in rows])
