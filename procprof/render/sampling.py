"""What a sampled profile says about its own accuracy and cost."""

from collections.abc import Iterator, Sequence
from typing import Any

from procprof.analysis.sampling import Sampling, sampling_of
from procprof.analysis.views import View
from procprof.model.profile import NANOSECONDS
from procprof.render.words import UNKNOWN, count, percent, plural, seconds

HEADER = ("role", "taken", "missed", "in 100%", "margin", "sampler CPU s", "of a core")


def sampling_remarks(view: View) -> Iterator[str]:
    sampling = sampling_of(view.selected)
    if sampling is None:
        yield "This profile is sampled, so calls are unknown."
        return
    yield (
        f"From {plural(sampling.selected, 'sample')}, so calls are unknown and each share is "
        f"within {_margin(sampling)} points (95% confidence)."
    )


def sampling_warnings(view: View) -> Iterator[str]:
    sampling = sampling_of(view.selected)
    if sampling and sampling.too_few:
        yield (
            f"Too few samples of the {view.role} to trust ({count(sampling.selected)}). "
            "Record for longer, or with a higher --rate."
        )


def sampling_rows(views: Sequence[View]) -> list[list[str]]:
    return [
        [
            view.role,
            count(sampling.taken),
            count(sampling.missed),
            count(sampling.selected),
            _margin(sampling),
            UNKNOWN if sampling.own_cpu_ns is None else seconds(sampling.own_cpu_ns),
            UNKNOWN if sampling.own_share is None else percent(sampling.own_share, 1),
        ]
        for view in views
        if (sampling := sampling_of(view.selected))
    ]


def sampling_data(view: View) -> dict[str, Any] | None:
    sampling = sampling_of(view.selected)
    if sampling is None:
        return None
    own_cpu_ns = sampling.own_cpu_ns
    return {
        "taken": sampling.taken,
        "missed": sampling.missed,
        "selected": sampling.selected,
        "margin": sampling.margin,
        "sampler_cpu_seconds": None if own_cpu_ns is None else own_cpu_ns / NANOSECONDS,
    }


def _margin(sampling: Sampling) -> str:
    return f"±{100 * sampling.margin:.1f}"
