"""Write a capture's `telemetry/` folder: the log as chunks arrive, and the rest at the end."""

import os
from pathlib import Path

from procprof.store import telemetry_pages as files
from procprof.store.directory import SaveError, write_whole
from procprof.store.task_log import SEGMENT_BYTES, logged_chunks, segment_file
from procprof.telemetry.gatherer import Gatherer
from procprof.telemetry.model import Resources

SERIES_PER_PAGE = 100


class TaskLog:
    def __init__(self, capture: Path) -> None:
        self._capture = capture
        self._segment = 0

    def append(self, chunk: bytes) -> None:
        path = self._open_segment()
        try:
            path.parent.mkdir(exist_ok=True)
            with path.open("ab", buffering=0) as file:
                size = file.tell()
                try:
                    written = 0
                    while written < len(chunk):
                        written += file.write(chunk[written:])
                except OSError:
                    os.ftruncate(file.fileno(), size)
                    raise
        except OSError as error:
            raise SaveError(
                f"Cannot save {path}: {error.strerror}. Make room, then run `procprof recover`."
            ) from error

    def _open_segment(self) -> Path:
        while True:
            path = self._capture / segment_file(self._segment)
            if not path.exists() or path.stat().st_size < SEGMENT_BYTES:
                return path
            self._segment += 1


def write_gathered(capture: Path, gatherer: Gatherer) -> int | None:
    """Returns how many tasks the stream holds, or None if there is no telemetry."""

    def read(name: str) -> bytes | None:
        return (capture / name).read_bytes() if (capture / name).exists() else None

    task_pages = 0
    for page in gatherer.task_pages(logged_chunks(read)):
        write_whole(capture / files.tasks_file(task_pages), files.tasks_to_bytes(page))
        task_pages += 1
    totals, resources = gatherer.totals(), gatherer.resources()
    if totals.cluster is None and not task_pages:
        return None
    (capture / files.FOLDER).mkdir(exist_ok=True)
    firsts = range(0, len(resources.processes), SERIES_PER_PAGE)
    for number, first in enumerate(firsts):
        part = slice(first, first + SERIES_PER_PAGE)
        data = files.resources_to_bytes(Resources(resources.processes[part], resources.hosts[part]))
        write_whole(capture / files.resources_file(number), data)
    write_whole(capture / files.METRICS, files.metrics_to_bytes(gatherer.metrics))
    write_whole(capture / files.TOTALS, files.totals_to_bytes(totals, task_pages, len(firsts)))
    return sum(totals.tasks.values())
