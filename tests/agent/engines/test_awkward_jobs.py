"""Jobs that use the profile hook, greenlets, raw threads, deep recursion, forks and imports."""

import sys
import textwrap

import pytest

from tests.agent.engines.recorded import in_new_python
from tests.support.commands import procprof, procprof_json

ENGINES = ["cprofile", "sample", "pyinstrument", "trace", "trace --builtins"]
each_engine = pytest.mark.parametrize("engine", ENGINES)


def uses_profile_hook(engine):
    before_monitoring = sys.version_info < (3, 12)
    has_frame_hook = engine == "trace" and sys.version_info >= (3, 11, 7)
    return engine == "pyinstrument" or (
        before_monitoring and engine != "sample" and not has_frame_hook
    )


def run(folder, engine, source, mode="run"):
    script, out = folder / "job.py", folder / "out"
    script.write_text(textwrap.dedent(source))
    command = [script] if mode == "run" else ["--", sys.executable, script]
    procprof(mode, "--engine", *engine.split(), "-o", out, *command)
    return out


def top(out, *selectors):
    table = procprof_json("top", out, "--limit", 0, *selectors)
    return table, {row["name"]: row for row in table["functions"]}


@each_engine
def test_tasks_may_use_the_profile_hook_and_later_tasks_are_recorded(engine, tmp_path):
    out = run(
        tmp_path,
        engine,
        """
        import cProfile, sys, time
        from concurrent.futures import ThreadPoolExecutor
        import dask.threaded

        def restores():
            before, seen = sys.getprofile(), []
            def mine(frame, event, argument):
                seen.append(event)
                if before: before(frame, event, argument)
            sys.setprofile(mine)
            (lambda: 1)()
            (lambda: 2)()
            sys.setprofile(before)
            assert seen.count("call") == 2, seen
            return (lambda: 3)()

        def profiles():
            profile = cProfile.Profile()
            profile.runcall(len, ())
            assert any("len" in str(entry.code) for entry in profile.getstats())

        def nap(): time.sleep(0.2)

        with ThreadPoolExecutor(1) as pool:
            for task in (profiles, nap, restores, nap, profiles, nap):
                dask.threaded.get({task.__name__: (task,)}, task.__name__, pool=pool)
        """,
    )
    table, rows = top(out, "--prefix", "nap")
    assert rows["nap"]["calls"] in (3, None)
    assert rows["nap"]["total_seconds"] > 0.5
    window = procprof_json("info", out)["seconds"]
    assert top(out, "--thread", "task", "--idle")[0]["seconds"] < window + 0.1
    assert ("profile hook itself" in " ".join(table["warnings"])) == uses_profile_hook(engine)


@each_engine
def test_a_hook_saved_during_a_capture_can_be_put_back_after_it(engine):
    name, *builtins = engine.split()
    source = f"""
        with Session({name!r}, builtins={bool(builtins)}):
            saved = sys.getprofile()
        sys.setprofile(saved)
        print((lambda: "ran")(), sys.getprofile())
    """
    assert in_new_python(source) == "ran None"


@pytest.mark.parametrize("engine", ["cprofile", "sample", "trace"])
def test_a_ctrl_c_during_a_collection_reaches_the_job(engine):
    source = f"""
        import _thread, gc

        class Garbage(list):
            __del__ = staticmethod(_thread.interrupt_main)

        with Session({engine!r}):
            garbage = Garbage()
            garbage.append(garbage)
            try:
                del garbage
                gc.collect()
                time.sleep(0.001)
            except KeyboardInterrupt:
                print("interrupted")
    """
    assert in_new_python(source) == "interrupted"


@each_engine
def test_greenlets_keep_their_own_callers_or_there_is_a_warning(engine, tmp_path):
    out = run(
        tmp_path,
        engine,
        """
        import time, greenlet
        main = greenlet.getcurrent()
        def rest(): pass
        def burn():
            end = time.perf_counter() + 0.1
            while time.perf_counter() < end: pass
        def light():
            while True: rest(); main.switch()
        def heavy():
            while True: burn(); main.switch()
        pair = greenlet.greenlet(light), greenlet.greenlet(heavy)
        for _ in range(5):
            for one in pair: one.switch()
        """,
    )
    table, rows = top(out)
    assert ("greenlets" in " ".join(table["warnings"])) == (engine == "cprofile")
    if engine != "cprofile":
        assert rows["heavy"]["total_seconds"] > 0.4
        light = rows.get("light", {"total_seconds": 0})
        assert light["total_seconds"] < rows["heavy"]["total_seconds"] / 2
        assert [c["name"] for c in procprof_json("callers", "burn", out)["callers"]] == ["heavy"]


