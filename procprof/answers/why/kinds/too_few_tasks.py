"""The graph is too narrow, or too serial, for the threads."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.critical_path import critical_path
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences
from procprof.words import count

CAUSES = (Cause.NARROW,)
LEAST_SHARE = 0.25


def tell(job: Job) -> Story:
    weights = job.ledger.weights(*CAUSES)
    times = job.time_in_tasks(weights, job.chosen)
    prefix = Tally((job.prefix_of(task), time) for task, time in times.items()).top
    place = job.running.culprit(job.bins, weights, prefix=prefix)
    prefix = prefix or (place.prefix if place else None)
    rows = zip(job.usages, weights, job.bins.lengths, strict=True)
    busy = sum(usage.busy * weight / length for usage, weight, length in rows) / sum(weights)
    path = critical_path(job)
    steps = sum(job.prefix_of(task) == prefix for task in path.tasks) if path else 0
    is_chain = steps >= 3 * len(job.rounds)
    return Story(
        "Tasks wait for one another in a chain" if is_chain else "There are too few tasks",
        sentences(
            f"While threads idled, about {max(busy, 1):.2g} of {job.threads:.0f} had a task.",
            prefix and f"They ran {prefix}" + (f", in {at(place)}." if place else "."),
            is_chain and f"{count(steps)} of those can only run one after another.",
        ),
        "let the steps run side by side, as a tree or on separate parts of the data, "
        "or use fewer workers."
        if is_chain
        else f"split that work into at least {2 * job.threads:.0f} tasks, with smaller chunks or "
        "more partitions, or use fewer workers.",
        job.command("tasks"),
        place,
        prefix,
    )
