"""Open a source's telemetry: its gathered files, or while it is running, what the agents sent."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeVar

from procprof.errors import DamagedFileError
from procprof.formats.packed_json import unpack
from procprof.store import layout
from procprof.store import telemetry_pages as files
from procprof.store.reader import cannot_read
from procprof.store.source import Source
from procprof.store.task_log import logged_chunks
from procprof.telemetry.disk_use import without_false_disk_use
from procprof.telemetry.gatherer import Gatherer
from procprof.telemetry.model import Resources, TaskPage, Telemetry

T = TypeVar("T")

NOT_ONE_CAPTURE = "Only a single capture has telemetry; profile files hold nothing but calls."
NOT_RECORDED = "This capture has no telemetry, as when it is recorded with --no-telemetry."
NOT_YET = "This capture has saved no telemetry yet."


def open_telemetry(source: Source) -> Telemetry:
    """Damaged totals give none, with the reason. Any other damaged file raises when it is read."""
    try:
        if source.manifest.state == "running":
            return _checked(_gathered_now(source))
        if source.has(files.TOTALS):
            return _checked(_stored(source))
    except DamagedFileError as error:
        return Telemetry(absent=str(error), damaged=True)
    return Telemetry(absent=NOT_RECORDED if source.has(layout.MANIFEST) else NOT_ONE_CAPTURE)


def _checked(telemetry: Telemetry) -> Telemetry:
    def tasks() -> Iterable[TaskPage]:
        try:
            evidence = telemetry.resources(), telemetry.metrics()
        except DamagedFileError:
            return telemetry.tasks()
        return without_false_disk_use(telemetry.tasks(), *evidence)

    return replace(telemetry, tasks=tasks)


@contextlib.contextmanager
def _reading(source: Source, file: str) -> Iterator[None]:
    try:
        with files.malformed_as_damaged():
            yield
    except DamagedFileError as error:
        raise DamagedFileError(cannot_read(f"{file} in {source.name}", str(error))) from error


def _stored(source: Source) -> Telemetry:
    def parsed(file: str, parse: Callable[[bytes], T]) -> T:
        with _reading(source, file):
            data = source.read(file)
            if data is None:
                raise DamagedFileError("it is missing")
            return parse(data)

    totals, task_pages, resource_pages = parsed(files.TOTALS, files.totals_from_bytes)

    def tasks() -> Iterator[TaskPage]:
        for page in range(task_pages):
            yield parsed(files.tasks_file(page), files.tasks_from_bytes)

    @cache
    def resources() -> Resources:
        names = map(files.resources_file, range(resource_pages))
        pages = [parsed(name, files.resources_from_bytes) for name in names]
        return Resources(
            [samples for page in pages for samples in page.processes],
            [samples for page in pages for samples in page.hosts],
        )

    return Telemetry(
        totals, tasks, resources, lambda: parsed(files.METRICS, files.metrics_from_bytes)
    )


def _gathered_now(source: Source) -> Telemetry:
    gatherer = Gatherer(source.manifest, {})
    for process in source.manifest.processes:
        file = layout.process_snapshot(process.key)
        with _reading(source, file):
            if data := source.read(file):
                gatherer.add_process(process, unpack(data).get("telemetry", ()))
    with _reading(source, files.FOLDER):
        pages = list(gatherer.task_pages(logged_chunks(source.read)))
        totals, resources = gatherer.totals(), gatherer.resources()
    if totals.cluster is None and not pages:
        return Telemetry(absent=NOT_YET)
    return Telemetry(totals, lambda: pages, lambda: resources, lambda: gatherer.metrics)
