"""Colours for telemetry. Each is readable on white and on near black; red is kept for failures."""

SERIES = (
    *("#4479dd", "#f0a12b", "#2faa8f", "#a56bea", "#ee7fb2"),
    *("#68c1e8", "#86b544", "#b5784e", "#d8ca45", "#6660b8"),
    *("#1d7f9c", "#c9741a", "#7fd6a8", "#cfa6f2", "#b04a86"),
    *("#a3b9f5", "#4c8a3a", "#f2b79b"),
)
REST = "#9aa4b0"
FAILURE = "#d92b2b"
ACTIONS = ("", "#74808f", "#0fb5c9", "#c94fc0")
LINES = {
    "worker": SERIES[0],
    "scheduler": SERIES[1],
    "client": SERIES[2],
    "process": SERIES[3],
    "nanny": SERIES[4],
    "held": SERIES[0],
    "spilled": ACTIONS[3],
    "received": SERIES[0],
    "sent": SERIES[1],
    "read": ACTIONS[2],
    "written": ACTIONS[3],
}


def ranked_colour(rank: int) -> str:
    return SERIES[rank] if rank < len(SERIES) else REST
