"""CPU and memory totals, as `info` and the report give them."""

from collections.abc import Sequence
from typing import Any

from procprof.answers.notes import Notes
from procprof.answers.table import Table
from procprof.profile.measures import NANOSECONDS
from procprof.store.manifest import Process
from procprof.store.source import Source
from procprof.telemetry.model import Totals, Usage
from procprof.words import UNKNOWN, count, duration

UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def size(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    power = 0
    while number >= 999.5 and power < len(UNITS) - 1:
        number, power = number / 1024, power + 1
    return f"{number:,.0f} {UNITS[power]}" if number >= 99.95 else f"{number:.3g} {UNITS[power]}"


def cpu_seconds(usage: Usage | None) -> str:
    return f"{usage.cpu_seconds:,.2f}" if usage else UNKNOWN


def usage_data(usage: Usage | None) -> dict[str, Any]:
    fields = ("cpu_seconds", "mean_memory_bytes", "peak_memory_bytes")
    return {name: getattr(usage, name, None) for name in fields}


def role_tasks(source: Source, totals: Totals) -> dict[str, int]:
    """By the main role of the process that ran them. Workers that were not profiled count too."""
    roles = {process.key: process.role for process in source.manifest.processes}
    tasks: dict[str, int] = {}
    for key, number in totals.tasks.items():
        role = roles.get(key, "worker")
        tasks[role] = tasks.get(role, 0) + number
    return tasks


def shared_processes(processes: Sequence[Process]) -> list[str]:
    shared = dict.fromkeys((p.role, p.roles) for p in processes if set(p.roles) - {p.role})
    return [
        f"The {role}'s figures include the {' and the '.join(r for r in roles if r != role)} "
        "in its process."
        for role, roles in shared
    ]


def usage_tables(source: Source, totals: Totals) -> list[Table]:
    if totals.cluster is None:
        return []
    tasks = role_tasks(source, totals) | {"cluster": source.manifest.tasks or 0}
    rows = [
        [
            name,
            duration(((name == "cluster" and source.window()) or usage.seconds) * NANOSECONDS),
            count(tasks.get(name, 0)),
            cpu_seconds(usage),
            f"{usage.cpu_seconds / usage.seconds:,.2f}" if usage.seconds else UNKNOWN,
            size(usage.mean_memory_bytes),
            size(usage.peak_memory_bytes),
        ]
        for name, usage in (*totals.roles.items(), ("cluster", totals.cluster))
    ]
    processes = source.manifest.processes
    remarks = ["Memory is resident, summed over processes. CPU includes the profiler's own cost."]
    remarks += shared_processes(processes)
    if unmeasured := sum(process.key not in totals.processes for process in processes):
        remarks.append(
            f"Left out, for lack of data: {unmeasured:,} of {len(processes):,} processes."
        )
    if strangers := len(totals.tasks.keys() - {process.key for process in processes}):
        remarks.append(
            f"Left out of CPU and memory: {strangers:,} worker(s) that were not profiled."
        )
    header = ["role", "run time", "tasks", "CPU s", "cores", "mean memory", "peak memory"]
    return [Table(Notes("", remarks=tuple(remarks)), header, "<>>>>>>", rows)]
