"""What people type, and where they send the output."""

import os
import subprocess
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest

import procprof as api
from procprof.spelling import seconds_of
from tests.support.builders import sampled, write_capture, write_one
from tests.support.commands import PROCPROF, procprof, procprof_json, refusal


@pytest.fixture
def samples(tmp_path):
    profiles = {"s": sampled({"main;f": 0.05}), "w": sampled({"main;g": 0.05}, "worker")}
    profiles = {name: replace(own, facts={"samples_taken": 5}) for name, own in profiles.items()}
    return write_capture(tmp_path / "samples", profiles)


def test_choices_take_any_case_and_number(samples):
    exact = procprof_json("top", samples, "--role", "worker", "--clock", "cpu", "--sort", "total")
    typed = procprof_json("top", samples, "--role", "Workers", "--clock", "CPU", "--sort", "Total")
    capture = api.load(samples)
    assert typed == exact == capture.top(role="WORKERS", clock="Cpu", sort="TOTAL").to_dict()
    assert "scheduler" in refusal("top", samples, "--role", "boss", status=2)


def test_recording_takes_them_too(tmp_path):
    (tmp_path / "job.py").touch()
    typed = ["--engine", "cProfile", "--role", "Clients", "--checkpoint", "2mins"]
    procprof("run", "-o", "out", *typed, "--timeout", "30sec", "job.py", cwd=tmp_path)
    assert api.load(tmp_path / "out").info().to_dict()["engine"] == "cprofile"
    typed = {"engine": "Sample", "checkpoint": "2 mins", "timeout": timedelta(seconds=90)}
    options = api.capture(roles=["Nannies", "workers"], **typed)._options
    assert (options.engine, options.roles) == ("sample", ("nanny", "worker"))
    assert (options.checkpoint, options.timeout) == (120, 90)
    with pytest.raises(api.ProcprofError, match="timeout cannot be 'soon'"):
        api.capture(timeout="soon")


def test_lengths_of_time():
    good = {"30sec": 30, "2mins": 120, "1 Hour 30 minutes": 5400, "500ms": 0.5, "2hrs": 7200}
    good |= {"10 seconds": 10, "1d": 86400, ".5m": 30, 1e-05: 1e-05}
    assert {text: seconds_of(text) for text in good} == good
    assert {seconds_of(text) for text in ("2 months", "s", "-1s", "1e999", "1ss", "1 2")} == {None}


def test_thresholds_take_a_percent_sign(tmp_path):
    path = write_one(tmp_path / "c", {"main;large": 95, "main;small": 5})
    for threshold, is_drawn in (("1%", True), ("10%", False)):
        typed = ["--node-threshold", threshold, "--edge-threshold", threshold]
        procprof("graph", path, *typed, "-o", tmp_path / "g.dot")
        assert ("small" in (tmp_path / "g.dot").read_text()) == is_drawn
        picture = api.load(path).graph(node_threshold=threshold, edge_threshold=threshold)
        assert ("small" in picture.to_dot()) == is_drawn
    assert "at most 100%" in refusal("graph", path, "--node-threshold", "101%", status=2)
    with pytest.raises(api.ProcprofError, match=r"limit of \+10%"):
        api.load(path).diff(write_one(tmp_path / "d", {"main;large": 200})).fail_above("10%")


def test_graph_without_an_output_warns_of_too_few_samples(samples):
    warnings = procprof("graph", samples).stderr
    assert "Too few samples of the scheduler" in warnings
    assert "Too few samples of the worker" in warnings


def test_diff_says_that_there_is_no_cpu_time(tmp_path):
    path = write_one(tmp_path / "c", {"f": 1})
    assert "have no CPU time" in refusal("diff", path, path, "--clock", "cpu")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no full device")
@pytest.mark.parametrize("words", ["top .", "info . --json", "--help"])
def test_a_full_or_closed_stdout_is_one_line(samples, words):
    run = partial(subprocess.run, [*PROCPROF, *words.split()], stderr=subprocess.PIPE, cwd=samples)
    with open("/dev/full", "w") as full:
        results = {"No space": run(stdout=full), "closed": run(preexec_fn=partial(os.close, 1))}
    for reason, result in results.items():
        (line,) = result.stderr.decode().splitlines()
        assert result.returncode == 1
        assert "standard output" in line
        assert reason in line
    reader, writer = os.pipe()
    os.close(reader)
    assert run(stdout=writer).stderr == b""
    os.close(writer)
