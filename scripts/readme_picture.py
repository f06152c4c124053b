"""Draw the README's close-up of the transitions, from a fresh run of the demo."""

import subprocess
import sys
import tempfile
from pathlib import Path

import procprof

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "transitions.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "procprof", "demo", "-o", f"{folder}/demo"], check=True
        )
        capture = procprof.load(f"{folder}/demo")
        print(capture.graph(role="scheduler", focus="transitions", max_nodes=18).save(PICTURE))
