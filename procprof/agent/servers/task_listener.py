"""Feed a task stream from a scheduler, and hold its chunks until the capture's owner asks."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import Any

from distributed.diagnostics.plugin import SchedulerPlugin

from ..telemetry.task_stream import CHUNK_SECONDS, ERROR, OK, RETRIED, TaskStream
from ..threads import OWN_THREAD_PREFIX

MAX_WAITING_BYTES = 32 * 2**20


class TaskListener(SchedulerPlugin):  # type: ignore[misc]
    def __init__(self, stream: TaskStream, scheduler: Any) -> None:
        self._stream = stream
        self._scheduler = stream.scheduler = scheduler
        self._handle_error = handle_error = scheduler.stream_handlers["task-erred"]

        # No transition tells of an attempt that is to be retried.
        def around_task_erred(**message: Any) -> Any:
            self._note_retry(message)
            return handle_error(**message)

        self._wrapper = scheduler.stream_handlers["task-erred"] = around_task_erred

    def remove(self) -> None:
        if self._scheduler.stream_handlers["task-erred"] is self._wrapper:
            self._scheduler.stream_handlers["task-erred"] = self._handle_error

    def _note_retry(self, message: dict[str, Any]) -> None:
        task = self._scheduler.tasks.get(message.get("key"))
        if task is not None and task.retries > 0 and task.run_id == message.get("run_id"):
            self._note(task.key, RETRIED, message)

    def transition(self, key: object, start: str, finish: str, *_: object, **details: Any) -> None:
        if start == "processing" and finish in ("memory", "erred"):
            self._note(key, OK if finish == "memory" else ERROR, details)

    def _note(self, key: object, outcome: int, details: dict[str, Any]) -> None:
        get = details.get
        worker, stimulus = get("worker") or "unknown", get("stimulus_id") or ""
        self._stream.note(key, outcome, worker, get("thread"), get("startstops"), stimulus)

    # Dask's own empty methods would show in the profile. These are left out of it.
    def update_graph(self, *_: object, **__: object) -> None: ...
    def log_event(self, *_: object, **__: object) -> None: ...
    def add_client(self, *_: object, **__: object) -> None: ...
    def remove_client(self, *_: object, **__: object) -> None: ...


class ChunkQueue:
    """Packs on a thread of its own, since the scheduler may have no recorder.

    Past the bound, chunks are dropped. The stream's count still includes their tasks.
    """

    def __init__(self, stream: TaskStream) -> None:
        self.finished: Future[None] = Future()
        self.finished.set_running_or_notify_cancel()
        self._stream = stream
        self._chunks: deque[bytes] = deque()
        self._bytes_in = self._bytes_out = 0
        self._running = threading.Lock()
        self._running.acquire()
        stream.deliver = self._keep
        threading.Thread(target=self._pack, name=f"{OWN_THREAD_PREFIX}-tasks", daemon=True).start()

    def _pack(self) -> None:
        try:
            while not self._running.acquire(timeout=CHUNK_SECONDS):
                self._stream.drain()
            self._stream.stop()
        finally:
            self.finished.set_result(None)

    def _keep(self, chunk: bytes) -> None:
        if self._bytes_in - self._bytes_out + len(chunk) <= MAX_WAITING_BYTES:
            self._bytes_in += len(chunk)
            self._chunks.append(chunk)

    def stop(self) -> None:
        if self._stream.active:
            self._stream.active = False
            self._running.release()

    def take(self) -> list[bytes]:
        taken = [self._chunks.popleft() for _ in range(len(self._chunks))]
        self._bytes_out += sum(map(len, taken))
        return taken
