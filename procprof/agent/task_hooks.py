"""Tell a recording, on the thread itself, when a task begins and ends."""

from __future__ import annotations

import threading
from importlib import import_module
from typing import Any

from .recording import Recording
from .telemetry.local_tasks import LocalTimer


def prefix_of(key: object) -> str:
    return str(import_module("dask.utils").key_split(key)) or "task"


class WorkerTaskHook:
    """Stands in for `Worker.active_threads_lock`, under which every task thread notes its task.

    That covers every thread pool, `secede` and actors, and leaves the executors untouched.
    """

    def __init__(self, recording: Recording, worker: Any) -> None:
        self._recording: Recording | None = recording
        self._worker = worker
        self._lock = worker.active_threads_lock
        self._keys = worker.active_threads
        with self._lock:
            running = dict(self._keys)
        for ident, key in running.items():
            recording.threads.enter_task(ident, prefix_of(key), "worker")
        if running:
            recording.warn(
                f"{len(running)} task(s) were already running at the start, so the functions "
                "that they were in are not seen; only their later calls are"
            )
        worker.active_threads_lock = self

    def remove(self) -> None:
        self._recording = None
        if self._worker.active_threads_lock is self:
            self._worker.active_threads_lock = self._lock

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_exception: object) -> None:
        self._lock.release()
        recording = self._recording
        if recording is None:
            return
        try:
            ident = threading.get_ident()
            key = self._keys.get(ident)
            if key is not None or recording.threads.prefix(ident):
                recording.switch("" if key is None else prefix_of(key), "worker")
        except Exception as error:
            recording.warn(f"procprof's agent failed to follow a task: {error!r}")


class LocalTaskHook:
    """Follows the tasks of Dask's threaded scheduler."""

    def __init__(self, recording: Recording, dask_local: Any) -> None:
        self._module = dask_local
        self._original = execute_task = dask_local.execute_task
        timer = LocalTimer(recording)

        def around_execute_task(key: object, *arguments: object, **options: object) -> object:
            began, result = timer.begin(), None
            switched = _switch_pool_thread(recording, key)
            try:
                result = execute_task(key, *arguments, **options)
                return result
            finally:
                if switched:
                    _switch_pool_thread(recording, None)
                timer.end(key, began, result)

        self._wrapper = dask_local.execute_task = around_execute_task

    def remove(self) -> None:
        if self._module.execute_task is self._wrapper:
            self._module.execute_task = self._original


def _switch_pool_thread(recording: Recording, key: object) -> bool:
    """A task run by its caller's own thread stays under that caller."""
    threads, ident = recording.threads, threading.get_ident()
    if key is not None and (threads.prefix(ident) or ident == threading.main_thread().ident):
        return False
    recording.switch("" if key is None else prefix_of(key), threads.own_role)
    return True
