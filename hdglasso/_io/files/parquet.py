"""Parquet files. They mark a column as ordered, but keep its order only in a dictionary of text."""

import base64
import io
from typing import Any

import pandas as pd

from hdglasso._base.optional import optional_module
from hdglasso._data.frames import as_pandas
from hdglasso._io.files.limits import check_cells, check_size
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.table import Codebook, Table, table_of_frame


def _categorical_columns(metadata: Any) -> dict[str, bool]:
    """The columns that were categorical when they were written, and whether each was ordered."""
    pa = optional_module("pyarrow")
    stored = (metadata.metadata or {}).get(b"ARROW:schema")
    if not stored:
        return {}
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
    return {each.name: each.type.ordered for each in schema if pa.types.is_dictionary(each.type)}


def _stored_without_dictionary(metadata: Any) -> set[str]:
    """The columns of which some part was written as plain values, which keep no order of the levels."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(j) for group in groups if group.num_rows for j in range(group.num_columns))
    return {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}


def _open(content: bytes) -> Any:
    """Open the file with its text left in dictionaries, since one long cell may stand for millions."""
    parquet = optional_module("pyarrow.parquet")
    metadata = parquet.read_metadata(io.BytesIO(content))
    check_cells(metadata.num_rows, metadata.num_columns)
    check_size(sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups)))
    text = [each.name for each in metadata.schema.to_arrow_schema() if str(each.type) in ("string", "large_string")]
    return parquet.ParquetFile(io.BytesIO(content), read_dictionary=text)


def read_parquet(content: bytes, options: ReadOptions) -> Table:
    file = _open(content)
    frame = as_pandas(file.read())
    codebook = Codebook()
    categorical = _categorical_columns(file.metadata)
    plain = _stored_without_dictionary(file.metadata)
    for j, (name, dtype) in enumerate(frame.dtypes.items()):
        has_levels = isinstance(dtype, pd.CategoricalDtype)
        was_ordered = categorical.get(name, False)
        if was_ordered and has_levels and name not in plain:  # its order has survived
            continue
        if has_levels:
            frame.isetitem(j, frame.iloc[:, j].astype(object))
        if was_ordered:
            codebook.order_lost.add(str(name))
        elif name in categorical:
            codebook.nominal.add(str(name))
    return table_of_frame(frame, options, codebook)
