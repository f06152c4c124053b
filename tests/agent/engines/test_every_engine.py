"""The rules that all the engines with whole stacks follow."""

import cProfile
import gc
import marshal
import os
import signal
import sys
import threading
import time
import types
import weakref

import pytest

from procprof.agent.engines import path_tree, sample_log
from procprof.agent.notices import Refusal
from tests.agent.engines.recorded import Session, in_new_python, in_threads, record

pytestmark = pytest.mark.parametrize("engine", ["sample", "pyinstrument", "trace"])

SECOND = 1e9


def nap(seconds=0.1):
    time.sleep(seconds)


def left():
    nap()


def right():
    nap()


def everything_hooked():
    tools = [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []
    return (
        tools,
        sys.getprofile(),
        threading.getprofile(),
        sys.getswitchinterval(),
        gc.isenabled(),
        signal.getsignal(signal.SIGPROF),
        signal.getitimer(signal.ITIMER_PROF),
        [thread.name for thread in threading.enumerate() if thread.name.startswith("procprof")],
    )


def test_threads_and_task_prefixes_keep_their_own_paths(engine):
    def run(prefix, work):
        with session.task(prefix):
            work()

    with Session(engine, builtins=False) as session:
        in_threads(lambda: run("a", left), lambda: run("b", right))
    for prefix, mine, other in (("a", "left", "right"), ("b", "right", "left")):
        labels = {"role": "worker", "thread": "task", "prefix": prefix}
        paths = session.result.paths("wall_ns", under="run", **labels)
        assert sum(ns for p, ns in paths.items() if p[:3] == ("run", mine, "nap")) > 0.05 * SECOND
        assert not any(other in path for path in paths)
    assert session.result.warnings == []


def test_a_call_that_spans_the_whole_recording_keeps_its_path_and_time(engine):
    inside, finish = threading.Event(), threading.Lock()

    def long_wait():
        inside.set()
        finish.acquire()

    with finish:
        thread = threading.Thread(target=long_wait)
        thread.start()
        inside.wait()
        started = time.perf_counter()
        result = record(engine, lambda: nap(0.3))
        elapsed = time.perf_counter() - started
    thread.join()
    assert 0.2 < result.total("long_wait") / SECOND < elapsed + 0.02


def test_checkpoints_are_cumulative_and_count_nothing_twice(engine):
    with Session(engine) as session:
        started = time.perf_counter()
        left()
        elapsed = time.perf_counter() - started
        checkpoints = [session.checkpoint() for _ in range(3)]
        session.repeat_until_seen(right)
    times = {result.total("left") for result in (*checkpoints, session.result)}
    assert len(times) == 1
    assert 0.05 < times.pop() / SECOND < elapsed + 0.05
    assert checkpoints[-1].total("right") == 0 < session.result.total("right")


def test_a_checkpoint_has_an_open_call_and_takes_nothing_from_it(engine):
    finish = threading.Lock()

    def long_wait():
        finish.acquire()

    with Session(engine, builtins=True) as session:
        started = time.perf_counter()
        with finish:
            thread = threading.Thread(target=long_wait)
            thread.start()
            while (so_far := session.checkpoint().total("long_wait")) < 0.3 * SECOND:
                nap(0.05)
        thread.join()
        elapsed = time.perf_counter() - started
    assert so_far <= session.result.total("long_wait") < (elapsed + 0.1) * SECOND
    if engine != "sample":
        assert session.result.own("long_wait", "wall_ns") < so_far / 2


def test_procprof_does_not_show(engine):
    with Session(engine, rate=1000) as session:
        for _ in range(2000):
            with session.task("a"):
                pass
        session.checkpoint()
        nap()
    profile = session.result.profile
    assert [f for f in profile.functions if f.module.startswith("procprof.agent")] == []
    assert not any(part.labels["thread_name"].startswith("procprof") for part in profile.parts)


def test_nothing_is_left_behind_when_another_thread_stops_it(engine):
    before = everything_hooked()
    files = os.listdir("/dev/fd") if os.name == "posix" else None
    session = Session(engine).__enter__()
    session.repeat_until_seen(nap)
    in_threads(session.__exit__)
    assert everything_hooked() == before
    assert files is None or len(os.listdir("/dev/fd")) <= len(files)
    assert session.result.total("nap") > 0


def test_task_data_is_not_kept_alive(engine):
    class Data(list):
        def use(self):
            self.append(1)
            nap(0.05)

    gc.disable()
    try:
        with Session(engine, builtins=True) as session:
            data = Data()
            session.repeat_until_seen(data.use)
            alive = weakref.ref(data)
            del data
            nap(0.05)
            assert alive() is None
    finally:
        gc.enable()
    assert session.result.total("Data.use") > 0


def test_copies_of_a_function_are_one_function_and_are_let_go(engine, monkeypatch):
    monkeypatch.setattr(sample_log, "SECONDS_BETWEEN_NAMINGS", 0)
    copies = []
    with Session(engine, rate=1000) as session:
        for _ in range(100):
            code = marshal.loads(marshal.dumps(nap.__code__))
            copies.append(weakref.ref(code))
            types.FunctionType(code, globals())(0.002)
        del code
        session.checkpoint()
        assert sum(copy() is not None for copy in copies) <= 2
    assert [f.name for f in session.result.profile.functions].count("nap") == 1


def test_paths_past_the_limit_keep_their_time_and_are_reported(engine, monkeypatch):
    def descend(depth):
        return descend(depth - 1) if depth else nap(0.2)

    monkeypatch.setattr(path_tree, "MAX_PATHS", 15)
    result = record(engine, lambda: in_threads(lambda: descend(30)))
    assert sum(len(part.calls.parent) for part in result.profile.parts) <= 40
    assert result.total(path_tree.FOLDED[1]) > 0.1 * SECOND
    assert result.warnings == [path_tree.FOLDED_WARNING]


def test_another_profiler_is_never_displaced(engine):
    theirs = cProfile.Profile()
    theirs.enable()
    try:
        record(engine, left)
    except Refusal as refusal:
        assert engine != "sample" and "another profiler" in str(refusal)
    right()
    theirs.disable()
    assert "right" in {getattr(entry.code, "co_name", "") for entry in theirs.getstats()}


@pytest.mark.forks
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_unhooked_and_can_record_afresh(engine):
    output = in_new_python(f"""
        import multiprocessing
        def before(): time.sleep(0.1)
        def after():
            end = time.thread_time() + 0.1
            while time.thread_time() < end: pass
        def child():
            print(sys.getprofile(), sys.getswitchinterval())
            result = record({engine!r}, after)
            clock = result.profile.clocks[-1] + "_ns"
            print(result.total("before") > 0, result.total("after", clock) > 0, flush=True)
        with Session({engine!r}) as session:
            before()
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
        print(session.result.total("before") > 0, session.result.total("after") > 0)
    """)
    assert output.splitlines() == ["None 0.005", "False True", "True False"]


def test_python_can_exit_in_mid_recording(engine):
    source = f"""
        def spin():
            while True: time.sleep(0)
        threading.Thread(target=spin, daemon=True).start()
        Session({engine!r}, rate=1000).__enter__()
        time.sleep(0.05)
        print("done")
    """
    assert in_new_python(source) == "done"
