"""What a reading command reads: a capture, a bundle's zip, or other people's profile files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePosixPath

from procprof.profile.merge import merge
from procprof.profile.model import Profile
from procprof.profile.samples import SampleMerger, SampleSet
from procprof.store.manifest import ROLES, Manifest, Process
from procprof.store.profile_files import FileProfile
from procprof.telemetry.model import Telemetry

NOT_ONE_CAPTURE = "Only a single capture has telemetry; profile files hold nothing but calls."
NOT_RECORDED = "This capture has no telemetry, as when it is recorded with --no-telemetry."


@dataclass(frozen=True)
class RoleProfile:
    """A role's merged profile, the processes in it, and why any others could not be read."""

    profile: Profile
    processes: tuple[Process, ...]
    unreadable: tuple[str, ...] = ()


class Source:
    """What is not one capture gets a manifest made for it.

    `directory` is set for a capture directory alone. `skipped` says which files could not be read.
    """

    is_capture = False
    directory: Path | None = None
    skipped: tuple[str, ...] = ()

    def __init__(self, name: str, manifest: Manifest) -> None:
        self.name = name
        self.manifest = manifest
        self.role_profile = cache(self._role_profile)
        self.samples = lru_cache(len(ROLES) + 3)(self._samples)

    def process_profile(self, process: Process) -> Profile:
        """Raises ProcprofError for a process that is lost, damaged or left out of a bundle."""
        raise NotImplementedError

    def _role_profile(self, role: str) -> RoleProfile:
        members = tuple(self.recorded(role))
        own = list(map(self.process_profile, members))
        return RoleProfile(own[0] if len(own) == 1 else merge(own, role), members)

    def _samples(self, role: str, key: str | None = None) -> SampleSet | None:
        """Of a role, or of the process with that key in that role. None if there are none."""
        return None

    def lines(self, role: str, key: str | None = None) -> SampleSet | None:
        """Samples that know their lines, though perhaps not their times or states."""
        return self.samples(role, key) if key else self.samples(role)

    def snapshot(self, process: Process) -> bytes | None:
        """As the process sent it."""
        return None

    def representative_key(self, role: str) -> str | None:
        """A bundle may lack some processes, so it names the one that was typical of all."""
        return None

    @cached_property
    def telemetry(self) -> Telemetry:
        return Telemetry(absent=NOT_RECORDED if self.is_capture else NOT_ONE_CAPTURE)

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


class ProfileFiles(Source):
    """One process for each file, unless a file has several."""

    def __init__(self, name: str, files: Sequence[FileProfile]) -> None:
        names = _distinct(
            [file.name for file in files], [PurePosixPath(file.file).parent.name for file in files]
        )
        self._files = {f"file-{number}": file for number, file in enumerate(files)}
        processes = []
        for (key, file), called in zip(self._files.items(), names, strict=True):
            parts = file.profile.parts
            roles = [role for role in ROLES if any(part.labels["role"] == role for part in parts)]
            processes.append(Process(key, next(iter(roles), "process"), called, roles=tuple(roles)))
        engine = "+".join(dict.fromkeys(file.profile.engine for file in files))
        super().__init__(name, Manifest("", "complete", engine, processes=tuple(processes)))

    def process_profile(self, process: Process) -> Profile:
        return self._files[process.key].profile

    def lines(self, role: str, key: str | None = None) -> SampleSet | None:
        merger = SampleMerger(role)
        for process in (p for p in self.recorded(role) if key in (None, p.key)):
            if (lines := self._files[process.key].lines) is None:
                return None
            merger.add(lines, process.key, role)
        return merger.result()


class Combination(Source):
    """Several sources as one, whose window is the sum of theirs."""

    def __init__(self, name: str, sources: Sequence[Source]) -> None:
        members = [(source, process) for source in sources for process in source.manifest.processes]
        names = _distinct([process.name for _, process in members], [s.name for s, _ in members])
        self._sources = sources
        self._origins = {f"process-{number}": member for number, member in enumerate(members)}
        processes = tuple(
            replace(process, key=key, name=called)
            for (key, (_, process)), called in zip(self._origins.items(), names, strict=True)
        )
        manifests = [source.manifest for source in sources]
        windows, tasks = [source.window() for source in sources], [m.tasks for m in manifests]
        started = None if None in windows else manifests[0].started
        cut = max(manifests, key=lambda manifest: manifest.cut_short_at is not None)
        manifest = replace(
            manifests[0],
            state="complete" if all(m.state == "complete" for m in manifests) else "partial",
            engine="+".join(dict.fromkeys(m.engine for m in manifests)),
            started=started,
            stopped=None if started is None else started + sum(filter(None, windows)),
            tasks=None if None in tasks else sum(filter(None, tasks)),
            processes=processes,
            failure=max((m.failure for m in manifests), key=bool),
            cut_short_at=cut.cut_short_at,
            cut_short_reason=cut.cut_short_reason,
            warnings=tuple(dict.fromkeys(warning for m in manifests for warning in m.warnings)),
        )
        super().__init__(name, manifest)

    def process_profile(self, process: Process) -> Profile:
        source, original = self._origins[process.key]
        return source.process_profile(original)

    def _role_profile(self, role: str) -> RoleProfile:
        own = [source.role_profile(role) for source in self._sources if role in source.roles]
        read = {id(process) for each in own for process in each.processes}
        return RoleProfile(
            merge((each.profile for each in own), role),
            tuple(p for p in self.manifest.processes if id(self._origins[p.key][1]) in read),
            tuple(reason for each in own for reason in each.unreadable),
        )


def _distinct(names: Sequence[str], qualifiers: Sequence[str]) -> Iterator[str]:
    """A name that is used twice gets its qualifier, and a number if that is not enough."""
    uses, given = Counter(names), Counter[str]()
    for name, qualifier in zip(names, qualifiers, strict=True):
        if uses[name] > 1 and qualifier:
            name = f"{qualifier}/{name}"
        given[name] += 1
        yield name if given[name] == 1 else f"{name}#{given[name]}"
