import os
import signal
import subprocess
import sys
import textwrap

import pytest
from workloads import LEFT_CALLS, RIGHT_CALLS

from tests.support.cluster import end_capture, read_manifest, statuses, wait_until
from tests.support.commands import ENV, PROCPROF, procprof, procprof_json, refusal, write
from tests.support.profiles import callers, calls, own_frames

LOCAL = "n_workers=2, threads_per_worker=1, dashboard_address='127.0.0.1:0'"
PROBE = """
    import atexit, sys, threading
    import __main__
    def late():
        threading.main_thread().join()
        print("thread")
    atexit.register(print, "atexit")
    threading.Thread(target=late).start()
    print(__name__, __file__, sys.argv, sys.path[0], input(), __main__.late is late)
    print(sorted(name for name in globals() if name != "__annotations__"))
"""


def run(folder, text, *arguments, status=0):
    script = write(folder, text)
    return procprof("run", "-o", "out", script, *arguments, status=status, cwd=folder, env=ENV)


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        (["job.py"], ""),
        (["job.py"], "sys.exit(7)"),
        (["job.py"], "sys.exit('no good')"),
        (["job.py"], "raise KeyboardInterrupt"),
        (["job.py"], "1 / 0"),
        (["job.py"], "def ("),
        (["-m", "job"], "1 / 0"),
    ],
)
def test_a_script_runs_as_under_python(tmp_path, target, ending):
    write(tmp_path, textwrap.dedent(PROBE) + ending)
    words = [*target, "-o", "--help", "two words"]
    plain, profiled = (
        subprocess.run(
            [*launcher, *words], input="typed", text=True, capture_output=True, cwd=tmp_path
        )
        for launcher in ([sys.executable], [*PROCPROF, "run"])
    )
    assert (profiled.returncode, profiled.stdout) == (plain.returncode, plain.stdout)
    assert plain.stderr in profiled.stderr


def test_every_thread_of_a_script_with_no_dask_is_the_client(tmp_path, out):
    run(
        tmp_path,
        """
        import sys, threading, workloads
        for side in (workloads.left, workloads.right):
            threading.Thread(target=side).start()
        assert "dask" not in sys.modules
        """,
    )
    assert callers(out, "client", "leaf") == {"left": LEFT_CALLS, "right": RIGHT_CALLS}
    assert statuses(out) == {"job.py": "complete"}
    assert own_frames(out) == set()


def test_the_local_schedulers_work(tmp_path, out):
    result = run(
        tmp_path,
        """
        import dask, workloads
        if __name__ == "__main__":
            for scheduler, side in [("threads", workloads.left), ("processes", workloads.right)]:
                print(dask.compute(*map(dask.delayed(side), range(2)), scheduler=scheduler))
        """,
    )
    assert result.stdout == "('left', 'left')\n('right', 'right')\n"
    table = procprof_json("top", out, "--prefix", "left", "--limit", 0)
    assert {f["name"]: f["calls"] for f in table["functions"]}["leaf"] == 2 * LEFT_CALLS


@pytest.mark.parametrize(
    ("ending", "status"),
    [("client.close()", 0), ("pass", 0), ("1 / 0", 1), ("sys.exit(5)", 5)],
)
def test_a_cluster_is_collected_however_the_script_ends(cluster, tmp_path, out, ending, status):
    script = f"""
        import sys, distributed, workloads
        client = distributed.Client(sys.argv[1])
        client.gather(client.map(workloads.left, range(3), pure=False))
        {ending}
    """
    run(tmp_path, script, cluster.address, status=status)
    assert statuses(out) == dict.fromkeys(["scheduler", "w0", "w1", "job.py"], "complete")
    assert calls(out, "worker", "leaf") == 3 * LEFT_CALLS
    assert own_frames(out) == set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_capture_and_ends_the_script(cluster, tmp_path, out, number):
    script = """
        import sys, distributed, workloads
        client = distributed.Client(sys.argv[1])
        client.submit(workloads.left, pure=False).result()
        workloads.wait_for_file("never")
    """
    command = [*PROCPROF, "run", "-o", out, write(tmp_path, script), cluster.address]
    with subprocess.Popen(command, cwd=tmp_path, env=ENV) as process:
        wait_until((tmp_path / "never.waiting").exists)
        process.send_signal(number)
        assert process.wait(60) == -number
    assert read_manifest(out)["state"] == "complete"
    assert calls(out, "worker", "leaf") == LEFT_CALLS
    assert calls(out, "client", "wait_for_file") == 1


