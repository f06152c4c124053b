"""Formats that procprof knows, and does not read: each one's sign, name, and what to do instead."""

import re

_WITH_PY_SPY = "Record again with `py-spy record --format speedscope`"
_ORIGINAL = "Give the capture or profile that it was made from"
_RECORD = "Record the job with `procprof run`"
KNOWN = (
    (
        rb"\d function calls|ncalls +tottime",
        "the text that print_stats prints, not a profile",
        "Save a real one with `python -m cProfile -o FILE` or `Profile.dump_stats(FILE)`",
    ),
    (rb"\A\s*<(\?xml|!DOCTYPE svg|svg)", "an SVG picture, such as a flame graph", _WITH_PY_SPY),
    (rb"\A\x89PNG", "a PNG picture", _ORIGINAL),
    (rb"Dask Performance Report|(?i:bokeh)", "a page of Dask's own profiler", _RECORD),
    (rb"(?i)\A\s*<(!doctype html|html)", "an HTML page", _ORIGINAL),
    (rb'"traceEvents"|\A\s*\[\s*\{.*"ph"\s*:', "a Chrome or Perfetto trace", _WITH_PY_SPY),
    (rb'"callFrame"', "a profile from Chrome or Node.js", "Open it in speedscope"),
    (rb'"stackwalk"|"preprocessedProfileVersion"', "a Firefox profile", "Open it in speedscope"),
    (rb'"elapsed_time_sec"|"alloc_samples"', "a profile from Scalene", _RECORD),
    (rb"\APERFILE2", "a recording of Linux perf", "Fold its stacks, as with inferno-collapse-perf"),
    (rb"\Amemray|\A\x04\x22\x4d\x18.*memray", "a recording of memray", "Open it with memray"),
    (rb"\AMOJ|\A# austin:", "a recording of Austin", "Convert it with austin2speedscope"),
    (rb"\A# callgrind format|(?m:^events: \w)", "a callgrind file", "Open it in KCachegrind"),
    (rb"line_profiler", "a profile from line_profiler", "Read it with `python -m line_profiler`"),
    (rb"(?m)\AProcess \d+: .*^Thread ", "the text of `py-spy dump`", _WITH_PY_SPY),
    (rb"\A\s*digraph\b", "a call graph in DOT", _ORIGINAL),
    # Its first field is a sample's type, or as Go writes it the time.
    (rb"\A(\n\x04\x08.\x10.|H[\x80-\xff]{8})", "a pprof profile", "Open it with `go tool pprof`"),
)


def known_as(start: bytes) -> str:
    """Such as `it is a PNG picture. Give ...`, or nothing. `start` has no zero bytes."""
    found = (f"it is {name}. {advice}" for sign, name, advice in KNOWN if _has(sign, start))
    return next(found, "")


def _has(sign: bytes, start: bytes) -> bool:
    return re.search(sign, start, re.DOTALL) is not None
