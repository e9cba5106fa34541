"""Tables of any library as pandas DataFrames, so that all get the same checks and labels."""

import re
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.errors import warn
from hdglasso._data.containers import LabelledMatrix

# What pandas, polars, readr and pyarrow call a column of row names that was saved without a name.
UNNAMED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__")


def _column(series: Any) -> Any:
    """A narwhals Series as what a pandas column holds: numbers, ordered levels, or else objects."""
    import narwhals as nw
    import pandas as pd

    if (series.dtype.is_integer() or series.dtype == nw.Boolean) and not series.null_count():
        return series.to_numpy()
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    if series.dtype == nw.Enum:
        return pd.Categorical(series.to_list(), series.dtype.categories, ordered=True)
    return pd.Series(series.to_list(), dtype=object)


def frame_of_arrow(table: Any) -> Any:
    """A pyarrow table or column in pandas, converted by pyarrow itself, which knows which columns were an index."""
    import pandas as pd
    import pyarrow as pa

    # Without nullable types, long integers that have gaps would be rounded to floats.
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = table.to_pandas(types_mapper=nullable.get)
    if frame.ndim == 2:
        for j, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:  # its levels are in order of appearance
                frame.isetitem(j, frame.iloc[:, j].cat.reorder_categories(dtype.categories.sort_values()))
    return frame


def as_pandas(values: Any) -> Any:
    """A polars, pyarrow or similar table as a DataFrame, and a column of one as a Series. Others pass through."""
    if hasattr(values, "iloc") and hasattr(values, "compute"):  # Dask's
        return values.compute()
    is_matrix = isinstance(values, np.ndarray | list | tuple | LabelledMatrix) or sparse.issparse(values)
    if is_matrix or hasattr(values, "iloc"):
        return values
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "to_pandas"):
        return frame_of_arrow(values)
    import narwhals as nw
    import pandas as pd

    table = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if isinstance(table, nw.Series):
        return pd.Series(_column(table), name=table.name or None)
    if isinstance(table, nw.DataFrame):
        return pd.DataFrame({name: _column(table[name]) for name in table.columns})
    return values


def _names_rows(label: Any, frame: Any) -> bool:
    """Whether this column is a saved index: it has such a name, and holds no fractions."""
    if not isinstance(label, str) or not UNNAMED_INDEX.fullmatch(label) or frame[label].ndim > 1:
        return False
    return frame[label].dtype.kind != "f" or bool((frame[label] % 1 == 0).all())


def as_table(values: Any, name: str) -> Any:
    """Any library's table as a DataFrame, with row names that were read back as a column made the index again."""
    frame = as_pandas(values)
    if not (hasattr(frame, "iloc") and frame.ndim == 2):
        return frame
    saved = [label for label in frame.columns.tolist() if _names_rows(label, frame)]
    if saved:
        warn(f"{name} has the row names of a saved table in {', '.join(map(repr, saved))}, which is no variable")
        return frame.drop(columns=saved).set_axis(frame[saved[-1]].to_numpy())
    return frame
