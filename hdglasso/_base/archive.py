"""Results as a zip of NumPy arrays and one JSON document. Reading one runs no code that it holds.

The names of the `stored` classes and of their fields are the format: changing one needs a new version.
"""

import dataclasses
import json
import math
import sys
import zipfile
import zlib
from collections.abc import Callable
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import check_compressed, compress, expand
from hdglasso._base.resources import require_memory
from hdglasso._base.writing import replacing_file

File = str | PathLike[str]
Class = TypeVar("Class", bound=type)

FORMAT, FORMAT_VERSION, DOCUMENT = "hdglasso", 2, "content.json"
UNSAVED = {"saved": False}  # the metadata of a field that is left out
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
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[Class], Class]:
    """Lets a class be saved: by its dataclass fields, or else through its ``_to_store`` and ``_restored``."""

    def register(kind: Class) -> Class:
        _CLASSES[name], _NAMES[kind] = kind, name
        return kind

    return register


def _fields(kind: type) -> dict[str, str]:
    """Each field's name in the file, and in the class."""
    fields = dataclasses.fields(kind) if _is_plain(kind) else ()
    return {field.name.lstrip("_"): field.name for field in fields if field.metadata != UNSAVED}


def _is_plain(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and not hasattr(kind, "_restored")


def _as_span(value: Any) -> list[Any] | None:
    """Groups are often age bands or periods. Nobody has one of those without pandas."""
    if (pd := sys.modules.get("pandas")) is None:
        return None
    if isinstance(value, pd.Interval):
        return ["interval", value.left, value.right, value.closed]
    if isinstance(value, pd.Period):
        return ["period", value.start_time, value.freqstr]
    return ["duration", pd.Timedelta(value).isoformat()] if isinstance(value, timedelta) else None


class _Writer:
    """An array or an object that occurs many times, as the labels do, is written once."""

    def __init__(self, archive: zipfile.ZipFile, with_data: bool) -> None:
        self._archive, self._with_data = archive, with_data
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}  # holding each keeps its id from being reused
        self.objects: list[dict[str, Any]] = []

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        with self._archive.open(name := f"{len(self._archive.filelist)}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, allow_pickle=False)
        return {"array": name}

    def _sparse(self, matrix: Any) -> dict[str, Any]:
        return {"sparse": list(map(self, compress(matrix)))}

    def _object(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if kind not in _NAMES:
            raise TypeError(f"{value!r} cannot be saved; labels must be text, numbers, dates or tuples of those")
        fields = {name: getattr(value, own) for name, own in _fields(kind).items()}
        fields = fields if _is_plain(kind) else value._to_store(self._with_data)
        self.objects.append({"kind": _NAMES[kind], "fields": {name: self(each) for name, each in fields.items()}})
        return {"object": len(self.objects) - 1}

    def __call__(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.number | np.bool_) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, list | tuple):
            return {"tuple": list(map(self, value))} if isinstance(value, tuple) else list(map(self, value))
        if isinstance(value, dict):
            return {"dict": {name: self(each) for name, each in value.items()}}
        if isinstance(value, date):
            return {"time" if hasattr(value, "hour") else "date": value.isoformat()}
        if (span := _as_span(value)) is not None:
            return {"span": self(span)}
        if id(value) not in self._seen:
            write = self._sparse if sparse.issparse(value) else self._object
            self._seen[id(value)] = value, self._array(value) if isinstance(value, np.ndarray) else write(value)
        return self._seen[id(value)][1]


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, objects: list[dict[str, Any]]) -> None:
        self._archive, self._objects = archive, list[Any]()
        for each in objects:
            kind: Any = _CLASSES[each["kind"]]
            names = _fields(kind)
            fields = {names.get(name, name): self(value) for name, value in each["fields"].items()}
            self._objects.append(getattr(kind, "_restored", kind)(**fields))
            if hasattr(kind, "check_sizes"):
                self._objects[-1].check_sizes()

    def _array(self, name: str) -> np.ndarray:
        npy, size = np.lib.format, self._archive.getinfo(name).file_size
        require_memory(size, "an array of the file")
        with self._archive.open(name) as member:
            read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
            if math.prod(shape) * dtype.itemsize > size:
                raise ValueError("an array is shorter than it says")
            member.seek(0)
            return npy.read_array(member, allow_pickle=False)

    def __call__(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return list(map(self, node)) if isinstance(node, list) else node
        ((tag, content),) = node.items()
        match tag:
            case "array":
                return self._array(content)
            case "object":
                return self._objects[content]
            case "dict":
                return {name: self(each) for name, each in content.items()}
            case "sparse":
                check_compressed(parts := self(content))
                return expand(parts)
            case "tuple":
                parts = tuple(self(content))
                if any(isinstance(part, np.ndarray) for part in parts):  # only a sparse matrix is stored so
                    check_compressed(parts)
                return parts
            case "span":
                import pandas as pd

                kind, *arguments = self(content)
                return {"interval": pd.Interval, "period": pd.Period, "duration": pd.Timedelta}[kind](*arguments)
            case "time":
                import pandas as pd

                return pd.Timestamp(content)
        readers: dict[str, Callable[[Any], Any]] = {"float": float, "date": date.fromisoformat}
        return readers[tag](self(content))


def write_archive(value: Any, file: File, with_data: bool) -> None:
    with (
        replacing_file(Path(file)) as fresh,
        zipfile.ZipFile(fresh, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        content = (writer := _Writer(archive, with_data))(value)
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "content": content, "objects": writer.objects}
        archive.writestr(DOCUMENT, json.dumps(document, allow_nan=False))


def read_archive(file: File) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            document = json.loads(archive.read(DOCUMENT))
            if (version := document["format_version"]) in range(1, FORMAT_VERSION + 1):
                return _Reader(archive, document["objects"])(document["content"])
    except DAMAGE as error:
        raise ValueError(f"{file} is damaged, or was not written by hdglasso's save() ({error})") from None
    raise ValueError(f"{file} has format version {version}, and this hdglasso reads {FORMAT_VERSION}; upgrade hdglasso")
