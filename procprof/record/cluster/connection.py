"""Calls to the scheduler, and through it to the workers.

These are the messages of `Client.run_on_scheduler` and `Client.run`, sent without a `Client`, which
would poll the scheduler, run the user's preloads, and need a matching version of distributed.
The agent goes with them as source text, which loads on a cluster with another Python.
"""

import asyncio
import base64
import contextlib
import json
import pickle
import time
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import dask.config
from distributed.comm import connect
from distributed.core import ConnectionPool, send_recv
from distributed.security import Security

from procprof import agent
from procprof.agent import native
from procprof.agent.notices import notice
from procprof.agent.protocol import AskPython, Reply, Request, decode, to_wire
from procprof.errors import ProcprofError
from procprof.record.options import Target

DEFAULT_ADDRESS = "tcp://127.0.0.1:8786"
APPEAR_SECONDS = 3
ANSWER_SECONDS = 6
CLOSE_SECONDS = 1
AGENT = Path(agent.__file__).parent
# These serve `exec` and `run`, which load the agent from disk.
NOT_SHIPPED = ("startup/",)
PICKLE_PROTOCOL = 4


class CallError(Exception):
    """A call that failed, with a reason that completes "It was not profiled, because ..."."""


class Connection:
    def __init__(self, address: str, connection_args: dict[str, Any]) -> None:
        self.address = address
        self.scheduler_id = ""
        self.package = b""
        self._connection_args = connection_args
        # A busy scheduler is waited for. Callers set their own deadlines.
        self._pool = ConnectionPool(connection_args=connection_args, timeout=3600)
        self._scheduler = self._pool(address)

    async def dial(self) -> Any:
        return await connect(self.address, timeout=APPEAR_SECONDS, **self._connection_args)

    async def check(self, seconds: float) -> None:
        """Raises ProcprofError unless a Dask scheduler answers."""
        try:
            identity = await asyncio.wait_for(self._identify(), seconds)
        except asyncio.TimeoutError:
            silent = notice("scheduler-silent", address=self.address, seconds=f"{seconds:g}")
            raise ProcprofError(f"{silent}.") from None
        except Exception as error:
            raise ProcprofError(_explain_unreachable(self.address, error)) from error
        if identity.get("type") in ("Worker", "Nanny"):
            raise ProcprofError(
                f"{self.address} is a {identity['type'].lower()}. Give the scheduler's address."
            )
        self.scheduler_id = identity["id"]
        await self._pool.start()

    async def _identify(self) -> Any:
        comm = await self.dial()
        try:
            return await send_recv(comm, op="identity")
        finally:
            comm.abort()

    async def worker_addresses(self) -> list[str]:
        return list(await self._scheduler.ncores())

    async def workers(self) -> dict[str, dict[str, Any]]:
        """Every worker's name and nanny. Newer schedulers list only a few unless asked."""
        identity = await self._scheduler.identity()
        if identity.get("n_workers", 0) > len(identity["workers"]):
            identity = await self._scheduler.identity(n_workers=-1)
        return dict(identity["workers"])

    async def choose_package(self, with_builds: bool) -> None:
        """Dask needs one version of Python on a whole cluster, so only the scheduler is asked."""
        python = "none"
        if with_builds:
            header, _ = await self.run_on_scheduler(AskPython())
            python = header["python"]
        self.package = package(python)

    async def run_on_scheduler(self, request: Request) -> Reply:
        return await _reply(self._scheduler.run_function(**_call_fields(request)))

    async def run_on(self, address: str, request: Request) -> Reply:
        async def relayed() -> Any:
            message = {"op": "run", **_call_fields(request)}
            return (await self._scheduler.broadcast(msg=message, workers=[address]))[address]

        return await _reply(relayed())

    async def ask_agent(self, request: Request) -> Reply:
        """Unlike `run_on_scheduler`, this leaves nothing in the scheduler's logs."""
        return await _reply(self._scheduler.procprof(request=to_wire(request)))

    async def close(self) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._pool.close(), CLOSE_SECONDS)


async def open_connection(target: Target, timeout: float | None) -> Connection:
    address = await _address(target)
    connection_args = target.connection_args
    if connection_args is None:
        try:
            connection_args = _security(target).get_connection_args("client")
        except (OSError, ValueError, AssertionError) as error:
            raise ProcprofError(
                f"The TLS files cannot be loaded ({error}). "
                "Check --tls-ca-file, --tls-cert and --tls-key, or Dask's TLS settings."
            ) from error
    connection = Connection(address, dict(connection_args))
    await connection.check(timeout or ANSWER_SECONDS)
    return connection


