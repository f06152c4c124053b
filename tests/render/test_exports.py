import csv
import json
import pstats
import shutil
import subprocess
import tarfile

import gprof2dot
import pytest
from pytest import approx

import procprof
from procprof.answers.flame import MAX_PATHS
from tests.support.builders import HOSTILE_NAMES, POLL, write_one, write_pstats

JOB = {"main;a;leaf": (1, 7), "main;b;leaf": (2, 3), "main;b": 0.5, f"main;{POLL}": 9}


@pytest.fixture
def capture(tmp_path):
    return procprof.load(write_one(tmp_path / "capture", JOB))


def test_pstats_reads_a_selection(capture, tmp_path):
    stats = pstats.Stats(str(capture.export(tmp_path / "b.pstat", focus="b")))
    assert stats.total_tt == 2.5
    assert {key[2]: row[:4] for key, row in stats.stats.items()} == {
        "b": (1, 1, 0.5, 2.5),
        "leaf": (3, 3, 2, 2),
    }


@pytest.mark.parametrize("whole", [False, True], ids=["pairs", "stacks"])
def test_gprof2dot_reads_folded_stacks_which_say_if_they_are_estimates(tmp_path, whole):
    path = procprof.load(write_one(tmp_path, JOB, whole=whole)).export(
        tmp_path / "x", format="folded"
    )
    with path.open() as file:
        parsed = gprof2dot.CollapseParser(file).parse()
    assert parsed[gprof2dot.SAMPLES] == 3_500_000
    assert "main (job);b (job);leaf (job) 2000000" in path.read_text()
    assert ("estimated" in path.read_text()) == (not whole)


def test_speedscope_stacks_add_up(capture, tmp_path):
    document = json.loads(capture.export(tmp_path / "x.speedscope.json").read_text())
    (profile,), frames = document["profiles"], document["shared"]["frames"]
    stacks = [";".join(frames[frame]["name"] for frame in stack) for stack in profile["samples"]]
    weights = dict(zip(stacks, profile["weights"], strict=True))
    assert weights == {"main;a;leaf": 1, "main;b;leaf": 2, "main;b": 0.5}
    assert "estimated" in profile["name"]


@pytest.mark.skipif(not shutil.which("npm"), reason="speedscope's schema comes from npm")
def test_speedscopes_own_schema_accepts_the_export(capture, tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    command = ["npm", "pack", "speedscope@1.25.0", "--prefer-offline", "--fetch-retries=0"]
    if subprocess.run(command, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("npm cannot fetch speedscope")
    with tarfile.open(tmp_path / "speedscope-1.25.0.tgz") as package:
        schema = json.load(package.extractfile("package/dist/release/file-format-schema.json"))
    jsonschema.validate(
        json.loads(capture.export(tmp_path / "x.speedscope.json").read_text()), schema
    )


def test_estimated_stacks_are_bounded_where_paths_multiply(tmp_path):
    """Forty layers of two functions, each calling both of the next, make 2 ** 40 paths."""
    patterns = [(0, 0), (1, 1), (0, 1), (1, 0)]
    paths = {";".join(f"f{n}_{pattern[n % 2]}" for n in range(40)): 1 for pattern in patterns}
    lines = (
        procprof.load(write_one(tmp_path, paths))
        .export(tmp_path / "x.folded")
        .read_text()
        .splitlines()
    )
    assert len(lines) <= 2 * MAX_PATHS
    assert sum(int(line.split()[-1]) for line in lines) == approx(4e6, rel=1e-4)


def test_csv_has_no_live_formula(tmp_path):
    path = procprof.load(write_one(tmp_path, dict.fromkeys(HOSTILE_NAMES, 2))).export(
        tmp_path / "x.csv"
    )
    with path.open(newline="", encoding="utf-8") as file:
        rows = {row["name"]: row["self_seconds"] for row in csv.DictReader(file)}
    assert rows["'=SUM(A1:A9)"] == rows[HOSTILE_NAMES[0]] == rows["计算"] == "2.0"


def test_an_export_does_not_overwrite_what_it_reads(capture, tmp_path):
    (tmp_path / "heap").mkdir()
    file = write_pstats(tmp_path / "heap" / "a.pstat", JOB)
    cases = [(file, file), (file.parent, file), (capture.path, capture.path / "manifest.json")]
    for source, target in cases:
        before = target.read_bytes()
        with pytest.raises(procprof.ProcprofError, match="part of what is being read"):
            procprof.load(source).export(target, format="pstats")
        assert target.read_bytes() == before
