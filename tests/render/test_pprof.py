"""The pprof export, as Google's own pprof reads it."""

import re
import shutil
import subprocess

import pytest
from pytest import approx

import procprof
from tests.support.builders import HOSTILE_NAMES, profile, write_capture
from tests.support.commands import procprof as run

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="pprof comes with Go")


def pprof(file, *options):
    command = ["go", "tool", "pprof", "-nodefraction=0", *options, file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def flat_and_total(file, *options):
    rows = re.findall(
        r"^ *([\d.]+)\S* +\S+% +\S+% +([\d.]+)\S* +\S+% +(.+)$", pprof(file, "-top", *options), re.M
    )
    return {name: (float(flat), float(total)) for flat, total, name in rows}


@pytest.mark.parametrize("whole", [False, True], ids=["pairs", "stacks"])
def test_times_calls_and_labels_are_the_profiles(tmp_path, whole):
    parts = {
        ("loop", ""): {"serve;send": (2, 7), f"serve;{HOSTILE_NAMES[4]}": 1},
        ("task", "load"): {"run;send": (4, 30)},
    }
    capture = write_capture(tmp_path / "c", {"w": profile(parts, "worker", whole=whole)})
    file = procprof.load(capture).export(tmp_path / "w.pprof")
    times = flat_and_total(file, "-unit=s")
    assert times == {"job.send": (6, 6), "job.run": (0, 4), "job.serve": (0, 3), "job.计算": (1, 1)}
    assert flat_and_total(file, "-sample_index=calls")["job.send"][0] == 37
    assert flat_and_total(file, "-unit=s", "-tagfocus=prefix=load")["job.send"] == (4, 4)
    assert ("estimates" in pprof(file, "-comments")) == (not whole)


@pytest.mark.parametrize("engine", ["cprofile", "sample"])
def test_the_samples_bring_their_states_spans_and_lines(tmp_path, engine):
    job = tmp_path / "job.py"
    job.write_text(
        "import time\ndef nap():\n    time.sleep(0.5)\nimport dask\ndask.delayed(nap)().compute()"
    )
    run("run", "--engine", engine, "-o", tmp_path / "c", job)
    capture = procprof.load(tmp_path / "c")
    file = capture.export(tmp_path / "c.pb.gz")
    asleep = capture.top(state="sleep", focus="nap").to_dict()["seconds"]
    options = "-unit=ms", "-sample_index=sampled_wall", "-tagfocus=state=sleep", "-lines"
    (line,) = (own for name, own in flat_and_total(file, *options).items() if "job.py:3" in name)
    assert line[1] == approx(1000 * asleep, abs=1)
    assert asleep > 0.3
