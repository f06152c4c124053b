"""What a job is, and the truth about it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from . import jobs


@dataclass(frozen=True)
class Cause:
    """A planted kind of finding, with patterns for what a right answer names."""

    kind: str
    function: str | None = None
    prefix: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class Fix:
    """What sound advice would have the user change, in the job's arguments or its cluster."""

    change: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    cluster: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    work: Callable[..., object]
    causes: tuple[Cause, ...]
    cluster: Mapping[str, Any]
    config: Mapping[str, Any]
    fix: Fix | None
    for_scaling: bool

    @property
    def name(self) -> str:
        return self.work.__name__

    @property
    def kinds(self) -> list[str]:
        return [cause.kind for cause in self.causes]


JOBS: dict[str, Job] = {}


def job(
    *causes: Cause,
    workers: int = 2,
    threads: int = 1,
    memory_limit: str = "4GB",
    config: Mapping[str, Any] | None = None,
    fix: Fix | None = None,
    for_scaling: bool = False,
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    """Registers a function of a client. With no cause, the job is healthy."""
    cluster = {"n_workers": workers, "threads_per_worker": threads, "memory_limit": memory_limit}

    def register(work: Callable[..., object]) -> Callable[..., object]:
        JOBS[work.__name__] = Job(work, causes, cluster, config or {}, fix, for_scaling)
        return work

    return register


def all_jobs() -> list[Job]:
    for module in pkgutil.iter_modules(jobs.__path__):
        import_module(f"{jobs.__name__}.{module.name}")
    return list(JOBS.values())
