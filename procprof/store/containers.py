"""Directories and zips as one thing: named files, read within limits. Nothing is unpacked."""

import os
import re
import zlib
from functools import cached_property
from io import BytesIO
from pathlib import Path

from procprof.errors import DamagedFileError

MAX_FILE_BYTES = 128 * 2**20
MAX_TOTAL_BYTES = 2**30
MAX_ENTRIES = 50_000
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")

_ESCAPING = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_TOO_LARGE = f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MB for one file"


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def names(self) -> list[str]:
        names: list[str] = []
        seen = 0
        for folder, folders, files in os.walk(self._path):
            seen += 1 + len(files)
            if seen > MAX_ENTRIES:
                raise DamagedFileError(f"it holds more than the limit of {MAX_ENTRIES:,} files")
            folders[:] = [name for name in folders if not _is_clutter(name)]
            inner = Path(folder).relative_to(self._path)
            names += [(inner / name).as_posix() for name in files if not _is_clutter(name)]
        return [name for name in names if (self._path / name).is_file()]

    def has(self, name: str) -> bool:
        return (self._path / name).is_file()

    def is_inside(self, name: str) -> bool:
        return (self._path / name).resolve().is_relative_to(self._path.resolve())

    def read(self, name: str) -> bytes:
        return read_file(self._path / name)

    def start(self, name: str, size: int) -> bytes:
        with (self._path / name).open("rb") as file:
            return file.read(size)


class Archive:
    def __init__(self, file: Path | BytesIO) -> None:
        import zipfile

        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise DamagedFileError("it is a damaged zip") from error
        entries = {entry.filename.replace("\\", "/"): entry for entry in self._zip.infolist()}
        if len(entries) > MAX_ENTRIES:
            raise DamagedFileError(f"it holds more than the limit of {MAX_ENTRIES:,} files")
        if any(map(_ESCAPING.search, entries)):
            raise DamagedFileError("it has a path that leads outside the zip")
        if sum(entry.file_size for entry in entries.values()) > MAX_TOTAL_BYTES:
            raise DamagedFileError(
                f"it unpacks to more than the limit of {MAX_TOTAL_BYTES >> 20} MB"
            )
        # zipfile inflates the other methods without a bound.
        if {e.compress_type for e in entries.values()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise DamagedFileError("it is not compressed with deflate, so unpack it first")
        self.names = {
            name.removeprefix("./"): entry
            for name, entry in entries.items()
            if name and not name.endswith("/") and not any(map(_is_clutter, name.split("/")))
        }

    def has(self, name: str) -> bool:
        return name in self.names

    def read(self, name: str) -> bytes:
        size = self.names[name].file_size
        if size > MAX_FILE_BYTES:
            raise DamagedFileError(_TOO_LARGE)
        return self.start(name, size + 1)

    def start(self, name: str, size: int) -> bytes:
        from zipfile import BadZipFile

        try:
            with self._zip.open(self.names[name]) as file:
                return file.read(size)
        except NotImplementedError as error:
            raise DamagedFileError("its entry in the zip is damaged") from error
        except RuntimeError as error:
            raise DamagedFileError("it is encrypted, so unpack it first") from error
        except (BadZipFile, EOFError, OSError, OverflowError, ValueError, zlib.error) as error:
            raise DamagedFileError("its entry in the zip is damaged") from error


Container = Folder | Archive
"""Its `names` are relative paths with forward slashes, without hidden files."""


def _is_clutter(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != ".")


def read_file(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DamagedFileError(_TOO_LARGE)
    with path.open("rb") as file:
        data = file.read() if path.is_file() else file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DamagedFileError(_TOO_LARGE)
    return data
