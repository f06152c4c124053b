import asyncio

import pytest

from procprof.record.cluster import fan_out
from procprof.record.cluster.fan_out import WIDTH, FanOut


async def answer():
    return "reply"


async def frozen():
    await asyncio.Event().wait()


def test_replies_do_not_pile_up_while_they_are_kept(monkeypatch):
    monkeypatch.setattr(fan_out, "SLOW_SECONDS", 3600)
    unkept, sizes, full = [], [], asyncio.Event()

    async def call():
        unkept.append("reply")
        sizes.append(len(unkept))
        if len(unkept) == WIDTH:
            full.set()

    async def keep(_reply):
        await full.wait()
        unkept.pop()

    async def call_all():
        calls = FanOut()
        await asyncio.gather(*(calls.run(call, None, keep) for _ in range(5 * WIDTH)))

    asyncio.run(call_all())
    assert (max(sizes), len(sizes), unkept) == (WIDTH, 5 * WIDTH, [])


def test_frozen_processes_hold_up_no_other(monkeypatch):
    monkeypatch.setattr(fan_out, "SLOW_SECONDS", 0.001)

    async def call_all():
        calls = FanOut()
        stuck = [asyncio.ensure_future(calls.run(frozen, None)) for _ in range(2 * WIDTH)]
        reply = await asyncio.ensure_future(calls.run(answer, None))
        return reply, any(task.done() for task in stuck)

    assert asyncio.run(call_all()) == ("reply", False)


def test_a_call_that_times_out_gives_back_its_slot():
    async def call_all():
        calls = FanOut()
        for _ in range(WIDTH + 1):
            with pytest.raises(asyncio.TimeoutError):
                await calls.run(frozen, 0)
        return await calls.run(answer, None)

    assert asyncio.run(call_all()) == "reply"
