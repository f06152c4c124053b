"""Tell what a sampled thread was doing, from its labels and its stack's marks. None is idle."""

from procprof.answers.why import marks as m
from procprof.answers.why.causes import Cause
from procprof.profile.model import Labels

WAITS = ("lock", "io", "sleep")
_TASK_STATES = {
    "gc": Cause.GC,
    "gil-wait": Cause.GIL,
    "core-wait": Cause.CORE,
    "lock": Cause.LOCK,
    "io": Cause.IO,
    "sleep": Cause.IO,
}


def of_task(labels: Labels, marks: int) -> Cause | None:
    if not labels["prefix"]:
        return None
    state = labels["state"]
    if marks & m.IMPORT:
        return Cause.IMPORTS
    if marks & m.SHUFFLE and state in WAITS:
        return Cause.TRANSFER
    if state == "gil-wait" and labels["holder_thread"] in ("loop", "offload"):
        return Cause.OVERHEAD
    return _TASK_STATES.get(state, Cause.WORK)


def of_client(labels: Labels, marks: int) -> Cause | None:
    if labels["thread"] != "main" or labels["prefix"]:
        return None
    if marks & m.CLUSTER:
        return Cause.CLUSTER
    if marks & m.IMPORT:
        return Cause.IMPORTS
    if marks & m.SCATTER:
        return Cause.SCATTERING
    if marks & m.SYNC:
        return Cause.WAITING if marks & m.RESULTS else Cause.CLIENT_CODE
    if marks & m.POLL and not marks & m.USER:
        return Cause.WAITING
    if marks & m.SERIALISE:
        return Cause.GRAPH_SENDING
    return Cause.GRAPH_BUILDING if marks & m.DASK else Cause.CLIENT_CODE


def of_scheduler(labels: Labels, marks: int) -> Cause | None:
    if _is_idle(labels, marks):
        return None
    if marks & m.IMPORT:
        return Cause.IMPORTS
    if marks & m.FETCH or (labels["thread"] == "offload" and marks & m.SOCKET):
        return Cause.GATHERING
    if marks & m.GRAPH or "offload" in (labels["thread"], labels["holder_thread"]):
        return Cause.GRAPH_INTAKE
    if labels["holder_thread"] == "main":
        return Cause.CLIENT_CODE
    if marks & (m.SOCKET | m.SERIALISE):
        return Cause.TRANSFER
    if marks & m.USER or labels["state"] in WAITS:
        return Cause.SCHEDULER_PLUGINS
    return Cause.SCHEDULING


def of_worker(labels: Labels, marks: int) -> Cause | None:
    if _is_idle(labels, marks):
        return None
    state = labels["state"]
    if marks & m.IMPORT:
        return Cause.IMPORTS
    if marks & m.SPILL:
        return Cause.SPILL
    if state == "gil-wait" and labels["holder_thread"] == "task":
        return Cause.GIL
    if marks & (m.FETCH | m.SHUFFLE | m.SOCKET) or labels["thread"] == "offload":
        return Cause.TRANSFER
    if marks & m.USER or state in WAITS:
        return Cause.BLOCKED
    return Cause.GC if state == "gc" else Cause.OVERHEAD


def _is_idle(labels: Labels, marks: int) -> bool:
    is_waiting = labels["state"] in (*WAITS, "")
    if labels["thread"] == "offload":
        return is_waiting and not marks & m.DASK
    return labels["thread"] != "loop" or (is_waiting and bool(marks & m.POLL))
