"""Write whole stacks as a session that `pyinstrument --load` and its renderers accept."""

import json
from collections.abc import Sequence

from procprof.formats.stack_files import Paths
from procprof.model.profile import NANOSECONDS, Function

NOMINAL_INTERVAL = 0.001


def session_bytes(
    title: str,
    functions: Sequence[Function],
    names: Sequence[str],
    paths: Paths,
    *,
    started: float,
    samples: int,
    cpu_seconds: float,
) -> bytes:
    """All paths hang from one root, so that merged workers show as one tree.

    pyinstrument collapses the frames of installed libraries, which would be all of Dask. Files
    are named after their modules and no prefix is declared, so every frame stays open.
    """
    frames = [
        _identifier(name, function.module.strip("<>").replace(".", "/") or "-", function.line)
        for function, name in zip(functions, names, strict=True)
    ]
    root = _identifier(title, "procprof", 0)
    records = [([root, *(frames[f] for f in path)], ns / NANOSECONDS) for path, ns in paths]
    seconds = sum(time for _, time in records)
    session = {
        "frame_records": records,
        "start_time": started,
        "duration": seconds,
        "min_interval": NOMINAL_INTERVAL,
        "max_interval": NOMINAL_INTERVAL,
        "sample_count": samples,
        "start_call_stack": [],
        "target_description": title,
        "cpu_time": cpu_seconds,
        "sys_path": [],
        "sys_prefixes": [],
    }
    return json.dumps(session).encode()


def _identifier(name: str, place: str, line: int) -> str:
    fields = (name, place, str(line))
    return "\0".join(field.replace("\0", " ").replace("\1", " ") for field in fields)
