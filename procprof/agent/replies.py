"""A reply is one bytes object, which the scheduler passes on cheaply: a JSON line, then data."""

from __future__ import annotations

import json
from typing import Any

Reply = tuple[dict[str, Any], bytes]


def encode(header: dict[str, Any], payload: bytes = b"") -> bytes:
    return json.dumps(header).encode() + b"\n" + payload


def decode(reply: bytes) -> Reply:
    header, _, payload = bytes(reply).partition(b"\n")
    return json.loads(header), payload
