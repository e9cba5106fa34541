"""The container of saved results: a zip of NumPy arrays and one JSON document. Reading it runs no code that it holds.

The document lists records, each after those that it refers to. `_base/schema.py` says what they hold.
"""

import io
import json
import math
import sys
import zipfile
import zlib
from datetime import date, timedelta
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._base.schema import RECORD_OF_CLASS, File, build, fields_of
from hdglasso._base.writing import replacing_file
from hdglasso._io.version1 import upgrade_record

FORMAT = "hdglasso"
FORMAT_VERSION = 2
DOCUMENT = "content.json"
# What reading a damaged file can raise.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    TokenError,
    SyntaxError,
)


def _as_span(value: Any) -> list[Any] | None:
    """The kind and the parts of a label that is an interval, a period or a duration, as groups often are."""
    pd = sys.modules.get("pandas")
    if pd is None:  # nobody has such a label without it
        return None
    if isinstance(value, pd.Interval):
        return ["interval", value.left, value.right, value.closed]
    if isinstance(value, pd.Period):
        return ["period", value.start_time, value.freqstr]
    if isinstance(value, timedelta):
        return ["duration", pd.Timedelta(value).isoformat()]
    return None


class _Writer:
    """Turns values into JSON. An array or a record that occurs many times, as the labels do, is written once."""

    def __init__(self, archive: zipfile.ZipFile, with_rows: bool) -> None:
        self._archive = archive
        self._with_rows = with_rows
        self._written: dict[int, tuple[Any, dict[str, Any]]] = {}  # holding each keeps its id from being reused
        self.records: list[dict[str, Any]] = []

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        name = f"{len(self._archive.filelist)}.npy"
        with self._archive.open(name, "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return {"array": name}

    def _record(self, value: Any) -> dict[str, Any]:
        if type(value) not in RECORD_OF_CLASS:
            raise TypeError(f"{value!r} cannot be saved; labels must be text, numbers, dates or tuples of those")
        fields = {name: self.encode(each) for name, each in fields_of(value, self._with_rows).items()}
        self.records.append({"kind": RECORD_OF_CLASS[type(value)].name, "fields": fields})
        return {"object": len(self.records) - 1}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):  # as pairs, since its keys may be any labels
            return {"map": [self.encode([key, item]) for key, item in value.items()]}
        if isinstance(value, date):
            return {"time" if hasattr(value, "hour") else "date": value.isoformat()}
        if (span := _as_span(value)) is not None:
            return {"span": self.encode(span)}
        if id(value) not in self._written:
            write = self._array if isinstance(value, np.ndarray) else self._record
            self._written[id(value)] = value, write(value)
        return self._written[id(value)][1]


class _Reader:
    """Builds the records of a document in their order, and turns JSON into values."""

    def __init__(self, archive: zipfile.ZipFile, records: list[dict[str, Any]], version: int) -> None:
        self._archive = archive
        self._objects: list[Any] = []
        for record in records:
            kind = record["kind"]
            fields = {name: self.decode(value) for name, value in record["fields"].items()}
            if version == 1:
                kind, fields = upgrade_record(kind, fields)
            self._objects.append(build(kind, fields))

    def _array(self, name: str) -> np.ndarray:
        require_memory(self._archive.getinfo(name).file_size, "an array of the file")
        with self._archive.open(name) as member:
            try:
                return np.lib.format.read_array(member, allow_pickle=False)
            except MemoryError:  # its true size fits, so its header declares more
                raise ValueError("an array is shorter than it says") from None

    def _pandas_label(self, tag: str, content: Any) -> Any:
        import pandas as pd

        if tag == "time":
            return pd.Timestamp(content)
        kind, *parts = self.decode(content)
        return {"interval": pd.Interval, "period": pd.Period, "duration": pd.Timedelta}[kind](*parts)

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        match tag:
            case "array":
                return self._array(content)
            case "object":
                return self._objects[content]
            case "map":
                return dict(self.decode(content))
            case "dict":  # version 1's map, with text for keys
                return {key: self.decode(item) for key, item in content.items()}
            case "tuple" | "sparse":  # version 1 had a tag for the three arrays of a sparse matrix
                return tuple(self.decode(content))
            case "span" | "time":
                return self._pandas_label(tag, content)
            case "date":
                return date.fromisoformat(content)
            case "float":
                return float(content)
        raise ValueError(f"it has a value of the unknown kind {tag!r}")


def _write(value: Any, target: Any, with_rows: bool, compression: int) -> None:
    with zipfile.ZipFile(target, "w", compression, compresslevel=1) as archive:
        writer = _Writer(archive, with_rows)
        content = writer.encode(value)
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "content": content, "objects": writer.records}
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document, allow_nan=False), compression)


def write_archive(value: Any, file: File, *, with_rows: bool = False) -> None:
    with replacing_file(Path(file)) as fresh:
        _write(value, fresh, with_rows, zipfile.ZIP_DEFLATED)


def to_bytes(value: Any) -> bytes:
    """With its rows, for R to hold. It is not compressed, since R does that when it saves."""
    buffer = io.BytesIO()
    _write(value, buffer, with_rows=True, compression=zipfile.ZIP_STORED)
    return buffer.getvalue()


def from_bytes(content: bytes) -> Any:
    return _read(io.BytesIO(content), "the result")


def read_archive(file: File) -> Any:
    return _read(file, str(file))


def _read(source: Any, file: str) -> Any:
    try:
        with zipfile.ZipFile(source) as archive:
            document = json.loads(archive.read(DOCUMENT))
            version = document["format_version"]
            if version in range(1, FORMAT_VERSION + 1):
                return _Reader(archive, document["objects"], version).decode(document["content"])
    except DAMAGE as error:
        raise ValueError(f"{file} is damaged, or was not written by hdglasso's save() ({error})") from None
    raise ValueError(f"{file} has format version {version}, and this hdglasso reads {FORMAT_VERSION}; upgrade hdglasso")
