"""Running a job, recording it, and asking `procprof why` about it."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .catalogue import Job

PROCPROF = Path(sys.executable).with_name("procprof")
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Recording:
    directory: Path
    work_seconds: float
    """By the job's own clock."""

    def why(self) -> dict[str, Any]:
        return json.loads(output_of(PROCPROF, "why", self.directory, "--json"))


def output_of(*command: object) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def time_work(job: Job, *options: object, runner: tuple[object, ...] = (sys.executable,)) -> float:
    launch = ("-m", f"{__package__}.launch", job.work.__module__, job.name)
    return float(re.findall(r"work took (\S+) s", output_of(*runner, *launch, *options))[-1])


def record(job: Job, engine: str, directory: Path, *options: object) -> Recording:
    """Reuses the capture in the directory, if its job ran to the end."""
    timing = directory / "work-seconds.txt"
    if not timing.exists():
        if directory.exists():
            shutil.rmtree(directory)
        runner = (PROCPROF, "run", "--engine", engine, "-o", directory)
        timing.write_text(str(time_work(job, *options, runner=runner)))
    return Recording(directory, float(timing.read_text()))
