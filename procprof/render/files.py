"""Where outputs go."""

import re
from collections.abc import Sequence
from pathlib import Path

from procprof.errors import ProcprofError
from procprof.query.view import View
from procprof.store import layout
from procprof.store import telemetry_files as telemetry
from procprof.store.manifest import ROLES
from procprof.store.source import Source


def write_file(path: Path, content: bytes) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise ProcprofError(
            f"Cannot write {path}: {error.strerror}. Choose another place with -o."
        ) from error
    return path


def default_path(view: View, ending: str, callers_of: str | None = None) -> Path:
    """Different selections get different files."""
    unsaid = ("--role", view.role, "--focus", "--process", "--thread", "--prefix")
    words = [view.role, *(word for word in view.selection.arguments() if word not in unsaid)]
    words += ["callers-of", callers_of] if callers_of else []
    name = re.sub(r"[^\w.]+", "-", " ".join(words))[:80].strip("-.") + ending
    if view.source.directory is None:
        return Path(name)
    path = view.source.directory / layout.GRAPHS / name
    if path.is_symlink() or path.parent.is_symlink():
        raise ProcprofError(f"{path} leads out of the capture. Choose a file with -o.")
    return path


def refuse_to_overwrite(source: Source, inputs: Sequence[Path], path: Path) -> None:
    if not path.exists():
        return
    own = list(inputs)
    if folder := source.directory:
        names = [layout.MANIFEST, *map(layout.role_pstats, ROLES), *map(layout.role_profile, ROLES)]
        names += map(layout.role_samples, ROLES)
        own += [*(folder / name for name in names), *(folder / layout.PROCESSES).glob("*")]
        own += (folder / telemetry.FOLDER).glob("*")
    else:
        stems = {process.name.rpartition("/")[2] for process in source.manifest.processes}
        is_inside = any(path.resolve().is_relative_to(given.resolve()) for given in inputs)
        own += [path] if is_inside and path.stem in stems else []
    if any(file.exists() and path.samefile(file) for file in own):
        raise ProcprofError(f"{path} is part of what is being read. Choose another file with -o.")
