"""Python's garbage collector runs."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences, took

CAUSES = (Cause.GC,)
LEAST_SHARE = 0.15


def tell(job: Job) -> Story:
    in_tasks, in_loops = job.task_time(*CAUSES), job.loop_time.of(*CAUSES)
    place = job.culprit(job.running, *CAUSES) if in_tasks >= in_loops else None
    return Story(
        "Garbage collection takes the time",
        sentences(
            f"Workers collected for {took(in_tasks + in_loops)} in all, holding the GIL.",
            "A collection walks every list, dict and object that is alive.",
            place and f"Most began when {at(place)} made more.",
        ),
        "keep fewer small objects alive, with arrays or tuples, or collect less often with "
        "client.run(gc.set_threshold, 100_000).",
        job.command("top", "--state", "gc", "--mine", "--role", job.running.role),
        place,
    )
