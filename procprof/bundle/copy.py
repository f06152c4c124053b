"""The copy of a source from which everything in a bundle is made."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from procprof.bundle.redaction.redactor import Redactor
from procprof.bundle.redaction.text import words_of
from procprof.errors import DamagedFileError
from procprof.formats.packed_json import pack
from procprof.profile.model import Profile
from procprof.profile.stored import profile_to_json
from procprof.store import layout
from procprof.store import telemetry_pages as stored
from procprof.store.manifest import Manifest, Process, manifest_to_bytes
from procprof.store.reader import CACHED_PROCESSES
from procprof.store.source import RoleProfile, Source
from procprof.store.telemetry_reader import open_telemetry
from procprof.store.telemetry_writer import SERIES_PER_PAGE
from procprof.telemetry.model import Resources, Telemetry, Totals
from procprof.words import plural

STILL_RUNNING = (
    "The capture was still running, or its recorder had been killed, so these figures are from "
    "the last checkpoints"
)
UNFINISHED = "the capture had not ended"
UNREADABLE = "its profile is missing or damaged"
DAMAGED_TELEMETRY = "The telemetry is damaged, so tasks, CPU and memory are left out"
SPEAKING_PACKAGES = ("agent", "api", "cluster", "record")


@dataclass(frozen=True)
class Copy:
    """`source` reads nothing but `files` and the profiles, which are redacted as they are read.

    `key` and `label` turn the original's process keys and task prefixes into the copy's.
    """

    source: Source
    files: dict[str, bytes]
    totals: Totals
    snapshot: Callable[[Process], bytes]
    key: Callable[[str], str] = str
    label: Callable[[str], str] = str


def copy_of(original: Source, name: str, redact: bool) -> Copy:
    manifest, telemetry = _settled(original), open_telemetry(original)
    roles = replace(original, manifest=manifest).roles
    profiles = {role: original.role_profile(role).profile for role in roles}
    redactor = None
    if redact:
        paths = {function.file for profile in profiles.values() for function in profile.functions}
        redactor = Redactor(manifest, paths, _own_words)
        manifest = redactor.manifest()
        profiles = {role: redactor.profile(profile) for role, profile in profiles.items()}
    files, totals = {}, Totals()
    try:
        if telemetry.damaged:
            raise DamagedFileError(telemetry.absent)
        if not telemetry.absent:
            telemetry = redactor.telemetry(telemetry) if redactor else telemetry
            files, totals = dict(_telemetry_files(telemetry)), telemetry.totals
    except DamagedFileError:
        manifest = replace(manifest, warnings=(*manifest.warnings, DAMAGED_TELEMETRY))
    if original.has(layout.MANIFEST):
        files[layout.MANIFEST] = manifest_to_bytes(manifest)

    pairs = zip(manifest.processes, original.manifest.processes, strict=True)
    originals = {copied.key: process for copied, process in pairs}

    @lru_cache(maxsize=CACHED_PROCESSES)
    def profile_of(key: str) -> Profile:
        profile = original.process_profile(originals[key])
        return redactor.profile(profile) if redactor else profile

    def snapshot(process: Process) -> bytes:
        whole = None if redact else original.read(layout.process_snapshot(process.key))
        return whole or packed_profile(profile_of(process.key))

    source = Source(
        name,
        manifest,
        lambda process: profile_of(process.key),
        lambda role: RoleProfile(profiles[role], tuple(source.recorded(role))),
        files.get,
        files.__contains__,
    )
    if redactor:
        return Copy(source, files, totals, snapshot, redactor.key, redactor.label)
    return Copy(source, files, totals, snapshot)


def packed_profile(profile: Profile) -> bytes:
    return pack({"profile": profile_to_json(profile)})


def _settled(source: Source) -> Manifest:
    """The manifest of a capture that has ended, and whose roles hold just what it says."""
    manifest = source.manifest
    is_running = manifest.state == "running"
    unread = {process.key for role in source.roles for process in source.recorded(role)}
    unread -= {p.key for role in source.roles for p in source.role_profile(role).processes}

    def settled(process: Process) -> Process:
        if process.key in unread:
            return replace(process, status="lost", reason=UNREADABLE)
        if is_running and process.status == "partial":
            return replace(process, reason=UNFINISHED)
        return process

    warnings = [STILL_RUNNING] * is_running
    if source.skipped:
        warnings.append(f"Left out: {plural(len(source.skipped), 'file')} that could not be read")
    return replace(
        manifest,
        state="partial" if is_running or unread else manifest.state,
        processes=tuple(map(settled, manifest.processes)),
        warnings=(*warnings, *manifest.warnings),
    )


def _telemetry_files(telemetry: Telemetry) -> Iterator[tuple[str, bytes]]:
    pages = 0
    for pages, page in enumerate(telemetry.tasks(), 1):
        yield stored.tasks_file(pages - 1), stored.tasks_to_bytes(page)
    resources = telemetry.resources()
    firsts = range(0, max(len(resources.processes), len(resources.hosts)), SERIES_PER_PAGE)
    for number, first in enumerate(firsts):
        part = slice(first, first + SERIES_PER_PAGE)
        series = Resources(resources.processes[part], resources.hosts[part])
        yield stored.resources_file(number), stored.resources_to_bytes(series)
    yield stored.METRICS, stored.metrics_to_bytes(telemetry.metrics())
    yield stored.TOTALS, stored.totals_to_bytes(telemetry.totals, pages, len(firsts))


def telemetry_by_size(files: Mapping[str, bytes]) -> Iterator[tuple[dict[str, bytes], str]]:
    """Ever smaller sets of telemetry files that can be read, each with what it lacks."""
    if stored.TOTALS not in files:
        return
    whole = {name: data for name, data in files.items() if name.startswith(f"{stored.FOLDER}/")}
    yield whole, ""
    totals, task_pages, resource_pages = stored.totals_from_bytes(files[stored.TOTALS])
    tasks = set(map(stored.tasks_file, range(task_pages)))
    no_tasks = {name: data for name, data in whole.items() if name not in tasks}
    no_tasks[stored.TOTALS] = stored.totals_to_bytes(totals, 0, resource_pages)
    yield no_tasks, "the task stream"
    least = {stored.TOTALS: stored.totals_to_bytes(totals, 0, 0)}
    yield least | {stored.METRICS: stored.metrics_to_bytes([])}, "all telemetry but its totals"
    yield {}, "the telemetry"


@cache
def _own_words() -> frozenset[str]:
    """The words of procprof's messages, read from its source so that no list can fall behind."""
    root = Path(__file__).parents[2]
    words = {"file", "files", "process", "processes"}
    for package in SPEAKING_PACKAGES:
        for file in (root / package).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    words |= words_of(node.value)
    return frozenset(words)
