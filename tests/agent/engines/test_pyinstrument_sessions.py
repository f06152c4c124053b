"""Sessions that pyinstrument saved are read like any other profile."""

import contextlib
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyinstrument.session import Session

from procprof.errors import DamagedFileError
from procprof.store.profile_files import profiles_from_file
from tests.support.commands import procprof_json, refusal

SCRIPT = """
import time
class Oven:
    def bake(self):
        end = time.perf_counter() + 0.2
        while time.perf_counter() < end: pass
def rest(): time.sleep(0.1)
Oven().bake()
rest()
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("session")
    (folder / "job.py").write_text(SCRIPT)
    for name in ("job.pyisession", "report.json"):
        command = [sys.executable, "-m", "pyinstrument", "-o", name, "job.py"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "job.pyisession"


def test_times_equal_pyinstruments_own_and_calls_are_unknown(saved):
    records = Session.load(saved).frame_records
    baking = sum(time for stack, time in records if any(f.startswith("bake\0") for f in stack))
    table = procprof_json("top", saved, "--idle", "--limit", 0)
    assert table["seconds"] == pytest.approx(sum(time for _, time in records), abs=1e-5)
    (bake,) = (row for row in table["functions"] if row["name"] == "Oven.bake")
    assert bake["total_seconds"] == pytest.approx(baking, abs=1e-5)
    assert (bake["module"], bake["calls"]) == ("job", None)
    assert procprof_json("top", saved)["idle_seconds"] > 0.09


def test_a_report_or_a_cut_session_is_refused_with_the_reason(saved, tmp_path):
    assert "not its session" in refusal("top", saved.with_name("report.json"))
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-50])
    assert "damaged pyinstrument session" in refusal("top", tmp_path / "cut")


frames = st.text("a1\0\x01c-", max_size=8) | st.sampled_from(["f\0a.py\x001", "[await]"])
junk = st.recursive(st.none() | st.floats() | st.integers() | frames, st.lists, max_leaves=12)


@given(junk | st.lists(st.tuples(st.lists(frames, max_size=3), st.floats() | st.integers())))
def test_any_records_are_read_or_refused(records):
    with contextlib.suppress(DamagedFileError):
        (file,), _ = profiles_from_file("x", json.dumps({"frame_records": records}).encode())
        profile = file.profile
        assert min(profile.parts[0].calls.column("wall")) >= 0
        assert max(profile.parts[0].calls.function) < len(profile.functions)
