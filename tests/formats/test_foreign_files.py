"""Other tools' pstats files, and captures that have lost files."""

import marshal
import shutil

import pytest
from pytest import approx

import procprof
from procprof.formats.pstats import pstats_bytes
from procprof.store import layout
from tests.support.builders import figures, profile, write_capture


def load(path, table):
    path.write_bytes(marshal.dumps(table))
    return procprof.load(path)


def test_yappis_counts_and_builtins(tmp_path):
    main, fib = ("job.py", 1, "main"), ("job.py", 5, "fib")
    acquire = ("builtins", 0, "<method 'acquire' of '_thread.lock' objects>")
    table = {
        main: (1, 1, 0.0, 7.0, {}),
        fib: (15, 1, 1.0, 1.0, {main: (1, 1, 0.1, 1.0), fib: (14, 0, 0.9, 0.9)}),
        acquire: (1, 1, 2.0, 2.0, {main: (1, 1, 2.0, 2.0)}),
        ("time", 0, "sleep"): (1, 1, 4.0, 4.0, {main: (1, 1, 4.0, 4.0)}),
    }
    source = load(tmp_path / "p", table)
    calls = figures(source.top(idle=True), "calls")
    assert calls == {"main": 1, "fib": 15, "lock.acquire": 1, "time.sleep": 1}
    assert source.top().to_dict()["idle_seconds"] == 6


@pytest.mark.parametrize(("total", "doubted"), [(0.5, True), (3.0, False)])
def test_more_self_time_than_total_time_is_warned_of(tmp_path, total, doubted):
    source = load(tmp_path / "p", {("job.py", 1, "spin"): (2, 9, 3.0, total, {})})
    warnings = source.top().to_dict()["warnings"]
    assert any("cannot be trusted: spin" in warning for warning in warnings) == doubted


def test_a_sample_counts_once_however_many_lines_of_a_cycle_it_holds(tmp_path):
    stacks = {
        (("main", 1), ("fib", 11), ("fib", 12), ("fib", 10)): 200,
        (("main", 2), ("even", 21), ("odd", 31), ("even", 22), ("odd", 32)): 300,
        (("main", 3), ("other", 40)): 100,
        (("main", 3), ("other", 41)): 400,
    }
    table = {("__sampled__",): True}
    for stack, samples in stacks.items():
        keys = [("job.py", line, name) for name, line in stack]
        for caller, key in zip([None, *keys], keys, strict=False):
            own, under, _, _, callers = table.get(key, (0, 0, 0, 0, {}))
            own, under = own + samples * (key == keys[-1]), under + samples
            if caller:
                callers[caller] = callers.get(caller, 0) + samples
            table[key] = (own, under, own / 1000, under / 1000, callers)
    totals = figures(load(tmp_path / "p", table).top(), "total_seconds")
    assert totals == approx({"main": 1, "fib": 0.2, "even": 0.3, "odd": 0.3, "other": 0.5})


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("lost", ["manifest.json", "*.json*", "processes/*"])
def test_a_capture_without_its_manifest_counts_once(tmp_path, lost, zipped):
    own = profile({"work": (2, 5)}, "worker")
    path = write_capture(tmp_path / "capture", {"a": own, "b": own})
    for key in "ab":
        (path / layout.process_pstats(key)).write_bytes(pstats_bytes(own))
    (path / layout.role_pstats("worker")).write_bytes(pstats_bytes(profile({"work": (4, 10)})))
    for file in {path / layout.MANIFEST, *path.rglob(lost)}:
        file.unlink()
    if zipped:
        path = shutil.make_archive(tmp_path / "z", "zip", tmp_path, "capture")
    roles = procprof.load(path).info().to_dict()["roles"]
    assert [(role["seconds"], role["calls"]) for role in roles] == [(4, 10)]
