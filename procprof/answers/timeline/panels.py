"""Everything that is drawn against time, for the report and for the picture alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from procprof.answers.timeline.task_chart import (
    MOST_INTERVALS,
    TaskChart,
    task_chart,
)
from procprof.store.manifest import ROLES, Manifest, Process
from procprof.telemetry.model import HOST_COLUMNS, MICROSECONDS, Samples, Telemetry
from procprof.telemetry.usage import Curve, Grid, curve, end_of
from procprof.words import natural_order

TOTAL = "total"
MOST_PROCESSES = 40

Panels = Mapping[str, Mapping[str, Curve]]
"""The lines of `cpu` (cores), `memory` and `results` (bytes) and `host` (bytes a second)."""


@dataclass(frozen=True)
class Timeline:
    end: int
    tasks: TaskChart
    grid: Grid
    panels: Panels


def timeline(
    manifest: Manifest, telemetry: Telemetry, most_intervals: int = MOST_INTERVALS
) -> Timeline:
    resources = telemetry.resources()
    window = round(((manifest.stopped or 0) - (manifest.started or 0)) * MICROSECONDS)
    ends = [window if manifest.stopped else 1, 1, *map(end_of, resources.processes)]
    if manifest.state != "complete":
        # The stream goes on after a process's last checkpoint.
        ends += [t + n for page in telemetry.tasks() for t, n, *_ in page.rows()]
    end = max(ends)
    grid = Grid.covering(end)
    roles = {process.key: process.role for process in manifest.processes}
    groups = {r: [s for s in resources.processes if roles.get(s.process) == r] for r in ROLES}
    groups = {role: series for role, series in groups.items() if series}
    if len(groups) > 1:
        groups = {TOTAL: list(resources.processes), **groups}
    panels = _panels(groups, resources.processes, resources.hosts, grid)
    tasks = task_chart(telemetry.tasks, manifest.processes, end, most_intervals)
    return Timeline(end, tasks, grid, panels)


def process_panels(
    manifest: Manifest, telemetry: Telemetry, grid: Grid
) -> list[tuple[str, Panels]]:
    """Each process alone. Of very many: those with the most CPU, and with the most memory."""
    usage, resources = telemetry.totals.processes, telemetry.resources()
    measured = [process for process in manifest.processes if process.key in usage]
    measured.sort(key=lambda p: (ROLES.index(p.role), natural_order(p.label)))
    chosen = {process.key for process in measured}
    if len(chosen) > MOST_PROCESSES:
        by_cpu = sorted(usage, key=lambda key: -usage[key].cpu_seconds)
        by_memory = sorted(usage, key=lambda key: -(usage[key].peak_memory_bytes or 0))
        chosen = {*by_cpu[: MOST_PROCESSES // 2], *by_memory[: MOST_PROCESSES // 2]}
        chosen |= {"scheduler", "client"}
    hosts = {process.key: process.host for process in manifest.processes}

    def alone(process: Process) -> Panels:
        own = [samples for samples in resources.processes if samples.process == process.key]
        host = [s for s in resources.hosts if hosts.get(s.process) == process.host]
        return _panels({process.role: own}, own, host, grid)

    return [(p.label, alone(p)) for p in measured if p.key in chosen]


def _panels(
    groups: Mapping[str, Sequence[Samples]],
    processes: Sequence[Samples],
    hosts: Sequence[Samples],
    grid: Grid,
) -> Panels:
    panels = {
        "cpu": {name: _cores(curve(series, "cpu", grid)) for name, series in groups.items()},
        "memory": {name: curve(series, "memory", grid) for name, series in groups.items()},
        "results": {name: curve(processes, name, grid) for name in ("held", "spilled")},
        "host": {name: curve(hosts, name, grid) for name in HOST_COLUMNS},
    }
    return {
        panel: {name: line for name, line in lines.items() if line}
        for panel, lines in panels.items()
    }


def _cores(line: Curve | None) -> Curve | None:
    return line and [None if value is None else value / MICROSECONDS for value in line]
