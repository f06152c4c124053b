"""What each engine and its peers cost a real scheduler, and the whole of a dataframe shuffle.

Each profiler has a cluster of its own, and the clusters take turns at one short job. A second
cluster without a profiler shows how far two equal ones differ. The environment may set:

JOBS            "scheduler", "shuffle" or both, with a comma
SECONDS_EACH    how long to measure each job, after the clusters have started
ROUNDS          a number of rounds, in place of that
ONLY            a regular expression for the profilers
MINUTES         the shuffle's partitions. 180 make 6,768 tasks, and 14 the same mix of tasks
"""

import asyncio
import contextlib
import datetime
import itertools
import os
import platform
import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import dask
from distributed import Client, Scheduler, wait

from scripts.benchmarks import profilers
from scripts.benchmarks.measure import Rounds, estimate, ratio_of_sums
from scripts.benchmarks.paused_cluster import Member, PausedCluster, call_all

JOBS = os.environ.get("JOBS", "scheduler,shuffle").split(",")
SECONDS_EACH = float(os.environ.get("SECONDS_EACH", "90"))
ROUNDS = int(os.environ.get("ROUNDS", "0"))
ONLY = os.environ.get("ONLY", "")
MINUTES = int(os.environ.get("MINUTES", "14"))
TRIVIAL_TASKS = 100
FEWEST_ROUNDS = 3

NONE, CONTROL, YARDSTICK = "none", "none, again", "plain cProfile"
# Each group has a share of the time, and an unprofiled cluster of its own: the clusters that are
# compared must have run as often, and been paused for as long. The last takes any other profiler.
GROUPS = [
    (0.45, ["sample", "trace", CONTROL]),
    (0.35, ["trace --builtins", "cprofile", YARDSTICK]),
    (0.20, ["cprofile --no-builtins", "pyinstrument", "yappi", "py-spy"]),
]
# It cannot be paused along with its target, and leaves no mark on it.
STARTED_EACH_ROUND = "py-spy"

_stops: list[profilers.Stop] = []


def start_profiler(server: Any, name: str) -> float:
    before = time.process_time()
    _stops.append(profilers.start_on(server, NONE if name == CONTROL else name))
    return time.process_time() - before


def stop_profiler(_server: Any) -> float:
    before = time.process_time()
    _stops.pop()()
    return time.process_time() - before


async def cpu_seconds_when_idle(scheduler: Scheduler) -> float:
    while scheduler.tasks:
        await asyncio.sleep(0.005)
    return time.process_time()


def tasks_run(scheduler: Scheduler) -> int:
    return sum(prefix.state_counts["memory"] for prefix in scheduler.task_prefixes.values())


async def run_trivial_tasks(client: Client) -> None:
    graph: dict[Any, Any] = {("step", n): (abs, n) for n in range(TRIVIAL_TASKS)}
    graph["sum", 0] = (sum, list(graph))
    await client.get(graph, ("sum", 0), sync=False)


async def run_shuffle(client: Client) -> float:
    first = datetime.datetime(2000, 1, 1)
    last = first + datetime.timedelta(minutes=MINUTES)
    started = time.perf_counter()
    table = dask.datasets.timeseries(first, last, partition_freq="1min", seed=0)
    await wait(client.persist(table.shuffle("id", shuffle_method="tasks")))
    return time.perf_counter() - started


def scheduler_seconds(cluster: PausedCluster) -> float:
    before = cluster.scheduler.call(cpu_seconds_when_idle)
    cluster.client.call(run_trivial_tasks)
    return float(cluster.scheduler.call(cpu_seconds_when_idle) - before)


def shuffle_seconds(cluster: PausedCluster) -> float:
    seconds = cluster.client.call(run_shuffle)
    cluster.scheduler.call(cpu_seconds_when_idle)
    return float(seconds)


@dataclass(frozen=True)
class Job:
    heading: str
    workers: int
    seconds: Callable[[PausedCluster], float]
    profiled: Callable[[PausedCluster], list[Member]]


ALL_JOBS = {
    "scheduler": Job("Scheduler's CPU", 1, scheduler_seconds, lambda cluster: [cluster.scheduler]),
    "shuffle": Job("Shuffle's run time", 4, shuffle_seconds, lambda cluster: cluster.members),
}


