"""Task chunks as the agents sent them: gzip members, each one line of JSON, end to end."""

import json
import zlib
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from procprof.errors import DamagedFileError
from procprof.formats.packed_json import GZIP_WINDOW, MAX_OPENINGS, MAX_UNPACKED_BYTES
from procprof.store.telemetry_pages import FOLDER

SEGMENT_BYTES = 2**20


def segment_file(number: int) -> str:
    return f"{FOLDER}/log-{number}.jsonl.gz"


def logged_chunks(read: Callable[[str], bytes | None]) -> Iterator[dict[str, Any]]:
    """Each chunk once, though a recovery may have fetched it again."""
    seen = set()
    for number in count():
        data = read(segment_file(number))
        if data is None:
            return
        for chunk in _chunks(data):
            identity = (chunk["stream"], chunk["number"])
            if identity not in seen:
                seen.add(identity)
                yield chunk


def _chunks(data: bytes) -> Iterator[dict[str, Any]]:
    """A segment that was cut short gives the chunks that are whole."""
    allowance = MAX_UNPACKED_BYTES
    while data:
        inflater = zlib.decompressobj(GZIP_WINDOW)
        try:
            line = inflater.decompress(data, allowance + 1)
            allowance -= len(line)
            if allowance < 0:
                raise DamagedFileError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
            if sum(map(line.count, b'[{"')) > MAX_OPENINGS:
                raise DamagedFileError("it has a chunk larger than any that procprof writes")
            if not inflater.eof:
                return
            chunk = json.loads(line)
        except (zlib.error, ValueError, RecursionError):
            return
        yield chunk
        data = inflater.unused_data
