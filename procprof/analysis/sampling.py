"""How far a sampled profile can be trusted."""

import math
from dataclasses import dataclass

from procprof.analysis.selecting import Selected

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

    @property
    def too_few(self) -> bool:
        return self.selected < ENOUGH_SAMPLES


def sampling_of(selected: Selected) -> Sampling | None:
    facts = {name: n for name, n in selected.profile.facts.items() if n == 0 or 1 <= n < 2**63}
    if selected.profile.counts != "samples" or not facts.get("samples_taken"):
        return None
    taken, missed = facts["samples_taken"], facts.get("samples_missed")
    window_ns, own_cpu_ns = facts.get("sampled_ns"), facts.get("sampler_cpu_ns")
    samples = 0.0
    for stacks in filter(None, (piece.stacks for piece in selected.pieces)):
        # The samples that found a thread waiting count only as far as their time does.
        per_ns = (taken + (missed or 0)) / window_ns if window_ns else 1.0
        rows = zip(stacks.count, stacks.wall_ns, strict=True)
        samples += sum(min(count, ns * per_ns) for count, ns in rows)
    return Sampling(
        selected=round(samples),
        taken=round(taken),
        missed=None if missed is None else round(missed),
        own_cpu_ns=own_cpu_ns,
        own_share=own_cpu_ns / window_ns if own_cpu_ns and window_ns else None,
    )
