"""One capture on one cluster, from the owner's side: start, follow, collect, release."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from procprof.agent.replies import Reply
from procprof.agent.servers.coordinator import OWNER_LOST, OWNER_SILENT
from procprof.errors import ProcprofError
from procprof.record.cluster import shipping
from procprof.record.cluster.connection import CallError, Connection
from procprof.record.cluster.fan_out import FanOut
from procprof.record.cluster.member import Member
from procprof.record.cluster.preflight import check_cluster, explain_busy
from procprof.record.cluster.sink import Sink
from procprof.record.options import Options

POLL_SECONDS = 2.0
GRACE_SECONDS = 10.0
START_SECONDS = 8.0
# A retired worker leaves the scheduler's list a moment before it begins to close.
RETIRE_SECONDS = 3.0
RELEASE_SECONDS = 5.0
FLUSH_SECONDS = 0.1
DIED = "it died during the capture"
CONNECTION_LOST = "the connection to the scheduler was lost"
MISHAPS = {
    OWNER_LOST: CONNECTION_LOST,
    OWNER_SILENT: "procprof stopped answering, or the network was lost",
}


class Link:
    """Runs on one event loop. `ended` is set when the cluster's side asks for the collection."""

    def __init__(
        self,
        connection: Connection,
        plan: dict[str, Any],
        options: Options,
        sink: Sink,
        write: Callable[..., Awaitable[None]],
    ) -> None:
        self.connection = connection
        self.members: dict[str, Member] = {}
        self.scheduler = Member(connection.scheduler_id, "scheduler", "scheduler", "")
        self.ended = asyncio.Event()
        self.deadline: float | None = None
        self.found_earlier_capture = False
        self.failure: ProcprofError | None = None
        self._plan, self._options, self._sink, self._write = plan, options, sink, write
        self._fan_out = FanOut()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._lifeline: Any = None
        self._cut_off = False
        self._heard_at = time.time()
        self._lost_at: float | None = None
        self._collecting = False
        self._saved = 0
        self._reading = asyncio.Lock()
        self._unflushed = asyncio.Event()
        self._checkpoints: asyncio.Task[None] | None = None
        self._start_request = {"op": "start", "plan": plan, "package": shipping.package()}

    async def start(self) -> None:
        """Returns when the profilers are on, or when those that are not have been waited for."""
        await check_cluster(self.connection, self._options)
        request = self._start_request | {
            "entry": shipping.entry(),
            "joining_plugin": shipping.joining_plugin(self._start_request),
        }
        asked = time.time()
        try:
            call = self.connection.run_on_scheduler(request)
            header, _ = await asyncio.wait_for(call, self._options.patience)
        except CallError as error:
            raise ProcprofError(f"The scheduler cannot be profiled: {error}.") from error
        except asyncio.TimeoutError:
            raise ProcprofError(
                f"The scheduler did not answer in {self._options.patience:g} s. Raise --timeout."
            ) from None
        if "busy" in header:
            raise ProcprofError(explain_busy(header["busy"]))
        self.scheduler.trace_available = header["trace_available"]
        self.scheduler.note_clock(asked, header)
        await self._take_over(header)
        self.found_earlier_capture = bool(header["held"])
        for member in self.members.values():
            member.start = member.start or self._spawn(self._start_member(member))
        pending = {member.start for member in self.members.values() if member.start}
        while pending:
            wait = min(START_SECONDS, self._options.patience)
            done, pending = await asyncio.wait(
                pending, timeout=wait, return_when=asyncio.FIRST_COMPLETED
            )
            if not done:
                break
        if self._options.checkpoint:
            self._checkpoints = self._spawn(self._take_checkpoints())

    async def adopt(self, held: dict[str, Any]) -> None:
        """Become the owner of a capture whose data the scheduler holds."""
        self._collecting = True
        await self._take_over(held)
        # A network that goes silent closes no connection, so the owner could not note this.
        if held["abandoned"] == OWNER_SILENT and held["stopped"] < (held.get("due") or math.inf):
            await self._write(self._sink.cut_short, held["stopped"], MISHAPS[OWNER_SILENT])

    async def _take_over(self, header: dict[str, Any]) -> None:
        self._lifeline = await self.connection.dial()
        await self._lifeline.write({"op": "procprof", "request": self._request("own")})
        await self._note_process(self.scheduler, header)
        for entry in header["roster"]:
            await self._enrol(entry)
        self._spawn(self._follow())
        self._spawn(self._watch_lifeline())
        self._spawn(self._keep_manifest_current())

    def _request(self, operation: str, **fields: object) -> dict[str, Any]:
        return {"op": operation, "capture": self._plan["id"], **fields}

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error is not None:
            known = isinstance(error, ProcprofError)
            self.failure = self.failure or ProcprofError(
                str(error) if known else f"The capture failed: {error!r}. Try `procprof recover`."
            )
            self.ended.set()

    def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _enrol(self, entry: dict[str, Any]) -> Member:
        if entry["member"] not in self.members:
            member = Member(entry["member"], entry["role"], entry["name"], entry["address"])
            self.members[member.id] = member
            if entry.get("left"):
                member.left_at = time.monotonic() - RETIRE_SECONDS
                member.gone.set()
            process = {"role": member.role, "name": member.name, "addresses": [member.address]}
            await self._write(self._sink.expect, member.id, process)
        return self.members[entry["member"]]

    async def _note_process(self, member: Member, header: dict[str, Any]) -> None:
        if "process" in header:
            member.process_id = header["process"]["id"]
            await self._write(self._sink.expect, member.id, header["process"])
        await self._write(self._sink.set_clock_offset, member.id, member.clock_offset)

    async def _keep_manifest_current(self) -> None:
        """With many workers the manifest is long, so one writing serves many changes."""
        while True:
            await self._unflushed.wait()
            self._unflushed.clear()
            await self._write(self._sink.flush)
            await asyncio.sleep(FLUSH_SECONDS * (1 + len(self.members) / 100))

    async def _call(self, member: Member, request: dict[str, Any], timeout: float | None) -> Reply:
        """Saves any snapshot in the reply. Raises CallError with the reason for a failure."""

        async def call() -> Reply:
            asked = time.time()
            if member is self.scheduler:
                header, payload = await self.connection.ask_agent(request)
            else:
                header, payload = await _unless(
                    member.gone, self.connection.run_on(member.address, request)
                )
            member.note_clock(asked, header)
            return header, payload

        async def keep(reply: Reply) -> None:
            await self._note_process(member, reply[0])
            if reply[1]:
                await self._write(self._sink.store, member.id, reply[1])
            self._unflushed.set()

        try:
            return await self._fan_out.run(call, timeout, keep)
        except asyncio.TimeoutError:
            member.silent = True
            raise CallError(f"it did not answer within {self._options.patience:g} s") from None

    async def _start_member(self, member: Member) -> None:
        try:
            header, _ = await self._call(member, self._start_request | {"member": member.id}, None)
            member.trace_available = header.get("trace_available", False)
        except CallError as error:
            if not member.gone.is_set():
                member.refused = True
                await self._write(self._sink.explain, member.id, str(error))

    async def _watch_lifeline(self) -> None:
        with contextlib.suppress(Exception):
            await self._lifeline.read()
        self._note_loss()

    async def _follow(self) -> None:
        with contextlib.suppress(CallError):
            while await self._poll(POLL_SECONDS):
                self._unflushed.set()
        self._note_loss()

    def _note_loss(self) -> None:
        if not (self._collecting or self.ended.is_set()):
            self._lost_at = time.time()
        self._cut_off = True
        self.ended.set()

    async def _poll(self, wait: float) -> dict[str, Any] | None:
        lease, due_in = self._plan["lease"], None
        if self.deadline is not None and not self._collecting:
            due_in = self.deadline - time.monotonic()
            lease = min(lease, max(0.0, due_in) + GRACE_SECONDS)
        request = self._request("poll", saved=self._saved, wait=wait, lease=lease, due_in=due_in)
        asked = time.time()
        header, payload = await self.connection.ask_agent(request)
        if header.get("absent"):
            return None
        self._heard_at = time.time()
        self.scheduler.note_clock(asked, header)
        await self._note_process(self.scheduler, header)
        async with self._reading:
            position = 0
            for message in header["messages"]:
                data = payload[position : position + message["bytes"]]
                position += message["bytes"]
                if message["number"] > self._saved:
                    await self._read_message(message, data)
                    self._saved = message["number"]
            await self._write(self._sink.count_tasks, self._task_source(header), header["tasks"])
        return header

    def _task_source(self, header: dict[str, Any]) -> str:
        return f"{self.scheduler.id} {header['started']}"

    async def _read_message(self, message: dict[str, Any], data: bytes) -> None:
        kind = message["kind"]
        member = self.members.get(message.get("member", ""))
        if kind == "joined":
            member = await self._enrol(message)
            if member.start is None and not self._collecting:
                member.start = self._spawn(self._start_member(member))
        elif kind == "tasks":
            await self._write(self._sink.store_tasks, data)
        elif kind in ("stop", "closing", "abandoned"):
            self.ended.set()
        elif member is not None:
            member.note_departure()
            if kind == "snapshot":
                if data:
                    await self._write(self._sink.store, member.id, data)
                member.handed_in.set()
            elif kind == "leaving":
                member.leaving = True
                await self._use_scheduler_clock(member, message["ahead_of_scheduler"])
            elif not (member.refused or member.leaving):
                await self._write(self._sink.explain, member.id, DIED)

    async def _use_scheduler_clock(self, member: Member, ahead: float) -> None:
        """For a worker that left before any round trip. One way is good to about a second."""
        if member.process_id == "":
            offset = self.scheduler.clock_offset - (ahead if abs(ahead) > 1 else 0)
            await self._write(self._sink.set_clock_offset, member.id, offset)

    async def _take_checkpoints(self) -> None:
        busy: dict[str, asyncio.Task[None]] = {}
        while True:
            await asyncio.sleep(self._options.checkpoint)
            one_per_process = {
                member.process_id: member
                for member in (*self.members.values(), self.scheduler)
                if member.process_id and not member.gone.is_set()
            }
            busy = {process: task for process, task in busy.items() if not task.done()}
            for process in one_per_process.keys() - busy.keys():
                busy[process] = self._spawn(self._checkpoint(one_per_process[process]))

    async def _checkpoint(self, member: Member) -> None:
        with contextlib.suppress(CallError):
            await self._call(member, self._request("checkpoint"), None)

    async def collect(self) -> None:
        """Stops every profiler and saves each process as it arrives."""
        # Whether an adopted capture was cut short is settled already.
        meant_end = -math.inf if self._collecting else self._meant_end()
        self._collecting = True
        if self._lost_at is not None and self._lost_at <= meant_end:
            await self._write(self._sink.cut_short, self._lost_at, CONNECTION_LOST)
        if self._checkpoints:
            self._checkpoints.cancel()
        # The rest of the time is for writing the capture out.
        patience = self._options.patience - min(1.5, self._options.patience / 5)
        deadline = time.monotonic() + patience
        try:
            if self._cut_off:
                await self._reconnect()
            header, _ = await self._call(self.scheduler, self._request("stop"), patience)
            if header.get("absent"):
                raise CallError("it no longer holds this capture")
        except CallError as error:
            self._cut_off = True
            silence = meant_end - self._heard_at
            since = f", and was last heard {silence:,.0f} s before the end"
            await self._give_up(str(error) + since * (silence > 2 * POLL_SECONDS))
            return
        stopped = header["stopped"] + self.scheduler.clock_offset
        if header["abandoned"] in MISHAPS and stopped < meant_end:
            await self._write(self._sink.cut_short, stopped, MISHAPS[header["abandoned"]])
        for entry in header["roster"]:
            await self._enrol(entry)
        patience = max(1.0, deadline - time.monotonic())
        everyone = [self.scheduler, *self.members.values()]
        pending = {self._spawn(self._collect_member(member, patience)) for member in everyone}
        while pending and not self._cut_off and self.failure is None:
            _, pending = await asyncio.wait(pending, timeout=0.1)
        if pending:
            await self._give_up("the connection to it was lost")
            return
        with contextlib.suppress(CallError, asyncio.TimeoutError):
            await asyncio.wait_for(self._drain(), max(1.0, deadline - time.monotonic()))
        await self._write(self._sink.flush)

    def _meant_end(self) -> float:
        """Now, or the end of the duration if that has passed."""
        overdue = 0.0 if self.deadline is None else max(0.0, time.monotonic() - self.deadline)
        return time.time() - overdue

    async def _reconnect(self) -> None:
        try:
            await self.connection.check(RETIRE_SECONDS + 1)
        except ProcprofError:
            raise CallError("the connection to it was lost") from None
        if self.connection.scheduler_id != self.scheduler.id:
            raise CallError("it was restarted")
        self._cancel_tasks()
        header, _ = await self.connection.run_on_scheduler(self._request("stop"))
        if header.get("absent"):
            raise CallError("it no longer holds this capture")
        self._cut_off = False
        await self._take_over(header)

    async def _give_up(self, reason: str) -> None:
        self.scheduler.silent = True
        await self._write(self._sink.explain, self.scheduler.id, reason)
        for member in self.members.values():
            if not (member.refused or member.gone.is_set()):
                await self._write(self._sink.explain, member.id, "the scheduler was out of reach")

    async def _drain(self) -> None:
        while (header := await self._poll(0)) and header["posted"] > self._saved:
            pass

    async def _collect_member(self, member: Member, patience: float) -> None:
        deadline = time.monotonic() + patience
        try:
            if not member.refused and not member.gone.is_set():
                header, _ = await self._call(member, self._request("collect"), patience)
                if header.get("absent") and not member.gone.is_set():
                    await self._write(self._sink.explain, member.id, "it had recorded nothing")
        except CallError as error:
            if not member.gone.is_set():
                await self._write(self._sink.explain, member.id, str(error))
        while member.left_at and not member.handed_in.is_set() and not member.refused:
            limit = deadline if member.leaving else min(deadline, member.left_at + RETIRE_SECONDS)
            if time.monotonic() > limit:
                break
            await asyncio.sleep(0.05)

    @property
    def left_data_behind(self) -> bool:
        return self.scheduler.silent or any(member.silent for member in self.members.values())

    async def release(self) -> None:
        """Lets the cluster drop its data. A silent process keeps its own, for `recover`."""
        if not self._cut_off:
            reachable = [m for m in self.members.values() if not (m.silent or m.refused)]
            await asyncio.gather(*map(self._release, reachable))
            self._cancel_tasks()
            await self._release(self.scheduler)
        await self.close()

    async def _release(self, member: Member) -> None:
        with contextlib.suppress(CallError):
            await self._call(member, self._request("release"), RELEASE_SECONDS)

    async def close(self) -> None:
        """Without `release`, the cluster stops profiling by itself and holds its data."""
        self._cancel_tasks()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._lifeline is not None:
            self._lifeline.abort()
        await self.connection.close()


async def _unless(gone: asyncio.Event, call: Awaitable[Reply]) -> Reply:
    """The scheduler would go on dialling a worker that has left."""
    if gone.is_set() and asyncio.iscoroutine(call):
        call.close()
        raise CallError(DIED)
    answer, departure = asyncio.ensure_future(call), asyncio.ensure_future(gone.wait())
    try:
        await asyncio.wait([answer, departure], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise CallError(DIED)
        return answer.result()
    finally:
        answer.cancel()
        departure.cancel()
