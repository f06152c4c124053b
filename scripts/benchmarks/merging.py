"""Merge worker profiles of 3,000 functions, beside `pstats.Stats.add` on the same profiles."""

import multiprocessing
import pstats
import random
import resource
import tempfile
import time
from pathlib import Path

from procprof.agent.measures import columns_of
from procprof.formats.packed_json import pack, unpack
from procprof.formats.pstats import pstats_bytes
from procprof.profile.functions import Function
from procprof.profile.merge import merge
from procprof.profile.model import Labels, Part, Profile
from procprof.profile.pairs import COSTS, Pairs
from procprof.profile.stored import profile_from_json, profile_to_json
from scripts.benchmarks.measure import interleave, ratios, spread

FUNCTIONS = 3000
CALLERS_EACH = 2
DISTINCT_PROFILES = 20
ROUNDS = 3


def worker_profile(seed: int) -> Profile:
    """Workers run nearly the same functions, each in an order and at costs of its own."""
    shape, own = random.Random(0), random.Random(seed)
    pool = range(FUNCTIONS + FUNCTIONS // 20)
    callers = {n: shape.sample(pool, CALLERS_EACH) for n in pool}
    chosen = own.sample(pool, FUNCTIONS)
    position = {n: index for index, n in enumerate(chosen)}
    functions = [
        Function(f"pkg.mod{n // 20}", f"Kind.call{n}", f"/env/site-packages/pkg/mod{n // 20}.py", n)
        for n in chosen
    ]
    edges = [(position[c], position[n]) for n in chosen for c in callers[n] if c in position]

    def costs(rows: int):
        calls = [int(10 ** own.uniform(0, 4)) for _ in range(rows)]
        return columns_of(
            COSTS, ((n, n, n * own.randrange(999), n * own.randrange(9999)) for n in calls)
        )

    pairs = Pairs(range(FUNCTIONS), costs(FUNCTIONS), *zip(*edges, strict=True), costs(len(edges)))
    return Profile("cprofile", functions, [Part(Labels(role="worker", thread="loop"), pairs)])


def files(folder: str, count: int, suffix: str) -> list[Path]:
    return [Path(folder, f"{number % DISTINCT_PROFILES}{suffix}") for number in range(count)]


def merge_snapshots(folder: str, count: int) -> float:
    start = time.process_time()
    snapshots = files(folder, count, ".json.gz")
    merge(profile_from_json(unpack(path.read_bytes())["profile"]) for path in snapshots)
    return time.process_time() - start


def add_pstats(folder: str, count: int) -> float:
    start = time.process_time()
    stats = pstats.Stats()
    for path in files(folder, count, ".pstat"):
        stats.add(str(path))
    return time.process_time() - start


def time_and_megabytes(folder: str, count: int) -> tuple[float, float]:
    return merge_snapshots(folder, count), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(DISTINCT_PROFILES):
            profile = worker_profile(seed)
            Path(folder, f"{seed}.json.gz").write_bytes(pack({"profile": profile_to_json(profile)}))
            Path(folder, f"{seed}.pstat").write_bytes(pstats_bytes(profile))
        contenders = {
            "procprof": lambda: merge_snapshots(folder, 100),
            "pstats": lambda: add_pstats(folder, 100),
        }
        seconds = interleave(contenders, ROUNDS)
        print(f"100 profiles, CPU seconds, {ROUNDS} rounds: median (least to greatest)")
        for name, figures in seconds.items():
            print(f"  {name}: {spread(figures)}")
        print(
            f"  times faster: {spread(ratios(seconds['pstats'], seconds['procprof']))} (target: 3)"
        )
        for count in (100, 1000):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                taken, megabytes = pool.apply(time_and_megabytes, (folder, count))
            print(
                f"{count} profiles: {taken / count * 1000:.1f} ms each, {megabytes:.0f} MB at peak"
            )
