"""Attach to a cluster when a client connects to it, and collect before the client leaves."""

import asyncio
import os
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from procprof.agent.recorder import Recorder
from procprof.errors import ProcprofError
from procprof.record.options import Target
from procprof.record.session import Session


class ClientFollower:
    """Wraps `Client._start`, `_close` and `_shutdown`, which sync and async clients both run."""

    def __init__(self, session: Session, recorder: Recorder | None, follow_new: bool) -> None:
        self._session = session
        self._recorder = recorder
        self._follow_new = follow_new
        self._pid = os.getpid()
        self._scheduler_of_client: dict[str, str] = {}
        self._wrapped: list[tuple[type, str, Any, Any]] = []

    def wrap(self, client_module: ModuleType) -> None:
        kind = client_module.Client
        start, close, shutdown = kind._start, kind._close, kind._shutdown

        async def around_start(client: Any, *arguments: Any, **options: Any) -> Any:
            result = await start(client, *arguments, **options)
            await self._connected(client)
            return result

        async def around_close(client: Any, *arguments: Any, **options: Any) -> Any:
            await self._leaving(client, cluster_too=False)
            return await close(client, *arguments, **options)

        async def around_shutdown(client: Any, *arguments: Any, **options: Any) -> Any:
            await self._leaving(client, cluster_too=True)
            return await shutdown(client, *arguments, **options)

        wrappers = {"_start": around_start, "_close": around_close, "_shutdown": around_shutdown}
        for name, wrapper in wrappers.items():
            self._wrapped.append((kind, name, getattr(kind, name), wrapper))
            setattr(kind, name, wrapper)

    def unwrap(self) -> None:
        self._follow_new = False
        self._scheduler_of_client.clear()
        while self._wrapped:
            kind, name, original, wrapper = self._wrapped.pop()
            if getattr(kind, name) is wrapper:
                setattr(kind, name, original)

    def follow(self, client: Any) -> Future[None]:
        if self._recorder is not None:
            client.loop.add_callback(self._recorder.attach, "client", client)
        return self._session.submit(self._attach(client))

    async def _attach(self, client: Any) -> None:
        if set(self._session.options.roles) != {"client"}:
            target = Target(client.scheduler.address, connection_args=client.connection_args)
            self._scheduler_of_client[client.id] = await self._session.attach(target)

    async def _connected(self, client: Any) -> None:
        if not self._follow_new or os.getpid() != self._pid:
            return
        try:
            await asyncio.wrap_future(self.follow(client))
        except Exception as error:
            # The job matters more than its profile.
            reason = str(error) if isinstance(error, ProcprofError) else repr(error)
            await asyncio.wrap_future(self._session.submit(self._note_missed(client, reason)))

    async def _note_missed(self, client: Any, reason: str) -> None:
        session, address = self._session, client.scheduler.address
        scheduler = {"role": "scheduler", "name": "scheduler", "addresses": [address]}
        await session.write(session.writer.expect, address, scheduler)
        await session.write(session.writer.explain, address, reason.rstrip("."))

    async def _leaving(self, client: Any, cluster_too: bool) -> None:
        scheduler = self._scheduler_of_client.pop(client.id, None)
        if scheduler is None or os.getpid() != self._pid:
            return
        if cluster_too or scheduler not in self._scheduler_of_client.values():
            collection = asyncio.wrap_future(self._session.submit(self._session.detach(scheduler)))
            await asyncio.wait([collection])
