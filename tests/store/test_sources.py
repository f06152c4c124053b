import gzip
import os
import pstats
import shutil
from profile import Profile as PurePythonProfile

import pytest
from pytest import approx

import procprof
from procprof.agent.names import module_of
from tests.support.builders import (
    by_name,
    figures,
    profile,
    write_capture,
    write_one,
    write_pstats,
    write_real_pstats,
)
from tests.support.commands import SAMPLES, needs_samples


def everything(*sources, **selectors):
    return procprof.load(*sources).top(idle=True, limit=0, **selectors).to_dict()


def test_a_real_pstats_file_gives_what_pstats_gives(tmp_path):
    path = write_real_pstats(tmp_path / "any.ending")
    top, stats = everything(path), pstats.Stats(str(path))
    assert top["seconds"] == approx(stats.total_tt, abs=1e-7)
    assert sum(entry["calls"] for entry in top["functions"]) == stats.total_calls
    assert figures(procprof.load(path).callers("leaf"), "calls", "callers") == {
        "even": 30,
        "odd": 30,
    }


def test_the_profile_modules_code_object_is_stepped_over(tmp_path):
    recorder = PurePythonProfile()
    code = compile("for _ in [1, 2]: (lambda: ({1.5, 2j}, 10**30, b'x'[1:2]))()", "job.py", "exec")
    recorder.runctx(code, {}, {})
    recorder.dump_stats(tmp_path / "p")
    assert by_name(everything(tmp_path / "p"))["<lambda>"]["calls"] == 2


def test_a_heap_of_files_reads_alike_loose_in_a_directory_and_zipped(tmp_path):
    heap = tmp_path / "heap" / "my profiles"
    heap.mkdir(parents=True)
    data = write_real_pstats(heap / "prof_9.pstat").read_bytes()
    (heap / "prof_10.PSTAT.gz").write_bytes(gzip.compress(data))
    (heap / "no ending").write_bytes(data)
    files = list(heap.iterdir())
    (heap / "manifest.json").write_text('{"name": "an app"}')
    (heap / "._prof_9.pstat").write_bytes(b"\0\5")
    archive = shutil.make_archive(tmp_path / "heap", "zip", heap.parent)
    for sources in ([*files, files[0]], [heap.parent], [archive]):
        top = everything(*sources)
        assert (by_name(top)["leaf"]["calls"], top["warnings"]) == (180, [])
    assert list(by_name(procprof.load(archive).info(), "processes")) == [
        "no ending",
        "prof_9",
        "prof_10",
    ]


def test_a_role_comes_from_the_contents_before_the_name(tmp_path):
    write_pstats(tmp_path / "worker.pstat", {"distributed.scheduler::heartbeat_worker": 1})
    write_pstats(tmp_path / "Client-1.prof", {"main": 1})
    write_pstats(tmp_path / "imports.prof", {"distributed.scheduler::<module>": 1})
    roles = figures(procprof.load(tmp_path).info(), "role", "processes")
    assert roles == {"worker": "scheduler", "Client-1": "client", "imports": "process"}


@pytest.mark.parametrize(
    ("path", "module"),
    [
        ("/opt/env/lib/python3.11/site-packages/distributed/comm/tcp.py", "distributed.comm.tcp"),
        ("/usr/lib/python3.13t/asyncio/__init__.py", "asyncio"),
        ("C:\\Users\\Ann\\Miniconda3\\Lib\\json\\decoder.py", "json.decoder"),
        ("/home/ann/src/distributed/distributed/scheduler.py", "distributed.scheduler"),
        ("/home/dask/job.py", "job"),
        ("<frozen importlib._bootstrap>", "importlib._bootstrap"),
    ],
)
def test_a_path_gives_its_module_and_no_user_name(path, module):
    assert module_of(path) == module


def two_workers(path, **facts):
    workers = {f"w{n}": profile({"work": n}, "worker") for n in (1, 2)}
    return write_capture(path, workers | facts.pop("more", {}), **facts)


def test_a_partial_capture_names_what_is_missing_in_every_output(tmp_path):
    capture = procprof.load(two_workers(tmp_path, more={"w3": None}))
    outputs = [capture.top(), capture.info(), capture.hotspots(), capture.callers("work")]
    outputs += [
        capture.diff(capture),
        capture.graph().to_dot(),
        capture.diff(capture).graph().to_dot(),
    ]
    assert all("w3 is lost (killed)" in str(output) for output in outputs)
    assert "2 of 3 processes" in str(outputs[0])
    with pytest.raises(procprof.ProcprofError, match="w3 was lost"):
        capture.top(process="w3")


def test_a_running_capture_is_merged_from_the_files_that_can_be_read(tmp_path):
    more = {name: profile({"work": 9}, "worker") for name in ("cut", "absent")}
    two_workers(tmp_path, state="running", more=more)
    (tmp_path / "processes/cut.json.gz").write_bytes(b"\x1f\x8b")
    (tmp_path / "processes/absent.json.gz").unlink()
    top = everything(tmp_path)
    assert top["seconds"] == 3
    assert all(word in " ".join(top["warnings"]) for word in ("Incomplete", "cut.json", "absent"))


