import re

import pytest
from pytest import approx

import procprof
from procprof.errors import CheckFailedError
from tests.support.builders import (
    by_name,
    figures,
    profile,
    sampled,
    write_capture,
    write_one,
    write_pstats,
)

BEFORE = {"main;slow@@10": 5, "main;same@@20": (1, 10), "main;old@@30": 2}
AFTER = {"main;slow@@10": 1, "main;same@@20": (1, 9000), "main;fresh@@30": 3}


@pytest.fixture
def runs(tmp_path):
    before = write_capture(tmp_path / "before", {"s": profile(BEFORE)}, tasks=100)
    after = write_capture(tmp_path / "after", {"s": profile(AFTER, shift=7)}, tasks=50, seconds=5)
    return procprof.load(before), procprof.load(after)


def test_functions_match_across_paths_and_lines_with_the_largest_change_first(runs):
    diff = runs[0].diff(runs[1])
    statuses = list(figures(diff, "status").items())
    assert statuses[:3] == [("slow", "changed"), ("fresh", "new"), ("old", "vanished")]
    assert len(statuses) == 5
    slow = by_name(diff)["slow"]
    assert (slow["self_seconds_before"], slow["self_seconds_after"], slow["noise"]) == (5, 1, None)
    assert next(iter(by_name(runs[0].diff(runs[1], sort="calls")))) == "same"


def test_runs_of_different_size_compare_per_task_or_second(runs):
    before, after = runs
    assert "--per task" in before.diff(after).warnings[0]
    for per, expected in (("task", (0.01, 0.02)), ("second", (0.1, 0.2))):
        same = by_name(before.diff(after, per=per))["same"]
        assert (same["self_seconds_before"], same["self_seconds_after"]) == approx(expected)


def test_a_focus_that_only_one_side_has_is_a_change_from_nothing(runs):
    data = runs[0].diff(runs[1], focus="fresh").to_dict()
    assert (data["seconds_before"], data["seconds_after"]) == (0, 3)


def test_more_is_red_and_less_is_blue(runs):
    dot = runs[0].diff(runs[1]).graph().to_dot()
    fills = {
        name: bytes.fromhex(colour)
        for name, colour in re.findall(r'tooltip="(\w+): [^"]*", fillcolor="#(\w+)"', dot)
    }
    assert fills["fresh"][0] > fills["fresh"][2] + 50
    assert fills["slow"][2] > fills["slow"][0] + 50


def test_a_function_is_followed_to_another_class_or_module(tmp_path):
    before = {"distributed.worker::Worker.ensure": 1, "distributed.a::A.__hash__": 1}
    after = {"distributed.machine::State.ensure": 2, "distributed.a::B.__hash__": 1}
    diff = procprof.load(write_one(tmp_path / "a", before)).diff(write_one(tmp_path / "b", after))
    expected = {"State.ensure": "changed", "A.__hash__": "vanished", "B.__hash__": "new"}
    assert figures(diff, "status") == expected


def test_a_plain_file_compares_with_a_capture(tmp_path):
    plain = procprof.load(write_pstats(tmp_path / "scheduler.prof", {"f@@3": 1, "f@@9": 2}))
    capture = write_one(tmp_path / "capture", {"A.f@@5": 1, "B.f@@11": 5})
    assert figures(plain.diff(capture), "self_seconds_before") == {"A.f": 1, "B.f": 2}
    with pytest.raises(procprof.ProcprofError, match="does not record how many tasks"):
        plain.diff(capture, per="task")


def test_a_change_within_the_spread_of_several_runs_is_noise(tmp_path):
    times = [(1.0, 5.0), (2.0, 5.1), (1.5, 4.9), (1.9, 3.0), (1.2, 3.1), (2.1, 2.9)]
    paths = [
        write_one(tmp_path / str(n), {"jumpy": a, "fixed": b}) for n, (a, b) in enumerate(times)
    ]
    diff = procprof.load(paths[0]).diff(paths[3:], before=paths[1:3])
    assert figures(diff, "noise") == {"fixed": False, "jumpy": True}
    assert figures(diff, "self_seconds_spread") == approx({"fixed": 0.2, "jumpy": 1})


def test_the_limit_is_on_the_selections_busy_time(runs):
    before, after = runs
    before.diff(after).fail_above(0)
    after.diff(before).fail_above(61)
    after.diff(before, focus="same").fail_above(0)
    with pytest.raises(CheckFailedError, match=r"\+60.0%"):
        after.diff(before).fail_above(59)


def test_unlike_runs_are_warned_of(tmp_path):
    before = write_capture(tmp_path / "a", {"w": profile({"f": 1}, "worker")})
    two = {name: sampled({"f": 1}, "worker") for name in ("w1", "w2")}
    after = write_capture(
        tmp_path / "b", two, settings={"distributed.scheduler.work-stealing": "False"}
    )
    warnings = " ".join(procprof.load(before).diff(after).warnings)
    assert "cprofile before, sample after" in warnings
    assert "Worker counts differ: 1 before, 2 after" in warnings
    assert "work-stealing" in warnings


def test_wall_time_is_not_compared_with_cpu_time(tmp_path):
    cpu = write_capture(tmp_path / "cpu", {"s": profile({"f": 1}, clocks=("cpu",))})
    with pytest.raises(procprof.ProcprofError, match="cannot be compared"):
        procprof.load(write_one(tmp_path / "wall", {"f": 1})).diff(cpu)


def test_a_cost_that_is_gone_in_every_run_is_not_noise_however_it_varied(tmp_path):
    paths = [write_one(tmp_path / str(n), {"f": s}) for n, s in enumerate([1, 2, 9, 0.1, 0.2])]
    diff = procprof.load(paths[0]).diff(paths[3:], before=paths[1:3])
    assert figures(diff, "noise") == {"f": False}
