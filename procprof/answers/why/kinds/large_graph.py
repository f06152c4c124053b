"""Serialising, sending and taking in the graph, and data that is embedded in it."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.roots import carries_data
from procprof.answers.why.story import Story, sentences, took, within
from procprof.words import plural, size

CAUSES = (Cause.GRAPH_SENDING, Cause.GRAPH_INTAKE)
LEAST_SHARE, INFLATED_IN = 0.2, "scheduler"


def tell(job: Job) -> Story:
    place = job.culprit_during(job.client, *CAUSES)
    intake = sum(graph.length for graph in job.graphs)
    graphs = "The graph has" if len(job.graphs) == 1 else f"The {len(job.graphs):,} graphs have"
    sent = f" in {size(job.graph_bytes)}" * bool(job.graph_bytes)
    facts = f"{graphs} {plural(job.graph_tasks, 'task')}{sent}, which took the scheduler "
    facts += f"{took(intake)} to take in."
    client = place and f"The client spent that time under {within(place)}."
    if carries_data(job):
        each = size(job.graph_bytes / max(job.graph_tasks, 1))
        return Story(
            "Data is embedded in the graph",
            sentences(facts, f"That is {each} a task, so it is data and not code.", client),
            "load the data inside tasks, or send it once with client.scatter and pass the future.",
            job.lines_command(place, "graph", "--role", "scheduler"),
            place,
        )
    return Story(
        "The graph is slow to send and take in",
        sentences(facts, client),
        "make the graph smaller: use larger chunks, join steps with map_blocks or "
        "map_partitions, and select what you need before other steps.",
        job.command("graph", "--role", "client" if job.is_local else "scheduler"),
        place,
    )
