import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import procprof
from procprof.answers.flame import flame
from procprof.answers.graph import Limits, trim
from procprof.query.selection import Selection
from tests.support.builders import (
    HASH,
    POLL,
    SLEEP,
    by_name,
    figures,
    profile,
    sampled,
    view,
    write_capture,
    write_one,
    write_pstats,
)

SHARED = {
    "main": 1,
    "main;inside": 1,
    "main;inside;helper": (1, 1000),
    "main;inside;helper;leaf": (1, 1000),
    "main;outside;helper": (1, 10),
    "main;outside;helper;leaf": (5, 10),
    f"main;{POLL}": 30,
}
both_kinds = pytest.mark.parametrize("whole", [False, True], ids=["pairs", "stacks"])


@both_kinds
def test_idle_time_is_set_aside_and_leaves_its_callers_totals(tmp_path, whole):
    capture = procprof.load(write_one(tmp_path, SHARED, whole=whole))
    busy, everything = capture.top().to_dict(), capture.top(idle=True).to_dict()
    assert (busy["seconds"], busy["idle_seconds"], busy["estimated"]) == (10, 30, False)
    assert by_name(busy)["main"]["total_seconds"] == approx(10)
    assert "epoll.poll" not in by_name(busy)
    assert everything["seconds"] == by_name(everything)["main"]["total_seconds"] == 40


@both_kinds
def test_a_focus_is_the_whole_and_holds_only_what_it_calls(tmp_path, whole):
    top = procprof.load(write_one(tmp_path, SHARED, whole=whole)).top(focus="inside").to_dict()
    assert top["seconds"] == approx(3)
    assert figures(top) == approx({"inside": 1, "helper": 1, "leaf": 1})
    assert by_name(top)["leaf"]["calls"] == 1000
    assert top["estimated"] == by_name(top)["leaf"]["estimated"] == (not whole)
    assert not by_name(top)["helper"]["estimated"]


@both_kinds
def test_ignoring_drops_a_subtree_and_hiding_only_a_frame(tmp_path, whole):
    capture = procprof.load(write_one(tmp_path, SHARED, whole=whole))
    ignoring, hiding = capture.top(ignore="outside"), capture.top(hide="helper")
    assert figures(ignoring, "total_seconds") == approx(
        {"main": 4, "inside": 3, "helper": 2, "leaf": 1}
    )
    assert figures(hiding) == approx({"main": 1, "inside": 2, "outside": 1, "leaf": 6})
    callers = figures(capture.callers("leaf", hide="helper"), "total_seconds", "callers")
    assert callers == approx({"inside": 1, "outside": 5})


@both_kinds
def test_a_wait_inside_a_task_is_that_tasks_time(tmp_path, whole):
    parts = {
        ("task", "nap"): {f"nap;{SLEEP}": 4},
        ("task", "add"): {"add": 1},
        ("task", ""): {f"pool;{SLEEP}": 7},
        ("loop", ""): {"tick": 2},
    }
    capture = procprof.load(write_capture(tmp_path, {"w": profile(parts, "worker", whole=whole)}))
    assert capture.top().to_dict()["idle_seconds"] == 7
    assert figures(capture.top(prefix="nap")) == {"time.sleep": 4, "nap": 0}
    assert figures(capture.top(thread="loop")) == {"tick": 2}
    groups = {
        by: figures(capture.top(by=by), key="groups") for by in ("prefix", "thread", "package")
    }
    assert groups == {
        "prefix": {"nap": 4, "(outside tasks)": 2, "add": 1},
        "thread": {"task": 5, "loop": 2},
        "package": {"time": 4, "job": 3},
    }
    with pytest.raises(procprof.ProcprofError, match=r'no task prefix "nop". It has: nap, add'):
        capture.top(prefix="nop")


@both_kinds
def test_imports_are_set_aside_but_not_the_script_that_exec_also_runs(tmp_path, whole):
    run, load = "~<built-in method builtins.exec>", "importlib._bootstrap::_find_and_load"
    script = f"{run};script::<module>"
    paths = {f"{script};work": 2, f"{script};{load}": 1, f"{script};{load};{run};dask::<module>": 7}
    paths[f"{script};{SLEEP}"] = 5
    capture = procprof.load(write_one(tmp_path / "run", paths, whole=whole, mode="run"))
    top = capture.top().to_dict()
    assert (top["seconds"], top["import_seconds"]) == approx((2, 8))
    assert figures(top)["work"] == approx(2)
    assert by_name(top)["exec"]["total_seconds"] == approx(2)
    assert capture.top(imports=True).to_dict()["seconds"] == 10
    assert procprof.load(write_one(tmp_path / "live", paths)).top().to_dict()["seconds"] == 10


