"""Read the part of the marshal format that profiles use, from bytes that nobody vouches for.

`marshal.loads` trusts lengths, builds code objects and can crash the interpreter. This reader
builds only numbers, text, short flat tuples and dicts keyed by such tuples, and reads Python 2's
files too. Anything else that a profile may hold is stepped over.
"""

from struct import Struct
from struct import error as StructError
from typing import Any

from procprof.errors import DamagedFileError

MAX_VALUES = 12_000_000
MAX_DEPTH = 60
MAX_TEXT_BYTES = 1024
MAX_TUPLE = 5
CODE_OBJECT = "<code object>"

_REMEMBER = 0x80
_END, _REFERENCE, _INT, _FLOAT, _DICT, _SMALL_TUPLE, _CODE, _LONG = b"0rig{)cl"
_OLD_INTERNED, _OLD_REFERENCE, _OLD_FLOAT, _OLD_INT64, _SLICE = b"tRfI:"
_SHORT_TEXTS, _TEXTS, _SEQUENCES = b"zZ", b"stuaA", b"([<>"
_CONSTANTS = dict(zip(b"NTF.S", (None, True, False, None, None), strict=True))
_COMPLEX, _COMPLEX_BYTES = ord("y"), 16
_REMEMBERED_NUMBERS = (_INT | _REMEMBER, _FLOAT | _REMEMBER)
_ROW_VALUES = 5
_CALLER, _FOUR = Struct("<2sBiBiBdBd"), b")\x04"
_caller = _CALLER.unpack_from
_int32, _uint32, _int64, _double = (Struct(f"<{code}").unpack_from for code in "iIqd")


def load_marshalled(data: bytes) -> Any:
    try:
        value, end = _Reader(data).value(0, 0)
    except (IndexError, StructError) as error:
        raise DamagedFileError("it is damaged: it ends too early") from error
    except ValueError as error:
        raise DamagedFileError("it is damaged: it holds what no profile does") from error
    if end > len(data):
        raise DamagedFileError("it is damaged: it ends too early")
    return value


