"""Take places and people out of names and messages, and out of labels, which can be any text."""

import re
from collections.abc import Callable, Iterable

from procprof.agent.notices import HARMLESS, MAX_DEPTH, notice, recognised

REMOVED = "…"
# Accounts and containers are often called these, and so are parts of Dask.
COMMONPLACE = frozenset(
    """admin app client core dask data distributed localhost main nanny process public python root
    scheduler shared test user worker""".split()  # noqa: SIM905
)
SHORTEST_NAME = 3

# A path may hold spaces, so everything after its start goes with it.
_PLACE = re.compile(
    r"""(?: (?<![a-z0-9])[a-z][a-z0-9+]{0,15}://
          | (?<![a-z0-9])[a-z]:[\\/]
          | \\\\[\w?.] | ~\w*[\\/]
          | (?<![<\[])[\\/][^\s\\/<>]+[\\/]
        ).*
      | (?<![\w.+:-])[\w.+:-]+@[\w.-]+
      | (?<!\d)\d{1,3}(?:[.-]\d{1,3}){3}(?!\d)(?::\d+)?
      | (?<![0-9a-f:])(?=[0-9a-f:]*\d)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![a-z0-9])
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_HOME = re.compile(r"[\\/](?:home\d*|users|documents and settings)[\\/]+([^\\/]+)[\\/]", re.I)
_EXCEPTION = re.compile(r"[A-Z][A-Za-z]*(Error|Exception)\b")


def users_in(paths: Iterable[str]) -> set[str]:
    return {found[1] for path in paths if (found := _HOME.search(path))}


def without_places(text: str) -> str:
    """Paths, URLs, network addresses and `user@host`."""
    return _PLACE.sub(REMOVED, text)


def name_remover(names: Iterable[str]) -> Callable[[str], str]:
    """Removes these names wherever they stand as whole words."""
    telling = {
        name.lower() for name in names if len(name) >= SHORTEST_NAME and not name.isdigit()
    } - COMMONPLACE
    if not telling:
        return lambda text: text
    choice = "|".join(map(re.escape, sorted(telling, key=lambda name: (-len(name), name))))
    pattern = re.compile(rf"(?<![^\W_])(?:{choice})(?![^\W_])", re.IGNORECASE)
    return lambda text: pattern.sub(REMOVED, text)


def public_notice(text: str, without_names: Callable[[str], str], depth: int = MAX_DEPTH) -> str:
    """procprof's own words stay, and so do the parameters that have a harmless shape."""
    said = recognised(text)
    if not (said.code and depth):
        return _without_text(text, without_names)

    def public(name: str, value: str) -> str:
        if name == "inner":
            return public_notice(value, without_names, depth - 1)
        if name not in HARMLESS or not re.fullmatch(HARMLESS[name], value):
            return _without_text(value, without_names)
        return without_names(value) if name in ("name", "function") else value

    return notice(said.code, **{name: public(name, v) for name, v in said.parameters.items()})


def _without_text(text: str, without_names: Callable[[str], str]) -> str:
    """Anything could be in free text. Only the type of an exception stays."""
    kind = _EXCEPTION.match(text)
    return f"{without_names(kind[0])} {REMOVED}" if kind else text and REMOVED


class Aliases(dict[str, str]):
    """Gives each text its cleaned form, numbered where that would make two texts one."""

    def __init__(self, clean: Callable[[str], str]) -> None:
        self._clean = clean
        self._uses: dict[str, int] = {}

    def __missing__(self, text: str) -> str:
        alias = self._clean(text)
        uses = self._uses[alias] = self._uses.get(alias, 0) + 1
        self[text] = alias if uses == 1 else f"{alias} ({uses})"
        return self[text]


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# The agent joins the parts of a metric's label with slashes.
_METRIC_WORD = _any_of(
    """offload executor thread-cpu thread-noncpu serialize deserialize compress decompress network
    disk-read disk-write memory-read memory-write failed cancelled busy missing other idle process
    foreground background-disk background-comms p2p read write bytes count rows seconds? s"""
)
_DASK_METRIC = re.compile(rf"{_METRIC_WORD}(/{_METRIC_WORD})+")
# But not the slash of a closing tag.
_SLASH = re.compile(r"(?<![<\[])/|/(?!\w+[>\]])|\\|%2f|%5c", re.IGNORECASE)
_BEFORE_ROOT = re.compile(r"(.*[\s_=('\"-])(?:[a-z][a-z0-9+]*:|~\w*|\.{1,2})?", re.I | re.DOTALL)
_WORD = re.compile(rf"[\w.:%@\[\]{REMOVED}-]+")
_RESPELLED_ADDRESS = re.compile(
    r"""(?<!\d)\d{1,3}(?:[._-]\d{1,3}){3,}(?!\d)(?:[_-]\d+)?
      | (?<![a-z0-9])(?:[0-9a-f]{1,4}[_-]){5,7}[0-9a-f]{1,4}(?![a-z0-9])
      | (?<![a-z0-9])[23f][0-9a-f]{2}\d(?:[_-][0-9a-f]{1,4}){0,6}(?:__|--)[0-9a-f_-]*
      | (?<![a-z0-9])0x[0-9a-f]{8}(?![a-z0-9])
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PORT_OR_DOMAIN = re.compile(
    rf"[\w\]{REMOVED}]:\w|::|{REMOVED}%|[_-][^\W_]+[_-](?:com|org|edu|gov)(?![^\W_])", re.IGNORECASE
)
_LIBRARY = _any_of(
    """builtins cudf cupy da dask dask_expr dask_ml dd distributed functools itertools math np numpy
    operator pandas pd pyarrow scipy sklearn toolz torch xarray xgboost xr zarr"""
)
_ENDING = _any_of(
    """arrow avro bak bin bz2 cfg conf csv dat db docx? env feather geojson gif grib2? gz h5 hdf5?
    html? ini ipynb jpe?g jsonl? key log mat md mp[34] nc4? ndjson np[yz] onnx orc parq parquet pdf
    pem pickle pkl png pptx? pq pth? py rar sav sh shp sql sqlite3? svg tar tgz tiff? toml tsv txt
    wav xls[bmx]? xml xz ya?ml zarr zip zst
    ai app biz cloud cluster com corp dev edu example gov home info int internal intranet io lan
    local localdomain mil net org svc"""
)
_DOTTED_CODE = re.compile(
    rf"(?:_*[A-Z]\w*|{_LIBRARY}(?:\.\w+)*)\."
    rf"(?!{_ENDING}(?![a-z])|[a-z][a-z](?![a-z_]))[a-z_][\w-]*"
)
_DOT = re.compile(r"(?<!\d)\.\w|\.[^\W\d]|\d\.\d+\.\d")


def plain_label(label: str) -> str:
    """A name with a dot stays only if it reads as `Class.method` or as a library's function."""
    if _DASK_METRIC.fullmatch(label):
        return label
    if slash := _SLASH.search(label):
        # A relative path starts nowhere in particular, so all that is before it goes too.
        head = _BEFORE_ROOT.fullmatch(label, 0, slash.start())
        label = (head[1] if head else "") + REMOVED
    return _WORD.sub(_plain_word, _RESPELLED_ADDRESS.sub(REMOVED, without_places(label)))


def _plain_word(found: re.Match[str]) -> str:
    word = found[0]
    is_file_or_host = _DOT.search(word) and not _DOTTED_CODE.fullmatch(word)
    return REMOVED if is_file_or_host or _PORT_OR_DOMAIN.search(word) else word
