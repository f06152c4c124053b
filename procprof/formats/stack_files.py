"""Write whole stacks as speedscope's JSON and as folded text."""

import json
import re
from collections.abc import Iterable, Sequence

from procprof.profile.functions import Function
from procprof.profile.measures import NANOSECONDS
from procprof.version import VERSION

Paths = Iterable[tuple[Sequence[int], int]]

SPEEDSCOPE_SCHEMA = "https://www.speedscope.app/file-format-schema.json"
_BREAKS_FOLDED = re.compile(r"[;\s\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def speedscope_bytes(
    title: str, functions: Sequence[Function], names: Sequence[str], paths: Paths
) -> bytes:
    """A path is its functions from the outermost in, and its self time in nanoseconds."""
    frames: dict[int, int] = {}
    samples, weights = [], []
    for path, self_ns in paths:
        samples.append([frames.setdefault(function, len(frames)) for function in path])
        weights.append(self_ns / NANOSECONDS)
    document = {
        "$schema": SPEEDSCOPE_SCHEMA,
        "name": title,
        "exporter": f"procprof@{VERSION}",
        "shared": {
            "frames": [
                {"name": names[f], "file": functions[f].module, "line": functions[f].line}
                for f in frames
            ]
        },
        "profiles": [
            {
                "type": "sampled",
                "name": title,
                "unit": "seconds",
                "startValue": 0,
                "endValue": sum(weights),
                "samples": samples,
                "weights": weights,
            }
        ],
    }
    return json.dumps(document, separators=(",", ":")).encode()


def folded_bytes(
    root: str, functions: Sequence[Function], names: Sequence[str], paths: Paths
) -> bytes:
    """One line for each path, with its self time in microseconds, under `root` if there is one."""
    frames = [
        _BREAKS_FOLDED.sub(" ", f"{name} ({function.module})" if function.module else name)
        for function, name in zip(functions, names, strict=True)
    ]
    top = [_BREAKS_FOLDED.sub(" ", root)] if root else []
    lines, owed_ns = [], 0
    for path, self_ns in paths:
        # What rounding takes from one line goes to the next, so that the sum stays right.
        microseconds, owed_ns = divmod(self_ns + owed_ns, 1000)
        if microseconds:
            lines.append(f"{';'.join(top + [frames[f] for f in path])} {microseconds}\n")
    return "".join(lines).encode()
