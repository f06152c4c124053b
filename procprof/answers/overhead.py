"""What an engine that counts calls added to the time that it measured."""

from collections.abc import Sequence

from procprof.query.view import View
from procprof.words import duration

ENOUGH_CALLS = 1000
USUAL_OVERHEAD_NS, MOST_OVERHEAD_NS = 300, 1000
NOTABLE_SHARE = 0.05


def overhead_per_call(view: View) -> float:
    """As the engine measured it, or else twice the self time of the cheapest frequent call."""
    facts = view.profile.facts
    if not view.counted:
        return 0
    if facts.get("overhead_calls"):
        return facts.get("overhead_ns", 0) / facts["overhead_calls"]
    costs = [
        2 * cost.self_ns / cost.calls
        for cost in view.graph.nodes.values()
        if cost.calls >= ENOUGH_CALLS and cost.self_ns
    ]
    return min(*costs, MOST_OVERHEAD_NS) if len(costs) >= 5 else USUAL_OVERHEAD_NS


def overhead_ns(view: View) -> float:
    calls = sum(cost.calls for cost in view.graph.nodes.values())
    return min(calls * overhead_per_call(view), view.whole_ns)


def cost_remarks(roles: Sequence[View]) -> list[str]:
    """Of cProfile alone, for which there are cheaper engines."""
    profiled = [view for view in roles if view.profile.engine == "cprofile" and view.whole_ns]
    costs = [
        f"{duration(overhead_ns(view))} of the {view.role}'s {duration(view.whole_ns)}"
        for view in profiled
        if overhead_ns(view) > NOTABLE_SHARE * view.whole_ns
    ]
    if not costs:
        return [f"cProfile itself took under {NOTABLE_SHARE:.0%} of busy time."] * bool(profiled)
    can_trace = all(view.profile.facts.get("native", 0) >= len(view.processes) for view in profiled)
    cheaper = (
        "--engine trace counts calls too, for far less"
        if can_trace
        else "--engine sample costs far less"
    )
    return [f"cProfile itself took roughly {', '.join(costs)}. Here {cheaper}."]
