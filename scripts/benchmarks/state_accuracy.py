"""The share of time in each state, beside the truth from the threads' own clocks.

SECONDS_EACH in the environment sets the length of each run.
"""

import os
import tempfile
from pathlib import Path

from tests.support.state_work import collect, io, lock, native, python, sleep, state_shares

SECONDS_EACH = float(os.environ.get("SECONDS_EACH", "10"))
SCENES = {
    **{work.__name__: [[work]] for work in (python, native, collect, lock, io, sleep)},
    "GIL, 3 threads": [[python]] * 3,
    "too few cores": [[native]] * 3 * (os.cpu_count() or 1),
    "in turn": [[python, native, lock, io, sleep]],
    "side by side": [[python, sleep], [python, io], [native, lock]],
}


def main() -> None:
    print(f"Sampled share / true share, in percent, {SECONDS_EACH:g} s each")
    with tempfile.TemporaryDirectory() as folder:
        for name, threads in SCENES.items():
            seen, true = state_shares(Path(folder, name), threads, SECONDS_EACH)
            states = [state for state in true | seen if max(seen[state], true[state]) > 0.01]
            worst = 100 * max(abs(seen[state] - true[state]) for state in states)
            shares = ", ".join(f"{s} {100 * seen[s]:.0f}/{100 * true[s]:.0f}" for s in states)
            print(f"{name:16}worst {worst:4.1f}   {shares}", flush=True)
