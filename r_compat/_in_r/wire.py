"""Plain R values in the bytes of ``serialize(x, NULL, xdr = FALSE, version = 2)``.

Bytes pass through every version of reticulate, whereas NumPy 2's arrays do not. The rdata library knows this
format too, but takes longer over one matrix than a whole fit may.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from hdglasso.r_compat._result import RList
from scipy import sparse

SYMBOL, PAIRS, CHARACTERS, NULL, REFERENCE = 1, 2, 9, 254, 255
LOGICAL, INTEGER, REAL, STRINGS, LIST, RAW = 10, 13, 14, 16, 19, 24
HAS_CLASS, HAS_ATTRIBUTES, HAS_TAG, UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
HEADER = b"B\n" + struct.pack("3i", 2, 0x040000, 0x020300)  # the format, and the R that wrote and that can read it
NA_INTEGER = -(2**31)
NA_REAL = np.array(0x7FF80000000007A2).view(float)
WORD = struct.Struct("i")


class Attributed(NamedTuple):
    """An array, a list or a dict, with attributes such as a class."""

    value: Any
    attributes: dict[str, Any]


class _Reader:
    def __init__(self, content: bytes | bytearray) -> None:
        self._content, self._at = content, len(HEADER)
        self._symbols: list[str] = []

    def _word(self) -> int:
        self._at += WORD.size
        return WORD.unpack_from(self._content, self._at - WORD.size)[0]

    def _numbers(self, kind: int, length: int) -> np.ndarray:
        values = np.frombuffer(self._content, float if kind == REAL else np.intc, length, self._at)
        self._at += values.nbytes
        missing = np.isnan(values) if kind == REAL else values == NA_INTEGER
        if missing.any():
            return np.where(missing, np.nan, values)
        return values.astype(bool if kind == LOGICAL else values.dtype)  # the copy is aligned

    def _attributes(self) -> dict[str, Any]:
        attributes = {}
        while self._word() & 255 == PAIRS:
            name = self.value()
            attributes[name] = self.value()
        return attributes

    def value(self) -> Any:
        flags = self._word()
        if (kind := flags & 255) == NULL:
            return None
        if kind == REFERENCE:
            return self._symbols[(flags >> 8) - 1]
        if kind == SYMBOL:
            self._symbols.append(self.value())
            return self._symbols[-1]
        length = self._word()
        if kind == CHARACTERS:
            self._at += max(length, 0)
            return "NA" if length < 0 else self._content[self._at - length : self._at].decode(errors="replace")
        if kind == RAW:
            self._at += length
            return bytes(self._content[self._at - length : self._at])
        values: Any = [self.value() for _ in range(length)] if kind in (STRINGS, LIST) else self._numbers(kind, length)
        attributes = self._attributes() if flags & HAS_ATTRIBUTES else {}
        if kind == LIST:
            return dict(zip(np.atleast_1d(attributes["names"]).tolist(), values)) if "names" in attributes else values
        if "dim" in attributes:
            return np.reshape(values, attributes["dim"], order="F")
        if length != 1:
            return values
        scalar = values[0] if kind == STRINGS else values.item()
        return int(scalar) if isinstance(scalar, float) and scalar in (0, 1) else scalar  # R takes these as flags too


def from_r(content: bytes | bytearray) -> Any:
    """Vectors of length one become scalars, NA becomes NaN, and a list with names a dict."""
    return _Reader(content).value()


def _write_text(out: bytearray, text: str | None) -> None:
    if text is None:
        out += struct.pack("2i", CHARACTERS, -1)
        return
    encoded = text.encode(errors="backslashreplace")
    out += struct.pack("2i", CHARACTERS | UTF8, len(encoded)) + encoded


def _write_head(out: bytearray, kind: int, length: int, attributes: dict[str, Any]) -> None:
    flags = kind
    if attributes:
        flags |= HAS_ATTRIBUTES
    if "class" in attributes:
        flags |= HAS_CLASS
    out += struct.pack("2i", flags, length)


def _write_attributes(out: bytearray, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        out += struct.pack("2i", PAIRS | HAS_TAG, SYMBOL)
        _write_text(out, name)
        _write(out, value)
    if attributes:
        out += WORD.pack(NULL)


def _write_array(out: bytearray, array: np.ndarray, attributes: dict[str, Any]) -> None:
    kind = {"b": LOGICAL, "i": INTEGER, "f": REAL, "U": STRINGS, "O": STRINGS}[array.dtype.kind]
    flat = array.ravel(order="F")
    if array.ndim > 1:
        attributes = {"dim": np.array(array.shape)} | attributes
    _write_head(out, kind, array.size, attributes)
    if kind == STRINGS:
        for text in flat.tolist():
            _write_text(out, text)
    elif kind == REAL:
        out += np.where(np.isnan(flat), NA_REAL, flat).data
    else:
        out += flat.astype(np.intc).data
    _write_attributes(out, attributes)


def _write_list(out: bytearray, items: Any, attributes: dict[str, Any]) -> None:
    if isinstance(items, dict | RList):
        attributes = {"names": np.array(list(items), str)} | attributes
        items = [items[name] for name in items]
    _write_head(out, LIST, len(items), attributes)
    for item in items:
        _write(out, item)
    _write_attributes(out, attributes)


def _write(out: bytearray, value: Any) -> None:
    attributes: dict[str, Any] = {}
    if isinstance(value, Attributed):
        value, attributes = value
    if value is None:
        out += WORD.pack(NULL)
    elif isinstance(value, int):
        out += struct.pack("3i", LOGICAL if isinstance(value, bool) else INTEGER, 1, value)
    elif isinstance(value, float):
        out += struct.pack("=2id", REAL, 1, value if value == value else NA_REAL)
    elif isinstance(value, bytes):
        out += struct.pack("2i", RAW, len(value)) + value
    elif isinstance(value, np.ndarray | np.generic | str):
        _write_array(out, np.asarray(value), attributes)
    elif isinstance(value, dict | RList | Sequence):
        _write_list(out, value, attributes)
    else:
        matrix = sparse.csc_array(value, dtype=float).sorted_indices()
        _write(out, {"i": matrix.indices, "p": matrix.indptr, "x": matrix.data})


def to_r(value: Any) -> bytearray:
    """A square sparse matrix becomes the list of its slots ``i``, ``p`` and ``x``, and NaN becomes NA."""
    _write(out := bytearray(HEADER), value)
    return out
