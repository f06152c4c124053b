"""A capture of every released format opens, whole. The fixtures are never recorded again."""

import zipfile
from pathlib import Path

import pytest

import procprof
from procprof.store.manifest import FORMAT

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*.zip"))


def test_every_format_has_a_fixture():
    assert {int(path.stem.split("-")[1]) for path in FIXTURES} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_it_opens_whole(fixture, tmp_path):
    """Each is of three tasks that call `leaf` 300 times, on one worker."""
    zipfile.ZipFile(fixture).extractall(tmp_path)
    capture = procprof.load(tmp_path)
    capture.require_complete()
    info = capture.info().to_dict()
    assert [process["role"] for process in info["processes"]] == ["scheduler", "worker", "client"]
    assert info["tasks"] == len(capture.tasks) == 3
    assert info["cpu_seconds"] > 0
    assert capture.resources
    assert capture.metrics
    for selectors in ({"role": "worker"}, {"process": "representative"}):
        functions = capture.top(prefix="left", limit=0, **selectors).to_dict()["functions"]
        assert {function["name"]: function["calls"] for function in functions}["leaf"] == 900
    assert "_transition" in capture.graph(focus="transitions").to_dot()
