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


def _frame_of_r_object(stored: Any, conversion: Any) -> pd.DataFrame:
    """Part by part, because rdata makes a dict of any list with names, which loses those that repeat."""
    classes = conversion.DEFAULT_CLASS_MAP | {
        "ts": lambda values, _: values,
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    convert = conversion.SimpleConverter(classes, default_encoding="utf-8").convert
    attributes, link = {}, stored.attributes
    while link is not None and link.tag is not None:
        attributes[convert(link.tag)], link = link.value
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


def read_rds(content: bytes) -> pd.DataFrame:
    rdata = optional_module("rdata")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _frame_of_r_object(rdata.parser.parse_data(content, extension=".rds").object, rdata.conversion)
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"it is not an RDS file of a matrix or a data frame ({error})") from None
