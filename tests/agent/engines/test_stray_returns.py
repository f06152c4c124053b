"""A row is calls, primitive calls, self time and total time."""

from copy import deepcopy

from procprof.agent.engines.stray_returns import mend_totals


def test_totals_that_stopped_growing_are_rebuilt_from_the_leaves_up():
    totals = {"main": [1, 1, 5, 9], "wait": [4, 1, 8, 3], "leaf": [4, 1, 40, 10]}
    edges = {("main", "wait"): [4, 1, 8, 3], ("wait", "leaf"): [4, 1, 40, 10]}
    mend_totals(totals, edges)
    assert totals == {"main": [1, 1, 5, 53], "wait": [4, 4, 8, 48], "leaf": [4, 4, 40, 40]}
    assert edges == {("main", "wait"): [4, 4, 8, 48], ("wait", "leaf"): [4, 4, 40, 40]}


def test_missing_time_is_shared_by_the_calls_that_were_missed():
    totals = {"a": [1, 1, 0, 0], "b": [1, 1, 0, 0], "leaf": [6, 2, 60, 20]}
    edges = {("a", "leaf"): [4, 1, 40, 10], ("b", "leaf"): [2, 1, 20, 10]}
    mend_totals(totals, edges)
    assert (totals["a"][3], totals["b"][3]) == (40, 20)


def test_real_recursion_is_left_alone():
    totals = {"main": [1, 1, 1, 31], "even": [2, 1, 20, 30], "odd": [1, 1, 10, 20]}
    edges = {
        ("main", "even"): [1, 1, 10, 30],
        ("even", "odd"): [1, 1, 10, 20],
        ("odd", "even"): [1, 1, 10, 10],
    }
    before = deepcopy((totals, edges))
    mend_totals(totals, edges)
    assert (totals, edges) == before


def test_a_recursive_function_closed_in_place_of_the_root_loses_the_roots_time():
    totals = {"main": [1, 1, 900, 1000], "walk": [2, 1, 100, 1000]}
    edges = {("main", "walk"): [1, 1, 50, 100], ("walk", "walk"): [1, 1, 50, 50]}
    mend_totals(totals, edges)
    assert totals["walk"] == [2, 1, 100, 100]
