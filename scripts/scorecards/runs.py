"""Running a job, recording it, and asking `procprof why` about it."""

import json
import re
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from .catalogue import Job

PROCPROF = Path(sys.executable).with_name("procprof")
TIMEOUT_SECONDS = 300
MOST_FOREIGN_CORES = 0.2


@dataclass(frozen=True)
class Recording:
    directory: Path
    work_seconds: float
    """By the job's own clock."""
    foreign_cores: float
    """What the rest of the host used meanwhile."""

    @property
    def caveat(self) -> str:
        """Other programs plant a cause of their own, so the job's truth may not hold."""
        if self.foreign_cores <= MOST_FOREIGN_CORES:
            return ""
        return f"  (other programs used {self.foreign_cores:.1f} cores: record it again)"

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


def foreign_cpu_seconds() -> float:
    """A counter of the host's CPU time, less that of our finished children."""
    host, ours = psutil.cpu_times(), resource.getrusage(resource.RUSAGE_CHILDREN)
    return host.user + host.nice + host.system - ours.ru_utime - ours.ru_stime


def record(job: Job, engine: str, directory: Path, *options: object) -> Recording:
    """Reuses the capture in the directory, if its job ran to the end."""
    timing = directory / "scorecard.json"
    if not timing.exists():
        if directory.exists():
            shutil.rmtree(directory)
        runner = (PROCPROF, "run", "--engine", engine, "-o", directory)
        start, foreign = time.perf_counter(), foreign_cpu_seconds()
        seconds = time_work(job, *options, runner=runner)
        cores = (foreign_cpu_seconds() - foreign) / (time.perf_counter() - start)
        timing.write_text(json.dumps({"work_seconds": seconds, "foreign_cores": cores}))
    return Recording(directory, **json.loads(timing.read_text()))
