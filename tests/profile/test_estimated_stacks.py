"""Stacks that are worked out from pairs, against the true stacks that gave the pairs."""

from collections import Counter
from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from procprof.answers.flame import REST, flame
from procprof.query.selection import Selection
from tests.support.builders import profile, view

PATHS = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=10).map(";".join)
FUSED = {
    "run;call;subgraph;order": 0.01,
    "run;call;subgraph;execute;call;denoise": 8,
    "run;call;subgraph;execute;call;load": 1,
}


def estimated(paths):
    tree = flame(view(profile(paths), Selection()))
    return {";".join(tree.names[f] for f in path): ns / 1e9 for path, ns in tree.paths()}


def figures(paths):
    own, width, calls = Counter(), Counter(), set()
    for path, seconds in paths.items():
        names = path.split(";")
        own[names[-1]] += seconds
        width.update(dict.fromkeys(names, seconds))
        calls.update(pairwise(names))
    return own, width, calls


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.dictionaries(PATHS, st.integers(1, 1000), min_size=1, max_size=12))
@example(FUSED)
@example({"x;a;b;p": 1, "y;b;a;q": 50})
def test_no_function_is_too_wide_and_self_times_are_exact(paths):
    true_own, true_width, true_calls = figures(paths)
    own, width, calls = figures(estimated(paths))
    whole, gathered = sum(paths.values()), own.pop(REST.name, 0)
    assert gathered <= whole / 100
    assert sum(own.values()) + gathered == approx(whole)
    for name, total in true_width.items():
        assert width[name] <= total + 1e-4
        assert true_own[name] - gathered - 1e-4 <= own[name] <= true_own[name] + 1e-4
    assert {call for call in calls if REST.name not in call} <= true_calls


def test_time_that_enters_a_cycle_at_two_places_keeps_its_way_in():
    assert estimated({"x;a;b;p": 1, "y;b;a;q": 50}).keys() >= {"y;b;a;q"}
    _, width, _ = figures(estimated({"x;a;b;p": 1, "y;b;a;q": 50}))
    assert (width["x"], width["y"]) == approx((1, 50))


def test_a_function_keeps_the_self_time_that_it_had_under_each_caller():
    paths = {"main;a;f": 3, "main;b;f;g": 2, "main;b;f": 1}
    assert estimated(paths) == approx(paths)
