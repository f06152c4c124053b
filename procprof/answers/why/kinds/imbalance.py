"""Tasks queue on some workers while others idle."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story

CAUSES = (Cause.IMBALANCE,)
LEAST_SHARE = 0.2


def tell(job: Job) -> Story | None:
    tasks, weights = job.tasks, job.ledger.weights(*CAUSES)
    times = job.time_in_tasks(weights, job.chosen)
    key = Tally((tasks.processes[tasks.process[task]], time) for task, time in times.items()).top
    if (worker := job.worker_of(key)) is None:
        return None
    own = [task for task in job.chosen if tasks.processes[tasks.process[task]] == key]
    prefix = Tally((job.prefix_of(task), times.of(task)) for task in own).top
    share = sum(tasks.end[task] - tasks.start[task] for task in own) / (sum(job.lengths) or 1)
    return Story(
        "Work piles up on some workers while others idle",
        f"{worker.label} is one of {job.worker_count:.0f} workers, and did {share:.0%} of the "
        f"work. Tasks of {prefix} queued there while other workers had none.",
        "drop workers= and resources= limits on those tasks, spread their inputs with "
        "scatter(broadcast=True) or rebalance, and check that work stealing is on.",
        job.command("report"),
        job.running.culprit(job.bins, weights, prefix=prefix),
        prefix,
        worker=worker,
    )