def test_a_sampled_wait_is_idle_apart_from_its_cpu_time(tmp_path):
    paths = {"main;selectors::EpollSelector.select": (8, 80, 1), "main;work": (2, 20, 1.5)}
    capture = procprof.load(write_capture(tmp_path, {"s": sampled(paths)}))
    wall, cpu = capture.top().to_dict(), capture.top(clock="cpu").to_dict()
    assert (wall["seconds"], wall["idle_seconds"], cpu["seconds"]) == (3, 7, 2.5)
    assert by_name(wall)["work"]["calls"] is None


def test_without_builtins_a_waiting_function_is_idle_but_not_its_callees(tmp_path):
    pool = "main;concurrent.futures.thread::_worker"
    top = procprof.load(write_one(tmp_path, {pool: 9, f"{pool};work": 1})).top()
    assert figures(top, "total_seconds") == approx({"main": 1, "_worker": 1, "work": 1})


def test_a_clock_that_was_not_recorded_is_an_error(tmp_path):
    with pytest.raises(procprof.ProcprofError, match="no cpu clock"):
        procprof.load(write_one(tmp_path, SHARED)).top(clock="cpu")


NAMED = {
    "distributed.scheduler::Scheduler.transitions;distributed.scheduler::State._transition": 1,
    f"distributed.scheduler::WorkerState.__hash__@@5;{HASH}": 1,
    "distributed.scheduler::TaskState.__hash__@@9": 1,
    "distributed.comm.tcp::TCP.write": 1,
    "tornado.iostream::Stream.write": 1,
}


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("transitions", {"Scheduler.transitions", "State._transition"}),
        ("name:transitions", {"Scheduler.transitions"}),
        ("__hash__", {"WorkerState.__hash__", "TaskState.__hash__"}),
        ("WorkerState.__hash__", {"WorkerState.__hash__"}),
        ("__hash__:9", {"TaskState.__hash__"}),
        ("distributed.comm.tcp:TCP.write", {"TCP.write"}),
        ("distributed.comm.tcp:write", {"TCP.write"}),
        ("distributed.comm.*", {"TCP.write"}),
        ("*State.__h*", {"WorkerState.__hash__", "TaskState.__hash__"}),
        ("re:^tornado.*e$", {"Stream.write"}),
        ("hash", {"hash"}),
        (HASH[1:], {"hash"}),
    ],
)
def test_a_pattern_means(tmp_path, pattern, names):
    assert set(by_name(procprof.load(write_one(tmp_path, NAMED)).callers(pattern))) == names


@pytest.mark.parametrize(
    ("selectors", "message"),
    [
        ({"focus": "wirte"}, r'No function matches "wirte". Nearest: write'),
        ({"ignore": "wirte"}, "Nearest: write"),
        ({"focus": ["write", "wirte"]}, "Nearest: write"),
        ({"focus": "spill"}, 'topic "spill". Topics here: transitions, comms'),
        ({"focus": "re:("}, "not a regular expression"),
        ({"focus": "epoll.poll"}, "Add --idle"),
        ({"role": "worker"}, "has no worker. Its roles: scheduler"),
        ({"process": "schedular"}, "Nearest: scheduler"),
    ],
)
def test_a_selector_with_no_match_says_what_to_try(tmp_path, selectors, message):
    with pytest.raises(procprof.ProcprofError, match=message):
        procprof.load(write_one(tmp_path, NAMED | {POLL: 1})).top(**selectors)


def test_plain_files_explain_why_a_class_name_cannot_match(tmp_path):
    capture = procprof.load(write_pstats(tmp_path / "p", {"__hash__@@567": 1, "__hash__@@9": 1}))
    assert "__hash__:567" in str(capture.top())
    with pytest.raises(procprof.ProcprofError, match=r"no class names.*job:__hash__:567"):
        capture.top(focus="WorkerState.__hash__")


