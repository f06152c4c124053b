"""What `hotspots` says beyond the figures."""

import cProfile
import queue
import shlex
import threading

import pytest
from pytest import approx

import procprof
from tests.support.builders import (
    POLL,
    by_name,
    figures,
    profile,
    sampled,
    write_capture,
    write_pstats,
)
from tests.support.commands import procprof as run

ACQUIRE = "~<method 'acquire' of '_thread.lock' objects>"
GATHER = "main;load;distributed.client::Client.gather;threading::Condition.wait"
LOOP = f"asyncio.base_events::BaseEventLoop._run_once;selectors::EpollSelector.select;{POLL}"
POOL = "concurrent.futures.thread::_worker;~<method 'get' of '_queue.SimpleQueue' objects>"
both_kinds = pytest.mark.parametrize("whole", [False, True], ids=["pairs", "stacks"])


def hotspots(path, own):
    return procprof.load(write_capture(path, {"p": own})).hotspots().to_dict()


@both_kinds
def test_spill_is_only_what_goes_to_disk_and_back(tmp_path, whole):
    store = "main;distributed.spill::SpillBuffer.__setitem__;zict.buffer::Buffer.__setitem__"
    paths = {
        f"{store};distributed.spill::_in_memory_weight;dask.sizeof::sizeof": 4,
        "main;distributed.spill::SpillBuffer.__getitem__": 2,
        "main;distributed.worker_memory::WorkerMemoryManager._maybe_spill": 1,
        f"{store};zict.buffer::Buffer.fast_to_slow;distributed.spill::Slow.__setitem__": 0.5,
        "main;zict.buffer::Buffer.slow_to_fast": 0.25,
    }
    topics = figures(hotspots(tmp_path, profile(paths, whole=whole)), "seconds", "topics")
    assert topics == approx({"spill": 0.75, "other": 7})


@both_kinds
def test_the_caller_is_found_past_a_wrapper_that_several_functions_share(tmp_path, whole):
    wrapper = "timed.<locals>.wrapper"
    paths = {f"main;read;{wrapper};parse": 5, f"main;write;{wrapper};pack": 1, "main;inner;f": 1}
    findings = by_name(hotspots(tmp_path, profile(paths, whole=whole)), "findings")
    callers = {name: (f["caller"]["name"], f["caller"]["share"]) for name, f in findings.items()}
    assert callers == {"parse": ("read", 1), "pack": ("write", 1), "f": ("inner", 1)}


@pytest.mark.parametrize("engine", ["cprofile", "trace", "sample"])
def test_a_clients_wait_comes_first_with_the_caller_that_waits(tmp_path, engine):
    wait = GATHER if engine == "sample" else f"{GATHER};{ACQUIRE}"
    parts = {("main", ""): {wait: 3, "main;build": 1}, ("loop", ""): {LOOP: 4}}
    own = profile(parts, "client", whole=engine == "trace")
    first, second = hotspots(tmp_path, sampled(parts, "client") if engine == "sample" else own)[
        "findings"
    ]
    assert (first["kind"], first["caller"]["name"], second["name"]) == ("wait", "load", "build")
    assert (first["seconds"], first["share"]) == approx((3, 0.75))
    run(*shlex.split(first["command"])[1:], "-o", tmp_path / "g.dot")
    assert "load" in (tmp_path / "g.dot").read_text()


@pytest.mark.parametrize("waits", [{LOOP: 9}, {POOL: 9}, {f"{GATHER};{ACQUIRE}": 0.8}])
def test_waiting_for_work_or_for_a_short_while_is_no_finding(tmp_path, waits):
    result = procprof.load(write_pstats(tmp_path / "p", {"work": 1, **waits})).hotspots()
    assert [finding["kind"] for finding in result.to_dict()["findings"]] == ["heavy"]


def await_answer():
    answers = queue.Queue()
    threading.Timer(0.3, answers.put, [1]).start()
    answers.get()


def test_a_real_profile_that_mostly_waits_says_so(tmp_path):
    recorder = cProfile.Profile()
    recorder.runcall(await_answer)
    recorder.dump_stats(tmp_path / "p")
    first = procprof.load(tmp_path / "p").hotspots().to_dict()["findings"][0]
    assert (first["kind"], first["name"]) == ("wait", "lock.acquire")
