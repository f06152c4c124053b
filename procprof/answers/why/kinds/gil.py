"""Threads wait for the global interpreter lock."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences, took

CAUSES = (Cause.GIL,)
LEAST_SHARE, INFLATED_IN = 0.2, "worker"


def tell(job: Job) -> Story:
    place = job.culprit(job.running, Cause.WORK, measure="blocking")
    cells = job.running.weighed(job.bins, job.everything)
    held = Tally((c.prefix, c.wall * weight) for c, weight in cells if c.state == "python")
    workers = max(round(job.worker_count), 1)
    waiting = job.ledger.time(*CAUSES) * job.threads / workers
    each = " on each worker" * (workers > 1)
    others = "other threads" if job.has_many_threads else "the event loop kept threads that"
    if job.is_local:
        processes = 'use processes: scheduler="processes", or a LocalCluster'
    else:
        processes = f"run {job.threads:.0f} workers of 1 thread"
    return Story(
        "Threads wait for the GIL",
        sentences(
            place and f"{at(place)} held it most.",
            f"Tasks held it for {took(held.total / workers)}{each}, while {others} waited "
            f"for {took(waiting)} in all.",
        ),
        f"make that line cheaper or vectorise it, or {processes}."
        if job.has_many_threads
        else "break that call into shorter ones, so that the worker's loop can run between them.",
        job.lines_command(place, "top", "--by", "state"),
        place,
    )
