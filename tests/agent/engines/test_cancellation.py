"""Python 3.11 reports a return with no call when an awaited coroutine swallows a cancellation."""

import asyncio
import time

import pytest

import procprof
from tests.support.profiles import calls, seconds, table

PAUSE = 0.02
ROUNDS = 10


async def swallow():
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        return


def work():
    time.sleep(PAUSE)


async def outer(wait):
    if wait:
        await swallow()
    work()


async def job():
    for _ in range(ROUNDS // 2):
        task = asyncio.ensure_future(outer(wait=True))
        await asyncio.sleep(0)
        task.cancel()
        await task
        await asyncio.ensure_future(outer(wait=False))


@pytest.mark.parametrize("engine", ["cprofile", "trace"])
def test_totals_stay_right_after_a_swallowed_cancellation(out, engine):
    if engine == "trace":
        pytest.importorskip("procprof._native")
    began = time.perf_counter()
    with procprof.capture(output=out, engine=engine, builtins=True) as capture:
        asyncio.run(job())
    elapsed = time.perf_counter() - began
    # Other tests' clients have event loops in this process too.
    capture.export(out / "main.pstat", thread="main", idle=True)

    assert calls(out, "main", "work") == ROUNDS
    worked = seconds(out, "main", "work")
    for name in ("BaseEventLoop._run_once", "Handle._run"):
        assert worked <= seconds(out, "main", name) <= elapsed
    assert seconds(out, "main", "outer") >= PAUSE * ROUNDS / 2
    (inward,) = (row[4] for key, row in table(out, "main").items() if key[2] == "Handle._run")
    assert worked <= sum(edge[3] for edge in inward.values()) <= elapsed
