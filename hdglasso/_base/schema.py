"""The schema of saved files. A class that can be saved declares its record here, by `saved_as`.

A record has a name and typed fields. A type is one of `PLAIN_TYPES`, the name of a record, "list of" or "map of" a
type, or several joined by "or", of which the last may be "null".
The manual's page on the saved format lists every record, and a test keeps it so.
"""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from hdglasso._base.compressed import check_compressed

File = str | PathLike[str]
Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Record:
    name: str
    kind: Any  # the class
    fields: dict[str, str]  # with those of its parent
    parent: str | None


RECORDS: dict[str, Record] = {}
RECORD_OF_CLASS: dict[type, Record] = {}


def saved_as(name: str, /, **fields: str) -> Callable[[Class], Class]:
    """Declare the record of a class. It also has the fields of the nearest base class that declares one.

    Each field is read from the attribute of its name, and passed to the class by keyword. A class that is built
    otherwise defines ``to_record(self, with_rows)`` and the class method ``from_record(**fields)``.
    """

    def declare(kind: Class) -> Class:
        parent = next((RECORD_OF_CLASS[base] for base in kind.__mro__ if base in RECORD_OF_CLASS), None)
        if parent is None:
            record = Record(name, kind, fields, None)
        else:
            record = Record(name, kind, parent.fields | fields, parent.name)
        RECORDS[name] = RECORD_OF_CLASS[kind] = record
        return kind

    return declare


def _is_array(dtype_kinds: str, *dimensions: int) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, np.ndarray) and value.dtype.kind in dtype_kinds and value.ndim in dimensions


def _is_sparse_matrix(value: Any) -> bool:
    check_compressed(value)
    return True


PLAIN_TYPES: dict[str, Callable[[Any], bool]] = {
    "text": lambda value: isinstance(value, str),
    "flag": lambda value: isinstance(value, bool),
    "integer": lambda value: isinstance(value, int),
    "number": lambda value: isinstance(value, int | float),
    "value": lambda value: True,
    "flags": _is_array("b", 1),
    "integers": _is_array("iu", 1),
    "vector": _is_array("f", 1),
    "matrix": _is_array("f", 2),
    "sparse matrix": _is_sparse_matrix,
}


def conforms(value: Any, declared: str) -> bool:
    """Whether a value that was read has the declared type."""
    if declared.endswith(" or null"):
        return value is None or conforms(value, declared.removesuffix(" or null"))
    if declared.startswith("list of "):
        of_items = declared.removeprefix("list of ")
        return isinstance(value, list | tuple) and all(conforms(item, of_items) for item in value)
    if declared.startswith("map of "):
        of_items = declared.removeprefix("map of ")
        return isinstance(value, dict) and all(conforms(item, of_items) for item in value.values())
    if " or " in declared:
        return any(conforms(value, choice) for choice in declared.split(" or "))
    if declared in PLAIN_TYPES:
        return PLAIN_TYPES[declared](value)
    return isinstance(value, RECORDS[declared].kind)


def fields_of(value: Any, with_rows: bool) -> dict[str, Any]:
    """What to write of an object whose class has a record."""
    if hasattr(value, "to_record"):
        return value.to_record(with_rows)
    return declared_fields(value)


def declared_fields(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in RECORD_OF_CLASS[type(value)].fields}


def build(name: str, fields: dict[str, Any]) -> Any:
    """The object that a record describes. Since its file may be damaged, its types and sizes are checked."""
    record = RECORDS[name]
    if fields.keys() != record.fields.keys():
        raise ValueError(f"the record {name!r} has other fields than its schema")
    for field, declared in record.fields.items():
        if not conforms(fields[field], declared):
            raise ValueError(f"{field} in the record {name!r} is no {declared}")
    value = getattr(record.kind, "from_record", record.kind)(**fields)
    if hasattr(value, "check_sizes"):
        value.check_sizes()
    return value
