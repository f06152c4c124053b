"""Refuse a capture before anything has started, where it could not work."""

import asyncio
from datetime import datetime
from functools import partial
from typing import Any

from procprof.errors import ProcprofError
from procprof.record.cluster import shipping
from procprof.record.cluster.connection import CallError, Connection
from procprof.record.cluster.fan_out import FanOut
from procprof.record.options import Options

ENGINES_TO_INSTALL = ("trace", "pyinstrument")
CHECK_SECONDS = 8.0
MAX_NAMES = 5


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def explain_busy(capture: dict[str, Any]) -> str:
    since = datetime.fromtimestamp(capture["started"]).strftime("%Y-%m-%d %H:%M:%S")
    return (
        f"This cluster is already being captured by {capture['plan']['owner']}, since {since}. "
        "Wait for it, or end it with `procprof stop`."
    )


async def check_cluster(connection: Connection, options: Options) -> None:
    if not options.workers and options.engine not in ENGINES_TO_INSTALL:
        return
    names = {address: str(info["name"]) for address, info in (await connection.workers()).items()}
    unknown = set(options.workers) - {*names, *names.values()}
    if unknown:
        raise ProcprofError(
            f"No worker is called {listed(sorted(unknown))}. "
            f"The workers are: {listed(sorted(names.values())) or 'none'}."
        )
    if options.engine in ENGINES_TO_INSTALL:
        chosen = {
            address: name
            for address, name in names.items()
            if "worker" in options.roles
            and (not options.workers or {address, name} & set(options.workers))
        }
        await _check_engine(connection, options, chosen)


async def _check_engine(connection: Connection, options: Options, workers: dict[str, str]) -> None:
    request = {"op": "check", "engine": options.engine, "package": shipping.package()}
    calls = {
        f"worker {name}": partial(connection.run_on, address, request)
        for address, name in workers.items()
    }
    if "scheduler" in options.roles:
        calls = {"the scheduler": partial(connection.run_on_scheduler, request), **calls}
    fan_out, timeout = FanOut(), min(CHECK_SECONDS, options.patience)
    results = await asyncio.gather(
        *(fan_out.run(call, timeout) for call in calls.values()), return_exceptions=True
    )
    refusals = {n: r for n, r in zip(calls, results, strict=True) if isinstance(r, CallError)}
    if refusals:
        raise ProcprofError(
            f"The {options.engine} engine cannot run on {listed(list(refusals))}: "
            f"{next(iter(refusals.values()))}."
        )
