"""Functions that cloudpickle sends by value are named after their script or their cell."""

import pickle
import subprocess
import sys
import threading

import cloudpickle
import pytest

import procprof
from procprof.agent import by_value
from procprof.agent.names import Names
from procprof.store.manifest import ENGINES

SOURCE = """
import time

def helper():
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        sum(range(1000))

def crunch(wait=None):
    def inner():
        helper()
    wait() if wait else inner()
"""
NOTEBOOK = """
import sys
from distributed import Client
from IPython.core.interactiveshell import InteractiveShell
import procprof

address, output, source = sys.argv[1:]
shell = InteractiveShell.instance()
with Client(address) as client, procprof.capture(client, output):
    for cell in ("1", source, "twin = lambda: 1", "other = lambda: 2", "crunch()"):
        shell.run_cell(cell, store_history=True).raise_error()
    client.gather([client.submit(shell.user_ns[name]) for name in ("crunch", "twin", "other")])
"""


def defined_in(file, source=SOURCE):
    names = {"__name__": "__main__", "__file__": file}
    exec(compile(source, file, "exec"), names)
    return names["crunch"]


def places(path, role="worker"):
    functions = procprof.load(path).top(role=role, limit=0, idle=True).to_dict()["functions"]
    return [(f["name"].rpartition(".")[2], f["module"], f["file"], f["line"]) for f in functions]


@pytest.fixture
def watching():
    by_value.watch(watching)
    yield
    by_value.unwatch(watching)


def named(function):
    return Names().of(function.__code__)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_scripts_functions_have_its_name_on_the_workers(engine, request, out):
    # A worker keeps the agent's classes after pyinstrument, which other tests would count.
    cluster = request.getfixturevalue("spare_cluster" if engine == "pyinstrument" else "cluster")
    with procprof.capture(cluster.client, out, engine=engine, roles=["worker"]):
        cluster.client.submit(defined_in("/jobs/features.py"), pure=False).result()
    lines = {"helper": 4, "crunch": 9, "inner": 10}
    own = {place for place in places(out) if place[0] in lines and place[3] in lines.values()}
    assert own == {(name, "features", "/jobs/features.py", line) for name, line in lines.items()}


def test_a_notebooks_functions_have_their_cell_unless_two_could_be_meant(cluster, out, tmp_path):
    pytest.importorskip("IPython")
    command = [sys.executable, "-c", NOTEBOOK, cluster.address, out, SOURCE.lstrip()]
    subprocess.run(command, check=True, env=cluster.env | {"IPYTHONDIR": str(tmp_path)})
    on_workers, on_client = (
        {place for place in places(out, role) if place[::3] in (("crunch", 8), ("helper", 3))}
        for role in ("worker", "client")
    )
    assert on_workers == on_client and [place[1] for place in on_workers] == ["cell-2"] * 2
    assert ("<lambda>", "<dynamic-code>", "<dynamic-code>", 1) in places(out)
    lines = procprof.load(out).lines("crunch", role="worker").to_dict()["lines"]
    assert ("cell-2", 11) in {(line["module"], line["line"]) for line in lines}


def test_namesakes_from_two_scripts_are_given_to_neither(watching):
    received = [pickle.loads(cloudpickle.dumps(defined_in(file))) for file in ("/a.py", "/b.py")]
    assert {named(function)[0] for function in received} == {"<dynamic-code>"}


def test_a_function_that_was_running_before_the_capture_is_named():
    function = pickle.loads(cloudpickle.dumps(defined_in("/jobs/early.py")))
    inside = threading.Barrier(2)
    thread = threading.Thread(target=function, args=[lambda: (inside.wait(), inside.wait())])
    thread.start()
    inside.wait()
    by_value.watch(thread)
    by_value.unwatch(thread)
    inside.wait()
    assert named(function)[0] == named(function.__globals__["helper"])[0] == "early"


def test_pickles_are_the_same_bytes_and_cloudpickle_is_left_as_found():
    function, make = defined_in("/jobs/same.py"), cloudpickle.cloudpickle._make_function
    before, code = cloudpickle.dumps(function), make.__code__
    by_value.watch(function)
    during = cloudpickle.dumps(function)
    by_value.unwatch(function)
    assert during == before and make.__code__ is code and make.__kwdefaults__ is None
