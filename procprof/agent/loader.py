"""The part of the agent that travels inside every call, and installs the rest from source.

Pickled functions do not load on another Python version, but source text does. This module is run
alone, so it imports nothing of procprof.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
import zlib
from typing import Any

SLOT = "_procprof"
PACKAGE = "_procprof_agent"


class SourceImporter:
    package = PACKAGE

    def __init__(self, sources: dict[str, str]) -> None:
        self.files = {
            f"{PACKAGE}/{path[:-3]}".removesuffix("/__init__").replace("/", "."): (path, source)
            for path, source in sources.items()
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in self.files:
            return None
        is_package = self.files[name][0].endswith("__init__.py")
        return importlib.util.spec_from_loader(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        path, source = self.files[module.__name__]
        module.__file__ = f"<procprof>/agent/{path}"
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))


def install(package: bytes) -> None:
    """Modules are compiled as they are needed, since this holds up the server's event loop."""
    sys.meta_path.insert(0, SourceImporter(json.loads(zlib.decompress(package))))
    try:
        importlib.import_module(f"{PACKAGE}.servers.service")
        sys.modules[SLOT] = importlib.import_module(f"{PACKAGE}.registry")
    except BaseException:
        uninstall()
        raise


def uninstall() -> None:
    for finder in [f for f in sys.meta_path if getattr(f, "package", None) == PACKAGE]:
        sys.meta_path.remove(finder)
        vars(finder)["files"] = {}
    for name in [name for name in list(sys.modules) if name.startswith(PACKAGE)]:
        del sys.modules[name]


async def procprof(request: dict[str, Any], dask_worker: Any = None) -> bytes:
    """What `client.run` and `run_on_scheduler` run. Both pass their server as `dask_worker`."""
    try:
        if request["op"] == "python":
            return json.dumps({"python": sys.implementation.cache_tag}).encode() + b"\n"
        if SLOT not in sys.modules:
            if "package" not in request:
                return b'{"absent": true}\n'
            install(request["package"])
        service = importlib.import_module(".servers.service", sys.modules[SLOT].__package__)
        reply: bytes = await service.answer(request, dask_worker, None)
        return reply
    except Exception as error:
        return json.dumps({"error": f"procprof's agent failed: {error!r}"}).encode() + b"\n"


def joining_plugin(request: dict[str, Any]) -> object:
    """Starts the agent on a worker as it joins. A plugin that raised would kill the worker."""
    base: Any = importlib.import_module("distributed.diagnostics.plugin").WorkerPlugin

    class Joining(base):  # type: ignore[misc]
        async def setup(self, worker: Any) -> None:
            for name in [name for name, plugin in worker.plugins.items() if plugin is self]:
                del worker.plugins[name]
            await procprof(request, worker)

    return Joining()
