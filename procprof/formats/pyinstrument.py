"""Read a session that pyinstrument saved: JSON, with every sample's stack as strings."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from procprof.agent.measures import columns_of
from procprof.agent.names import module_of
from procprof.errors import DamagedFileError
from procprof.formats.packed_json import MALFORMED_JSON
from procprof.formats.stack_files import Paths
from procprof.profile.functions import BUILTIN_FILE, Function
from procprof.profile.measures import NANOSECONDS
from procprof.profile.model import Labels, Part, Profile
from procprof.profile.stacks import NO_PARENT, Stacks

MAX_SECONDS = 1e9
_START = re.compile(rb'\s*\{\s*"(frame_records"\s*:|start_time"\s*:[^{]*"sample_count")')


def looks_like_session(start: bytes) -> bool:
    return _START.match(start[:2048].removeprefix(b"\xef\xbb\xbf")) is not None


def profile_from_session(data: bytes) -> Profile:
    try:
        session = json.loads(data)
        if "root_frame" in session:
            raise DamagedFileError(
                "it is pyinstrument's JSON report, not its session. "
                "Save one with `pyinstrument -o FILE.pyisession`"
            )
        profile = _profile(session["frame_records"])
    except MALFORMED_JSON as error:
        raise DamagedFileError("it is a damaged pyinstrument session") from error
    if not profile.functions:
        raise DamagedFileError("it is empty: pyinstrument took no sample")
    return profile


def _profile(records: Any) -> Profile:
    places: dict[str, int] = {}
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    place_of_frame: dict[str, int] = {}
    rows: dict[tuple[int, int], int] = {}
    counts, times_ns, total = Counter[int](), Counter[int](), 0.0
    for stack, seconds in records:
        total += abs(seconds)
        if not (isinstance(stack, list) and math.isfinite(total) and total < MAX_SECONDS):
            raise ValueError
        row = NO_PARENT
        for frame in stack:
            if frame not in place_of_frame:
                identifier, *attributes = frame.split("\x01")
                if "\0<thread>\0" in identifier:
                    continue
                place_of_frame[frame] = places.setdefault(identifier, len(places))
                classes[identifier].update(a[1:] for a in attributes if a.startswith("c"))
            row = rows.setdefault((row, place_of_frame[frame]), len(rows))
        counts[row] += 1
        times_ns[row] += max(0, round(seconds * NANOSECONDS))

    parent, function = columns_of(("parent", "function"), rows).values()
    measures = {"count": counts, "wall": times_ns}
    stacks = Stacks(
        parent, function, {n: [own[r] for r in rows.values()] for n, own in measures.items()}
    )
    return Profile(
        engine="pyinstrument",
        functions=[_function(identifier, classes[identifier]) for identifier in places],
        parts=[Part(Labels(role="process"), stacks)],
        counts="samples",
        facts={"samples_taken": len(records)},
    )


def _function(identifier: str, classes: Counter[str]) -> Function:
    """pyinstrument knows the class of `self`, which may be a subclass of the method's own."""
    if "\0" not in identifier:
        return Function("pyinstrument", identifier, "<pyinstrument>", 0)
    name, file, line = identifier.split("\0")
    if file == "<built-in>":
        return Function("builtins", name, BUILTIN_FILE, 0)
    if not 0 <= int(line) < 2**31:
        raise ValueError
    if classes:
        name = f"{classes.most_common(1)[0][0]}.{name}"
    return Function(module_of(file), name, file, int(line))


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
