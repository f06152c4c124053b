"""Work with known call counts, and a look at what is hooked. Cluster processes import this."""

import asyncio
import ctypes
import dataclasses
import gc
import os
import re
import signal
import sys
import threading
import time

LEFT_CALLS, RIGHT_CALLS = 300, 200


def leaf():
    return None


def left(_=None):
    for _ in range(LEFT_CALLS):
        leaf()
        time.sleep(0)
    return "left"


def right(_=None):
    for _ in range(RIGHT_CALLS):
        leaf()
        time.sleep(0)
    return "right"


def marker(_=None):
    return os.getpid()


async def on_the_loop():
    return marker()


async def loop_module():
    return type(asyncio.get_running_loop()).__module__


async def let_the_loop_wait(seconds):
    await asyncio.sleep(seconds)


@dataclasses.dataclass
class Apple:
    size: int


@dataclasses.dataclass
class Pear:
    size: int


def pick_fruit():
    return len([Apple(n) for n in range(7)] + [Pear(n) for n in range(11)])


def wait_for_file(path):
    # cProfile loses a signal that comes as it first sees a builtin method, such as `file.close`.
    os.close(os.open(f"{path}.waiting", os.O_CREAT))
    while not os.path.exists(path):
        time.sleep(0.01)


def hold_the_gil(path, seconds):
    open(path, "w").close()
    ctypes.PyDLL(None).sleep(seconds)


def thread_hook(_=None):
    return repr(sys.getprofile())


def is_profiling():
    tools = [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []
    threads = [thread.name for thread in threading.enumerate()]
    return bool(
        sys.getprofile()
        or threading.getprofile()
        or "procprof" in tools
        or any(name.startswith("procprof") for name in threads)
    )


def hooks(dask_worker=None):
    """Everything that a capture might leave behind in a scheduler, worker or nanny."""
    server = dask_worker
    return {
        "profiling": is_profiling(),
        "modules": sorted(n for n in sys.modules if re.match("_procprof(?!_build)", n)),
        "finders": len(sys.meta_path),
        "signals": [repr(signal.getsignal(n)) for n in (signal.SIGPROF, signal.SIGALRM)],
        "timers": [signal.getitimer(n) for n in (signal.ITIMER_PROF, signal.ITIMER_REAL)],
        "switch_interval": sys.getswitchinterval(),
        "getprofile": type(sys.getprofile).__name__,
        "import_lock": sys.modules["importlib._bootstrap"]._ModuleLockManager.__base__.__name__,
        "unpickler": sys.modules["cloudpickle.cloudpickle"]._make_function.__code__.co_name,
        "collecting": gc.isenabled(),
        "gc_callbacks": len(gc.callbacks),
        "tick": server.periodic_callbacks["tick"].callback.__name__,
        "plugins": sorted(server.plugins),
        "worker_plugins": sorted(getattr(server, "worker_plugins", ())),
        "handlers": sorted(server.handlers),
        "stream_handlers": sorted(
            name
            for name, handler in server.stream_handlers.items()
            if getattr(handler, "__name__", "").startswith("around_")
        ),
        "metadata": sorted(getattr(server, "task_metadata", ())),
        "lock": type(getattr(server, "active_threads_lock", None)).__name__,
    }


def agent_objects():
    gc.collect()
    return sum(
        1
        for thing in gc.get_objects()
        if issubclass(type(thing), type) and str(thing.__module__).startswith("_procprof_agent")
    )


def object_count():
    gc.collect()
    return len(gc.get_objects())
