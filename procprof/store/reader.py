"""Open a capture, in a directory or in a zip."""

from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from procprof.errors import DamagedFileError, ProcprofError
from procprof.profile.merge import Merger
from procprof.profile.model import Profile
from procprof.store import layout
from procprof.store.containers import Container, Folder
from procprof.store.manifest import ROLES, Process, manifest_from_bytes
from procprof.store.profile_files import profile_from_snapshot
from procprof.store.source import RoleProfile, Source

MAX_MANIFEST_BYTES = 16 * 2**20
CACHED_PROCESSES = 8


def cannot_read(name: str, reason: str) -> str:
    advice = "" if ". " in reason or ", so " in reason else " Check the file, or get it again."
    return f"Cannot read {name}: {reason}.{advice}"


def capture_folders(container: Container) -> list[str]:
    """The outermost captures in a container, each as the prefix of its files' names."""
    if container.has(layout.MANIFEST) and _is_capture(container, ""):
        return [""]
    folders = [
        name.removesuffix(layout.MANIFEST)
        for name in container.names
        if name.endswith(f"/{layout.MANIFEST}")
    ]
    folders = sorted(folder for folder in folders if _is_capture(container, folder))
    least = min((folder.count("/") for folder in folders), default=0)
    return [folder for folder in folders if folder.count("/") == least]


def _is_capture(container: Container, folder: str) -> bool:
    """Other tools write a manifest.json too."""
    if any(container.has(folder + layout.role_profile(role)) for role in ROLES):
        return True
    start = container.start(folder + layout.MANIFEST, 4096)
    return b'"format"' in start or any(
        name.startswith(f"{folder}{layout.PROCESSES}/") for name in container.names
    )


def capture_source(container: Container, folder: str, path: Path) -> Source:
    name = PurePosixPath(folder).name if folder and path.is_dir() else path.resolve().name

    def has(file: str) -> bool:
        return container.has(folder + file)

    def read(file: str) -> bytes | None:
        if not has(file):
            return None
        if isinstance(container, Folder) and not container.is_inside(folder + file):
            raise DamagedFileError(f"its {file} is a link to a file outside the capture")
        return container.read(folder + file)

    def stored_profile(file: str) -> Profile | None:
        try:
            data = read(file)
            return None if data is None else profile_from_snapshot(data)
        except DamagedFileError as error:
            raise DamagedFileError(cannot_read(f"{file} in {name}", str(error))) from error

    @lru_cache(maxsize=CACHED_PROCESSES)
    def snapshot(key: str) -> Profile | None:
        return stored_profile(layout.process_snapshot(key))

    def process_profile(process: Process) -> Profile:
        if process.status == "lost":
            why = f" ({process.reason})" if process.reason else ""
            raise ProcprofError(f"{process.name} was lost{why}, so it has no profile.")
        if profile := snapshot(process.key):
            return profile
        if manifest.state == "running":
            raise ProcprofError(f"{process.name} has not saved a profile yet.")
        raise ProcprofError(
            f"The profile of {process.name} was omitted from {name}, though its role's totals "
            "include it. Ask for the original capture."
        )

    @cache
    def role_profile(role: str) -> RoleProfile:
        members, unreadable = source.recorded(role), []
        try:
            if merged := stored_profile(layout.role_profile(role)):
                return RoleProfile(merged, tuple(members))
        except DamagedFileError:
            if not any(has(layout.process_snapshot(process.key)) for process in members):
                raise
        merger, merged_processes = Merger(role), []
        for process in members:
            if not has(layout.process_snapshot(process.key)):
                unreadable.append(f"There is no saved profile of {process.name}.")
                continue
            try:
                merger.add(process_profile(process))
                merged_processes.append(process)
            except DamagedFileError as error:
                unreadable.append(str(error))
        return RoleProfile(merger.result(), tuple(merged_processes), tuple(unreadable))

    data = read(layout.MANIFEST) or b""
    if len(data) > MAX_MANIFEST_BYTES:
        raise DamagedFileError(f"its manifest is over the limit of {MAX_MANIFEST_BYTES >> 20} MB")
    manifest = manifest_from_bytes(data)
    directory = path / folder if isinstance(container, Folder) else None
    source = Source(name, manifest, process_profile, role_profile, read, has, directory)
    return source
