"""Compare outputs with the files in golden/.

UPDATE_GOLDEN=1 rewrites the files. GOLDEN_DUMP=DIR also writes the whole text of each output that
is kept only as a hash, so that two versions can be compared with `diff -r`.
"""

import hashlib
import json
import os
import re
from pathlib import Path

import procprof

GOLDEN = Path(__file__).parent / "golden"
DUMP = Path(os.environ["GOLDEN_DUMP"]).resolve() if os.environ.get("GOLDEN_DUMP") else None


def check(name, text):
    path = GOLDEN / f"{name}.txt"
    text = without_version(text).replace(str(Path.cwd()), ".")
    if os.environ.get("UPDATE_GOLDEN") == "1":
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    assert text == path.read_text(encoding="utf-8")


def without_version(text):
    """Mask both this version and the one that recorded the fixtures, which may be the same."""
    return re.sub(rf"(?<![\d.])(0\.1\.0|{re.escape(procprof.__version__)})(?!\.?\d)", "X.Y.Z", text)


def hashed(label, text):
    text = without_version(text)
    if DUMP:
        DUMP.mkdir(parents=True, exist_ok=True)
        (DUMP / re.sub(r"[^\w.-]+", "_", label)).write_text(text, encoding="utf-8")
    return f"{len(text.splitlines())} lines, sha256 {hashlib.sha256(text.encode()).hexdigest()}\n"


def rounded(number):
    """Seven digits, and nothing of what is left when equal times are subtracted."""
    return float(f"{round(float(number), 12):.7g}") + 0.0


def normal_json(text, indent=None):
    value = json.loads(text, parse_float=rounded)
    return json.dumps(value, indent=indent, sort_keys=True, ensure_ascii=False) + "\n"
