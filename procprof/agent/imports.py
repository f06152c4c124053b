"""Act on a module once the program has imported it, without importing it for the program."""

import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


class ImportWatcher:
    def __init__(self, actions: dict[str, Callable[[ModuleType], None]]) -> None:
        self._actions = dict(actions)
        self._finding: set[str] = set()

    def install(self) -> None:
        for name in self._actions.keys() & sys.modules.keys():
            self._act(name)
        if self._actions:
            sys.meta_path.insert(0, self)

    def remove(self) -> None:
        self._actions.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def _act(self, name: str) -> None:
        action = self._actions.pop(name, None)
        if action is not None:
            action(sys.modules[name])

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in self._actions or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _NotifyingLoader(spec.loader, self._act)  # type: ignore[assignment]
        return spec


class _NotifyingLoader:
    def __init__(self, loader: Any, notify: Callable[[str], None]) -> None:
        self._loader = loader
        self._notify = notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def around_exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._notify(module.__name__)

    exec_module = around_exec_module
