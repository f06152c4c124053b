"""Tell real disk use from what Dask reports as such.

Dask calls it a disk write or read whenever storing a result or fetching the inputs takes over
5 ms, as a slow `sizeof` or a wait for the GIL does with everything in memory.
"""

from collections.abc import Iterator
from dataclasses import replace

from procprof.errors import DamagedFileError
from procprof.telemetry.model import ACTIONS, DISK_READ, DISK_WRITE, Resources, TaskPage, Telemetry

DISK = (DISK_READ, DISK_WRITE)


def without_false_disk_use(telemetry: Telemetry) -> Telemetry:
    return replace(telemetry, tasks=lambda: _real_intervals(telemetry))


def _real_intervals(telemetry: Telemetry) -> Iterator[TaskPage]:
    """A worker's own metrics say which prefixes used the disk. Failing those, spilled bytes do."""
    try:
        resources, metrics = telemetry.resources(), telemetry.metrics()
    except DamagedFileError:
        resources, metrics = Resources(), ()
    on_disk = [m for m in metrics if m.activity in (ACTIONS[DISK_READ], ACTIONS[DISK_WRITE])]
    metered = {(m.process, m.prefix, m.activity) for m in on_disk}
    gauged = [samples for samples in resources.processes if "spilled" in samples.columns]
    spilled = {samples.process for samples in gauged if any(samples.columns["spilled"])}
    known = ({samples.process for samples in gauged} - spilled) | {m.process for m in on_disk}

    def is_real(page: TaskPage, row: int) -> bool:
        process, prefix = page.lanes[page.lane[row]].process, page.prefixes[page.prefix[row]]
        return process not in known or (process, prefix, ACTIONS[page.action[row]]) in metered

    for page in telemetry.tasks():
        false = {n for n, kind in enumerate(page.action) if kind in DISK and not is_real(page, n)}
        if false:
            rows = [row for n, row in enumerate(page.rows()) if n not in false]
            columns = [[row[column] for row in rows] for column in range(6)]
            page = TaskPage(page.lanes, page.prefixes, *columns)
        yield page
