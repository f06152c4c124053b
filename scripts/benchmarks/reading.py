"""The reading commands as whole processes: against gprof2dot, and as profiles grow.

Set PROCPROF_BENCHMARK_PSTATS to a pstats file to draw that too.
"""

import marshal
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

from .measure import interleave, ratios, seconds_to_run, spread

PROCPROF = [sys.executable, "-m", "procprof"]
GPROF2DOT = [sys.executable, "-m", "gprof2dot", "--format=pstats"]
RENDER = "import sys, pygraphviz as g; g.AGraph(sys.argv[1]).draw(sys.argv[2], prog='dot')"
SIZES = (3_000, 30_000)
ROUNDS = 5


def write_profile(path: Path, size: int, seed: int) -> Path:
    """Each function has up to four callers, a few calls form cycles, and the top one waits."""
    shape, times = random.Random(size), random.Random(seed)
    keys = [(f"/lib/site-packages/pkg/m{n // 30}.py", n, f"f{n}") for n in range(size)]
    keys[-1] = ("~", 0, "<method 'poll' of 'select.epoll' objects>")
    under, table = [0.0] * size, {}
    for callee in reversed(range(size)):
        own = 1e-4 * shape.paretovariate(1.1) * times.uniform(0.8, 1.2)
        total, calls = own + under[callee], shape.randrange(1, 5000)
        above = {shape.randrange(callee // 4, callee) for _ in range(shape.randint(1, 4)) if callee}
        callers = {}
        for caller in above:
            under[caller] += total / len(above)
            callers[keys[caller]] = (calls, calls, own / len(above), total / len(above))
        primitive = calls * max(len(above), 1)
        recursive = 0 < callee < size - 1 and shape.random() < 0.02
        if recursive:
            callers[keys[shape.randrange(callee, size - 1)]] = (1, 1, 0.0, total / 100)
        table[keys[callee]] = (primitive, primitive + recursive, own, total, callers)
    path.write_bytes(marshal.dumps(table))
    return path


def cpu_seconds(*commands: list[object]) -> float:
    """Steadier than wall time on a busy machine, and these commands use one thread."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds_to_run(*commands)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare_graphs(name: str, profile: Path, folder: Path, suffixes=("svg", "png"), rounds=ROUNDS):
    """gprof2dot gets the threshold that leaves about 80 nodes, and procprof gets its count."""
    dot = folder / "peer.dot"

    def peer(threshold: float) -> list[object]:
        return [*GPROF2DOT, "--node-thres", threshold, "-o", dot, profile]

    subprocess.run(list(map(str, peer(0.1))), check=True, capture_output=True)
    shares = re.findall(r'label="[^"]*?\\n([\d.]+)%\\n\(', dot.read_text())
    threshold = sorted(map(float, shares), reverse=True)[:80][-1] - 0.005
    nodes = sum(float(share) >= threshold for share in shares)
    for suffix in suffixes:
        output = folder / f"graph.{suffix}"
        ours = [*PROCPROF, "graph", profile, "--max-nodes", nodes, "--node-threshold", 0.01]
        theirs = (peer(threshold), [sys.executable, "-c", RENDER, dot, output])
        if rounds == ROUNDS:
            seconds_to_run([*ours, "-o", output], *theirs)
        times = interleave(
            {
                "procprof": partial(cpu_seconds, [*ours, "-o", output]),
                "gprof2dot": partial(cpu_seconds, *theirs),
            },
            rounds,
        )
        print(
            f"graph, {name}, {nodes} nodes, {suffix}: {spread(times['procprof'])} s, "
            f"{spread(ratios(times['procprof'], times['gprof2dot']))} of gprof2dot's",
            flush=True,
        )


def main() -> None:
    print(f"CPU seconds of whole processes: median (least to greatest) of {ROUNDS} rounds")
    with tempfile.TemporaryDirectory() as name, ExitStack() as environment:
        folder = Path(name)
        # As in an ordinary install, nothing is compiled again on every start.
        environment.enter_context(mock.patch.dict(os.environ, PYTHONPYCACHEPREFIX=name))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        files = {
            size: [write_profile(folder / f"{size}-{seed}.pstat", size, seed) for seed in (1, 2)]
            for size in SIZES
        }
        commands = {
            "top": lambda first, second: ["top", first],
            "callers": lambda first, second: ["callers", "f2000", first],
            "hotspots": lambda first, second: ["hotspots", first],
            "diff": lambda first, second: ["diff", first, second],
        }
        seconds_to_run(*([*PROCPROF, *words(*files[SIZES[0]])] for words in commands.values()))
        for label, words in commands.items():
            runs = {str(n): partial(cpu_seconds, [*PROCPROF, *words(*files[n])]) for n in SIZES}
            small, large = interleave(runs, ROUNDS).values()
            print(
                f"{label}: {spread(small)} s at {SIZES[0]:,} functions, {spread(large)} s at "
                f"{SIZES[1]:,}, a ratio of {spread(ratios(large, small), 1)}",
                flush=True,
            )
        print(f"--help: {spread([cpu_seconds([*PROCPROF, '--help']) for _ in range(ROUNDS)])} s")
        compare_graphs(f"{SIZES[0]:,} functions", files[SIZES[0]][0], folder, ["svg"])
        if given := os.environ.get("PROCPROF_BENCHMARK_PSTATS"):
            compare_graphs(Path(given).name, Path(given), folder)
        compare_graphs(f"{SIZES[1]:,} functions", files[SIZES[1]][0], folder, ["svg"], rounds=3)
