"""Tasks whose times, memory and metrics are known. Cluster processes import this."""

import ctypes
import os
import time

MEBIBYTE = 2**20


def burn(seconds):
    """Returns when it ran, by the monotonic clock, which all processes of a machine share."""
    began, until = time.monotonic(), time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(1000))
    return began, time.monotonic()


def burn_holding_the_gil(dask_worker=None):
    """Returns the CPU seconds that it took."""
    before = time.process_time()
    sum(range(40_000_000))
    return time.process_time() - before


def spike(mebibytes):
    """Is over before any other thread can look."""
    library = ctypes.PyDLL(None)
    library.malloc.restype = ctypes.c_void_p
    size = ctypes.c_size_t(mebibytes * MEBIBYTE)
    block = ctypes.c_void_p(library.malloc(size))
    library.memset(block, 1, size)
    library.free(block)


def use_gpu(seconds):
    from distributed.metrics import context_meter

    context_meter.digest_metric("kernel", seconds, "gpu-seconds")
    context_meter.digest_metric(("copy", 7), 1, "count")


def blob(mebibytes):
    return os.urandom(mebibytes * MEBIBYTE)


def fail(_=None):
    raise ValueError("as planned")


def fail_once(path):
    if not os.path.exists(path):
        open(path, "w").close()
        fail()


class SlowToSpill:
    def __reduce__(self):
        time.sleep(0.05)
        return slow_to_load, ()

    def __sizeof__(self):
        return 3 * 2**30


def slow_to_load():
    time.sleep(0.05)
    return SlowToSpill()


def set_delay(error, dask_worker=None):
    """As after one slow heartbeat, but it lasts until it is set again."""
    dask_worker.periodic_callbacks["heartbeat"].stop()
    dask_worker.scheduler_delay += error
