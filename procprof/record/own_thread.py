"""An executor that no engine profiles, and that still works while Python is exiting."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from procprof.agent.threads import OWN_THREAD_PREFIX

Job = tuple[Future[Any], Callable[[], Any]]


class OwnThread(ThreadPoolExecutor):
    """It is a ThreadPoolExecutor only because asyncio takes nothing else as its default."""

    def __init__(self, purpose: str) -> None:
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        name = f"{OWN_THREAD_PREFIX}-{purpose}"
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, lambda: fn(*args, **kwargs)))
        return future

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._jobs.put(None)
        if wait:
            self._thread.join()
