"""Profile this process as the client, with the clusters that it uses."""

import asyncio
import os
from concurrent.futures import Future
from functools import partial
from types import ModuleType
from typing import Any

from procprof.agent import registry
from procprof.agent.imports import ImportWatcher
from procprof.agent.notices import Refusal
from procprof.agent.recorder import PROGRAM, Recorder
from procprof.agent.task_hooks import ChildTaskHook, LocalTaskHook
from procprof.errors import ProcprofError
from procprof.record.clients import ClientFollower
from procprof.record.session import Session


class ProgramCapture:
    """`begin`, then `end`, then `close`, all on one thread."""

    def __init__(self, session: Session, name: str, follow_new_clients: bool) -> None:
        self.session = session
        self._pid = os.getpid()
        self._recorder = self._create_recorder(name) if "client" in session.options.roles else None
        self._clients = ClientFollower(session, self._recorder, follow_new_clients)
        self._task_hooks: list[LocalTaskHook | ChildTaskHook] = []
        self._checkpoints: Future[None] | None = None
        self._imports = ImportWatcher(
            {
                "distributed.client": self._clients.wrap,
                "dask.local": partial(self._follow_tasks, LocalTaskHook),
                "dask.multiprocessing": partial(self._follow_tasks, ChildTaskHook),
            }
        )

    def _create_recorder(self, name: str) -> Recorder:
        try:
            registry.enter(self)
            recorder = registry.join(self.session.plan, "client", PROGRAM)
        except Refusal as refusal:
            registry.leave(self)
            self.session.close()
            raise _cannot_profile(refusal) from None
        recorder.program_name = name
        recorder.tasks.deliver = self._save_tasks
        return recorder

    def _save_tasks(self, chunk: bytes) -> None:
        self.session.submit(self.session.write(self.session.writer.store_tasks, chunk))

    def _follow_tasks(self, hook: type[LocalTaskHook | ChildTaskHook], module: ModuleType) -> None:
        if self._recorder is not None:
            self._task_hooks.append(hook(self._recorder, module))

    def begin(self, client: Any = None) -> Future[None]:
        """This process is profiled at once; the client's cluster when the future is done."""
        self._imports.install()
        if self._recorder is not None:
            try:
                self._recorder.start()
            except Refusal as refusal:
                raise _cannot_profile(refusal) from None
        attached = None if client is None else self._clients.follow(client)
        return self.session.submit(self._publish(attached))

    async def _publish(self, attached: Future[None] | None) -> None:
        session = self.session
        if attached is not None:
            await asyncio.wrap_future(attached)
        if self._recorder is not None:
            await session.write(session.writer.expect, PROGRAM, self._recorder.describe())
            if session.options.checkpoint:
                self._checkpoints = session.submit(self._take_checkpoints(self._recorder))
        await session.write(session.writer.publish)

    async def _take_checkpoints(self, recorder: Recorder) -> None:
        while True:
            await asyncio.sleep(self.session.options.checkpoint)
            await self._save(recorder.snapshot())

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
        if self._recorder is not None:
            self._recorder.stop()
        self._imports.remove()
        self._clients.unwrap()
        for hook in self._task_hooks:
            hook.remove()

    async def _finish(self) -> None:
        if self._checkpoints is not None:
            self._checkpoints.cancel()
        if self._recorder is not None:
            await self._save(self._recorder.final)
        await self.session.finish()

    def close(self) -> None:
        self._unhook()
        self.session.close()
        if self._recorder is not None:
            self._recorder.join()
        registry.leave(self)


def _cannot_profile(refusal: Refusal) -> ProcprofError:
    return ProcprofError(f"This process cannot be profiled: {refusal}.")
