"""Run a script or a module in this process, as `python` would."""

import builtins
import importlib.util
import os
import pkgutil
import runpy
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from procprof.agent.notices import notice
from procprof.errors import ProcprofError


@dataclass(frozen=True)
class Script:
    target: str
    arguments: tuple[str, ...]
    is_module: bool

    @property
    def name(self) -> str:
        return self.target if self.is_module else os.path.basename(os.path.abspath(self.target))

    def prepare(self) -> ModuleType:
        """Sets `sys.argv`, `sys.path` and `__main__`, which spawned processes copy."""
        if not getattr(sys.flags, "safe_path", False):
            del sys.path[0]
        sys.path.insert(0, self._search_path())
        self._require_target()
        sys.argv[:] = ["-m" if self.is_module else self.target, *self.arguments]
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        if not self._runs_by_import():
            path = os.path.join(os.getcwd(), self.target)
            loader = SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __loader__=loader)
            if sys.version_info < (3, 15):
                vars(main).update(__cached__=None)
        return main

    def _runs_by_import(self) -> bool:
        return self.is_module or pkgutil.get_importer(self.target) is not None

    def _search_path(self) -> str:
        if self.is_module:
            return os.getcwd()
        if self._runs_by_import():
            return os.path.abspath(self.target)
        return os.path.dirname(os.path.realpath(self.target))

    def _require_target(self) -> None:
        if self.is_module:
            package = self.target.partition(".")[0]
            if not package or not (package in sys.modules or importlib.util.find_spec(package)):
                raise ProcprofError(f"No module is called {self.target}. Check its name.")
        elif not os.access(self.target, os.R_OK):
            raise ProcprofError(
                f"There is no readable script at {self.target}. "
                "Give a Python file, or use `procprof exec -- COMMAND` for a command."
            )

    def load(self) -> object:
        """The code of a script file, or None where importing will find it."""
        if self._runs_by_import():
            return None
        with open(self.target, "rb") as file:
            source = file.read()
        path = os.path.join(os.getcwd(), self.target)
        return compile(source, path, "exec", dont_inherit=True)

    def around_script(self, main: ModuleType, code: object) -> None:
        if code is not None:
            exec(code, vars(main))  # type: ignore[arg-type]
        elif self.is_module:
            runpy._run_module_as_main(self.target)  # type: ignore[attr-defined]
        else:
            runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]


def failure_of(error: BaseException | None) -> str:
    """Completes "The script ...". An exception's text could hold anything, so it is left out."""
    if isinstance(error, SystemExit):
        status = int(error.code) if isinstance(error.code, int) else int(error.code is not None)
        return notice("exited", status=status) if status else ""
    if isinstance(error, KeyboardInterrupt):
        return notice("signalled", name="SIGINT")
    return "" if error is None else notice("raised", name=type(error).__name__)


def without_launcher(traceback: TracebackType | None) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_globals.get("__name__", "").startswith("procprof."):
        traceback = traceback.tb_next
    return traceback
