"""From Python 3.12, each thread's events reach its own cProfile, with the extension or without."""

import cProfile
import gc
import sys
import threading
import time
import weakref
from collections import Counter

import pytest

from procprof.agent import native
from procprof.agent.engines.monitoring_hooks import SLOW_DISPATCH
from procprof.profile.functions import short_name
from tests.agent.engines.recorded import Session, in_new_python, in_threads, record

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="It needs sys.monitoring")
both_ways = pytest.mark.parametrize("in_c", [True, False])


def leaf():
    pass


def callers_of(result, name, **labels):
    names = [short_name(f).rpartition(".")[2] for f in result.profile.functions]
    found = Counter()
    for part in result.profile.parts:
        if all(part.labels[label] == value for label, value in labels.items()):
            pairs = part.calls
            for caller, callee, count in zip(
                pairs.caller, pairs.callee, pairs.edge_costs["calls"], strict=True
            ):
                if names[callee] == name:
                    found[names[caller]] += count
    return found


@both_ways
def test_threads_that_take_turns_keep_their_callers_and_tasks(in_c):
    def left():
        for _ in range(300):
            with session.task("odd"):
                right()
            leaf()

    def right():
        for _ in range(5):
            leaf()
            time.sleep(0)

    with Session("cprofile", native=in_c) as session:
        in_threads(left, left, right)
    assert callers_of(session.result, "leaf", prefix="odd") == {"right": 3000}
    assert callers_of(session.result, "leaf", prefix="") == {"left": 600, "right": 5}
    assert session.result.warnings == ([] if in_c else [SLOW_DISPATCH])


@both_ways
def test_builtins_are_counted_as_plain_cprofile_counts_them(in_c):
    def work():
        items = []
        for n in range(7):
            items.append(len(items))
            try:
                items.index(n * 2)
            except ValueError:
                sorted(items)

    with cProfile.Profile() as plain:
        work()
    (entry,) = [entry for entry in plain.getstats() if entry.code is work.__code__]
    result = record("cprofile", work, native=in_c)
    for name in ("append", "len", "index", "sorted"):
        (count,) = [call.callcount for call in entry.calls if name in call.code]
        assert callers_of(result, name)["work"] == count


def test_a_dispatcher_passes_on_results_and_errors_and_is_freed_in_a_cycle():
    local = threading.local()
    dispatcher = native.extension({}).Dispatcher(local)
    with pytest.raises(AttributeError):
        dispatcher()
    dispatcher.callback = divmod
    assert dispatcher(7, 2) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        dispatcher(7, 0)
    dispatcher.callback = lambda itself=dispatcher: 5
    assert dispatcher() == 5
    gone = weakref.ref(local)
    del local, dispatcher
    gc.collect()
    assert gone() is None


def test_starts_and_stops_race_against_threads_that_come_and_go():
    source = """
        import gc
        from procprof.agent import engines
        from procprof.agent.threads import Threads
        sys.setswitchinterval(1e-4)
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def busy():
            while running:
                engine.switch("task")
                assert fib(6) == 8
                engine.switch("")
        def churn():
            while running:
                in_threads(lambda: fib(4))
        def new_engine():
            return engines.create("cprofile", Threads("client"), {})
        running, engine, failures = True, new_engine(), []
        threading.excepthook = failures.append
        crowd = threading.Thread(target=in_threads, args=(busy, churn, churn))
        crowd.start()
        for _ in range(60):
            names, engine = engine._names, new_engine()
            engine._names = names
            engine.start()
            time.sleep(0.002)
            engine.stop()
            gc.collect(1)
        running = False
        crowd.join()
        del engine
        gc.collect()
        print(failures, sum(type(thing).__name__ == "Dispatcher" for thing in gc.get_objects()))
    """
    assert in_new_python(source) == "[] 0"
