"""The formats that know their own names and types. Each gives a DataFrame."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._base.optional import optional_module


def read_npy(content: bytes) -> pd.DataFrame:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names is None and array.ndim != 2:
        raise ValueError(f"it must hold a 2-D array, not one of shape {array.shape}")
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)


def read_parquet(content: bytes) -> pd.DataFrame:
    return optional_module("pyarrow.parquet").read_table(io.BytesIO(content)).to_pandas()


class _WhichTableError(ValueError):
    pass


def _chain(link: Any, convert: Any) -> dict[str, Any]:
    """The unconverted items of a pairlist, by name."""
    items = {}
    while link is not None and link.tag is not None:
        items[convert(link.tag)], link = link.value
    return items


def _frame_of_r_object(stored: Any, conversion: Any) -> pd.DataFrame:
    """Part by part, because rdata makes a dict of any list with names, which loses those that repeat."""
    classes = conversion.DEFAULT_CLASS_MAP | {
        "ts": lambda values, _: values,
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    convert = conversion.SimpleConverter(classes, default_encoding="utf-8").convert
    attributes = _chain(stored.attributes, convert)
    if "row.names" not in attributes:
        names = map(convert, attributes["dimnames"].value) if "dimnames" in attributes else ()
        n, p = convert(attributes["dim"])
        values = np.array([*map(convert, stored.value)]) if isinstance(stored.value, list) else stored.value
        return pd.DataFrame(values.reshape((n, p), order="F"), *names)
    parts = []
    for name, column in zip(convert(attributes["names"]), stored.value):
        value = convert(column)
        part = pd.DataFrame(getattr(value, "data", value) if hasattr(value, "coords") else value)
        parts.append(part.set_axis([name] if part.shape[1] == 1 else [f"{name}.{j + 1}" for j in part], axis=1))
    frame, row_names = pd.concat(parts, axis=1), convert(attributes["row.names"])
    return frame if np.ma.is_masked(row_names) else frame.set_axis(row_names)


def _table_among(stored: Any, conversion: Any, wanted: str | None) -> Any:
    convert = conversion.SimpleConverter(default_encoding="utf-8").convert
    objects = _chain(stored, convert)
    tables = [name for name, each in objects.items() if {"dim", "row.names"} & _chain(each.attributes, convert).keys()]
    if not tables:
        raise _WhichTableError("it holds no matrix or data frame")
    if wanted not in tables and (wanted is not None or len(tables) > 1):
        raise _WhichTableError(f"its tables are {', '.join(map(repr, tables))}; choose one with --object")
    return objects[wanted or tables[0]]


def read_r_file(content: bytes, suffix: str, wanted: str | None) -> pd.DataFrame:
    rdata, is_rds = optional_module("rdata"), suffix == ".rds"
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = rdata.parser.parse_data(content, extension=".rds" if is_rds else ".rda").object
            table = stored if is_rds else _table_among(stored, rdata.conversion, wanted)
            return _frame_of_r_object(table, rdata.conversion)
    except (MemoryError, _WhichTableError):
        raise
    except Exception as error:
        raise ValueError(f"it is not an {suffix[1:].upper()} file of a matrix or a data frame ({error})") from None
