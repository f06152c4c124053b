"""The scheduler's part in a capture: the roster, the lease, and cleaning up after the owner."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import sys
import time
import weakref
from typing import Any

from ..loader import SLOT
from ..replies import Reply
from ..telemetry.task_stream import TaskStream
from .outbox import Outbox
from .station import HELD, NAME, RECORDING, Station, stations
from .task_listener import ChunkQueue, TaskListener

CLAIM_SECONDS = 15
CLOSING_SECONDS = 15
PUSH_SECONDS = 10
PUSH_FAN_OUT = 64
OWNER_SILENT = "its owner stopped answering"
OWNER_LOST = "its owner was killed or cut off"


def coordinators(scheduler: Any) -> list[Coordinator]:
    return [s for s in stations.values() if isinstance(s, Coordinator) and s.server is scheduler]


def _handler(scheduler: Any) -> Any:
    """distributed caches its handlers, so this one must not keep the agent's modules alive."""
    source = f"lambda comm, request: modules[{SLOT!r}].answer(request, scheduler(), comm)"
    names = {"modules": sys.modules, "scheduler": weakref.ref(scheduler)}
    return eval(compile(source, __file__, "eval"), names)


class Coordinator(Station):
    def __init__(self, request: dict[str, Any], scheduler: Any) -> None:
        super().__init__(request["plan"], scheduler, "scheduler")
        self.outbox = Outbox()
        self.roster: dict[str, dict[str, Any]] = {}
        self.started = time.time()
        self.stream = TaskStream(f"{scheduler.id} {self.started}", self.plan["telemetry"])
        self._chunks = ChunkQueue(self.stream)
        self.stopped: float | None = None
        self.abandoned = ""
        self._due: float | None = None
        self._entry: bytes = request["entry"]
        self._joining_plugin: bytes = request["joining_plugin"]
        self._tickets: dict[str, str] = {}
        self._present: dict[str, str] = {}
        self._lease = float(CLAIM_SECONDS)
        self._lifeline: Any = None
        self._released = asyncio.Event()
        self._push: asyncio.Future[Any] | None = None

    def hook(self) -> None:
        scheduler = self.server
        scheduler.handlers[NAME] = _handler(scheduler)
        scheduler.plugins[self.name] = Listener(self)
        self.publish_tickets()
        for address in list(scheduler.workers):
            self.admit(address)
        if "worker" in self.plan["roles"]:
            # Registering it would wait on every worker, frozen ones too.
            scheduler.worker_plugins[self.name] = self._joining_plugin

    def unhook(self) -> None:
        scheduler = self.server
        if listener := scheduler.plugins.pop(self.name, None):
            listener.remove()
        scheduler.task_metadata.get(NAME, {}).pop(self.plan["id"], None)
        if not set(coordinators(scheduler)) - {self}:
            scheduler.task_metadata.pop(NAME, None)
            scheduler.handlers.pop(NAME, None)
        self._released.set()
        self.outbox.wake()

    def publish_tickets(self) -> None:
        self.server.task_metadata.setdefault(NAME, {})[self.plan["id"]] = self._tickets

    def admit(self, address: str) -> None:
        worker, plan = self.server.workers[address], self.plan
        if self.state != RECORDING or not (
            (not plan["workers"] or {str(worker.name), address} & set(plan["workers"]))
            and (plan["max_workers"] is None or len(self._present) < plan["max_workers"])
        ):
            return
        self._present[address] = worker.server_id
        if "worker" in plan["roles"]:
            self._enrol(worker.server_id, "worker", str(worker.name), address)
        if "nanny" in plan["roles"] and worker.nanny and worker.nanny not in self.roster:
            self._enrol(worker.nanny, "nanny", f"nanny of {worker.name}", worker.nanny)

    def _enrol(self, ticket: str, role: str, name: str, address: str) -> None:
        self._tickets[ticket] = RECORDING
        member = {"member": ticket, "role": role, "name": name, "address": address}
        self.roster[ticket] = member | {"left": False}
        self.outbox.post("joined", **member)  # type: ignore[arg-type]

    def note_departure(self, address: str) -> None:
        ticket = self._present.pop(address, "")
        if ticket in self.roster:
            self.roster[ticket]["left"] = True
            self.outbox.post("left", member=ticket)

    def hold(self) -> None:
        if self.state == RECORDING:
            self.stopped = time.time()
        super().hold()
        self._chunks.stop()
        self.server.worker_plugins.pop(self.name, None)
        self._tickets.update(dict.fromkeys(self._tickets, HELD))

    async def every_second(self, stalled: bool) -> None:
        self._lease -= 1
        if self._lease < 0 and self._lifeline is None:
            # The start was heard only after its sender had given up.
            self.close()
        elif self._lease < 0:
            self._abandon(OWNER_SILENT)

    def _abandon(self, reason: str) -> None:
        if not self.abandoned and not self._released.is_set():
            self.abandoned = reason
            self.hold()
            self.outbox.post("abandoned", reason=reason)
            self._push = asyncio.ensure_future(self._stop_members())

    async def _stop_members(self) -> None:
        request = {"op": "stop", "capture": self.plan["id"]}
        message = {"op": "run", "function": self._entry, "args": pickle.dumps((request,), 4)}
        message |= {"kwargs": pickle.dumps({}, 4)}
        slots = asyncio.Semaphore(PUSH_FAN_OUT)

        async def stop(address: str) -> None:
            async with slots:
                call = self.server.broadcast(msg=dict(message), workers=[address])
                await asyncio.wait_for(call, PUSH_SECONDS)

        addresses = [member["address"] for member in self.roster.values() if not member["left"]]
        await asyncio.gather(*map(stop, addresses), return_exceptions=True)

    async def wait_for_owner(self) -> None:
        """The scheduler is closing, and the workers can be reached only through it."""
        self.outbox.post("closing")
        if not self.abandoned:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._released.wait(), CLOSING_SECONDS)
        self.close()

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "plan": self.plan,
            "state": self.state,
            "abandoned": self.abandoned,
            "started": self.started,
            "stopped": self.stopped,
            "due": self._due,
            "hold_left": self.hold_left,
            "roster": list(self.roster.values()),
        }

    async def follow_owner(self, comm: Any) -> Reply:
        """The owner keeps this connection open and silent. It closes when the owner dies."""
        self._lifeline = comm
        with contextlib.suppress(Exception):
            await comm.read()
        if self._lifeline is comm:
            self._abandon(OWNER_LOST)
        return {}, b""

    async def on_poll(self, request: dict[str, Any]) -> Reply:
        self._lease = request["lease"]
        if request.get("due_in") is not None:
            self._due = time.time() + request["due_in"]
        self.hold_left = self.plan["hold"]
        if self.state == HELD:
            await asyncio.wrap_future(self._chunks.finished)
        for chunk in self._chunks.take():
            self.outbox.post("tasks", chunk)
        header, payload = await self.outbox.fetch(request["saved"], request["wait"])
        return header | {"tasks": self.stream.count, "started": self.started}, payload

    async def on_stop(self, request: dict[str, Any]) -> Reply:
        self.hold()
        if not self.abandoned:
            self._due = self.stopped
        return self.describe() | {"tasks": self.stream.count}, b""

    async def on_ask_owner_to_stop(self, request: dict[str, Any]) -> Reply:
        self.outbox.post("stop")
        deadline = time.monotonic() + request["wait"]
        while not (self._released.is_set() or self.abandoned):
            if time.monotonic() > deadline and self.state == RECORDING:
                self._abandon("`procprof stop` ended it")
            elif time.monotonic() > deadline + request["wait_for_collection"]:
                break
            await asyncio.sleep(0.05)
        return {"collected": self._released.is_set(), "abandoned": self.abandoned}, b""

    async def on_leaving(self, request: dict[str, Any]) -> Reply:
        ahead = request["sent"] - time.time()
        self.roster[request["member"]]["left"] = True
        self.outbox.post("leaving", member=request["member"], ahead_of_scheduler=ahead)
        return {}, b""

    async def on_hand_in(self, request: dict[str, Any]) -> Reply:
        self.outbox.post("snapshot", bytes(request["payload"]), member=request["member"])
        return {}, b""


class Listener(TaskListener):
    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(coordinator.stream, coordinator.server)
        self._coordinator = coordinator

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self._coordinator.admit(worker)

    def remove_worker(self, scheduler: Any, worker: str, **_details: object) -> None:
        self._coordinator.note_departure(worker)

    def restart(self, scheduler: Any) -> None:
        """A restart clears the scheduler's metadata."""
        self._coordinator.publish_tickets()

    async def before_close(self) -> None:
        await self._coordinator.wait_for_owner()
