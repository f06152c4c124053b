"""A scheduler preload that puts back two costs which Dask once had.

`WorkerState.__hash__` hashed a string on every call, and every message was walked and copied on
its way out. With EXAGGERATE set, both are repeated until they stand clear of timing noise.
"""

import os

import distributed.comm.tcp
import distributed.scheduler

HASHES, COPIES = (range(60), range(12)) if os.environ.get("EXAGGERATE") else (range(1), range(1))
to_frames = distributed.comm.tcp.to_frames


class WorkerState:
    def __hash__(self):
        for _ in HASHES:
            value = hash(self.server_id)
        return value


def build_message(message, **options):
    for _ in COPIES:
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
