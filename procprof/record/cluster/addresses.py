"""Where a target's scheduler is, and the credentials for it."""

import asyncio
import json
import os
import pkgutil
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask.config
from distributed.security import Security

from procprof.errors import ProcprofError
from procprof.record.options import DEFAULT_TIMEOUT, Target

DEFAULT_ADDRESS = "tcp://127.0.0.1:8786"
APPEAR_SECONDS = 3
LOADER_SETTING = "distributed.client.security-loader"
# A cluster's name alone is known by its shape: 32 hex digits, after a namespace on Kubernetes.
_GATEWAY = re.compile(
    r"gateway://(?:(?P<proxy>[^/]+)/)?(?P<name>[^/]+)/?|(?P<bare>(?:[\w-]+\.)?[0-9a-f]{32})"
)

# Collecting one of these could close its cluster.
borrowed: list[object] = []


def located(target: Target) -> Target:
    """With its address and credentials. Call it outside an event loop, as it runs users' code."""
    if target.connect:
        return _of_function(target.connect)
    address = _address(target)
    if found := _GATEWAY.fullmatch(address):
        return _of_gateway(found["name"] or found["bare"], address if found["proxy"] else None)
    is_certain = address not in (target.address, DEFAULT_ADDRESS)
    security = _security(target, address)
    if "://" not in address:
        default = dask.config.get("distributed.comm.default-scheme")
        address = f"{'tls' if security.require_encryption else default}://{address}"
    is_certain |= address.startswith("tls://")
    return Target(address, connection_args=_arguments(security), is_certain=is_certain)


def first_line(error: BaseException) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0][:160]


def _address(target: Target) -> str:
    address, file = target.address, target.scheduler_file
    if not address and not file:
        address = dask.config.get("scheduler-address", None)
        file = None if address else dask.config.get("scheduler-file", None)
    return _read_scheduler_file(Path(file)) if file else address or DEFAULT_ADDRESS


def _read_scheduler_file(path: Path) -> str:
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
        time.sleep(0.1)


def _security(target: Target, address: str) -> Any:
    if target.tls:
        return Security(**target.tls, require_encryption=True)
    if not (loader := dask.config.get(LOADER_SETTING, None)):
        return Security()
    security = _called(loader, f"Dask's {LOADER_SETTING}", {"address": address})
    return Security(**security) if isinstance(security, dict) else security or Security()


def _arguments(security: Any) -> Mapping[str, Any]:
    try:
        return dict((security or Security()).get_connection_args("client"))
    except (OSError, ValueError, AssertionError) as error:
        raise ProcprofError(
            f"The TLS files cannot be loaded ({error}). "
            "Check --tls-ca-file, --tls-cert and --tls-key, or Dask's TLS settings."
        ) from error


def _called(name: str, origin: str, *arguments: object) -> Any:
    """As for `python -m`, a module may be in the current directory."""
    sys.path.append(os.getcwd())
    try:
        function = pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise ProcprofError(
            f"{origin} {name} cannot be loaded ({first_line(error)}). Give MODULE:FUNCTION, with "
            "the module installed or in this directory."
        ) from error
    try:
        return function(*arguments)
    except Exception as error:
        raise ProcprofError(
            f"{origin} {name} raised {type(error).__name__}: {first_line(error)}. "
            "Run again with --debug to see where."
        ) from error


def _of_function(name: str) -> Target:
    found = _called(name, "--connect")
    borrowed.append(found)
    if getattr(found, "status", None) == "running" and hasattr(found, "run_on_scheduler"):
        return Target.of(found)
    address = getattr(found, "scheduler_address", None)
    if not (isinstance(address, str) and "://" in address):
        raise ProcprofError(
            f"--connect {name} returned {type(found).__name__}, which is no connected Client or "
            "running cluster. Return one, from a function that is not async."
        )
    return Target(address, connection_args=_arguments(getattr(found, "security", None)))


def _of_gateway(name: str, address: str | None) -> Target:
    """It makes no GatewayCluster, which could shut the cluster down."""
    try:
        from dask_gateway import Gateway
    except ImportError:
        raise ProcprofError(
            "A Gateway cluster needs the package dask-gateway. Install it beside procprof."
        ) from None
    if not dask.config.get("gateway.address", None):
        raise ProcprofError(
            "Dask's configuration names no Gateway. Set gateway.address, or DASK_GATEWAY__ADDRESS."
        )

    async def look_up() -> tuple[list[str], Any]:
        async with Gateway(asynchronous=True) as gateway:
            running = [each.name for each in await gateway.list_clusters(status="running")]
            return running, await gateway.get_cluster(name) if name in running else None

    try:
        running, cluster = asyncio.run(asyncio.wait_for(look_up(), DEFAULT_TIMEOUT))
    except Exception as error:
        raise ProcprofError(
            f"The Gateway cannot be asked ({first_line(error)}). "
            "Check gateway.address and gateway.auth in Dask's configuration."
        ) from error
    if cluster is None:
        raise ProcprofError(
            f'The Gateway runs no cluster of yours called "{name}". '
            + (f"Choose from: {', '.join(running[:5])}." if running else "Start one first.")
        )
    address = address or cluster.scheduler_address
    return Target(address, connection_args=_arguments(cluster.security))