@each_engine
def test_a_thread_that_threading_did_not_start_is_found(engine, tmp_path):
    out = run(
        tmp_path,
        engine,
        """
        import _thread, sys, time
        def step():
            end = time.perf_counter() + 0.02
            while time.perf_counter() < end: pass
        def raw(done):
            for _ in range(60): step()
            done.release()
        done = _thread.allocate_lock()
        done.acquire()
        _thread.start_new_thread(raw, (done,))
        done.acquire()
        """,
    )
    table, rows = top(out)
    assert rows["step"]["total_seconds"] > 0.3
    assert ("found late" in " ".join(table["warnings"])) == uses_profile_hook(engine)
    assert uses_profile_hook(engine) or rows["step"]["calls"] in (60, None)


@each_engine
def test_deep_recursion_does_not_hang(engine):
    name, *builtins = engine.split()
    source = f"""
        import resource
        def descend(depth): return depth and 1 + descend(depth - 1)
        def work(): print(descend(30_000))
        sys.setrecursionlimit(100_000)
        threading.stack_size(256 << 20)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        record({name!r}, lambda: in_threads(work), builtins={bool(builtins)})
    """
    assert in_new_python(source) == "30000"


@each_engine
@pytest.mark.forks
def test_a_child_of_a_bare_fork_is_unhooked(engine):
    name, *builtins = engine.split()
    source = f"""
        import importlib._bootstrap as imports, warnings
        warnings.simplefilter("ignore")
        def hooked():
            tools = hasattr(sys, "monitoring") and list(map(sys.monitoring.get_tool, range(6)))
            return (tools, sys.getprofile, sys.getprofile(), threading.getprofile(),
                    sys.getswitchinterval(), imports._ModuleLockManager)
        before, statuses = hooked(), set()
        with Session({name!r}, builtins={bool(builtins)}, rate=1000, imports_apart=True):
            for _ in range(30):
                if not (child := os.fork()):
                    os._exit(hooked() != before)
                statuses.add(os.waitpid(child, 0)[1])
        print(statuses, hooked() == before)
    """
    assert in_new_python(source) == "{0} True"


IMPORTING = """
    import pathlib, sys, time
    def visit(item):
        return tuple(visit(inner) for inner in item) if type(item) is list else item
    def load(name):
        if name: __import__(name)
        else: time.thread_time()
    def importer(): load("slow_library")
    def worker():
        load("")
        for _ in range(10): visit(list(range(300)))
    library = "import __main__, time\\nfor n in range(41): __main__.visit(n)\\n"
    library += "end = time.perf_counter() + 0.5\\nwhile time.perf_counter() < end: pass"
    pathlib.Path(sys.path[0], "slow_library.py").write_text(library)
    importer()
    worker()
"""


@pytest.mark.parametrize("mode", ["run", "exec"])
@pytest.mark.parametrize("engine", ["cprofile", "cprofile --no-builtins", "trace"])
def test_counts_and_totals_are_exact_with_imports_set_aside(engine, mode, tmp_path):
    out = run(tmp_path, engine, IMPORTING, mode)
    table, rows = top(out)
    counts = {"visit": 3010, "load": 2, "importer": 1, "worker": 1}
    assert {name: rows[name]["calls"] for name in counts} == counts
    assert not any(rows[name]["calls_estimated"] for name in counts)
    assert table["import_seconds"] > 0.5
    assert rows["importer"]["total_seconds"] < table["import_seconds"] / 2
    assert all(row["calls"] or row["total_seconds"] for row in rows.values())

    _, rows = top(out, "--imports")
    assert rows["visit"]["calls"] == 3010 + 41
    assert rows["importer"]["total_seconds"] > 0.5
    assert rows["worker"]["total_seconds"] < rows["importer"]["total_seconds"] / 2


def test_imports_that_procprof_watches_for_keep_their_time(tmp_path):
    source = """
        import pathlib, time
        began = time.perf_counter()
        import distributed
        pathlib.Path(__file__).with_name("took").write_text(str(time.perf_counter() - began))
    """
    table, _ = top(run(tmp_path, "cprofile", source))
    assert table["import_seconds"] > 0.8 * float((tmp_path / "took").read_text())
