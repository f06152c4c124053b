"""When the job ran: after its cluster had started, and before it began to close."""

from itertools import dropwhile, takewhile
from typing import NamedTuple

from procprof.answers.why.activity import Activity, Piece, Tally
from procprof.answers.why.causes import Cause
from procprof.answers.why.task_table import Interval


class Window(NamedTuple):
    start: int
    end: int


def job_window(client: Activity, work: Interval, workers: Interval) -> Window:
    """`work` is from the first graph to the last task, and `workers` is while there were any.

    The client's own time on either side of the work is part of the job, apart from the imports
    with which it begins.
    """
    start, end = work
    before = [
        piece for piece in client.pieces if piece.start < start and not _may_close(piece, end)
    ]
    own = list(takewhile(lambda piece: not _share(piece, Cause.CLUSTER), reversed(before)))[::-1]
    edge = before[: len(before) - len(own)][-1:]
    for piece in dropwhile(lambda piece: _share(piece, Cause.IMPORTS) > 0.5, edge + own):
        start = min(start, piece.end - _time_apart_from_cluster(piece))
        break
    for piece in (piece for piece in client.pieces if piece.end > end):
        end = max(end, piece.start + _time_apart_from_cluster(piece))
        if _share(piece, Cause.CLUSTER):
            break
    start, end = max(start, min(workers[0], work[1] - 1), 0), min(end, max(workers[1], work[1]))
    return Window(start, max(end, start + 1))


def _may_close(piece: Piece, work_end: int) -> bool:
    return piece.end > work_end and _share(piece, Cause.CLUSTER) > 0


def _share(piece: Piece, cause: Cause) -> float:
    return Tally((cell.cause, cell.wall) for cell in piece.cells).share(cause)


def _time_apart_from_cluster(piece: Piece) -> int:
    return round((1 - _share(piece, Cause.CLUSTER)) * (piece.end - piece.start))
