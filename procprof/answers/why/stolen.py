"""Tasks that sat in another worker's queue before they were moved to the one that ran them.

A capture does not record steals. Their sign is a long wait with a free thread, which nothing on
that worker or the scheduler explains, while a long task ran.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from procprof.answers.why.bins import Bins
from procprof.answers.why.task_table import HANDOVER, TaskTable
from procprof.answers.why.workers import Worker
from procprof.profile.samples import joined

LONG_WAIT = 250_000
MOST_EXPLAINED = 0.3


def stolen_tasks(
    tasks: TaskTable, workers: Sequence[Worker], bins: Bins, server_time: Sequence[float]
) -> set[int]:
    """`server_time` is how long the busier of the scheduler and a worker's loop worked, by bin."""
    by_key = {key: worker for worker in workers for key in worker.keys}
    waits = list(_long_waits(tasks)) if len(workers) > 1 else []
    if not waits:
        return set()
    long = sorted(
        pair for pair in zip(tasks.start, tasks.end, strict=True) if pair[1] - pair[0] > LONG_WAIT
    )
    latest_ends = [0, *accumulate((end for _, end in long), max)]
    holds = {
        key: joined([(0, own.since), *(hold for kind in own.holds.values() for hold in kind)])
        for key, own in by_key.items()
    }

    def is_stolen(task: int, since: int) -> bool:
        until, key = tasks.start[task], tasks.processes[tasks.process[task]]
        if (
            key not in holds
            or latest_ends[bisect_right(long, (since + HANDOVER, 0))] < until - HANDOVER
        ):
            return False
        first, last = (bisect_right(holds[key], (time, 0)) for time in (since, until))
        held = sum(
            max(min(b, until) - max(a, since), 0) for a, b in holds[key][max(first - 1, 0) : last]
        )
        busy = sum(server_time[n] * own / bins.lengths[n] for n, own in bins.overlaps(since, until))
        return held + busy < MOST_EXPLAINED * (until - since)

    return {task for task, since in waits if is_stolen(task, since)}


def _long_waits(tasks: TaskTable) -> Iterator[tuple[int, int]]:
    """Each task, and since when its thread was free for it.

    One that starts as another of its worker's ends may have waited for that one's resources.
    """
    lane_ends, worker_ends = [0] * len(tasks.lanes), [-HANDOVER] * len(tasks.processes)
    columns = tasks.lane, tasks.process, tasks.available, tasks.start, tasks.end
    for task, (lane, process, available, start, end) in enumerate(zip(*columns, strict=True)):
        since = lane_ends[lane] if lane_ends[lane] > available else available
        if start - since > LONG_WAIT and not 0 <= start - worker_ends[process] < HANDOVER:
            yield task, since
        lane_ends[lane] = worker_ends[process] = end
