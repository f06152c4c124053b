import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import procprof
from procprof.answers.steps import levels_of
from procprof.store.manifest import manifest_from_bytes, manifest_to_bytes
from tests.support.builders import HOSTILE_NAMES, write_one
from tests.support.commands import procprof as command
from tests.support.commands import procprof_json, refusal

DAY = 86_400
CALLS = [1000, 1004, 998, 1001, 1200, 1203, 1197, 1201]


def write_night(path, day, calls, commit):
    versions = {"distributed": "2026.1.0", "distributed_commit": commit}
    write_one(path, {"f": (1, calls)}, details={"scheduler": {"versions": versions}})
    file = path / "manifest.json"
    dated = replace(
        manifest_from_bytes(file.read_bytes()), started=day * DAY, stopped=day * DAY + 9
    )
    file.write_bytes(manifest_to_bytes(dated))


@pytest.fixture
def nights(tmp_path):
    """Their names sort against their dates."""
    for day, calls in enumerate(CALLS):
        write_night(tmp_path / f"night-{9 - day}", day + 1, calls, f"{day}abcdef")
    return tmp_path


def noisy(draw, levels):
    return [level * draw.lognormvariate(0, 0.05) for level in levels]


def test_noise_is_seldom_a_step_and_a_clear_step_is_found_where_it_is():
    draw = random.Random(2)
    assert sum(len(levels_of(noisy(draw, [1] * 20))) > 1 for _ in range(100)) <= 4
    found = [levels_of(noisy(draw, [1] * 12 + [1.5] * 8)) for _ in range(100)]
    assert sum([level.first for level in levels] == [0, 12] for levels in found) >= 95


def test_one_odd_run_is_no_step_until_it_is_the_last():
    steady = [100, 101, 99, 100, 101, 99]
    assert len(levels_of([*steady, 300, *steady])) == 1
    assert levels_of([*steady, 300])[-1] == (6, 1, 300)


@given(st.lists(st.floats(0, 1e12, allow_subnormal=False), min_size=1, max_size=30))
def test_levels_cover_every_run_once(figures):
    levels = levels_of(figures)
    runs = [run for level in levels for run in range(level.first, level.first + level.runs)]
    assert runs == list(range(len(figures)))


def test_captures_go_by_date_and_a_step_names_its_commits(nights):
    history = procprof.load(nights).history(metric="calls")
    data = history.to_dict()
    assert [capture["value"] for capture in data["captures"]] == CALLS
    (step,) = data["steps"]
    assert (step["name"], step["change"]) == ("night-5", approx(0.2, abs=0.001))
    text = " ".join(str(history).split())
    assert "distributed went from 3abcdef to 4abcdef" in text
    assert "1970-01-06" in text


def test_the_suggested_diff_shows_the_step(nights):
    suggestion = command("history", ".", "--metric", "calls", cwd=nights).stdout.split("See:")[1]
    assert procprof_json(*suggestion.split()[1:], cwd=nights)["change"] == approx(0.2, abs=0.01)


def test_the_picture_has_dates_commits_and_the_step_and_keeps_text_as_text(nights):
    write_night(nights / "last", 20, 1200, HOSTILE_NAMES[0])
    command("history", nights, "--metric", "calls", "-o", nights / "history.svg")
    texts = [e.text for e in ElementTree.parse(nights / "history.svg").findall(".//{*}text")]
    assert {"1970-01-06", "4abcdef", "+19.9%", "</script>"} <= set(texts)


def test_a_damaged_capture_costs_only_itself(nights):
    (nights / "night-3" / "manifest.json").write_text("{")
    data = procprof_json("history", nights)
    assert len(data["captures"]) == 7
    assert data["warnings"][0].startswith("Left out night-3")
    assert "night-3" in refusal("history", nights, "--strict", status=3)


def test_a_figure_that_no_capture_has_is_refused(nights):
    assert "Choose another --metric" in refusal("history", nights, "--metric", "peak-memory")
    assert "Leave out --focus" in refusal("history", nights, "--metric", "run-time", "--focus", "f")