@dataclass
class Result:
    """`once` is what the scheduler spent on starting and on stopping each profiler."""

    tasks: int = 0
    rounds: dict[str, Rounds] = field(default_factory=dict)
    once: dict[str, list[float]] = field(default_factory=dict)

    def ratio(self, name: str, baseline: str = NONE) -> str:
        return estimate(ratio_of_sums, self.rounds[name], self.rounds[baseline], digits=3)

    def share_added(self, name: str) -> str:
        def share(ours: list[float], theirs: list[float], none: list[float]) -> float:
            return (sum(ours) - sum(none)) / (sum(theirs) - sum(none))

        return estimate(share, *(self.rounds[each] for each in (name, YARDSTICK, NONE)))


def take_turn(job: Job, name: str, cluster: PausedCluster) -> float:
    with cluster.running():
        if name != STARTED_EACH_ROUND:
            return job.seconds(cluster)
        call_all(job.profiled(cluster), start_profiler, name)
        seconds = job.seconds(cluster)
        call_all(job.profiled(cluster), stop_profiler)
        return seconds


def measure(job: Job, group: list[str], seconds: float) -> Result:
    names = [NONE, *group]
    result = Result(rounds={name: {} for name in names})
    with contextlib.ExitStack() as stack:
        clusters = {}
        for name in names:
            cluster = stack.enter_context(contextlib.closing(PausedCluster(job.workers)))
            clusters[name] = cluster
            with cluster.running():
                job.seconds(cluster)
                result.tasks = cluster.scheduler.call(tasks_run)
                if name != STARTED_EACH_ROUND:
                    result.once[name] = call_all(job.profiled(cluster), start_profiler, name)[:1]
                job.seconds(cluster)

        chance, deadline = random.Random(0), time.monotonic() + seconds
        for turn in range(ROUNDS) if ROUNDS else itertools.count():
            if not ROUNDS and turn >= FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            for name in chance.sample(names, len(names)):
                result.rounds[name][turn] = take_turn(job, name, clusters[name])

        for name, once in result.once.items():
            with clusters[name].running():
                once.append(clusters[name].scheduler.call(stop_profiler))
    return result


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def print_tables(groups: list[list[str]], results: list[list[Result]]) -> None:
    """`results` has each group's result for each job."""
    headings = [ALL_JOBS[job].heading for job in JOBS]
    print_row("Profiler", *headings, "Start, stop (ms)")
    print("|---" * (len(JOBS) + 2) + "|")
    for group, found in zip(groups, results, strict=True):
        for name in group:
            print_row(
                f"`{name}`" if name.split()[0] in profilers.ENGINES else f"*{name}*",
                *(result.ratio(name) for result in found),
                ", ".join(f"{seconds * 1e3:.0f}" for seconds in found[0].once.get(name, ())),
            )
    for group, found in zip(groups, results, strict=True):
        if YARDSTICK in group:
            print()
            print_row(f"Against {YARDSTICK}", *headings)
            print("|---" * (len(JOBS) + 1) + "|")
            if (name := "cprofile") in group:
                print_row(f"`{name}`, as a ratio", *(r.ratio(name, YARDSTICK) for r in found))
            if (name := "trace --builtins") in group:
                print_row(f"`{name}`, share of what it adds", *(r.share_added(name) for r in found))
    print()
    for heading, found in zip(headings, zip(*results, strict=True), strict=True):
        rounds = ", ".join(str(len(result.rounds[NONE])) for result in found)
        each_ms = statistics.mean(found[0].rounds[NONE].values()) * 1e3
        print(f"{heading}: {found[0].tasks:,} tasks, {each_ms:.0f} ms. Rounds by group: {rounds}.")


def chosen_groups() -> list[tuple[float, list[str]]]:
    available = [*profilers.available(), CONTROL]
    grouped = [NONE, *(name for _, group in GROUPS for name in group)]
    others = [name for name in available if name not in grouped] if ONLY else []
    groups = [*GROUPS[:-1], (GROUPS[-1][0], GROUPS[-1][1] + others)]
    wanted = [name for name in available if re.search(ONLY, name)]
    chosen = [(share, [name for name in group if name in wanted]) for share, group in groups]
    return [(share, group) for share, group in chosen if group]


def main() -> None:
    groups = chosen_groups()
    if not groups:
        sys.exit(f"ONLY matches none of: {', '.join(profilers.PROFILERS)}")
    seconds = SECONDS_EACH / sum(share for share, _ in groups)
    print(f"Python {platform.python_version()}: ratios to no profiler, with 95% intervals\n")
    results = [
        [measure(ALL_JOBS[job], group, share * seconds) for job in JOBS] for share, group in groups
    ]
    print_tables([group for _, group in groups], results)
