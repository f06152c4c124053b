"""Handing out a task costs more than running it."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, took
from procprof.words import count, plural

CAUSES = (Cause.OVERHEAD,)
LEAST_SHARE, INFLATED_IN = 0.25, "scheduler"
# A delay of more than this for each task is not the price of handing it out.
MOST_OVERHEAD = 50_000
GOOD_LENGTH = 100_000


def tell(job: Job) -> Story | None:
    tasks, prefix = len(job.chosen), job.counts.top
    each = job.ledger.time(*CAUSES) / max(tasks, 1)
    rows = zip(job.ledger.weights(*CAUSES), job.usages, job.bins.lengths, strict=True)
    outweighing = sum(time for time, usage, n in rows if time * usage.threads > usage.busy * n)
    if each > MOST_OVERHEAD or prefix is None or outweighing < LEAST_SHARE * job.length / 2:
        return None
    times = min(max(GOOD_LENGTH / (job.mean_length or 1), 10), max(tasks / job.threads / 2, 10))
    return Story(
        "Tasks are too small for their overhead",
        f"The median of {plural(tasks, 'task')} ran for {took(job.usual_length)}, and a thread "
        f"waited {took(each * job.threads)} for each. The most common is {prefix} "
        f"({count(job.counts[prefix])}).",
        f"make tasks about {float(f'{times:.1g}'):,.0f} times larger, with larger chunks or "
        "partitions, or by handling a batch of items in each call.",
        job.command("tasks"),
        prefix=prefix,
    )
