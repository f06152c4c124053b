"""One server's part in one capture: it records, then holds its data, then is released."""

from __future__ import annotations

import asyncio
import threading
import time
from typing import Any

from distributed import Client

from .. import registry
from ..recording import Recording
from ..replies import Reply

NAME = "procprof"
RECORDING, HELD = "recording", "held"
STALL_SECONDS = 2

stations: dict[tuple[str, str], Station] = {}
"""By capture id and server id."""


class Station:
    def __init__(self, plan: dict[str, Any], server: Any, role: str) -> None:
        self.plan = plan
        self.server = server
        self.role = role
        self.name = f"{NAME}-{plan['id']}"
        self.state = RECORDING
        self.recording: Recording | None = None
        self.hold_left = float(plan["hold"])
        self._watcher: asyncio.Task[None] | None = None

    def open(self, profiled: bool) -> None:
        stations[self.plan["id"], self.server.id] = self
        registry.enter(self)
        try:
            self._watcher = asyncio.ensure_future(self._watch())
            if profiled:
                self.recording = registry.join(self.plan, _own_role(self.role), self)
                self.recording.attach(self.role, self.server)
            self.hook()
            if self.recording and not self.recording.active:
                self.recording.start()
        except BaseException:
            self.close()
            raise

    def hook(self) -> None:
        raise NotImplementedError

    def unhook(self) -> None:
        raise NotImplementedError

    async def every_second(self, stalled: bool) -> None:
        raise NotImplementedError

    async def _watch(self) -> None:
        """Leases count these rounds, not the clock, so that a blocked loop does not use them up."""
        while self._watcher is not None:
            before = time.monotonic()
            await asyncio.sleep(1)
            if self.state == HELD:
                self.hold_left -= 1
            if self.hold_left <= 0:
                self.close()
            else:
                await self.every_second(stalled=time.monotonic() - before > STALL_SECONDS)

    def hold(self) -> None:
        self.state = HELD
        if self.recording:
            self.recording.leave(self)

    def close(self) -> None:
        self.hold()
        self.unhook()
        watcher, self._watcher = self._watcher, None
        if watcher is not None and watcher is not asyncio.current_task():
            watcher.cancel()
        stations.pop((self.plan["id"], self.server.id), None)
        registry.leave(self)

    def describe(self) -> dict[str, Any]:
        return {"process": self.recording.describe()} if self.recording else {}

    async def on_checkpoint(self, request: dict[str, Any]) -> Reply:
        if self.recording is None:
            return {}, b""
        return {}, await asyncio.wrap_future(self.recording.snapshot())

    async def on_stop(self, request: dict[str, Any]) -> Reply:
        self.hold()
        return {}, b""

    async def on_collect(self, request: dict[str, Any]) -> Reply:
        """A process that serves several roles gives its data when the last of them stops."""
        self.hold()
        if self.recording is None or self.recording.active:
            return {}, b""
        return await self.on_checkpoint(request)

    async def on_release(self, request: dict[str, Any]) -> Reply:
        self.close()
        return {}, b""


def _own_role(server_role: str) -> str:
    """A server that is not on the main thread lives inside someone's program."""
    if threading.current_thread() is threading.main_thread():
        return server_role
    return "client" if Client._instances else "process"
