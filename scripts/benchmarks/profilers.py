"""Every profiler that the benchmarks compare, as a function that starts it and gives its stop."""

import cProfile
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Any

from procprof.agent.recorder import Recorder

Stop = Callable[[], Any]


def engine(name: str, **options: object) -> Stop:
    plan = {"id": "benchmark", "engine": name, "options": options, "telemetry": False}
    recording = Recorder(plan, "process")
    recording.start()

    def stop() -> bytes:
        recording.stop()
        recording.join()
        return recording.final.result()

    return stop


def plain_cprofile(builtins: bool) -> Stop:
    profiler = cProfile.Profile(builtins=builtins)
    profiler.enable()
    return profiler.disable


def plain_pyinstrument() -> Stop:
    from pyinstrument import Profiler

    profiler = Profiler(async_mode="disabled")
    profiler.start()
    return profiler.stop


def plain_yappi() -> Stop:
    import yappi

    yappi.clear_stats()
    yappi.set_clock_type("wall")
    yappi.start(builtins=True)
    return yappi.stop


def dask_sampler(idents: list[int] | None = None) -> Stop:
    """Gives one tree for each sample."""
    from distributed.profile import watch

    done = threading.Event()
    logs = [
        watch(ident, interval="10ms", cycle="0s", maxlen=None, stop=done.is_set)
        for ident in idents or [threading.get_ident()]
    ]

    def stop() -> list[Any]:
        done.set()
        return [tree for log in logs for _, tree in list(log)]

    return stop


def py_spy() -> Stop:
    """Gives folded stacks."""
    folder = tempfile.TemporaryDirectory()
    output = Path(folder.name, "stacks")
    command = ["py-spy", "record", "-f", "raw", "-o", str(output), "-p", str(os.getpid())]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    if "Sampling process" not in (line := process.stdout.readline()):
        process.communicate()
        raise PermissionError(f"py-spy could not attach: {line.strip()}")
    # It heeds Ctrl-C only once it has begun.
    time.sleep(0.1)

    def stop() -> str:
        process.send_signal(signal.SIGINT)
        process.communicate()
        with folder:
            return output.read_text()

    return stop


def available() -> dict[str, Callable[[], Stop]]:
    profilers: dict[str, Callable[[], Stop]] = {
        "none": lambda: lambda: None,
        "sample": partial(engine, "sample"),
        "trace": partial(engine, "trace"),
        "trace --builtins": partial(engine, "trace", builtins=True),
        "cprofile": partial(engine, "cprofile"),
        "cprofile --no-builtins": partial(engine, "cprofile", builtins=False),
        "pyinstrument": partial(engine, "pyinstrument"),
        "plain cProfile": partial(plain_cprofile, True),
        "plain cProfile, no builtins": partial(plain_cprofile, False),
        "plain pyinstrument": plain_pyinstrument,
        "Dask's own": dask_sampler,
    }
    if find_spec("yappi"):
        profilers["yappi"] = plain_yappi
    if which("py-spy"):
        try:
            py_spy()()
            profilers["py-spy"] = py_spy
        except (PermissionError, FileNotFoundError) as error:
            print(f"Left out: {error}")
    return profilers
