"""What a reading command reads: a capture, a bundle's zip, or other people's profile files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from procprof.profile.model import Profile
from procprof.store.manifest import ROLES, Manifest, Process


@dataclass(frozen=True)
class RoleProfile:
    """A role's merged profile, the processes in it, and why any others could not be read."""

    profile: Profile
    processes: tuple[Process, ...]
    unreadable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """Plain profile files get a manifest made for them, with one process for each file.

    `read` gives another file of the capture by its name in `formats.layout`, or None if it is
    not there; `has` only looks. `process_profile` raises ProcprofError for a process that is
    lost, damaged or left out of a bundle. `directory` is set for a capture directory alone.
    `skipped` says which of the given files could not be read.
    """

    name: str
    manifest: Manifest
    process_profile: Callable[[Process], Profile]
    role_profile: Callable[[str], RoleProfile]
    read: Callable[[str], bytes | None] = lambda name: None
    has: Callable[[str], bool] = lambda name: False
    directory: Path | None = None
    skipped: tuple[str, ...] = ()

    @property
    def roles(self) -> list[str]:
        """The roles that have data, in the order in which they are shown."""
        return [role for role in ROLES if self.recorded(role)]

    def serving(self, role: str) -> list[Process]:
        return [p for p in self.manifest.processes if role in (p.roles or (p.role,))]

    def recorded(self, role: str) -> list[Process]:
        return [process for process in self.serving(role) if process.status != "lost"]

    def window(self, process: Process | None = None) -> float | None:
        """The seconds for which the capture, or one process of it, was recorded."""
        if process and process.started is not None and process.stopped is not None:
            return max(process.stopped - process.started, 0.0)
        manifest = self.manifest
        ends = [p.stopped for p in manifest.processes if p.stopped is not None]
        stopped = max(ends, default=None) if manifest.stopped is None else manifest.stopped
        if manifest.started is None or stopped is None:
            return None
        return max(stopped - manifest.started, 0.0)
