"""The client's own code, its graph building or its many small computes leave workers idle."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences, took, within
from procprof.words import plural

CAUSES = (Cause.CLIENT_CODE, Cause.GRAPH_BUILDING, Cause.SMALL_COMPUTES)
LEAST_SHARE, INFLATED_IN = 0.2, "client"


def tell(job: Job) -> Story:
    times = Tally((cause, job.ledger.time(cause)) for cause in CAUSES)
    cause, graphs = times.top or CAUSES[0], len(job.graphs)
    is_series = cause is not Cause.CLIENT_CODE and times.share(Cause.SMALL_COMPUTES) > 0.3
    weights = job.ledger.weights(*CAUSES)
    place = job.client.culprit(job.bins, weights, tuple(Cause) if is_series else [cause])
    command = job.lines_command(place, "report")
    if is_series:
        return Story(
            "The client sends many small computes, one after another",
            sentences(
                f"It sent {plural(graphs, 'graph')} of about "
                f"{plural(max(job.graph_tasks / max(graphs, 1), 1), 'task')}, and threads idled "
                "until the next one came.",
                place and f"They come from {at(place)}.",
            ),
            "build the results first and compute them in one call, such as "
            "dask.compute(*results) or client.gather(futures).",
            command,
            place,
        )
    if cause is Cause.GRAPH_BUILDING:
        return Story(
            "The client is slow to build its graph",
            sentences(
                f"Threads idled for {took(times[cause])} while Dask built, tokenised or optimised "
                f"graphs of {plural(job.graph_tasks, 'task')}.",
                place and f"Most of that is under {within(place)}.",
            ),
            "use fewer, larger operations, and wrap a large argument in dask.delayed or "
            "client.scatter once, so that Dask does not search and hash it for each task.",
            command,
            place,
        )
    unknown = "The client was not sampled: record it with procprof run to see what it did."
    return Story(
        "Workers wait for the client",
        sentences(
            f"Threads idled for {took(times[cause])} because the client had sent no more work.",
            f"It was in {within(place)}." if place else unknown,
        ),
        "move that work into tasks, or submit the next tasks before doing it.",
        command,
        place,
    )
