import os
import subprocess
import sys
from dataclasses import replace

import pytest

import procprof as api
from procprof.cli.summary import print_summary
from tests.support.builders import POLL, profile, sampled, write_capture, write_pstats
from tests.support.commands import procprof, procprof_json, refusal

TRANSITION = "main;distributed.scheduler::State._transition"


@pytest.fixture
def capture(tmp_path):
    profiles = {
        "scheduler": profile({f"{TRANSITION};decide_worker": 2, POLL: 8}),
        "w0": profile({"main;计算": 3}, "worker"),
        "w1": None,
    }
    return write_capture(tmp_path / "procprof-captures" / "one", profiles, tasks=40)


def test_graph_draws_each_role_that_has_a_match_into_the_capture(capture, tmp_path):
    result = procprof("graph", "--focus", "transitions", cwd=tmp_path)
    paths = [tmp_path / line for line in result.stdout.splitlines()]
    assert paths == [capture / "graphs" / f"scheduler-transitions.{end}" for end in ("svg", "png")]
    assert "decide_worker" in paths[0].read_text()
    assert paths[1].read_bytes().startswith(b"\x89PNG")
    assert "w1 is lost" in result.stderr


def test_other_sources_are_drawn_into_the_current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = api.load(write_pstats(tmp_path / "p", {"main": 1})).save_graphs()
    assert [path.resolve() for path in paths] == [
        tmp_path / "process.svg",
        tmp_path / "process.png",
    ]


def test_json_is_of_the_first_role_with_a_match_and_text_is_of_all(capture):
    assert procprof_json("top", capture, "--focus", "计算")["role"] == "worker"
    text = procprof(
        "top", capture, env=os.environ | {"PYTHONIOENCODING": "latin-1"}, encoding="latin-1"
    ).stdout
    assert "decide_worker" in text and "\\u8ba1" in text
    info = procprof_json("info", capture)
    assert (info["state"], info["seconds"], info["tasks"]) == ("partial", 10, 40)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["top", "nowhere"], 1, "There is no nowhere"),
        (["top", "SOURCE", "--strict"], 3, "w1 is lost"),
        (["callers", "decide_wroker", "SOURCE"], 1, "Nearest: decide_worker"),
        (["graph", "SOURCE", "-o", "x.gif"], 1, ".svg, .png, .dot, .mmd"),
        (["graph", "SOURCE", "-o", "/dev/null/x.dot"], 1, "Cannot write"),
        (["graph"], 1, "no capture in ./procprof-captures/"),
        (["diff", "SOURCE"], 2, "BEFORE and AFTER"),
        (["diff", "SOURCE", "SOURCE", "--fail-above", "lots"], 2, "such as 10%"),
        (["export", "SOURCE", "-o", "x.txt"], 1, "Give --format"),
    ],
)
def test_bad_input_gets_one_line(capture, arguments, status, words):
    arguments = [capture if word == "SOURCE" else word for word in arguments]
    assert words in refusal(*arguments, status=status, cwd=capture)


def test_diff_prints_its_table_before_it_fails(tmp_path):
    before, after = (write_pstats(tmp_path / f"{s}.pstat", {"main": s}) for s in (10, 12))
    result = procprof("diff", before, after, "--fail-above", "10%", status=3)
    assert "+20.0%" in result.stdout and "over the limit" in result.stderr


def test_reading_imports_neither_dask_nor_graphviz(capture):
    code = "import sys, procprof; str(procprof.load(sys.argv[1]).hotspots()); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, capture], capture_output=True, check=True)
    assert not {b"dask", b"distributed", b"pygraphviz"} & set(done.stdout.split())


def test_the_summary_gives_busy_time_top_functions_and_the_next_command(capture, capsys):
    print_summary(api.load(capture))
    printed = capsys.readouterr()
    assert all(words in printed.out for words in ("2.00 s", "decide_worker", "--focus transitions"))
    assert "idle" not in printed.out and "w1 is lost" in printed.err


@pytest.mark.parametrize(("samples", "is_trouble"), [(500, False), (5, True)])
def test_few_samples_are_trouble_only_if_no_role_has_enough(tmp_path, capsys, samples, is_trouble):
    profiles = {"s": sampled({"main;f": 0.05}), "w": sampled({"main;g": (5, samples)}, "worker")}
    profiles = {name: replace(own, facts={"samples_taken": 500}) for name, own in profiles.items()}
    print_summary(api.load(write_capture(tmp_path, profiles)))
    printed = capsys.readouterr()
    assert ("Too few samples of the scheduler" in printed.err) == is_trouble
    assert ("The shares of the scheduler are rough" in printed.out) != is_trouble
    assert " 0.0%" not in printed.out


def test_the_summary_of_an_idle_cluster_says_so(tmp_path, capsys):
    write_capture(tmp_path, {"scheduler": profile({"tick": 0.1, POLL: 9.9})}, tasks=0)
    print_summary(api.load(tmp_path))
    assert "The cluster was idle" in capsys.readouterr().out
