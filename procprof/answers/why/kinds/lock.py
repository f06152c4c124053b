"""Tasks wait for a lock, queue, event or future."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, sentences, took, within

CAUSES = (Cause.LOCK,)
LEAST_SHARE = 0.2


def tell(job: Job) -> Story:
    place = job.culprit(job.running, *CAUSES)
    return Story(
        "Tasks wait for a lock",
        sentences(
            f"They waited {took(job.task_time(*CAUSES))} in all for a lock, queue or future.",
            place and f"Most of that was at {within(place)}.",
        ),
        "hold the lock for less of each task, or give each task its own. If tasks wait for "
        "other tasks, pass those as arguments instead.",
        job.lines_command(place, "top", "--state", "lock"),
        place,
    )
