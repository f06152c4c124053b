"""One profile model for every engine and file format.

Tables are held as columns of integers, with times in nanoseconds, so that sums are exact and a
thousand workers merge quickly. A function is a position in `Profile.functions`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from procprof.profile.functions import Function
from procprof.profile.pairs import Pairs
from procprof.profile.stacks import Stacks

Counts = Literal["calls", "samples", "unknown"]
T = TypeVar("T")

THREAD_KINDS = ("loop", "task", "offload", "main", "other")
IMPORT = "import"
# These mean nothing beyond one process, and are dropped in a merge.
LOCAL_LABELS = ("thread_name",)


class Labels(dict[str, str]):
    """Where calls ran. A label that is not given is empty.

    `role`; `thread`, one of THREAD_KINDS; `thread_name`; `prefix`, that of the running task; and
    `phase`, which is IMPORT where imports were recorded apart.
    """

    def __init__(self, **labels: str) -> None:
        super().__init__((name, value) for name, value in labels.items() if value)

    def __missing__(self, name: str) -> str:
        return ""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def but(self, **changes: str) -> "Labels":
        return Labels(**{**self, **changes})


@dataclass(frozen=True)
class Part(Generic[T]):
    labels: Labels
    calls: T


@dataclass(frozen=True)
class Profile:
    """What one process, or a merge of several, did.

    `clocks` lists the times that were measured, the default first; pairs have only one.
    `qualified` says whether names carry their class. `facts` are an engine's figures about
    itself, such as `samples_taken`, and are summed in a merge.
    """

    engine: str
    functions: Sequence[Function]
    parts: Sequence[Part[Pairs | Stacks]]
    clocks: tuple[str, ...] = ("wall",)
    counts: Counts = "calls"
    qualified: bool = True
    facts: Mapping[str, float] = field(default_factory=dict)
