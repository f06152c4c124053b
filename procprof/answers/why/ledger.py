"""Put every moment of every task thread in one line of the budget, and blame it on one cause.

The line says what the thread did, and the cause why. They differ where a thread was idle
because another was held up: its line is then idle, and its cause is whatever held that one up.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping

from procprof.answers.why import lines
from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.record import Record
from procprof.answers.why.sweep import Usage

Shares = Mapping[Cause, float]
HEAVY_GRAPH_BYTES = 2**20
FEWEST_SMALL_COMPUTES = 4
# With fewer of the threads in tasks than this, it is the idle ones that explain a wait for I/O.
MOSTLY_BUSY = 0.55
# A loop that seems idle still hands tasks over, with delays that no sample shows.
UNSEEN_OVERHEAD = 0.2
CLIENT_WORK = (Cause.CLIENT_CODE, Cause.GRAPH_BUILDING, Cause.GRAPH_SENDING, Cause.SCATTERING)
LOOP_HOLDS = (Cause.IMPORTS, Cause.SPILL, Cause.BLOCKED)
SPARE_HOLDS = (Cause.LOST, Cause.PAUSED, *LOOP_HOLDS)


class Ledger:
    """`lines` is thread time by line, and `blame` run time by cause, each for every bin."""

    def __init__(self, record: Record) -> None:
        self._record, bins = record, record.bins
        self.lines: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(bins))
        self.blame: dict[Cause, list[float]] = defaultdict(lambda: [0.0] * len(bins))
        prefixes = {record.tasks.prefixes[record.tasks.prefix[task]] for task in record.chosen}
        is_spanned = record.selection.span is not None
        self._states = record.running.by_bin(
            bins, lambda c: None if is_spanned and c.prefix not in prefixes else (c.cause, c.state)
        )
        self._usual = Tally(item for n in bins.chosen for item in self._states[n].items())
        self._holders = record.running.by_bin(bins, lambda cell: cell.cause, "blocking")
        self._intake = bins.covered((e.time, e.time + e.length) for e in record.all_graphs)
        self._arrivals = [event.time for event in record.all_graphs]
        for number in bins.chosen:
            self._number, self._length = number, bins.lengths[number]
            usage = self._with_unreported_tasks(record.usages[number])
            self._threads = usage.threads / self._length
            if usage.threads:
                running = self._book_tasks(usage)
                self._book_spare(usage, running, self._book_waits(usage))
                self._book_empty(usage.empty / self._threads)
            else:
                self.blame[Cause.CLUSTER][number] = self._length
        self.budget = Tally((line, sum(times)) for line, times in self.lines.items())

    def time(self, *causes: Cause) -> float:
        return sum(sum(self.blame.get(cause, ())) for cause in causes)

    def weights(self, *causes: Cause) -> list[float]:
        return [sum(own) for own in zip(*(self.blame[cause] for cause in causes), strict=True)]

    def move(self, cause: Cause, root: Cause) -> None:
        self.blame[root] = self.weights(root, cause)
        del self.blame[cause]

    def _charge(self, line: str | None, amount: float, causes: Cause | Shares) -> None:
        """With no line, each cause has its own."""
        for cause, share in ({causes: 1.0} if isinstance(causes, Cause) else causes).items():
            own = lines.IMPORTS if cause is Cause.IMPORTS else line or lines.of_wait(cause)
            self.lines[own][self._number] += amount * share
            self.blame[cause][self._number] += amount * share / self._threads

    def _with_unreported_tasks(self, usage: Usage) -> Usage:
        """A task that was cancelled or never ended is known only from the samples."""
        nearby = slice(max(self._number - 1, 0), self._number + 2)
        rows = self._states[nearby], self._record.usages[nearby], self._record.bins.lengths[nearby]
        threads = min((seen.total - u.busy) / n for seen, u, n in zip(*rows, strict=True))
        spare = sum(usage.spare.values())
        if threads < 0.5 or not spare:
            return usage
        extra = min(round(threads) * self._length, spare)
        kept = 1 - extra / spare
        return usage._replace(
            busy=usage.busy + extra,
            empty=0,
            spare={hold: time * kept for hold, time in usage.spare.items()},
            **{
                n: getattr(usage, n) * kept
                for n in ("elsewhere", "after_waits", "after_stragglers")
            },
        )

    def _states_in_pool(self, usage: Usage) -> Tally[tuple[Cause, str] | None]:
        """A task that has seceded, as in `worker_client`, waits on a thread that is extra."""
        states = Tally(item for item in self._states[self._number].items() if item[0])
        extra, waits = states.total - usage.busy, (Cause.LOCK, "lock")
        if extra > self._length / 2 and waits in states:
            states[waits] = max(states[waits] - extra, 0)
        return states

    def _book_tasks(self, usage: Usage) -> Tally[Cause]:
        """Gives the causes of the running tasks' time."""
        states = self._states_in_pool(usage)
        unseen = max(usage.busy - usage.foreign - states.total, 0) if self._record.loops else 0
        on_loop, own = min(usage.stalled, unseen), usage.busy - usage.foreign
        self._charge(lines.OTHER_SPANS, usage.foreign, Cause.WORK)
        self._charge(lines.in_task(""), on_loop, Cause.BLOCKED)
        causes, own = Tally([(Cause.BLOCKED, on_loop)]), own - on_loop
        if own <= 0:
            return causes
        lost = min(usage.lost / own, 1)
        alone = min(usage.alone / own, 1 - lost)
        states = states or Tally(item for item in self._usual.items() if item[0])
        for key, share in (states.shares() or {(Cause.WORK, ""): 1}).items():
            cause, state = key or (Cause.WORK, "")
            roots = Tally[Cause]()
            for root, part in self._roots(cause, states, usage).items():
                is_apart = root is Cause.IMPORTS
                roots[root] += part * (1 if is_apart else 1 - lost - alone)
                roots[Cause.LOST] += 0 if is_apart else part * lost
                roots[Cause.STRAGGLER] += 0 if is_apart else part * alone
            self._charge(lines.in_task(state), own * share, roots)
            for root, part in roots.items():
                causes[root] += own * share * part
        return causes

    def _roots(self, cause: Cause, states: Tally[tuple[Cause, str] | None], usage: Usage) -> Shares:
        if cause is Cause.OVERHEAD:
            return self._worker_causes()
        if cause is Cause.IO and usage.busy < MOSTLY_BUSY * usage.threads:
            return {Cause.WORK: 1}
        if cause not in (Cause.GIL, Cause.CORE):
            return {cause: 1}
        holders = self._holders[self._number]
        roots = {root: holders.share(root) for root in (Cause.IMPORTS, Cause.GC)}
        roots[Cause.GIL] = 1 - sum(roots.values())
        if cause is Cause.GIL:
            return roots
        # Threads that wait for the GIL wake often, and on a busy host then wait for a core.
        times = Tally((key[0], time) for key, time in states.items() if key)
        behind = times.of(Cause.GIL) / (times.of(Cause.GIL, Cause.WORK, Cause.GC) or 1)
        return {root: share * behind for root, share in roots.items()} | {cause: 1 - behind}

    def _worker_causes(self) -> Shares:
        own = Tally(self._record.loop_doings[self._number].items())
        own[Cause.OVERHEAD] += UNSEEN_OVERHEAD * self._length
        return own.shares()

    def _scheduler_causes(self) -> Tally[Cause]:
        renamed = {Cause.TRANSFER: Cause.SCHEDULING}
        doings = self._record.scheduler_doings[self._number]
        return Tally((renamed.get(cause, cause), time) for cause, time in doings.items())

    def _book_waits(self, usage: Usage) -> Tally[Cause]:
        """Gives their causes. The busier the scheduler's loop, the more of them are its own."""
        record, causes = self._record, Tally[Cause]()
        loops, scheduler = record.loop_doings[self._number], self._scheduler_causes()
        load = min(scheduler.total / self._length, 1)
        rival = min(loops.total / self._length / max(record.worker_count, 1), 1)
        rival = rival if record.loops else UNSEEN_OVERHEAD
        behind = load**3 / (load**2 + rival**2) if load else 0

        def charge(line: str | None, amount: float, shares: Shares) -> None:
            self._charge(line, amount, shares)
            for cause, share in shares.items():
                causes[cause] += amount * share

        for hold, time in usage.waiting.items():
            if time <= 0:
                continue
            if hold is None:
                charge(lines.SCHEDULER_BEHIND, time * behind, scheduler.shares())
                charge(None, time * (1 - behind), self._worker_causes())
            elif hold is Cause.TRANSFER:
                # The worker that sends may be the one that is held up.
                held = Tally((cause, loops.of(cause) / self._length) for cause in LOOP_HOLDS)
                held[hold] = max(1 - held.total, 0)
                charge(lines.of_wait(hold), time, held.shares())
            else:
                charge(None, time, {hold: 1})
        return causes

    def _book_spare(self, usage: Usage, running: Tally[Cause], waits: Tally[Cause]) -> None:
        spare = sum(usage.spare.values())
        following = spare - usage.empty
        if following <= 0:
            return
        elsewhere, held = min(usage.elsewhere, following), 0.0
        for hold in SPARE_HOLDS:
            own = min(usage.spare[hold], elsewhere - held)
            self._charge(None, own, hold)
            held += own
        after_waits = usage.after_waits / following if waits.total else 0
        shared = Tally((cause, share * after_waits) for cause, share in waits.shares().items())
        after_tasks = max(1 - after_waits, 0)
        for cause in (Cause.IMPORTS, Cause.LOST, Cause.TRANSFER, Cause.BLOCKED):
            shared[cause] += after_tasks * running.share(cause)
        rest = max(1 - shared.total, 0)
        slow = min(usage.after_stragglers / following / (after_tasks or 1), 1)
        shared[Cause.STRAGGLER] += rest * slow
        for line, time, own_causes in (
            (lines.ELSEWHERE, elsewhere - held, {Cause.IMBALANCE: 1.0}),
            (lines.NO_TASK, following - elsewhere, self._narrow_causes()),
        ):
            plain = ((cause, share * rest * (1 - slow)) for cause, share in own_causes.items())
            self._charge(line, time, Tally([*shared.items(), *plain]).shares())

    def _narrow_causes(self) -> Shares:
        """Too few tasks are the client's doing, if it has yet to send the next ones."""
        record, arrivals = self._record, self._arrivals
        sent = bisect_right(arrivals, record.bins.edges[self._number] + self._length // 2)
        last = arrivals[sent - 1] if sent else record.window.start
        upcoming = arrivals[sent] if sent < len(arrivals) else record.window.end
        is_small = FEWEST_SMALL_COMPUTES * (upcoming - last) < 1.2 * record.length
        is_series = len(record.graphs) >= FEWEST_SMALL_COMPUTES and is_small
        client = record.client_doings[self._number]
        shares = {cause: client.share(cause) * (sent < len(arrivals)) for cause in CLIENT_WORK}
        rest = Cause.SMALL_COMPUTES if is_series else Cause.NARROW
        return shares | {rest: max(1 - sum(shares.values()), 0)}

    def _book_empty(self, time: float) -> None:
        """`time` is run time in which no task was available or running."""
        if time <= 0:
            return
        record, number = self._record, self._number
        client, loops = record.client_doings[number], record.loop_doings[number]
        scheduler = record.scheduler_doings[number]
        intake = Tally([(Cause.IMPORTS, scheduler.of(Cause.IMPORTS))])
        intake[Cause.GRAPH_INTAKE] = max(self._intake[number] - intake.total, 0)
        own = (Cause.BLOCKED, Cause.SCHEDULER_PLUGINS, Cause.SCHEDULING)
        claims: Iterable[tuple[str | None, Tally[Cause]]] = (
            (lines.NOTHING_SENT, Tally(i for i in client.items() if i[0] is not Cause.WAITING)),
            (lines.SCHEDULER_BEHIND, intake),
            (lines.SCHEDULER_BEHIND, Tally((cause, scheduler.of(cause)) for cause in own)),
            (None, Tally((cause, loops.of(cause)) for cause in LOOP_HOLDS)),
        )
        for line, claim in claims:
            taken = min(claim.total, time)
            self._charge(line, taken * self._threads, claim.shares())
            time -= taken
        self._charge(lines.NOTHING_SENT, time * self._threads, self._cause_of_silence())

    def _cause_of_silence(self) -> Cause:
        record = self._record
        sent = bisect_right(self._arrivals, record.bins.edges[self._number])
        upcoming = record.all_graphs[sent : sent + 1]
        if not record.client_doings[self._number]:
            return Cause.CLIENT_CODE
        if any((graph.nbytes or 0) >= HEAVY_GRAPH_BYTES for graph in upcoming):
            return Cause.GRAPH_SENDING
        return Cause.GATHERING
