"""What each engine and its peers cost a real scheduler, and a job that is bound by the GIL.

ROUNDS in the environment sets the rounds, and ONLY a regular expression for the profilers.
"""

import gc
import os
import platform
import random
import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from procprof.formats.packed_json import unpack
from scripts.benchmarks import profilers
from scripts.benchmarks.measure import interleave

ROUNDS = int(os.environ.get("ROUNDS", "30"))
ONLY = os.environ.get("ONLY", "")
TASKS = 500
SAMPLERS = ("none", "sample", "Dask's own", "py-spy", "pyinstrument")
YARDSTICK = "plain cProfile"

_running: list[profilers.Stop] = []


def begin(start: Callable[[], profilers.Stop]) -> float:
    """Full collections would fall into some rounds and not others."""
    gc.collect()
    gc.freeze()
    _running.append(start())
    return time.process_time()


def end() -> float:
    now = time.process_time()
    _running.pop()()
    return now


def estimate(figure: Callable[[Sequence[int]], float], digits: int = 2) -> str:
    """The figure for all rounds, and its 95% interval from resampling them."""
    rounds, chance = range(ROUNDS), random.Random(0)
    again = sorted(figure(chance.choices(rounds, k=ROUNDS)) for _ in range(1000))
    return f"{figure(rounds):.{digits}f} ({again[25]:.{digits}f} to {again[974]:.{digits}f})"


def print_ratios(figures: dict[str, list[float]]) -> None:
    def ratio(name: str, rounds: Sequence[int]) -> float:
        return statistics.median(figures[name][n] / figures["none"][n] for n in rounds)

    def added(name: str, rounds: Sequence[int]) -> float:
        return (ratio(name, rounds) - 1) / (ratio(YARDSTICK, rounds) - 1)

    for name in list(figures)[1:]:
        line = f"  {name:28} {estimate(partial(ratio, name))}"
        if YARDSTICK in figures and name.startswith(("trace", "cprofile")):
            line += f"   adds {estimate(partial(added, name))} of what {YARDSTICK} adds"
        print(line)


def scheduler_cost(contenders: dict[str, Callable[[], profilers.Stop]]) -> None:
    from tests.support.cluster import Cluster

    graph = {("step", n): (abs, n) for n in range(TASKS)}
    graph["sum", 0] = (sum, list(graph))  # type: ignore[assignment]
    env = {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(folder, env=env, has_procprof=True) as cluster,
    ):
        client = cluster.client

        def cpu_seconds(start: Callable[[], profilers.Stop]) -> float:
            before = client.run_on_scheduler(begin, start)
            client.get(graph, ("sum", 0))
            while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
                time.sleep(0.01)
            return float(client.run_on_scheduler(end) - before)

        runs = {name: partial(cpu_seconds, start) for name, start in contenders.items()}
        interleave(runs, 1)
        figures = interleave(runs, ROUNDS)
    per_task = statistics.median(figures["none"]) / TASKS * 1e6
    print(f"Scheduler's CPU time, all threads, against {per_task:.0f} µs per task unprofiled:")
    print_ratios(figures)


def gil_bound_cost(contenders: dict[str, Callable[[], profilers.Stop]]) -> None:
    own_shares = []

    def step(n: int) -> int:
        return n * n % 7

    def job() -> None:
        for n in range(1_500_000):
            step(n)

    def seconds(name: str) -> float:
        threads = [threading.Thread(target=job) for _ in range(4)]
        stop = contenders[name]()
        started = time.perf_counter()
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        elapsed = time.perf_counter() - started
        result = stop()
        if name == "sample":
            facts = unpack(result)["profile"]["facts"]
            own_shares.append(facts["sampler_cpu_ns"] / facts["sampled_ns"])
        return elapsed

    names = [name for name in contenders if name in SAMPLERS]
    print("Run time of a GIL-bound job on four threads:")
    print_ratios(interleave({name: partial(seconds, name) for name in names}, ROUNDS))
    if own_shares:
        print(f"  The sampling thread itself used {statistics.median(own_shares):.1%} of a core.")


def main() -> None:
    everyone = profilers.available().items()
    contenders = {name: start for name, start in everyone if re.search(f"^none$|{ONLY}", name)}
    print(f"Python {platform.python_version()}: medians of {ROUNDS} rounds, with 95% intervals")
    scheduler_cost(contenders)
    if "sample" in contenders:
        gil_bound_cost(contenders)
