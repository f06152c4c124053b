"""Profile this process as the client, with the clusters that it uses."""

import asyncio
import os
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from procprof.agent import registry
from procprof.agent.errors import Refusal
from procprof.agent.imports import ImportWatcher
from procprof.agent.recording import PROGRAM, Recording
from procprof.agent.task_hooks import LocalTaskHook
from procprof.agent.telemetry.local_tasks import ChildTaskHook
from procprof.errors import ProcprofError
from procprof.record.clients import ClientFollower
from procprof.record.session import Session


class ProgramCapture:
    """`begin`, then `end`, then `close`, all on one thread."""

    def __init__(self, session: Session, name: str, follow_new_clients: bool) -> None:
        self.session = session
        self._pid = os.getpid()
        self._recording = (
            self._create_recording(name) if "client" in session.options.roles else None
        )
        self._clients = ClientFollower(session, self._recording, follow_new_clients)
        self._local_tasks: LocalTaskHook | None = None
        self._child_tasks: ChildTaskHook | None = None
        self._checkpoints: Future[None] | None = None
        self._imports = ImportWatcher(
            {
                "distributed.client": self._clients.wrap,
                "dask.local": self._follow_local_tasks,
                "dask.multiprocessing": self._follow_child_tasks,
            }
        )

    def _create_recording(self, name: str) -> Recording:
        try:
            registry.enter(self)
            recording = registry.join(self.session.plan, "client", PROGRAM)
        except Refusal as refusal:
            registry.leave(self)
            self.session.close()
            raise _cannot_profile(refusal) from None
        recording.program_name = name
        recording.tasks.deliver = self._save_tasks
        return recording

    def _save_tasks(self, chunk: bytes) -> None:
        self.session.submit(self.session.write(self.session.writer.store_tasks, chunk))

    def _follow_child_tasks(self, dask_multiprocessing: ModuleType) -> None:
        if self._recording is not None:
            self._child_tasks = ChildTaskHook(self._recording, dask_multiprocessing)

    def _follow_local_tasks(self, dask_local: ModuleType) -> None:
        if self._recording is not None:
            self._local_tasks = LocalTaskHook(self._recording, dask_local)

    def begin(self, client: Any = None) -> Future[None]:
        """This process is profiled at once; the client's cluster when the future is done."""
        self._imports.install()
        if self._recording is not None:
            try:
                self._recording.start()
            except Refusal as refusal:
                raise _cannot_profile(refusal) from None
        return self._attach(client)

    def _attach(self, client: Any) -> Future[None]:
        attached = None if client is None else self._clients.follow(client)
        return self.session.submit(self._publish(attached))

    async def _publish(self, attached: Future[None] | None) -> None:
        session = self.session
        if attached is not None:
            await asyncio.wrap_future(attached)
        if self._recording is not None:
            await session.write(session.writer.expect, PROGRAM, self._recording.describe())
            if session.options.checkpoint:
                self._checkpoints = session.submit(self._take_checkpoints(self._recording))
        await session.write(session.writer.publish)

    async def _take_checkpoints(self, recording: Recording) -> None:
        while True:
            await asyncio.sleep(self.session.options.checkpoint)
            await self._save(recording.snapshot())

    async def _save(self, snapshot: Future[bytes]) -> None:
        session = self.session
        await session.write(session.writer.store, PROGRAM, await asyncio.wrap_future(snapshot))
        await session.write(session.writer.flush)

    @property
    def is_forked_copy(self) -> bool:
        return os.getpid() != self._pid

    def end(self) -> Future[None]:
        self._unhook()
        return self.session.submit(self._finish())

    def _unhook(self) -> None:
        if self._recording is not None:
            self._recording.stop()
        self._imports.remove()
        self._clients.unwrap()
        if self._local_tasks is not None:
            self._local_tasks.remove()
        if self._child_tasks is not None:
            self._child_tasks.remove()

    async def _finish(self) -> None:
        if self._checkpoints is not None:
            self._checkpoints.cancel()
        if self._recording is not None:
            await self._save(self._recording.final)
        await self.session.finish()

    def close(self) -> None:
        self._unhook()
        self.session.close()
        if self._recording is not None:
            self._recording.join()
        registry.leave(self)


def _cannot_profile(refusal: Refusal) -> ProcprofError:
    return ProcprofError(f"This process cannot be profiled: {refusal}.")
