"""A real capture's snapshots, replayed as those of many workers."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from procprof.formats.packed_json import pack, unpack
from procprof.store import layout
from procprof.store.directory import claim_directory
from procprof.store.manifest import manifest_from_bytes
from procprof.store.writer import CaptureWriter


def replayed_snapshots(capture: Path, workers: int) -> Iterator[tuple[str, bytes]]:
    """Each has a process of its own. The scheduler's comes first."""
    yield "scheduler", (capture / layout.process_snapshot("scheduler")).read_bytes()
    real = [unpack(file.read_bytes()) for file in sorted(capture.glob("processes/worker-*.gz"))]
    for number in range(workers):
        document, name = real[number % len(real)], f"w{number}"
        if number >= len(real):
            own = {"id": name, "name": name, "host": f"h{number // 8}", "addresses": [name]}
            document = document | {"process": document["process"] | own}
        yield name, pack(document)


def writer_like(capture: Path, path: Path) -> CaptureWriter:
    manifest = manifest_from_bytes((capture / layout.MANIFEST).read_bytes())
    return CaptureWriter(claim_directory(path), replace(manifest, state="running", processes=()))


def write_replayed(capture: Path, path: Path, workers: int) -> None:
    writer = writer_like(capture, path)
    (path / "telemetry").mkdir()
    for log in capture.glob("telemetry/log-*"):
        shutil.copy(log, path / "telemetry")
    for member, snapshot in replayed_snapshots(capture, workers):
        writer.store(member, snapshot)
    writer.publish()
    writer.finish()
