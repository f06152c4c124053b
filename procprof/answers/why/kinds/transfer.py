"""Data is moved, or serialised to be moved."""

from procprof.answers.why.activity import Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, at, sentences, took
from procprof.words import size

CAUSES = (Cause.TRANSFER, Cause.GATHERING, Cause.SCATTERING)
CODING = "serialize", "deserialize", "compress", "decompress"
LEAST_SHARE, INFLATED_IN, INFLATED_ON = 0.2, "worker", "loop"


def tell(job: Job) -> Story:
    times = Tally((cause, job.ledger.time(cause)) for cause in CAUSES)
    if times.top in CAUSES[1:]:
        place, is_outward = job.culprit_during(job.client, times.top), times.top is CAUSES[2]
        doing = "scattered its data" if is_outward else "fetched results"
        return Story(
            f"Data is slow to travel {'from' if is_outward else 'to'} the client",
            sentences(
                f"No task ran for {took(times[times.top])} while the client {doing}.",
                place and f"It was at {at(place)}.",
            ),
            "load the data inside tasks."
            if is_outward
            else "reduce or save the results on the workers, and fetch only what you need.",
            job.lines_command(place, "report"),
            place,
        )
    prefix = Tally((job.prefix_of(task), job.tasks.fetch[task]) for task in job.chosen).top
    moved = job.metric(("get-data", "p2p"), "bytes", "memory-read", "disk-read", "shards")
    coding = job.metric(("get-data", "gather-dep"), "seconds", *CODING)
    is_coding = coding * 1e6 > 0.3 * times[Cause.TRANSFER] * job.worker_count
    place = job.culprit(job.loops, Cause.TRANSFER)
    place = place if place and place.is_users else None
    return Story(
        "Threads wait for data from other workers",
        sentences(
            f"They waited {took(times[Cause.TRANSFER] * job.threads)} in all",
            f"for their inputs, most for those of {prefix}." if prefix else "for their inputs.",
            moved and f"Over the whole capture, workers sent each other {size(moved)}.",
            is_coding and f"Serialising took {took(coding * 1e6)}",
            is_coding and (f"of it, mostly in {at(place)}." if place else "of it."),
        ),
        "pass arrays or dataframes, which need no pickling, in place of many Python objects."
        if is_coding
        else "move less: reduce before you combine, choose chunks that suit the next step, or "
        "run fewer workers with more threads.",
        job.command("tasks"),
        place,
        prefix,
    )