def test_several_clients_and_clusters_count_no_process_twice(cluster, tmp_path, out):
    script = f"""
        import sys, workloads
        from distributed import Client, LocalCluster
        def mark(client, times):
            client.gather(client.map(workloads.marker, range(times), pure=False))
        if __name__ == "__main__":
            with Client(sys.argv[1]) as first:
                with Client(sys.argv[1].replace("127.0.0.1", "localhost")) as second:
                    mark(second, 1)
                mark(first, 2)
            with Client(sys.argv[1]) as again:
                mark(again, 4)
                with LocalCluster({LOCAL}) as local:
                    mark(Client(local), 8)
    """
    run(tmp_path, script, cluster.address)
    manifest = read_manifest(out)
    assert (manifest["state"], manifest["tasks"]) == ("complete", 15)
    assert len({p["pid"] for p in manifest["processes"]}) == len(manifest["processes"]) == 6
    assert calls(out, "worker", "marker") == 15
    assert calls(out, "scheduler", "SchedulerState._transition_processing_memory") == 15


@pytest.mark.parametrize("processes", [True, False])
def test_roles_are_right_in_a_local_cluster(tmp_path, out, processes):
    script = f"""
        import distributed, workloads
        if __name__ == "__main__":
            client = distributed.Client({LOCAL}, processes={processes})
            client.gather(client.map(workloads.left, range(4)))
            workloads.right()
            client.shutdown()
    """
    run(tmp_path, script)
    assert read_manifest(out)["state"] == "complete"
    assert len(statuses(out)) == (3 if processes else 1)
    assert callers(out, "worker", "leaf") == {"left": 4 * LEFT_CALLS}
    assert callers(out, "client", "leaf") == {"right": RIGHT_CALLS}
    assert calls(out, "scheduler", "SchedulerState._transition_processing_memory") == 4
    assert calls(out, "client", "SchedulerState._transition") == 0
    close_up = procprof("top", out, "--focus", "transitions", "--role", "scheduler")
    assert "share" in close_up.stdout + close_up.stderr


def test_a_busy_cluster_does_not_stop_the_script(cluster, tmp_path, out):
    capture = cluster.start_capture(tmp_path / "first")
    script = (
        "import sys, distributed; print(distributed.Client(sys.argv[1]).submit(abs, -3).result())"
    )
    result = run(tmp_path, script, cluster.address)
    end_capture(capture)
    assert result.stdout == "3\n"
    assert "already being captured" in result.stderr
    assert statuses(out) == {"scheduler": "lost", "job.py": "complete"}


def test_a_missing_script_or_module_is_one_line(tmp_path):
    assert "nothing.py" in refusal("run", "nothing.py", cwd=tmp_path)
    assert "nothing" in refusal("run", "-m", "nothing", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_at_a_terminal_reaches_the_workers_too_and_loses_nothing(tmp_path, out):
    script = f"""
        import distributed, workloads
        if __name__ == "__main__":
            client = distributed.Client({LOCAL})
            client.gather(client.map(workloads.left, range(4)))
            workloads.wait_for_file("never")
    """
    command = [*PROCPROF, "run", "-o", out, write(tmp_path, script)]
    with subprocess.Popen(command, cwd=tmp_path, env=ENV, start_new_session=True) as process:
        wait_until((tmp_path / "never.waiting").exists, 120)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(90) == -signal.SIGINT
    assert calls(out, "worker", "leaf") == 4 * LEFT_CALLS
    assert read_manifest(out)["state"] == "complete"
