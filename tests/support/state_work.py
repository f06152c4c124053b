"""Work that spends a known time in each state, by the thread's own clocks."""

import gc
import hashlib
import os
import select
import threading
import time
from collections import Counter

BLOCK = bytes(4_000_000)
STEP = 0.01


def core_wait():
    with open("/proc/thread-self/schedstat") as file:
        return int(file.read().split()[1]) / 1e9


def python():
    end = time.thread_time() + STEP
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def native():
    hashlib.sha256(BLOCK)


def collect():
    gc.collect()


def lock():
    held = threading.Lock()
    held.acquire()
    held.acquire(timeout=STEP)


def io():
    ends = os.pipe()
    select.select(ends[:1], [], [], STEP)
    for end in ends:
        os.close(end)


def sleep():
    time.sleep(STEP)


COMPUTING = {python: "python", native: "native", collect: "gc"}
WAITING = {lock: "lock", io: "io", sleep: "sleep"}


def labour(works, seconds, truth):
    """What is neither CPU time, nor a wait for a core, nor the wait asked for, is for the GIL."""
    own, began, waited = Counter(), time.monotonic(), core_wait()
    while time.monotonic() < began + seconds:
        for work in works:
            cpu = time.thread_time()
            work()
            if work in COMPUTING:
                own[COMPUTING[work]] += time.thread_time() - cpu
            else:
                own[WAITING[work]] += STEP
    own["core-wait"] = core_wait() - waited
    own["gil-wait"] = max(time.monotonic() - began - own.total(), 0)
    truth.append(own)


def state_shares(capture_into, threads, seconds):
    """As sampled and as true. `threads` has the works of each thread."""
    import procprof

    truth = []
    pool = [threading.Thread(target=labour, args=(works, seconds, truth)) for works in threads]
    with procprof.capture(output=capture_into, roles="client", engine="sample"):
        for thread in pool:
            thread.start()
        for thread in pool:
            thread.join()
    table = procprof.load(capture_into).top(by="state", focus="labour", idle=True).to_dict()
    seen = Counter({g["name"]: g["self_seconds"] / table["seconds"] for g in table["groups"]})
    true = sum(truth, Counter())
    return seen, Counter({state: time / true.total() for state, time in true.items()})
