"""Run a command, passing on the signals that this process gets."""

import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
IDLE_SECONDS = 1.0


def run_child(
    command: Sequence[str], environment: Mapping[str, str], meanwhile: Callable[[], None]
) -> int:
    """Afterwards those signals do nothing, so that the capture can be saved."""
    numbers = {getattr(signal, name) for name in PASSED_ON}
    numbers -= {signal.SIGHUP} if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else set()
    arrived: list[int] = []
    for number in numbers:
        signal.signal(number, lambda number, _frame: arrived.append(number))
    child = subprocess.Popen(command, env=environment, close_fds=False)
    can_see_sender = hasattr(signal, "sigtimedwait")
    if can_see_sender:
        signal.pthread_sigmask(signal.SIG_BLOCK, {*numbers, signal.SIGCHLD})
    while child.poll() is None:
        while arrived:
            child.send_signal(arrived.pop(0))
        if can_see_sender:
            info = signal.sigtimedwait({*numbers, signal.SIGCHLD}, IDLE_SECONDS)
            # The terminal sends Ctrl-C to the command too, and is no process.
            if info and info.si_signo in numbers and info.si_pid:
                child.send_signal(info.si_signo)
        else:
            with suppress(subprocess.TimeoutExpired):
                child.wait(IDLE_SECONDS / 10)
        meanwhile()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {*numbers, signal.SIGCHLD})
    return child.returncode
