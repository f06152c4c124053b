"""How far a sampled profile can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from procprof.profile.measures import NANOSECONDS
from procprof.profile.samples import ENGINE
from procprof.query.view import View
from procprof.words import count, plural

ENOUGH_SAMPLES = 100
Z_95 = 1.96


@dataclass(frozen=True)
class Sampling:
    """`selected` samples stand behind 100%. The rest are the engine's figures, where it has them.

    `own_share` is the part of one core that the sampler used, on average over the processes.
    """

    selected: int
    taken: int
    missed: int | None
    own_cpu_ns: float | None
    own_share: float | None

    @property
    def margin(self) -> float:
        """At 95% confidence, for a share of one half, at which it is widest."""
        return min(1.0, Z_95 * 0.5 / math.sqrt(self.selected)) if self.selected else 1.0


def sampling_of(view: View) -> Sampling | None:
    facts = {name: n for name, n in view.profile.facts.items() if n == 0 or 1 <= n < 2**63}
    if view.profile.counts != "samples" or not facts.get("samples_taken"):
        return None
    taken, missed = facts["samples_taken"], facts.get("samples_missed")
    window_ns, own_cpu_ns = facts.get("sampled_ns"), facts.get("sampler_cpu_ns")
    per_ns = (taken + (missed or 0)) / window_ns if window_ns else 1.0
    samples = sum(part.calls.samples(per_ns) for part in view.parts)
    return Sampling(
        selected=round(samples),
        taken=round(taken),
        missed=None if missed is None else round(missed),
        own_cpu_ns=own_cpu_ns,
        own_share=own_cpu_ns / window_ns if own_cpu_ns and window_ns else None,
    )


def sampling_remarks(view: View) -> Iterator[str]:
    sampling = sampling_of(view)
    if sampling is None or not sampling.selected:
        yield "This profile is sampled, so calls are unknown."
        return
    yield (
        f"From {plural(sampling.selected, 'sample')}, so calls are unknown and each share is "
        f"within {margin_text(sampling)} points (95% confidence)."
    )


def sampling_warnings(view: View) -> Iterator[str]:
    sampling = sampling_of(view)
    if sampling and sampling.selected < ENOUGH_SAMPLES:
        yield (
            f"Too few samples of the {view.role} to trust ({count(sampling.selected)}). "
            + (
                "Select more, or record for longer."
                if view.profile.engine == ENGINE
                else "Record for longer, or with a higher --rate."
            )
        )


def sampling_data(view: View) -> dict[str, Any] | None:
    sampling = sampling_of(view)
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


def margin_text(sampling: Sampling) -> str:
    return f"±{100 * sampling.margin:.1f}"
