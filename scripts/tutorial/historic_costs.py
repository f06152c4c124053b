"""A scheduler preload that puts back two costs which Dask once had.

`WorkerState.__hash__` hashed a string on every call, and every message was walked and copied on
its way out. EXAGGERATION repeats both, so that they stand clear of timing noise.
"""

import os

import distributed.comm.tcp
import distributed.scheduler

EXAGGERATION = int(os.environ.get("EXAGGERATION", "1"))
REPEATS = range(EXAGGERATION)
to_frames = distributed.comm.tcp.to_frames


class WorkerState:
    def __hash__(self):
        for _ in REPEATS:
            value = hash(self.server_id)
        return value


def build_message(message, **options):
    for _ in REPEATS:
        for part in message if isinstance(message, list) else [message]:
            if isinstance(part, dict):
                copy = {}
                for key, value in part.items():
                    copy[key] = value
                    copy[f"{key}-type"] = type(value).__name__
    return to_frames(message, **options)


def dask_setup(scheduler):
    distributed.scheduler.WorkerState.__hash__ = WorkerState.__hash__
    distributed.comm.tcp.to_frames = build_message
