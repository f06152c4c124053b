"""`why` from the command line, on real jobs, on bundles of them and on other sources."""

import shlex

import pytest
from builders import write_pstats

import procprof
from tests.promises.running import lay_out
from tests.support import commands
from tests.support.commands import procprof_json, refusal

# These jobs only wait, so that a busy machine does not change what holds them back.
ON_A_CLUSTER = """\
import time
from distributed import Client, SchedulerPlugin, span, wait

class Audit(SchedulerPlugin):
    def transition(self, key, start, finish, *_, **__):
        if finish == "memory" and key == "first":
            time.sleep(2)

def prepare():
    time.sleep(3)

def nap(seconds):
    time.sleep(seconds)

if __name__ == "__main__":
    address = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, **address) as client:
        client.register_plugin(Audit())
        wait(client.submit(abs, client.submit(abs, 1, key="first")))
        prepare()
        with span("naps"):
            wait(client.map(nap, [0.01, 0.02, 0.03, 0.04, 0.05, 1], key=list("abcdef")))
"""
ON_THREADS = """\
import threading, time
import dask

lock = threading.Lock()

def save(_):
    with lock:
        time.sleep(0.1)

dask.compute(*map(dask.delayed(save), range(16)), num_workers=8)
"""


def recorded(folder, script, *options):
    path = folder / "capture"
    return path, commands.procprof(
        "run", *options, "-o", path, folder / commands.write(folder, script)
    )


@pytest.fixture(scope="module")
def on_a_cluster(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("why"), ON_A_CLUSTER)


def culprits(answer):
    return [
        (finding["kind"], finding["function"], finding["line"]) for finding in answer["findings"]
    ]


def test_two_planted_causes_are_found_at_their_lines(on_a_cluster):
    answer = procprof_json("why", on_a_cluster[0])
    assert culprits(answer)[:2] == [
        ("client-bound", "prepare", 10),
        ("blocked-loop", "Audit.transition", 7),
    ]
    assert answer["findings"][0]["seconds"] == pytest.approx(3, abs=0.7)
    assert answer["before_seconds"] > 0.1
    for finding in answer["findings"]:
        assert commands.procprof(*shlex.split(finding["command"])[1:]).stdout


def test_a_clients_sleep_is_not_put_down_to_the_profiler(on_a_cluster):
    assert procprof_json("why", on_a_cluster[0])["findings"][0]["inflated"] is False


def test_a_span_leaves_out_the_rest_of_the_job(on_a_cluster):
    answer = procprof_json("why", on_a_cluster[0], "--span", "naps")
    assert "blocked-loop" not in str(culprits(answer))
    assert 1 <= answer["job_seconds"] < 2.5


def test_the_first_finding_leads_the_summary_and_a_notebooks_display(on_a_cluster):
    path, finished = on_a_cluster
    summary, steps = (finished.stdout + finished.stderr).split("Next:")
    assert summary.index("Workers wait for the client") < summary.index("Captured ")
    assert "procprof why" in steps
    assert "procprof lines prepare" in steps
    display = procprof.load(path)._repr_html_()
    assert display.index("Workers wait for the client") < display.index("scheduler")


def test_a_bundle_gives_the_same_answer(on_a_cluster, tmp_path):
    capture = procprof.load(on_a_cluster[0])
    capture.bundle(tmp_path / "bundle")
    (archive,) = (tmp_path / "bundle").glob("*.zip")
    assert culprits(procprof.load(archive).why().to_dict()) == culprits(capture.why().to_dict())


def test_the_threaded_scheduler_is_judged_like_a_cluster(tmp_path):
    answer = procprof_json("why", recorded(tmp_path, ON_THREADS, "--engine", "sample")[0])
    assert (answer["threads"], culprits(answer)[0]) == (8, ("lock", "save", 7))


def test_profile_files_are_told_what_to_record(tmp_path):
    path = write_pstats(tmp_path / "job.pstat", {"main": 1})
    assert "record with procprof run" in refusal("why", path)


@pytest.mark.parametrize("name", ["cprofile", "bundle.zip"])
def test_a_released_capture_says_what_it_could_not_check(tmp_path, name):
    answer = procprof.load(lay_out(tmp_path) / name).why().to_dict()
    assert sum(line["seconds"] for line in answer["budget"]) == pytest.approx(
        answer["job_seconds"] * answer["threads"], rel=1e-3
    )
    assert "gil" in answer["unchecked"]
