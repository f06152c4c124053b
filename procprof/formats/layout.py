"""The names of the files in a capture directory."""

MANIFEST = "manifest.json"
PROCESSES = "processes"
GRAPHS = "graphs"
DEFAULT_PARENT = "procprof-captures"


def process_snapshot(key: str) -> str:
    return f"{PROCESSES}/{key}.json.gz"


def process_pstats(key: str) -> str:
    return f"{PROCESSES}/{key}.pstat"


def role_profile(role: str) -> str:
    """Holds `{"profile": ...}`, as a snapshot does. Absent until the capture has ended."""
    return f"{role}.json.gz"


def role_pstats(role: str) -> str:
    return f"{role}.pstat"
