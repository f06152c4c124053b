"""When the job ran: after its cluster had started, and before it began to close."""

from collections.abc import Sequence
from typing import NamedTuple

from procprof.answers.why.activity import Activity, Piece, Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.task_table import Interval

NOT_THE_JOB = (Cause.CLUSTER, Cause.IMPORTS)


class Window(NamedTuple):
    start: int
    end: int


def job_window(client: Activity, work: Interval, workers: Interval) -> Window:
    """`work` is from the first graph to the last task, and `workers` is while there were any.

    The client's own time on either side of the work is part of the job.
    """
    start, end = work
    before = [piece for piece in client.pieces if piece.start < start]
    after = [piece for piece in client.pieces if piece.end > end]
    for piece in reversed(before):
        own = _own_time(piece, NOT_THE_JOB[:1] if workers[0] > 0 else NOT_THE_JOB)
        start = min(start, piece.end - own)
        if own < piece.end - piece.start:
            break
    for piece in after:
        own = _own_time(piece, NOT_THE_JOB[:1])
        end = max(end, piece.start + own)
        if own < piece.end - piece.start:
            break
    start, end = max(start, min(workers[0], work[1] - 1), 0), min(end, max(workers[1], work[1]))
    return Window(start, max(end, start + 1))


def _own_time(piece: Piece, others: Sequence[Cause]) -> int:
    times = Tally((cell.cause, cell.wall) for cell in piece.cells)
    return round((1 - times.share(*others)) * (piece.end - piece.start)) if times else 0
