"""One profile model for every engine and file format.

Tables are held as columns of integers, with times in nanoseconds, so that sums are exact and a
thousand workers merge quickly. A function is a position in `Profile.functions`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Column = Sequence[int]
Clock = Literal["wall", "cpu"]
Counts = Literal["calls", "samples", "unknown"]

NANOSECONDS = 1_000_000_000
NO_PARENT = -1
BUILTIN_FILE = "~"
IMPORT = "import"
THREAD_KINDS = ("loop", "task", "offload", "main", "other")


class Function(NamedTuple):
    """A builtin has the file `~`, line 0, and the name that cProfile gives it."""

    module: str
    name: str
    file: str
    line: int


class Costs(NamedTuple):
    """The four figures of pstats. Primitive calls are those that are not recursive."""

    calls: Column
    primitive_calls: Column
    self_ns: Column
    total_ns: Column


@dataclass(frozen=True)
class Pairs:
    """Totals per function and per caller-callee pair, as cProfile keeps them.

    A caller that was still running at a checkpoint may have no row of its own.
    """

    function: Column
    costs: Costs
    caller: Column
    callee: Column
    edge_costs: Costs


@dataclass(frozen=True)
class Stacks:
    """Whole call paths as a tree, one row per path. A parent comes before its children.

    Times are self times. `count` holds the calls of the path, or the samples that ended in it:
    see `Profile.counts`. `resumes` of generators and coroutines are not among the calls.
    """

    parent: Column
    function: Column
    count: Column
    resumes: Column
    wall_ns: Column
    cpu_ns: Column


class Labels(NamedTuple):
    """Where the calls ran. `prefix` is the task prefix, and empty outside a task.

    `thread` is one of THREAD_KINDS, or empty where the file does not say. Merging across
    processes empties `thread_name`. `phase` is IMPORT where imports were recorded apart.
    """

    role: str
    thread: str = ""
    thread_name: str = ""
    prefix: str = ""
    phase: str = ""


@dataclass(frozen=True)
class Part:
    labels: Labels
    calls: Pairs | Stacks


@dataclass(frozen=True)
class Profile:
    """What one process, or a merge of several, did.

    `clocks` lists the times that were measured, the default first; pairs have only one.
    `qualified` says whether names carry their class. `facts` are an engine's figures about
    itself, such as `samples_taken`, and are summed in a merge.
    """

    engine: str
    functions: Sequence[Function]
    parts: Sequence[Part]
    clocks: tuple[Clock, ...] = ("wall",)
    counts: Counts = "calls"
    qualified: bool = True
    facts: Mapping[str, float] = field(default_factory=dict)
