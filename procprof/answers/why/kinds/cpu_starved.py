"""More threads are ready to run than there are cores."""

from procprof.answers.why.causes import Cause
from procprof.answers.why.job import Job
from procprof.answers.why.story import Story, sentences, took
from procprof.words import plural

CAUSES = (Cause.CORE,)
LEAST_SHARE = 0.3


def tell(job: Job) -> Story:
    place, cores = job.culprit(job.running, *CAUSES), sum(n or 0 for n in job.hosts.values())
    cpu = job.cpu_of(job.running.role)
    used = sum(cpu[number] for number in job.bins.chosen) / job.length
    computing = job.task_time(Cause.WORK, Cause.GC, Cause.IMPORTS) / job.length
    if used > 1.4 * computing:
        reason = f"Threads that tasks start, such as BLAS pools, used {used - computing:.1f} cores."
        advice = "set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, or limit the tasks' own pools."
    elif cores and used < 0.7 * cores and job.threads < 1.5 * cores:
        reason = f"The workers got only {used:.1f} cores, so other processes have the rest."
        advice = "stop what else runs on those hosts, or move the workers."
    else:
        reason = f"The workers used {used:.1f} cores, and more threads cannot add to that."
        advice = "give the job more cores. On these, one thread a core is as fast."
    room = f" on {plural(cores, 'core')}" * bool(cores)
    return Story(
        "Threads wait for a core",
        sentences(
            f"{job.threads:.0f} task threads{room} waited "
            f"{took(job.task_time(*CAUSES))} in all for a CPU.",
            reason,
        ),
        advice,
        job.command("top", "--by", "state", "--role", job.running.role),
        place,
    )
