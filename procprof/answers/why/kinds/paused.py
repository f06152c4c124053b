"""A worker takes no tasks, because its memory is nearly full."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences, took
from procprof.words import plural, size

CAUSES = (Cause.PAUSED,)
LEAST_SHARE = 0.05


def tell(job: Job) -> Story | None:
    times = Tally[str]()
    for each in job.workers:
        pauses = job.bins.covered(each.holds.get(Cause.PAUSED, ()))
        times[each.keys[0]] = sum(pauses[number] for number in job.bins.chosen)
    key, others = times.top or "", len(times.shares()) - 1
    if (worker := job.worker_of(key)) is None:
        return None
    memory, held = job.peak("memory").of(key), job.peak("held").of(key)
    limit, is_unmanaged = job.source.telemetry.totals.limits.get(key), held < memory / 2
    place = job.culprit(job.running, Cause.WORK, Cause.IO, Cause.CORE, measure="growth")
    return Story(
        "Workers pause for lack of memory" if others else "A worker pauses for lack of memory",
        sentences(
            f"{worker.label} took no tasks for {took(times[key])}"
            + (f", and {plural(others, 'other')} paused too." if others else "."),
            memory
            and f"It reached {size(memory)}{f' of {size(limit)}' * bool(limit)}, and "
            f"{'only ' * is_unmanaged}{size(held)} of that was results that Dask could spill.",
            place and f"{at(place)} grew the workers most.",
        ),
        "free what tasks keep or build outside their results, or raise the memory limit."
        if is_unmanaged
        else "let workers spill, use smaller chunks, or raise the memory limit.",
        job.command("memory"),
        place,
        worker=worker,
    )
