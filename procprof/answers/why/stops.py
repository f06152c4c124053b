"""The stalls of event loops, each with its cause."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from procprof.answers.why import doings
from procprof.answers.why.activity import NS, Activity
from procprof.answers.why.causes import Cause
from procprof.profile.model import Labels

_CLASSIFIERS = {"scheduler": doings.of_scheduler, "worker": doings.of_worker}


class Stop(NamedTuple):
    start: int
    end: int
    cause: Cause | None
    process: str


def stops_of(role: str, activities: Iterable[Activity]) -> Iterator[Stop]:
    """A process keeps its stalls with the samples of its main role, whichever loop had them."""
    for activity in activities:
        for key, pauses in activity.samples.pauses.items() if activity.samples else ():
            for stall in (stall for stall in pauses.stalls if stall.role == role):
                labels = Labels(thread="loop", state=stall.state)
                cause = _CLASSIFIERS[role](labels, activity.marks(stall.path))
                cause = Cause.BLOCKED if cause is Cause.SCHEDULER_PLUGINS else cause
                cause = Cause.GIL if stall.state == "gil-wait" else cause
                yield Stop(
                    stall.start_ns // NS, (stall.start_ns + stall.length_ns) // NS, cause, key
                )
