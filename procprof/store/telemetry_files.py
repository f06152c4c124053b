"""The gathered files of a capture's `telemetry/` folder."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar

from procprof.errors import DamagedFileError, cannot_read
from procprof.formats.packed_json import pack, unpack
from procprof.telemetry.model import (
    ACTIONS,
    HOST_COLUMNS,
    OUTCOMES,
    PROCESS_COLUMNS,
    Lane,
    Metric,
    Resources,
    Samples,
    TaskPage,
    Telemetry,
    Totals,
    Usage,
)

FOLDER = "telemetry"
TOTALS = f"{FOLDER}/totals.json.gz"
METRICS = f"{FOLDER}/metrics.json.gz"
METRIC_LABELS = Metric._fields[:-1]
LARGEST = 2**62
SERIES_PER_PAGE = 100
T = TypeVar("T")


def telemetry_files(
    tasks: Iterable[TaskPage],
    resources: Resources,
    metrics: Sequence[Metric],
    totals: Callable[[], Totals],
) -> Iterator[tuple[str, bytes]]:
    """The totals are asked for last, since reading the tasks may add to them."""
    task_pages = 0
    for task_pages, page in enumerate(tasks, 1):
        yield tasks_file(task_pages - 1), pack(vars(page) | {"start": _steps(page.start)})
    firsts = range(0, max(len(resources.processes), len(resources.hosts)), SERIES_PER_PAGE)
    for number, first in enumerate(firsts):
        part = slice(first, first + SERIES_PER_PAGE)
        series = Resources(resources.processes[part], resources.hosts[part])
        yield resources_file(number), resources_to_bytes(series)
    yield METRICS, metrics_to_bytes(metrics)
    yield TOTALS, totals_to_bytes(totals(), task_pages, len(firsts))


def telemetry_by_size(files: Mapping[str, bytes]) -> Iterator[tuple[dict[str, bytes], str]]:
    """Ever smaller sets of telemetry files that can be read, each with what it lacks."""
    if TOTALS not in files:
        return
    whole = {name: data for name, data in files.items() if name.startswith(f"{FOLDER}/")}
    yield whole, ""
    totals, task_pages, resource_pages = totals_from_bytes(files[TOTALS])
    tasks = set(map(tasks_file, range(task_pages)))
    no_tasks = {name: data for name, data in whole.items() if name not in tasks}
    no_tasks[TOTALS] = totals_to_bytes(totals, 0, resource_pages)
    yield no_tasks, "the task stream"
    least = {TOTALS: totals_to_bytes(totals, 0, 0)}
    yield least | {METRICS: metrics_to_bytes([])}, "all telemetry but its totals"
    yield {}, "the telemetry"


def read_telemetry(read: Callable[[str], bytes | None], name: str) -> Telemetry:
    """Damaged totals raise at once, and any other file when it is read."""

    def parsed(file: str, parse: Callable[[bytes], T]) -> T:
        with reading(f"{file} in {name}"):
            if (data := read(file)) is None:
                raise DamagedFileError("it is missing")
            return parse(data)

    totals, task_pages, resource_pages = parsed(TOTALS, totals_from_bytes)

    @cache
    def resources() -> Resources:
        pages = [parsed(resources_file(n), resources_from_bytes) for n in range(resource_pages)]
        return Resources(
            [samples for page in pages for samples in page.processes],
            [samples for page in pages for samples in page.hosts],
        )

    return Telemetry(
        totals,
        lambda: (parsed(tasks_file(page), tasks_from_bytes) for page in range(task_pages)),
        resources,
        lambda: parsed(METRICS, metrics_from_bytes),
    )


def tasks_file(page: int) -> str:
    return f"{FOLDER}/tasks-{page}.json.gz"


def resources_file(page: int) -> str:
    return f"{FOLDER}/resources-{page}.json.gz"


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except DamagedFileError as error:
        raise DamagedFileError(cannot_read(name, str(error))) from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise DamagedFileError(cannot_read(name, "its telemetry is malformed")) from error


def totals_to_bytes(totals: Totals, task_pages: int, resource_pages: int) -> bytes:
    document = {
        "cluster": totals.cluster and totals.cluster._asdict(),
        "roles": {role: usage._asdict() for role, usage in totals.roles.items()},
        "processes": {key: usage._asdict() for key, usage in totals.processes.items()},
        "tasks": dict(totals.tasks),
    }
    return pack(document | {"task_pages": task_pages, "resource_pages": resource_pages})


def totals_from_bytes(data: bytes) -> tuple[Totals, int, int]:
    """With the numbers of task pages and of resource pages."""
    document = unpack(data)
    totals = Totals(
        _usage(document["cluster"]) if document["cluster"] else None,
        {role: _usage(usage) for role, usage in document["roles"].items()},
        {key: _usage(usage) for key, usage in document["processes"].items()},
        {key: _integers([count])[0] for key, count in document["tasks"].items()},
    )
    task_pages, resource_pages = _integers([document["task_pages"], document["resource_pages"]])
    return totals, task_pages, resource_pages


def _usage(entry: Any) -> Usage:
    mean, peak = (
        None if entry[name] is None else _integers([entry[name]])[0]
        for name in ("mean_memory_bytes", "peak_memory_bytes")
    )
    return Usage(finite(entry["seconds"]), finite(entry["cpu_seconds"]), mean, peak)


def tasks_from_bytes(data: bytes) -> TaskPage:
    document = unpack(data)
    lanes = [Lane(str(key), _integers([thread])[0]) for key, thread in document["lanes"]]
    prefixes = list(map(str, document["prefixes"]))
    start = _from_steps(document["start"])
    bounds = {"length": LARGEST, "lane": len(lanes), "prefix": len(prefixes)}
    bounds |= {"action": len(ACTIONS), "outcome": len(OUTCOMES)}
    columns = [_column(document[name], len(start), bound) for name, bound in bounds.items()]
    return TaskPage(lanes, prefixes, start, *columns)


def resources_to_bytes(resources: Resources) -> bytes:
    def entry(s: Samples) -> dict[str, Any]:
        return {"process": s.process, "start": _steps(s.start), "length": s.length, **s.columns}

    return pack({kind: list(map(entry, series)) for kind, series in vars(resources).items()})


def resources_from_bytes(data: bytes) -> Resources:
    document = unpack(data)
    return Resources(
        [_samples(entry, PROCESS_COLUMNS) for entry in document["processes"]],
        [_samples(entry, HOST_COLUMNS) for entry in document["hosts"]],
    )


def _samples(entry: Any, names: Sequence[str]) -> Samples:
    start = _from_steps(entry["start"])
    columns = {name: _column(entry[name], len(start)) for name in names if name in entry}
    length = _column(entry["length"], len(start))
    if not start or 0 in length:
        raise ValueError("an interval is empty")
    return Samples(str(entry["process"]), start, length, columns)


def metrics_to_bytes(metrics: Sequence[Metric]) -> bytes:
    names: dict[str, int] = {}
    columns = {
        field: [names.setdefault(getattr(metric, field), len(names)) for metric in metrics]
        for field in METRIC_LABELS
    }
    return pack({"names": list(names), **columns, "value": [metric.value for metric in metrics]})


def metrics_from_bytes(data: bytes) -> list[Metric]:
    document = unpack(data)
    names, values = list(map(str, document["names"])), document["value"]
    columns = [_column(document[field], len(values), len(names)) for field in METRIC_LABELS]
    labels = ([names[n] for n in column] for column in columns)
    return [metric_from_row(row) for row in zip(*labels, values, strict=True)]


def metric_from_row(row: Sequence[Any]) -> Metric:
    process, context, prefix, activity, unit = map(str, row[:-1])
    return Metric(process, context, prefix, activity, unit, finite(row[-1]))


def finite(value: Any) -> float:
    if not (math.isfinite(value) and abs(value) < 1e100):
        raise ValueError(value)
    return float(value)


def _steps(times: Sequence[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise([0, *times])]


def _from_steps(steps: Any) -> list[int]:
    return _integers(list(accumulate(_integers(steps, -LARGEST))), -LARGEST)


def _column(values: Any, size: int, bound: int = LARGEST) -> list[int]:
    if len(values) != size:
        raise ValueError("columns differ in length")
    return _integers(values, 0, bound)


def _integers(values: Any, least: int = 0, bound: int = LARGEST) -> list[int]:
    if not isinstance(values, list) or set(map(type, values)) - {int}:
        raise TypeError("not a list of integers")
    if values and not least <= min(values) <= max(values) < bound:
        raise ValueError("out of range")
    return values