class _Reader:
    """Each method takes a position and returns a value with the position after it."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._remembered: list[Any] = []
        self._interned: list[str] = []
        self._values_left = MAX_VALUES

    def value(self, at: int, depth: int) -> tuple[Any, int]:
        data, remembered = self._data, self._remembered
        code = data[at]
        if code == _REFERENCE:
            return remembered[_uint32(data, at + 1)[0]], at + 5
        if depth > MAX_DEPTH:
            raise ValueError
        slot = len(remembered)
        if code & _REMEMBER:
            remembered.append(None)
        kind = code & ~_REMEMBER
        value: Any
        if kind == _SMALL_TUPLE:
            value, at = self._tuple(data[at + 1], at + 2, depth)
        elif kind == _DICT:
            # Never remembered: one dict shared by many functions would multiply the work.
            return self._dict(at + 1, depth)
        elif kind in _SEQUENCES:
            value, at = self._tuple(_uint32(data, at + 1)[0], at + 5, depth)
        else:
            value, at = self._scalar(kind, at + 1, depth)
        if code & _REMEMBER and not (type(value) is tuple and value and type(value[-1]) is dict):
            remembered[slot] = value
        return value, at

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise DamagedFileError(f"it holds more than the limit of {MAX_VALUES:,} values")

    def _tuple(self, length: int, at: int, depth: int) -> tuple[tuple[Any, ...], int]:
        data, remembered = self._data, self._remembered
        if length > len(data) - at:
            raise IndexError
        self._spend(length + 1)
        if length > MAX_TUPLE:
            for _ in range(length):
                at = self.value(at, depth + 1)[1]
            return (), at
        items = []
        for _ in range(length):
            code = data[at]
            if code == _FLOAT:
                item = _double(data, at + 1)[0]
                at += 9
            elif code == _INT:
                item = _int32(data, at + 1)[0]
                at += 5
            else:
                if code == _REFERENCE:
                    item = remembered[_uint32(data, at + 1)[0]]
                    at += 5
                elif code in _REMEMBERED_NUMBERS:
                    item, at = self._scalar(code & ~_REMEMBER, at + 1, depth)
                    remembered.append(item)
                else:
                    item, at = self.value(at, depth + 1)
                # Tuples of shared tuples can take exponential time to hash.
                if type(item) is tuple:
                    item = None
            items.append(item)
        return tuple(items), at

    def _dict(self, at: int, depth: int) -> tuple[dict[Any, Any], int]:
        """Most of a file is callers: a key seen before, and two counts with two times."""
        data, remembered, entries = self._data, self._remembered, {}
        last_row, rows = len(data) - _CALLER.size, 0
        while (code := data[at]) != _END:
            rows += 1
            if _ROW_VALUES * rows > self._values_left:
                break
            if code == _REFERENCE:
                key, at = remembered[_uint32(data, at + 1)[0]], at + 5
            else:
                key, at = self.value(at, depth + 1)
            if type(key) is not tuple or not key or type(key[0]) is not str:
                raise ValueError
            value = None
            if at <= last_row:
                head, first, calls, second, primitive, third, own, fourth, total = _caller(data, at)
                if (
                    head == _FOUR
                    and third == fourth == _FLOAT
                    and first in b"ir"
                    and second in b"ir"
                ):
                    calls = calls if first == _INT else remembered[calls]
                    primitive = primitive if second == _INT else remembered[primitive]
                    if type(calls) is type(primitive) is int:
                        value, at = (calls, primitive, own, total), at + _CALLER.size
            if value is None:
                value, at = self.value(at, depth + 1)
            try:
                entries[key] = value
            except TypeError:
                raise ValueError from None
        self._spend(_ROW_VALUES * rows)
        return entries, at + 1

    def _scalar(self, kind: int, at: int, depth: int) -> tuple[Any, int]:
        data = self._data
        if kind == _FLOAT:
            return _double(data, at)[0], at + 8
        if kind == _INT:
            return _int32(data, at)[0], at + 4
        if kind in _SHORT_TEXTS:
            return self._text(data[at], at + 1)
        if kind in _TEXTS:
            text, at = self._text(_uint32(data, at)[0], at + 4)
            if kind == _OLD_INTERNED:
                self._interned.append(text)
            return text, at
        if kind in _CONSTANTS:
            return _CONSTANTS[kind], at
        if kind == _OLD_REFERENCE:
            return self._interned[_uint32(data, at)[0]], at + 4
        if kind == _OLD_INT64:
            return _int64(data, at)[0], at + 8
        if kind == _OLD_FLOAT:
            text, at = self._text(data[at], at + 1)
            return float(text), at
        if kind == _LONG:
            return self._long(_int32(data, at)[0], at + 4)
        if kind == _COMPLEX:
            return None, at + _COMPLEX_BYTES
        if kind == _SLICE:
            return None, self._tuple(3, at, depth)[1]
        if kind == _CODE:
            return CODE_OBJECT, self._after_code(at, depth)
        raise ValueError

    def _text(self, length: int, at: int) -> tuple[str, int]:
        kept = self._data[at : at + min(length, MAX_TEXT_BYTES)]
        return kept.decode(errors="replace"), at + length

    def _long(self, signed_digits: int, at: int) -> tuple[int | None, int]:
        digits = abs(signed_digits)
        if digits > 4:
            return None, at + 2 * digits
        parts = Struct(f"<{digits}H").unpack_from(self._data, at)
        size = sum(part << 15 * place for place, part in enumerate(parts))
        return -size if signed_digits < 0 else size, at + 2 * digits

    def _after_code(self, at: int, depth: int) -> int:
        """The `profile` module names its outermost entry with the code object that it ran.

        By Python version, that is four to six integers, eight values, a line number, and one
        or two values more. From 3.11 the sixth value is the file's name, and two follow.
        """
        data = self._data
        for start in (at + 16, at + 20, at + 24):
            is_bytecode = data[start] & ~_REMEMBER in b"sr"
            if is_bytecode and _uint32(data, start + 1)[0] < len(data):
                break
        self._spend(11)
        fields = []
        for _ in range(8):
            field, start = self.value(start, depth + 1)
            fields.append(field)
        start += 4
        for _ in range(2 if type(fields[5]) is str else 1):
            start = self.value(start, depth + 1)[1]
        return start
