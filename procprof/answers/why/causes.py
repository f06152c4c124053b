"""What a thread was doing, which is also what other threads' waits are blamed on."""

from enum import Enum, auto


class Cause(Enum):
    """WORK and IMPORTS are no fault of the job's. WAITING is a client's wait for its results."""

    WORK = auto()
    IMPORTS = auto()
    CLUSTER = auto()
    WAITING = auto()
    CLIENT_CODE = auto()
    GRAPH_BUILDING = auto()
    SMALL_COMPUTES = auto()
    GRAPH_SENDING = auto()
    GRAPH_INTAKE = auto()
    SCATTERING = auto()
    GATHERING = auto()
    SCHEDULING = auto()
    SCHEDULER_PLUGINS = auto()
    OVERHEAD = auto()
    NARROW = auto()
    STRAGGLER = auto()
    IMBALANCE = auto()
    GIL = auto()
    LOCK = auto()
    IO = auto()
    GC = auto()
    CORE = auto()
    BLOCKED = auto()
    TRANSFER = auto()
    SPILL = auto()
    PAUSED = auto()
    LOST = auto()
