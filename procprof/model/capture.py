"""What a capture says about itself and its processes. Times are Unix seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ROLES = ("scheduler", "worker", "client", "process", "nanny")
ENGINES = ("cprofile", "sample", "trace", "pyinstrument")

State = Literal["running", "complete", "partial"]
Status = Literal["complete", "partial", "lost"]


@dataclass(frozen=True)
class Process:
    """One operating-system process, however many roles it serves.

    `key` is unique in the capture and is the stem of the process's files. A `lost` process has
    no files. `reason` says why the status is not `complete`. `started` and `stopped` are on the
    capture's clock, which is the process's own clock plus `clock_offset`. `shared_loop` lists the
    roles of an event loop that serves several; its calls belong to the first.
    """

    key: str
    role: str
    name: str
    status: Status = "complete"
    reason: str = ""
    roles: tuple[str, ...] = ()
    shared_loop: tuple[str, ...] = ()
    id: str = ""
    host: str = ""
    pid: int | None = None
    addresses: tuple[str, ...] = ()
    threads: int = 0
    started: float | None = None
    stopped: float | None = None
    clock_offset: float = 0.0
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Manifest:
    """`settings` are the Dask settings that differ from the defaults, as text.

    `tasks` is how many finished in the window, where that is known. `mode` is the way of
    recording: capture, api, run or exec. A capture whose recorder was killed stays `running`.
    `cut_short_at` is when a cluster's profiling ended before it was meant to. `failure` completes
    "The script ...", if the script of `run` failed.
    """

    id: str
    state: State
    engine: str
    mode: str = ""
    procprof: str = ""
    started: float | None = None
    stopped: float | None = None
    tasks: int | None = None
    processes: tuple[Process, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    cut_short_at: float | None = None
    cut_short_reason: str = ""
    failure: str = ""

    @property
    def from_birth(self) -> bool:
        """Whether processes were recorded from their start, imports and all."""
        return self.mode in ("exec", "run")
