"""Tasks, resources and fine performance metrics, on the capture's clock.

Times are whole microseconds since the capture's start. A process is named by its manifest key.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MICROSECONDS = 1_000_000
ACTIONS = ("compute", "transfer", "disk-read", "disk-write")
COMPUTE, TRANSFER, DISK_READ, DISK_WRITE = range(4)
OUTCOMES = ("ok", "error", "retried")
OK, ERROR, RETRIED = range(3)
PROCESS_COLUMNS = ("cpu", "memory", "held", "spilled")
HOST_COLUMNS = ("received", "sent", "read", "written")
GAUGES = ("memory", "held", "spilled")


class Lane(NamedTuple):
    """A worker that was not profiled has no manifest key, and is `unprofiled-N`."""

    process: str
    thread: int


@dataclass(frozen=True)
class TaskPage:
    """Intervals, as columns. Those of one task are together, and its computation comes last."""

    lanes: Sequence[Lane]
    prefixes: Sequence[str]
    start: Sequence[int]
    length: Sequence[int]
    lane: Sequence[int]
    prefix: Sequence[int]
    action: Sequence[int]
    outcome: Sequence[int]

    def rows(self) -> Iterable[tuple[int, int, int, int, int, int]]:
        columns = (self.start, self.length, self.lane, self.prefix, self.action, self.outcome)
        return zip(*columns, strict=True)


@dataclass(frozen=True)
class Samples:
    """Intervals of one process, or of the host that it ran on.

    A gauge is the peak within the interval, in bytes. Any other column is the amount used in
    it: microseconds of CPU, or bytes.
    """

    process: str
    start: Sequence[int]
    length: Sequence[int]
    columns: Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Resources:
    processes: Sequence[Samples] = ()
    hosts: Sequence[Samples] = ()


class Metric(NamedTuple):
    """`prefix` is the task prefix for `execute`, and where the work was done for `p2p`."""

    process: str
    context: str
    prefix: str
    activity: str
    unit: str
    value: float


class Usage(NamedTuple):
    """Of several processes, memory is their sum at each moment."""

    seconds: float
    cpu_seconds: float
    mean_memory_bytes: int | None
    peak_memory_bytes: int | None


@dataclass(frozen=True)
class Totals:
    """A process counts once, under its main role. `tasks` is by process."""

    cluster: Usage | None = None
    roles: Mapping[str, Usage] = field(default_factory=dict)
    processes: Mapping[str, Usage] = field(default_factory=dict)
    tasks: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Telemetry:
    """Each part is read when it is asked for. `absent` says why there is none at all."""

    totals: Totals = field(default_factory=Totals)
    tasks: Callable[[], Iterable[TaskPage]] = tuple
    resources: Callable[[], Resources] = Resources
    metrics: Callable[[], Sequence[Metric]] = tuple
    absent: str = ""
    damaged: bool = False
