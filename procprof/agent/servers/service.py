"""Answer one request on a scheduler, worker or nanny. Errors go back as text."""

from __future__ import annotations

import time
from typing import Any

from distributed import Nanny, Scheduler

from .. import engines
from ..errors import Refusal
from ..replies import Reply, encode
from .coordinator import Coordinator, coordinators
from .member import SILENT, Member, ticket_state
from .station import RECORDING, stations


async def answer(request: dict[str, Any], server: Any, comm: Any) -> bytes:
    received = time.time()
    try:
        header, payload = await _dispatch(request, server, comm)
    except Refusal as refusal:
        header, payload = {"error": str(refusal)}, b""
    except Exception as error:
        header, payload = {"error": f"procprof's agent failed: {error!r}"}, b""
    return encode(header | {"received": received, "sent": time.time()}, payload)


async def _dispatch(request: dict[str, Any], server: Any, comm: Any) -> Reply:
    operation = request["op"]
    if operation == "status":
        return _status(server), b""
    if operation == "check":
        engines.check(request["engine"])
        return {}, b""
    if operation == "start":
        return await _start(request, server), b""
    station = stations.get((request["capture"], server.id))
    if station is None:
        return {"absent": True}, b""
    if operation == "own" and isinstance(station, Coordinator):
        return await station.follow_owner(comm)
    reply: Reply = await getattr(station, f"on_{operation}")(request)
    return reply


def _status(server: Any) -> dict[str, Any]:
    captures = [
        {"plan": station.plan, "state": station.state, "hold_left": station.hold_left}
        | station.describe()
        for station in stations.values()
        if station.server is server
    ]
    return {"captures": captures}


async def _start(request: dict[str, Any], server: Any) -> dict[str, Any]:
    plan = request["plan"]
    key = (plan["id"], server.id)
    if isinstance(server, Scheduler):
        others = coordinators(server)
        for other in others:
            if other.state == RECORDING:
                return {"busy": other.describe()}
        if key in stations:
            stations[key].close()
        return _open(Coordinator(request, server), "scheduler" in plan["roles"]) | {
            "held": len(others)
        }

    role = "nanny" if isinstance(server, Nanny) else "worker"
    ticket = request["member"] if role == "nanny" else server.id
    # A call that timed out still runs when a frozen process wakes, perhaps after the capture.
    if not _is_recording(key) and (
        await ticket_state(server, plan["id"], ticket) not in (RECORDING, SILENT)
    ):
        return {"absent": True}
    if _is_recording(key):
        return stations[key].describe() | {"trace_available": _trace_available()}
    if key in stations:
        stations[key].close()
    return _open(Member(plan, server, role, ticket), profiled=True)


def _is_recording(key: tuple[str, str]) -> bool:
    return key in stations and stations[key].state == RECORDING


def _open(station: Coordinator | Member, profiled: bool) -> dict[str, Any]:
    available = _trace_available()
    station.open(profiled)
    return station.describe() | {"trace_available": available}


def _trace_available() -> bool:
    try:
        engines.check("trace")
    except (ImportError, Refusal):
        return False
    return True
