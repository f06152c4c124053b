"""Learn what a process is for, from the Dask servers and clients that start in it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..recording import Recording
from ..task_hooks import WorkerTaskHook

STARTS = {
    "distributed.scheduler": ("scheduler", "Scheduler", "start_unsafe"),
    "distributed.worker": ("worker", "Worker", "start_unsafe"),
    "distributed.nanny": ("nanny", "Nanny", "start_unsafe"),
    "distributed.client": ("client", "Client", "_start"),
}


def report_starts(module: ModuleType, started: Callable[[str, Any], None]) -> None:
    role, class_name, method = STARTS[module.__name__]
    kind = getattr(module, class_name)
    start = getattr(kind, method)

    async def around_start(server: Any, *arguments: Any, **options: Any) -> Any:
        result = await start(server, *arguments, **options)
        started(role, server)
        return result

    setattr(kind, method, around_start)


def take_role(recording: Recording, role: str, server: Any) -> None:
    """A worker that opens a client is still a worker. A script that holds a cluster is a client."""
    threads = recording.threads
    if role == "client" and threads.own_role not in ("client", "process"):
        return
    owns_process = threading.current_thread() is threading.main_thread()
    if threads.own_role == "process" and (role == "client" or owns_process):
        threads.own_role = role
    recording.attach(role, server)
    if role == "worker":
        WorkerTaskHook(recording, server)
    elif role == "scheduler":
        from ..servers.task_listener import TaskListener

        server.plugins["procprof-tasks"] = TaskListener(recording.tasks, server)
