"""Code that does not yield keeps an event loop from handing out tasks."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, sentences, took, within
from procprof.words import plural

CAUSES = (Cause.BLOCKED,)
LEAST_SHARE = 0.1


def tell(job: Job) -> Story:
    weights = job.ledger.weights(*CAUSES)

    def meanwhile(doings: list[Tally[Cause]]) -> float:
        rows = zip(doings, weights, job.bins.lengths, strict=True)
        return sum(min(own.of(*CAUSES) / length, 1) * weight for own, weight, length in rows)

    is_schedulers = meanwhile(job.scheduler_doings) > meanwhile(job.loop_doings)
    loops = job.scheduler if is_schedulers else job.loops
    stops = job.scheduler_stops if is_schedulers else job.worker_stops
    stops = [stop for stop in stops if stop.cause in CAUSES and job.holds(stop.start, stop.end)]
    place = loops.culprit(job.bins, weights, (Cause.BLOCKED, Cause.SCHEDULER_PLUGINS))
    stalled = Tally((stop.process, stop.end - stop.start) for stop in stops)
    worker = None if is_schedulers else job.worker_of(stalled.top)
    whose = "The scheduler's" if is_schedulers else "A worker's"
    subject = f"The loops of {len(stalled):,} workers" if len(stalled) > 1 else "It"
    subject = f"The loop of {worker.label}" if worker and len(stalled) == 1 else subject
    return Story(
        f"{whose} event loop is blocked",
        sentences(
            f"{subject} stalled {plural(len(stops), 'time')}, for {took(stalled.total)} in all."
            if stops
            else f"Short calls blocked it for {took(job.loop_time.of(*CAUSES))} in all.",
            place and f"The cause is {within(place)}.",
        ),
        "run that call in a thread, with asyncio.to_thread or loop.run_in_executor, "
        "or make it less often.",
        job.lines_command(place, "info"),
        place,
        worker=worker,
    )
