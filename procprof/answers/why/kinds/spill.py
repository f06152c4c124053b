"""Results that do not fit in memory are written to disk and read back."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, sentences, took
from procprof.words import size

CAUSES = (Cause.SPILL,)
LEAST_SHARE = 0.05


def tell(job: Job) -> Story:
    peaks = job.peak("spilled")
    worker, limit = (
        job.worker_of(peaks.top),
        job.source.telemetry.totals.limits.get(peaks.top or ""),
    )
    sizes = Tally((job.prefix_of(task), job.tasks.nbytes[task]) for task in job.chosen)
    pauses = job.bins.covered(i for w in job.workers for i in w.holds.get(Cause.PAUSED, ()))
    paused, prefix = sum(pauses[number] for number in job.bins.chosen), sizes.top
    against = f", with a memory limit of {size(limit)}" * bool(limit)
    return Story(
        "Workers spill results to disk",
        sentences(
            worker and f"{worker.label} had up to {size(max(peaks.values()))} on disk{against}.",
            paused and f"Workers also paused for {took(paused)}.",
            prefix and f"Results of {prefix} are the most: {size(sizes[prefix])}.",
        )
        or f"Threads waited {took(job.ledger.time(*CAUSES) * job.threads)} for the disk.",
        "give workers more memory, or keep less alive: persist less, and compute a reduction "
        "that every chunk needs, such as a mean, in a step of its own.",
        job.command("memory"),
        prefix=prefix,
        worker=worker,
    )
