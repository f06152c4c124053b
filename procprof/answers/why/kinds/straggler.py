"""A few tasks take far longer than their kin."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, named, sentences, took
from procprof.words import count, size

CAUSES = (Cause.STRAGGLER,)
LEAST_SHARE = 0.2


def tell(job: Job) -> Story | None:
    weights = job.ledger.weights(*CAUSES)
    costs = job.time_in_tasks(weights, [straggler.task for straggler in job.stragglers])
    worst = next((s for s in job.stragglers if s.task == costs.top), None)
    if worst is None:
        return None
    prefix, extremes = job.prefix_of(worst.task), job.source.telemetry.extremes()
    key = next((extreme.key for extreme in extremes if extreme.number == worst.task), None) or None
    worker = job.worker_of(job.tasks.processes[job.tasks.process[worst.task]])
    slow = [s.task for s in job.stragglers if job.prefix_of(s.task) == prefix]
    place = job.running.culprit(job.bins, weights, prefix=prefix)
    sizes = sorted(job.tasks.nbytes[task] for task in job.chosen if job.prefix_of(task) == prefix)
    own, usual = job.tasks.nbytes[worst.task], sizes[len(sizes) // 2] if sizes else 0
    is_larger = own > 2 * usual > 0
    return Story(
        "One task takes far longer than the rest"
        if len(slow) == 1
        else f"{len(slow):,} tasks take far longer than the rest",
        sentences(
            f"{named(key) if key else f'A task of {prefix}'} took {took(worst.length)}, and the "
            f"median of {count(worst.kin)} like it {took(worst.usual)}. Other threads idled.",
            is_larger and f"Its result has {size(own)}, against {size(usual)}.",
            place and f"It was in {at(place)}.",
        ),
        "split its input, or repartition so that the parts are of like size."
        if is_larger
        else "find what differs in its input, and split it or start it first.",
        job.command("tasks", "--prefix", prefix),
        place,
        prefix,
        key,
        worker,
    )
