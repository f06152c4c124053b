"""Work out a module's name from the path of its file on another machine."""

import re
from functools import lru_cache

_IMPORT_ROOT = re.compile(
    r".*(?:^|/)(?:(?:site|dist)-packages|(?:python|pypy)-?\d\.?\d+t?(?:\.zip)?|Lib|[^/]+\.egg"
    r"|\.\.\.)/"  # The last is what a bundle leaves of the others.
)
# Dask's developers run it from checkouts, which have no import root in their paths.
_CHECKOUT = re.compile(r".*(?:^|(?<!/home)(?<!/Users)/)(?=(?:distributed|dask|tornado|zict)/)")
_FROZEN = re.compile(r"<frozen ([\w.]+)>")


@lru_cache(maxsize=16384)
def module_of(path: str) -> str:
    """Outside any known root it is the file's own name, since folders may name a person."""
    if frozen := _FROZEN.fullmatch(path):
        return frozen[1]
    if path.startswith("<"):
        return path
    path = path.replace("\\", "/")
    root = _IMPORT_ROOT.match(path) or _CHECKOUT.match(path)
    parts = re.sub(r"\.py[cxw]?$", "", path[root.end() :] if root else path).split("/")
    if parts[-1] == "__init__" and len(parts) > 1:
        parts.pop()
    return ".".join(parts if root else parts[-1:])