def test_a_capture_that_lost_everything_still_has_its_info(tmp_path):
    capture = procprof.load(write_capture(tmp_path, {"w": None}))
    assert figures(capture.info(), "status", "processes") == {"w": "lost"}
    with pytest.raises(procprof.ProcprofError, match="holds no profile"):
        capture.top()


def test_a_zipped_capture_keeps_its_totals_when_a_process_is_omitted(tmp_path):
    two_workers(tmp_path / "bundle" / "capture")
    (tmp_path / "bundle/capture/processes/w2.json.gz").unlink()
    (tmp_path / "bundle/report.html").write_text("")
    capture = procprof.load(shutil.make_archive(tmp_path / "b", "zip", tmp_path / "bundle"))
    assert capture.top().to_dict()["seconds"] == 3
    assert capture.top(process="w1").to_dict()["seconds"] == 1
    with pytest.raises(procprof.ProcprofError, match="w2 was omitted"):
        capture.top(process="w2")


def test_several_captures_add_up(tmp_path):
    capture = procprof.load(*(two_workers(tmp_path / name, tasks=5) for name in "ab"))
    info = capture.info().to_dict()
    assert (capture.top().to_dict()["seconds"], info["seconds"], info["tasks"]) == (6, 20, 10)
    assert capture.top(process="b/w2").to_dict()["seconds"] == 2


def test_the_default_source_is_the_newest_capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, age in (("a", 100), ("b", 300), ("c", 200)):
        path = write_one(tmp_path / "procprof-captures" / name, {name: 1})
        os.utime(path / "manifest.json", (age, age))
    assert procprof.load().path.name == "b"


def test_a_shared_loop_is_said_to_be_shared(tmp_path):
    details = {"scheduler": {"shared_loop": ("scheduler", "client")}}
    capture = procprof.load(write_one(tmp_path, {"main": 1}, details=details))
    for output in (capture.top(), capture.info(), capture.graph().to_dot()):
        assert "shared by the scheduler and the client" in " ".join(str(output).split())
    assert capture.top().warnings == []


@needs_samples
@pytest.mark.parametrize(
    ("name", "role", "functions", "calls", "seconds"),
    [
        ("dask/scheduler.pstat", "scheduler", 954, 2_863_152, 49.332),
        ("dask/client.pstat", "client", 916, 23_329, 48.981),
        ("dask/worker-0.pstat", "worker", 846, 5_503_337, 49.088),
        ("public/ghga.prof", "process", 3127, 861_654, 5.794),
        ("public/bec.prof", "process", 1166, 3_182_481, 1.085),
        ("public/raiden.prof", "process", 1499, 36_439_763, 15.581),
        ("public/flask-user.prof", "process", 2260, 1_261_974, 8.866),
        ("public/hatchet-cycle.pstats", "process", 9, 101_204_007, 23.045),
    ],
)
def test_real_files_give_their_known_totals(tmp_path, name, role, functions, calls, seconds):
    top = everything(shutil.copy(SAMPLES / name, tmp_path / "unnamed"))
    assert (top["role"], len(top["functions"])) == (role, functions)
    assert sum(entry["calls"] for entry in top["functions"]) == calls
    assert top["seconds"] == approx(seconds, abs=0.001)


@needs_samples
@pytest.mark.parametrize(
    ("name", "calls", "seconds"),
    [
        ("recursion.pstat", 600, 1.480),
        ("gzipped.pstat.gz", 600, 1.480),
        ("windows-paths.pstat", 600, 1.480),
        ("macos-finder.zip", 1200, 2.960),
        ("profile-module.pstat", 600, 0.751),
        ("pyinstrument.pstat", None, 0.823),
        ("python315-sampler.pstat", None, 0.314),
    ],
)
def test_awkward_files_are_read(name, calls, seconds):
    path = SAMPLES / "awkward" / name
    top, close_up = everything(path), everything(path, focus="even")
    assert [entry["calls"] for entry in top["functions"] if entry["name"] == "leaf"] == [calls]
    assert top["seconds"] == approx(seconds, abs=0.001)
    assert close_up["seconds"] == approx(seconds, rel=0.01)
    assert max(figures(close_up, "total_seconds").values()) <= close_up["seconds"]
    assert "Some User" not in procprof.load(path).graph().to_dot()


@needs_samples
def test_a_python_2_file_is_read():
    top = everything(SAMPLES / "public/hatchet-python2.pstats")
    assert by_name(top)["recursive"]["calls"] == 10_211_100


@needs_samples
def test_the_dask_samples_merge_across_paths_and_have_their_close_ups():
    capture = procprof.load(SAMPLES / "dask")
    matches = capture.callers("distributed.worker:handle_stimulus").to_dict()["functions"]
    assert [match["calls"] for match in matches] == [8618]
    transitions = capture.graph(focus="transitions").to_dot()
    assert all(
        f'"{name} (' in transitions for name in ("_transitions", "_transition", "decide_worker")
    )
    assert "handle_stream" not in transitions
    assert {"write", "read", "dumps", "loads"} <= set(by_name(capture.top(focus="comms", limit=0)))
