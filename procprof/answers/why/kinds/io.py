"""Tasks wait for a socket, file or pipe, or sleep."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, sentences, took, within

CAUSES = (Cause.IO,)
LEAST_SHARE = 0.3


def tell(job: Job) -> Story:
    place, cells = job.culprit(job.running, *CAUSES), job.running.weighed(job.bins, job.everything)
    states = Tally(
        (cell.state, cell.wall * weight) for cell, weight in cells if cell.cause in CAUSES
    )
    is_asleep = states.top == "sleep"
    more = "run more threads on each worker, since waiting takes no core"
    wait = (
        "shorten that sleep" if is_asleep else "make fewer, larger requests or move the data nearer"
    )
    return Story(
        "Tasks sleep" if is_asleep else "Tasks wait for I/O",
        sentences(
            f"They {'slept' if is_asleep else 'waited on sockets, files or pipes'} for "
            f"{took(states.total)} in all.",
            place and f"Most of that was at {within(place)}.",
        ),
        f"{more}, or {wait}." if len(job.chosen) > job.threads else f"{wait}.",
        job.lines_command(place, "top", "--by", "state"),
        place,
    )
