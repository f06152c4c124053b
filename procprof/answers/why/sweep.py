"""Walk through every change of every worker, and add up what its threads did in each bin."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from procprof.answers.why.bins import Bins
from procprof.answers.why.causes import Cause
from procprof.answers.why.task_table import Interval, TaskTable
from procprof.answers.why.workers import HOLDS, Worker

# What a worker counts. A change adds one to a count, or takes one away.
PRESENT, AVAILABLE, RUNNING, STRAGGLING, WASTED, FOREIGN, FIRST_HOLD = range(7)
COUNTS = FIRST_HOLD + len(HOLDS)
FREE = len(HOLDS)
# What the cluster counts, in threads.
THREADS, BUSY, SLOW, LOST, OTHERS, STALLED, EMPTY, ELSEWHERE, AFTER_WAITS, AFTER_SLOW, ALONE = (
    range(11)
)
WAITING = ALONE + 1
SPARE = WAITING + FREE + 1
LEVELS = SPARE + FREE + 1
BLOCKED = HOLDS.index(Cause.BLOCKED)


class Usage(NamedTuple):
    """Microseconds of thread time in one bin. `threads` is `busy`, `waiting` and `spare`.

    An idle thread is waiting if a task that its worker ran later was available, and else spare.
    Both are by what held the worker back, if anything. Of the busy time, `lost` was in vain,
    `foreign` is of other spans, `stalled` had a blocked loop, and `alone` is of stragglers while
    threads were spare. Of the spare time, `empty` had no task available or running anywhere, and
    `elsewhere` had one queued on another worker. The rest of it followed the threads that had a
    task, and is shared among them: `after_waits` and `after_stragglers` are two of those shares.
    """

    threads: float
    busy: float
    lost: float
    foreign: float
    stalled: float
    alone: float
    empty: float
    elsewhere: float
    after_waits: float
    after_stragglers: float
    waiting: dict[Cause | None, float]
    spare: dict[Cause | None, float]


class Special(NamedTuple):
    """The numbers of tasks that are not plain work."""

    stragglers: Iterable[int]
    wasted: Iterable[int]
    foreign: Iterable[int]


def sweep(tasks: TaskTable, workers: Sequence[Worker], special: Special, bins: Bins) -> list[Usage]:
    # A change is one integer, since a million tasks make three million of them.
    places = 2 * COUNTS * len(workers)
    changes = sorted(_changes(tasks, workers, special, bins.edges[0], places))
    counts = [[0] * COUNTS for _ in workers]
    shares: list[tuple[int, ...]] = [(0, 0, 0, 0, 0, FREE)] * len(workers)
    levels: list[float] = [0] * LEVELS
    waiting = spare = queued = position = 0
    usages = []
    for edge, length in zip(bins.edges[1:], bins.lengths, strict=True):
        sums, limit = [level * length for level in levels], edge * places
        while position < len(changes) and changes[position] < limit:
            time, code = divmod(changes[position], places)
            position += 1
            number, code = divmod(code, 2 * COUNTS)
            kind, own, left = code >> 1, counts[number], edge - time
            step = 1 if code & 1 else -1
            own[kind] += step
            if kind == RUNNING:
                own[AVAILABLE] -= code & 1
            elif STRAGGLING <= kind <= FOREIGN:
                levels[SLOW + kind - STRAGGLING] += step
                sums[SLOW + kind - STRAGGLING] += step * left

            old, threads = shares[number], workers[number].threads * own[PRESENT]
            hold = old[5] if kind < FIRST_HOLD else _hold(own)
            busy = own[RUNNING] if own[RUNNING] < threads else threads
            available = own[AVAILABLE] if own[PRESENT] else 0
            waits = available if available < threads - busy else threads - busy
            new = threads, busy, waits, threads - busy - waits, available - waits, hold
            if new == old and kind != STRAGGLING:
                continue
            shares[number] = new
            waiting, spare, queued = (
                waiting + waits - old[2],
                spare + new[3] - old[3],
                queued + new[4] - old[4],
            )
            if new[:4] != old[:4] or hold != old[5]:
                for level, change in _differences(old, new):
                    levels[level] += change
                    sums[level] += change * left
            if spare or levels[EMPTY] or levels[ELSEWHERE] or levels[AFTER_WAITS] or levels[ALONE]:
                for level, value in _following(levels, waiting, spare, queued):
                    sums[level] += (value - levels[level]) * left
                    levels[level] = value
        usages.append(_usage(sums))
    return usages


def _hold(counts: Sequence[int]) -> int:
    return next((hold for hold in range(FREE) if counts[FIRST_HOLD + hold] > 0), FREE)


def _differences(old: Sequence[int], new: Sequence[int]) -> Iterable[tuple[int, int]]:
    if old[5] == new[5] != BLOCKED and old[0] == new[0]:
        return (
            (BUSY, new[1] - old[1]),
            (WAITING + new[5], new[2] - old[2]),
            (SPARE + new[5], new[3] - old[3]),
        )
    return [
        (level, sign * amount)
        for sign, (threads, busy, waiting, spare, _, hold) in ((-1, old), (1, new))
        for level, amount in (
            *((THREADS, threads), (BUSY, busy), (STALLED, busy * (hold == BLOCKED))),
            *((WAITING + hold, waiting), (SPARE + hold, spare)),
        )
    ]


def _following(
    levels: Sequence[float], waiting: int, spare: int, queued: int
) -> Iterable[tuple[int, float]]:
    active, slow = levels[BUSY] + waiting, min(levels[SLOW], levels[BUSY])
    each = spare / active if active else 0
    return (
        (EMPTY, 0 if active else spare),
        (ELSEWHERE, min(spare, queued)),
        (AFTER_WAITS, each * waiting),
        (AFTER_SLOW, each * slow),
        (ALONE, slow if spare else 0),
    )


def _usage(sums: Sequence[float]) -> Usage:
    def by_hold(first: int) -> dict[Cause | None, float]:
        return dict(zip((*HOLDS, None), sums[first : first + FREE + 1], strict=True))

    plain = (THREADS, BUSY, LOST, OTHERS, STALLED, ALONE, EMPTY, ELSEWHERE, AFTER_WAITS, AFTER_SLOW)
    threads, busy, *parts = (max(sums[level], 0) for level in plain)
    parts[:2] = min(parts[0], busy), min(parts[1], busy)
    return Usage(threads, busy, *parts, by_hold(WAITING), by_hold(SPARE))  # type: ignore[call-arg, arg-type]


def _changes(
    tasks: TaskTable, workers: Sequence[Worker], special: Special, first: int, places: int
) -> Iterator[int]:
    """What came before the first bin happens at its start."""
    numbers = {key: number for number, worker in enumerate(workers) for key in worker.keys}
    bases = [2 * COUNTS * numbers.get(key, -1) for key in tasks.processes]

    def both(base: int, kind: int, interval: Interval) -> Iterable[int]:
        start, end = max(interval[0], first), interval[1]
        code = base + 2 * kind
        return (start * places + code + 1, end * places + code) if end > start else ()

    columns = tasks.process, tasks.available, tasks.start, tasks.end
    for process, available, start, end in zip(*columns, strict=True):
        if (base := bases[process]) >= 0 and end > first:
            start = start if start > first else first
            yield (available if available > first else first) * places + base + 2 * AVAILABLE + 1
            yield start * places + base + 2 * RUNNING + 1
            yield (end if end > start else start + 1) * places + base + 2 * RUNNING
    for kind, chosen in zip((STRAGGLING, WASTED, FOREIGN), special, strict=True):
        for task in chosen:
            if (base := bases[tasks.process[task]]) >= 0:
                yield from both(base, kind, (tasks.start[task], tasks.end[task]))
    for number, worker in enumerate(workers):
        base = 2 * COUNTS * number
        yield from both(base, PRESENT, (worker.since, worker.until))
        for start, end in worker.lost:
            yield from list(both(base, AVAILABLE, (start, end)))[:1]
            yield from both(base, RUNNING, (start, end))
            yield from both(base, WASTED, (start, end))
        for cause, intervals in worker.holds.items():
            for interval in intervals:
                yield from both(base, FIRST_HOLD + HOLDS.index(cause), interval)
