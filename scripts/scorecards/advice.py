"""Does a job get faster once it is fixed? The reader compares the fix with `why`'s advice."""

from pathlib import Path

from ..benchmarks.measure import interleave, ratios, spread
from .catalogue import Job
from .runs import record, time_work

ROUNDS = 3
LEAST_SPEEDUP = 1.2


def is_faster_fixed(job: Job) -> bool:
    seconds = interleave(
        {"before": lambda: time_work(job), "after": lambda: time_work(job, "--fixed")}, ROUNDS
    )
    speedups = ratios(seconds["before"], seconds["after"])
    faster = min(speedups) >= LEAST_SPEEDUP
    print(f"    fix:     {job.fix.change}")
    print(f"    seconds: {spread(seconds['before'])} before, {spread(seconds['after'])} after")
    print(f"    speedup: {spread(speedups)}{'' if faster else '  MISS'}")
    return faster


def score(jobs: list[Job], engine: str, captures: Path, record_only: bool) -> bool:
    results = []
    for job in jobs:
        recording = record(job, engine, captures / engine / job.name)
        print(f"{job.name} ({' + '.join(job.kinds)})")
        if not record_only:
            findings = recording.why()["findings"]
            advice = [each["advice"] for each in findings if each["kind"] in job.kinds]
            print(f"    advice:  {advice[0] if advice else 'none  MISS'}")
            results.append(is_faster_fixed(job) and bool(advice))
    if not record_only:
        print(f"\n{sum(results)} of {len(results)} jobs got advice, and were faster unprofiled")
    return all(results)
