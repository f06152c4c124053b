"""Walk through every change of every worker, and add up what its threads did in each bin."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from procprof.answers.why.bins import Bins
from procprof.answers.why.causes import Cause
from procprof.answers.why.task_table import Interval, TaskTable
from procprof.answers.why.workers import HOLDS, Worker
from procprof.profile.samples import joined

# The kinds of change. Each begins or ends: a task's being available ends with its start.
AVAILABLE, RUNNING, PRESENT, STRAGGLING, WASTED, FOREIGN, FIRST_HOLD = range(7)
CODES = 2 * (FIRST_HOLD + len(HOLDS))
ARRIVAL, FINISH, START = 2 * AVAILABLE + 1, 2 * RUNNING, 2 * RUNNING + 1
# The levels that are added up, in threads. The last three are by hold, and then for none.
FREE = len(HOLDS)
SLOW, LOST, OTHERS, BUSY = range(4)
WAITING, SPARE, LEVELS = (BUSY + n * (FREE + 1) for n in (1, 2, 3))
MOST_LOOKS = 30_000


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
    stolen: Set[int]


class _Threads:
    """One worker's. `queued` tasks are available, with no thread to wait for them."""

    __slots__ = ("busy", "counts", "hold", "queued", "running", "size", "spare", "waiting")

    def __init__(self, size: int) -> None:
        self.size, self.counts, self.hold = size, [0] * (CODES // 2), FREE
        self.running = self.busy = self.waiting = self.spare = self.queued = 0

    def change(self, code: int) -> None:
        counts, kind = self.counts, code >> 1
        counts[kind] += 1 if code & 1 else -1
        if kind >= FIRST_HOLD:
            held = counts[FIRST_HOLD:]
            self.hold = held.index(next(filter(None, held))) if any(held) else FREE
        elif kind == PRESENT:
            available, threads = self.waiting + self.queued, self.size * counts[PRESENT]
            self.busy = min(self.running, threads)
            self.waiting = min(available, threads - self.busy)
            self.spare, self.queued = threads - self.busy - self.waiting, available - self.waiting


def sweep(tasks: TaskTable, workers: Sequence[Worker], special: Special, bins: Bins) -> list[Usage]:
    """What depends on all workers at once is looked at only now and then in a large job."""
    # A change is one integer, since a million tasks make three million of them.
    places = CODES * (len(workers) + 1)
    changes = sorted(_changes(tasks, workers, special, bins.edges[0], places))
    step = sum(bins.lengths) // MOST_LOOKS + 1 if len(changes) > MOST_LOOKS else 1
    # The last pool has no threads. Stolen tasks queue there until they start.
    pools, levels = [*(_Threads(worker.threads) for worker in workers), _Threads(0)], [0] * LEVELS
    queued = last = 0
    usages = []
    for start, edge in pairwise(bins.edges):
        sums, following = [level * (edge - start) for level in levels], [0.0] * 5
        first, last, looked = last, bisect_left(changes, edge * places), start
        for change in changes[first:last]:
            time, code = divmod(change, places)
            if time - looked >= step:
                length = time - looked - (time - looked) % step
                _follow(following, levels, queued, length)
                looked += length
            own, code, left = pools[code // CODES], code % CODES, edge - time
            if code > START:
                queued += _change(own, code, levels, sums, left)
                continue
            # A task's change moves at most one thread from one level to another.
            own.running += (code == START) - (code == FINISH)
            if code == ARRIVAL and own.spare:
                own.spare, own.waiting, source, goal = (
                    own.spare - 1,
                    own.waiting + 1,
                    SPARE,
                    WAITING,
                )
            elif code == START and own.waiting:
                own.waiting, own.busy, source, goal = own.waiting - 1, own.busy + 1, WAITING, BUSY
            elif code != FINISH:
                more = 1 if code == ARRIVAL else -1
                own.queued, queued = own.queued + more, queued + more
                continue
            elif own.running >= own.busy:
                continue
            elif own.queued:
                own.queued, queued = own.queued - 1, queued - 1
                own.busy, own.waiting, source, goal = own.busy - 1, own.waiting + 1, BUSY, WAITING
            else:
                own.busy, own.spare, source, goal = own.busy - 1, own.spare + 1, BUSY, SPARE
            levels[source + own.hold] -= 1
            sums[source + own.hold] -= left
            levels[goal + own.hold] += 1
            sums[goal + own.hold] += left
        _follow(following, levels, queued, edge - looked)
        usages.append(_usage(sums, following))
    return usages


def _change(own: _Threads, code: int, levels: list[int], sums: list[int], left: int) -> int:
    """Gives the change in the number of queued tasks."""
    hold, before, queued = own.hold, (own.busy, own.waiting, own.spare), own.queued
    if STRAGGLING <= code >> 1 <= FOREIGN:
        level, more = SLOW + (code >> 1) - STRAGGLING, 1 if code & 1 else -1
        levels[level] += more
        sums[level] += more * left
        return 0
    own.change(code)
    if own.hold != hold or code >> 1 == PRESENT:
        after = own.busy, own.waiting, own.spare
        for level, old, new in zip((BUSY, WAITING, SPARE), before, after, strict=True):
            levels[level + hold] -= old
            sums[level + hold] -= old * left
            levels[level + own.hold] += new
            sums[level + own.hold] += new * left
    return own.queued - queued


def _follow(sums: list[float], levels: Sequence[int], queued: int, length: int) -> None:
    if not (spare := sum(levels[SPARE:])):
        return
    busy, waiting = sum(levels[BUSY:WAITING]), sum(levels[WAITING:SPARE])
    slow, each = min(levels[SLOW], busy), spare / (busy + waiting or 1)
    empty = 0 if busy or waiting or queued else spare
    for place, level in enumerate((slow, empty, min(spare, queued), each * waiting, each * slow)):
        sums[place] += level * length


def _usage(sums: Sequence[int], following: Sequence[float]) -> Usage:
    def by_hold(first: int) -> dict[Cause | None, float]:
        return dict(zip((*HOLDS, None), sums[first : first + FREE + 1], strict=True))

    busy, spare = sum(sums[BUSY:WAITING]), sum(sums[SPARE:])
    alone, empty, elsewhere, after_waits, after_stragglers = following
    return Usage(
        *(sum(sums[BUSY:]), busy, min(sums[LOST], busy), min(sums[OTHERS], busy)),
        *(sums[BUSY + HOLDS.index(Cause.BLOCKED)], alone, min(empty, spare), elsewhere),
        *(after_waits, after_stragglers, by_hold(WAITING), by_hold(SPARE)),
    )


def _changes(
    tasks: TaskTable, workers: Sequence[Worker], special: Special, first: int, places: int
) -> Iterator[int]:
    """What came before the first bin happens at its start."""
    numbers = {key: number for number, worker in enumerate(workers) for key in worker.keys}
    bases = [CODES * numbers.get(key, -1) for key in tasks.processes]

    def both(base: int, kind: int, interval: Interval) -> Iterable[int]:
        start, end = max(interval[0], first), interval[1]
        code = base + 2 * kind
        return (start * places + code + 1, end * places + code) if end > start else ()

    columns = tasks.process, tasks.available, tasks.start, tasks.end
    for task, (process, available, start, end) in enumerate(zip(*columns, strict=True)):
        if (base := bases[process]) >= 0 and end > first:
            if task in special.stolen:
                yield from both(CODES * len(workers), AVAILABLE, (available, start))
                available = start - 1
            start = start if start > first else first
            yield (available if available > first else first) * places + base + ARRIVAL
            yield start * places + base + START
            yield (end if end > start else start + 1) * places + base + FINISH
    for kind, chosen in zip((STRAGGLING, WASTED, FOREIGN), special, strict=False):
        for task in chosen:
            if (base := bases[tasks.process[task]]) >= 0:
                yield from both(base, kind, (tasks.start[task], tasks.end[task]))
    for number, worker in enumerate(workers):
        base = CODES * number
        yield from both(base, PRESENT, (worker.since, worker.until))
        for start, end in worker.lost:
            if end > first:
                yield max(start, first) * places + base + ARRIVAL
            yield from both(base, RUNNING, (start, end))
            yield from both(base, WASTED, (start, end))
        for cause, intervals in worker.holds.items():
            for interval in joined(intervals):
                yield from both(base, FIRST_HOLD + HOLDS.index(cause), interval)