async def _reply(call: Any) -> Reply:
    try:
        response = await call
    except Exception as error:
        if "explicitly disallowed" in str(error):
            raise CallError(notice("blocked-handlers")) from error
        raise CallError(notice("call-failed", error=_first_line(error))) from error
    if isinstance(response, dict) and response.get("status") != "OK":
        raise CallError(notice("agent-failed", error=response.get("exception_text")))
    header, payload = decode(response["result"] if isinstance(response, dict) else response)
    if "error" in header:
        raise CallError(header["error"])
    return header, payload


def _security(target: Target) -> Any:
    return Security(**target.tls, require_encryption=True) if target.tls else Security()


async def _address(target: Target) -> str:
    address, file = target.address, target.scheduler_file
    if not address and not file:
        address = dask.config.get("scheduler-address", None)
        file = None if address else dask.config.get("scheduler-file", None)
    address = await _read_scheduler_file(Path(file)) if file else address or DEFAULT_ADDRESS
    if "://" in address:
        return address
    scheme = "tls" if target.tls else dask.config.get("distributed.comm.default-scheme")
    return f"{scheme}://{address}"


async def _read_scheduler_file(path: Path) -> str:
    """A scheduler that is just starting has yet to write it."""
    deadline = time.monotonic() + APPEAR_SECONDS
    while True:
        try:
            return str(json.loads(path.expanduser().read_bytes())["address"])
        except FileNotFoundError:
            problem = f"There is no scheduler file at {path}."
        except (OSError, ValueError, KeyError, TypeError):
            problem = f"{path} is not a readable scheduler file."
        if time.monotonic() > deadline:
            raise ProcprofError(
                f"{problem} Give the file that `dask scheduler` wrote, or an address."
            )
        await asyncio.sleep(0.1)


def _explain_unreachable(address: str, error: Exception) -> str:
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return f"{address} is not a scheduler's address. Give one such as {DEFAULT_ADDRESS}."
    cause = error.__cause__ or error
    text = f"{error} {cause}".lower()
    if "tls" in text.replace("tls://", "") or "ssl" in text or "encryption" in text:
        return notice("tls-failed", address=address, error=_first_line(cause)) + "."
    return notice("no-scheduler", address=address) + "."


def _first_line(error: BaseException) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0][:160]


class _Evaluated:
    """Unpickles as the value of an expression in the namespace of the agent's loader."""

    def __init__(self, expression: str, **values: object) -> None:
        self._expression = expression
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        run_loader = "exec(compile(source, '<procprof>/agent/loader.py', 'exec'), scope)"
        scope = {"__name__": "_procprof_loader", **self._values}
        names = {"source": _sources()["loader.py"], "scope": scope, "result": self._expression}
        return eval, (f"{run_loader} or eval(result, scope)", names)


@cache
def _sources() -> dict[str, str]:
    paths = {path.relative_to(AGENT).as_posix(): path for path in sorted(AGENT.rglob("*.py"))}
    return {
        name: path.read_text("utf-8")
        for name, path in paths.items()
        if not name.startswith(NOT_SHIPPED)
    }


@cache
def package(python: str) -> bytes:
    """The agent's source, and the builds for one version of Python, such as `cpython-313`."""
    builds = {
        abi: base64.b64encode(path.read_bytes()).decode()
        for abi, path in native.builds_on_disk().items()
        if abi.startswith(f"{python}-")
    }
    sources = _sources() | {f"{native.SHIPPED}.py": f"BUILDS = {builds!r}"}
    return zlib.compress(json.dumps(sources).encode())


@cache
def entry() -> bytes:
    return pickle.dumps(_Evaluated("procprof"), PICKLE_PROTOCOL)


def joining_plugin(request: Request) -> bytes:
    return pickle.dumps(
        _Evaluated("joining_plugin(request)", request=to_wire(request)), PICKLE_PROTOCOL
    )


def _call_fields(request: Request) -> dict[str, Any]:
    """The fields of the message that `client.run` and `run_on_scheduler` send."""
    return {
        "function": entry(),
        "args": pickle.dumps((to_wire(request),), PICKLE_PROTOCOL),
        "kwargs": pickle.dumps({}, PICKLE_PROTOCOL),
        "wait": True,
    }
