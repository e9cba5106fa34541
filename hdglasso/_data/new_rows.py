"""Rows that a fit has not seen, read as it read its own."""

from typing import Any

import numpy as np

from hdglasso._data.columns import Columns, Level, plain_levels
from hdglasso._data.containers import unwrapped
from hdglasso._data.frames import as_table
from hdglasso._data.tables import Labels, as_data, in_fitted_order, name_columns, numbers_of_levels


def _numbers_of(column: Any, kind: str, levels: tuple[Level, ...], where: str) -> np.ndarray:
    """The numbers that the fit gave these levels."""
    import pandas as pd

    numbers = np.arange(len(levels)) if kind in ("binary", "categorical") else numbers_of_levels(pd.Index(levels))
    number_of = dict(zip(levels, numbers.tolist()))
    codes, found = pd.factorize(column.astype(object))
    names = plain_levels(found.tolist())
    if unknown := [name for name in names if name not in number_of]:
        raise ValueError(f"rows has {unknown[0]!r} in {where}, which is none of the levels that were fitted")
    return np.array([*(number_of[name] for name in names), np.nan])[codes]


def read_like(rows: Any, p: int, labels: Labels | None, columns: Columns | None) -> np.ndarray:
    """n x p complete rows, with the fit's variables in its order, its codes for their levels, and its keying."""
    import pandas as pd

    columns = columns or Columns()
    table = as_table(unwrapped(rows), "rows")
    if hasattr(table, "iloc") and table.ndim == 2 and labels is not None:
        if absent := [j for j, label in enumerate(labels) if label not in table.columns]:
            raise ValueError(f"rows lacks {name_columns(absent, labels)}")
        table = table[labels]
    elif columns.with_levels and np.ndim(table) == 2 and not hasattr(table, "labels"):
        table = (
            pd.DataFrame(table).infer_objects().set_axis(labels or range(p), axis=1)
            if np.shape(table)[1] == p
            else table
        )
    if hasattr(table, "iloc") and table.shape[1:] == (p,):
        table = table.copy(deep=False)
        for j, kind, levels in columns.with_levels:
            column = table.iloc[:, j]
            if levels and (kind in ("binary", "categorical") or column.dtype.kind not in "biuf"):
                as_stored = levels[::-1] if j in dict(columns.reversed) else levels
                table.isetitem(j, _numbers_of(column, kind, as_stored, name_columns([j], labels)))
    values, own_labels = as_data(table, "rows", fewest_rows=2)
    return columns.keyed(in_fitted_order(values, own_labels, "rows", p, labels))