def path_sets(unique):
    path = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=6, unique=unique)
    ordered = path.map(sorted) if unique else path
    return st.dictionaries(ordered.map(";".join), st.integers(1, 100), min_size=1, max_size=12)


@given(path_sets(unique=False), st.sampled_from("abc"), st.sampled_from("cde"))
def test_selections_on_stacks_equal_a_filter_of_the_paths(paths, focus, ignore):
    selection = Selection(focus=(focus,), ignore=(ignore,), hide=("f",))
    selected = view(profile(paths, whole=True), selection)
    kept = {path: s for path, s in paths.items() if focus in path and ignore not in path}
    assert selected.whole_ns == sum(kept.values()) * 10**9
    for function, cost in selected.graph.nodes.items():
        name = selected.names[function]
        under = sum(s for path, s in kept.items() if name in path[path.index(focus) :])
        assert cost.total_ns == under * 10**9


@given(path_sets(unique=True), st.sampled_from("abcd"))
def test_without_recursion_a_focus_and_its_complement_are_exact_on_pairs(paths, name):
    pairs = profile(paths)
    under = sum(seconds for path, seconds in paths.items() if name in path)
    assert view(pairs, Selection(focus=(name,))).whole_ns == approx(under * 1e9)
    rest = view(pairs, Selection(ignore=(name,))).whole_ns
    assert rest == approx((sum(paths.values()) - under) * 1e9, abs=10)


@given(path_sets(unique=False), st.sampled_from(["focus", "ignore", "hide"]), st.integers(1, 8))
def test_under_any_recursion_nothing_exceeds_the_whole(paths, selector, max_nodes):
    selected = view(profile(paths), Selection(**{selector: ("a",)}))
    most = selected.whole_ns + 1
    if selector == "hide":
        assert selected.whole_ns == approx(sum(paths.values()) * 1e9)
    assert all(0 <= c.self_ns <= c.total_ns <= most for c in selected.graph.nodes.values())
    trimmed = trim(selected, Limits(max_nodes))
    assert len(trimmed.nodes) <= max_nodes
    assert all(edge.cost.total_ns <= most for edge in trimmed.edges)
    assert flame(selected, max_paths=max_nodes).stacks.whole_ns == approx(
        selected.whole_ns, abs=100
    )


@both_kinds
def test_a_deep_cycle_neither_hangs_nor_overflows(tmp_path, whole):
    ring = [f"f{number}" for number in range(3000)]
    capture = procprof.load(write_one(tmp_path, {";".join(ring * 2): 1}, whole=whole))
    assert capture.top(focus="f1500", hide="f7*").to_dict()["seconds"] == approx(1)
    assert "f2999" in by_name(capture.callers("f0", depth=50), "callers")
    assert capture.hotspots().to_dict()["findings"][0]["name"] == "f2999"
    assert "f2999" in capture.graph(callers_of="f2999").to_dot()
    lines = capture.export(tmp_path / "deep.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == approx(1e6)


def test_a_count_that_was_shared_out_is_marked_and_an_exact_one_is_not(tmp_path):
    paths = {"a;shared;leaf": (1, 10), "b;shared;leaf": (1, 90), "b;shared;rare": (1e-8, 1)}
    paths |= {"a;shared": (1, 1), "b;shared": (1, 9)}
    write_capture(tmp_path, {"scheduler": profile(paths)})
    capture = procprof.load(tmp_path)
    result = capture.top(focus="a")
    assert figures(result, "calls_estimated") == {"a": False, "shared": False, "leaf": True}
    assert " ~10  leaf" in str(result)
    assert "~10 calls" in capture.graph(focus="a").to_dot()
    assert " ~10  leaf" in str(capture.callers("leaf", focus="a"))
    assert "~" not in str(capture.top())


def test_the_hot_path_leaves_a_cycle_by_its_heaviest_exit():
    paths = {"main;task;run;task;heavy": 9.0, "main;task;run;light": 0.1, "main": 0.1}
    selected = view(profile(paths, whole=True), Selection())
    hot_path = trim(selected, Limits(), whole_chains=True).hot_path
    assert [selected.names[function] for function in hot_path] == ["main", "task", "heavy"]
