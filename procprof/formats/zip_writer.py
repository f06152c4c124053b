"""Fill a zip up to a size. The same files always give the same bytes."""

import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO

from procprof.formats.containers import MAX_ENTRIES, MAX_FILE_BYTES, MAX_TOTAL_BYTES

LEVEL = 6
HEADER_BYTES = 30 + 46
ENDING_BYTES = 22
EARLIEST_DATE = (1980, 1, 1, 0, 0, 0)
UNIX, ORDINARY_FILE = 3, 0o100644 << 16


class ZipWriter:
    """It also stays within what procprof is willing to read back."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._files: dict[str, bytes] = {}
        self._costs: dict[str, int] = {}

    def add(self, files: Mapping[str, bytes], spare: int = 0) -> bool:
        """All of them if that leaves `spare` bytes, or else none. They replace namesakes."""
        costs = self._costs | {name: _cost(name, data) for name, data in files.items()}
        together = self._files | dict(files)
        fits = (
            sum(costs.values()) + ENDING_BYTES + spare <= self._most_bytes
            and len(together) <= MAX_ENTRIES
            and sum(map(len, together.values())) + spare <= MAX_TOTAL_BYTES
            and all(len(data) <= MAX_FILE_BYTES for data in files.values())
        )
        if fits:
            self._files, self._costs = together, costs
        return fits

    def to_bytes(self) -> bytes:
        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, data in sorted(self._files.items()):
                entry = zipfile.ZipInfo(name, EARLIEST_DATE)
                entry.create_system, entry.external_attr = UNIX, ORDINARY_FILE
                method = zipfile.ZIP_STORED if _is_packed(name) else zipfile.ZIP_DEFLATED
                archive.writestr(entry, data, method, LEVEL)
        return buffer.getvalue()


def _is_packed(name: str) -> bool:
    return name.endswith(".gz")


def _cost(name: str, data: bytes) -> int:
    stored = data if _is_packed(name) else zlib.compress(data, LEVEL)
    return len(stored) + HEADER_BYTES + 2 * len(name.encode())
