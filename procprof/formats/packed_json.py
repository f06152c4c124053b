"""Gzipped JSON objects: what agents send, and what a capture stores."""

import gzip
import json
import zlib
from typing import Any

from procprof.errors import DamagedFileError

MAX_UNPACKED_BYTES = 128 * 2**20
# Parsed, a list or a string takes twenty times the room that it has in the text.
MAX_OPENINGS = 6_000_000
GZIP_WINDOW = 31
# What parsing and walking a document of the wrong shape can raise.
MALFORMED_JSON = (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError)


def pack(document: dict[str, Any]) -> bytes:
    return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), 5, mtime=0)


def unpack(data: bytes) -> dict[str, Any]:
    inflater = zlib.decompressobj(GZIP_WINDOW)
    try:
        text = inflater.decompress(data, MAX_UNPACKED_BYTES)
        if inflater.unconsumed_tail:
            raise DamagedFileError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
        if not inflater.eof:
            raise DamagedFileError("it is cut short")
        if sum(map(text.count, b'[{"')) > MAX_OPENINGS:
            raise DamagedFileError(f"it has over the limit of {MAX_OPENINGS:,} brackets and quotes")
        document = json.loads(text)
    except (zlib.error, ValueError, RecursionError) as error:
        raise DamagedFileError("it is not gzipped JSON") from error
    if not isinstance(document, dict):
        raise DamagedFileError("it is not a JSON object")
    return document
