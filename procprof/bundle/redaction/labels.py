"""Take files and machines out of task prefixes and metric labels, which can be any text."""

import re

from procprof.bundle.redaction.text import REMOVED, without_places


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
