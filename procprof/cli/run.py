import atexit
import contextlib
import os
import signal
import sys
import threading
from typing import Any

import click

from procprof.agent.notices import notice
from procprof.cli import examples
from procprof.cli.record_options import (
    conclude,
    engine_options,
    options_from,
    process_options,
    remind_of_earlier_capture,
    say,
)
from procprof.errors import ProcprofError
from procprof.record.program import ProgramCapture
from procprof.record.script import Script, failure_of, without_launcher
from procprof.record.session import Session


class ScriptCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As in `python`, everything after `-m MODULE` is the module's, options too."""
        valued = {o for p in self.params if not getattr(p, "is_flag", True) for o in p.opts}
        position = 0
        while position < len(args) and args[position].startswith("-") and args[position] != "--":
            if args[position].startswith("-m"):
                module = [args[position][2:]] if args[position] != "-m" else []
                args = [*args[:position], "-m", "--", *module, *args[position + 1 :]]
                break
            position += 2 if args[position] in valued else 1
        return super().parse_args(ctx, args)


@click.command(
    cls=ScriptCommand,
    epilog=examples(
        "run shuffle.py --partitions 100", "run -o before --engine sample -m mypackage.job"
    ),
    context_settings={"allow_interspersed_args": False},
)
@engine_options
@process_options
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as in `python -m`.")
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_command(
    script: str, arguments: tuple[str, ...], is_module: bool, output: str | None, **given: Any
) -> None:
    """Run a script as `python` would, and profile it as the client, with every cluster it uses.

    procprof's own options come before SCRIPT. The exit status is the script's.
    """
    options = options_from(given)
    sys.stdout = sys.__stdout__  # It is the script's.
    target = Script(script, arguments, is_module)
    main = target.prepare()
    try:
        code = target.load()
    except (SyntaxError, ValueError) as error:
        sys.excepthook(type(error), error.with_traceback(None), None)
        sys.exit(1)
    ending = Ending(ProgramCapture(Session.create(output, options, "run"), target.name, True))
    ending.begin()
    try:
        target.around_script(main, code)
    except BaseException as error:
        ending.exit(error)
    ending.exit(None)


class Ending:
    """Saves the capture once, whichever way the script ends, and then ends as `python` would."""

    def __init__(self, program: ProgramCapture) -> None:
        self._program = program
        self._saving = threading.Lock()
        self._fatal_signal: int | None = None
        self._failure = ""
        self._save_failed = False

    def begin(self) -> None:
        # Registered before any of the script's, so it runs after them.
        atexit.register(self._die_if_signalled)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._on_sigterm)
        try:
            self._wait_for_start(self._program.begin())
        except BaseException:
            self._program.close()
            raise

    def _wait_for_start(self, started: Any) -> None:
        started.result()

    def exit(self, error: BaseException | None) -> None:
        status: Any = 0
        self._failure = self._failure or failure_of(error)
        if isinstance(error, SystemExit):
            status = error.code
        elif error is not None:
            traceback = without_launcher(error.__traceback__)
            sys.excepthook(type(error), error.with_traceback(traceback), traceback)
            self._fatal_signal = signal.SIGINT if isinstance(error, KeyboardInterrupt) else None
            status = 1
        if not self._program.is_forked_copy:
            with contextlib.suppress(KeyboardInterrupt):
                # Python would now wait for the script's other threads, which are profiled too.
                threading._shutdown()  # type: ignore[attr-defined]
            self._save()
        sys.exit(1 if self._save_failed and status in (0, None) else status)

    def _save(self) -> None:
        if not self._saving.acquire(blocking=False):
            return
        program = self._program
        try:
            try:
                program.session.writer.failure = self._failure
                program.end().result()
            except KeyboardInterrupt:
                program.session.finish_with_what_is_there()
            finally:
                program.close()
            remind_of_earlier_capture(program.session)
            conclude(program.session.path, err=True)
        except ProcprofError as error:
            self._save_failed = True
            say(f"Error: {error}")

    def _on_sigterm(self, number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        if self._program.is_forked_copy:
            signal.raise_signal(number)
        self._fatal_signal = number
        self._failure = self._failure or notice("signalled", name="SIGTERM")
        if self._saving.locked():
            return
        saver = threading.Thread(target=self._save_and_die, name="procprof-exit")
        saver.start()
        # An event loop on this thread may be serving the very cluster that is being collected.
        if sys.modules["asyncio"]._get_running_loop() is None:
            saver.join(self._program.session.options.patience)

    def _save_and_die(self) -> None:
        try:
            self._save()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def _die_if_signalled(self) -> None:
        if self._fatal_signal is not None:
            with contextlib.suppress(AttributeError, OSError, ValueError):
                sys.stdout.flush()
            signal.signal(self._fatal_signal, signal.SIG_DFL)
            signal.raise_signal(self._fatal_signal)
