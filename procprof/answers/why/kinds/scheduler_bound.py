"""The scheduler's loop has no time to spare."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.roots import scheduler_load
from procprof.answers.why.story import Story, at, sentences, took
from procprof.words import plural

CAUSES = (Cause.SCHEDULING,)
LEAST_SHARE, INFLATED_IN = 0.2, "scheduler"


def tell(job: Job) -> Story:
    each = job.scheduler_time.total / max(len(job.chosen), 1)
    load = (
        f"Its loop was {scheduler_load(job, *CAUSES):.0%} busy while threads waited for it: "
        f"{took(each)} for each of {plural(len(job.chosen), 'task')}."
    )
    added = job.scheduler_time.share(Cause.SCHEDULER_PLUGINS)
    if added > 0.3 and (place := job.culprit(job.scheduler, Cause.SCHEDULER_PLUGINS)):
        return Story(
            "The scheduler cannot keep up",
            sentences(load, f"{added:.0%} of that is not Dask's own work, most of it {at(place)}."),
            "make that code cheaper, or move it off the scheduler's loop.",
            job.lines_command(place),
            place,
        )
    return Story(
        "The scheduler cannot keep up",
        load,
        "use fewer, larger tasks with fewer dependencies each. More workers will not help.",
        job.command("graph", "--role", "scheduler"),
        prefix=job.counts.top,
    )
