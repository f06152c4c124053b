"""`procprof why` as a whole process, on large made-up captures, beside `procprof tasks`."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.support.synthetic_capture import write_capture

from .measure import interleave, ratios, spread

ROUNDS = {100_000: 5, 1_000_000: 2}


def seconds_of(command: str, path: Path, peaks: list[float]) -> float:
    start = time.perf_counter()
    words = [sys.executable, "-m", "procprof", command, str(path)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"procprof {command} failed")
    peaks.append(usage.ru_maxrss / 1024)
    return time.perf_counter() - start


def main() -> None:
    for tasks, rounds in ROUNDS.items():
        with tempfile.TemporaryDirectory() as folder:
            path, peaks = Path(folder, "capture"), []
            # In a child, since Linux counts a parent's peak memory as its later children's too.
            if not (child := os.fork()):
                write_capture(path, tasks, workers=32, threads=4, seconds=600)
                os._exit(0)
            os.waitpid(child, 0)
            commands = {
                "why": partial(seconds_of, "why", path, peaks),
                "tasks": partial(seconds_of, "tasks", path, []),
            }
            times = interleave(commands, rounds)
            print(
                f"{tasks:,} tasks: {spread(times['why'])} s and {max(peaks):.0f} MiB, "
                f"{spread(ratios(times['why'], times['tasks']), 1)} times as long as `tasks`"
            )
