"""Columns of a table that name its rows, and measure nothing."""

import re
from typing import Any

import numpy as np

from hdglasso._base.errors import warn

ID_NAME = re.compile(r".*[a-z]I[Dd]|(?i:(.*[ _.-])?id\.?)")
FEWEST_COUNTED_ROWS = 5  # a shorter column may count up by chance
FEWEST_IDS = 8  # a column with fewer values may be an item that happens to have such a name


def counts_up(values: np.ndarray) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def distinct_integers(values: np.ndarray) -> bool:
    return len(values) > 2 and bool((np.round(values) == values).all() and np.diff(np.sort(values)).all())


def _names_rows(label: Any, column: Any, is_first: bool) -> bool:
    if isinstance(column.dtype, np.dtype):
        values = column.to_numpy()
    else:  # nullable, and as floats its long integers would merge
        values = column.to_numpy(float, na_value=np.nan) if column.hasnans else np.array(column.tolist())
    if is_first and len(values) >= FEWEST_COUNTED_ROWS and counts_up(values):
        return True
    if not ID_NAME.fullmatch(label):
        return False
    if distinct_integers(values):
        return True
    observed = column.dropna()
    if (observed % 1 == 0).all() and observed.nunique() >= FEWEST_IDS:
        raise ValueError(f"data has ids in column {label!r}; leave it out, or rename it if it is a variable")
    return False


def without_identifiers(table: Any) -> Any:
    """A DataFrame without its row numbers or ids. Anything else passes through."""
    if not (hasattr(table, "iloc") and table.ndim == 2 and table.shape[1] > 1):
        return table
    found = []
    for j, label in enumerate(table.columns.tolist()):
        if isinstance(label, str) and (j == 0 or ID_NAME.fullmatch(label)):
            column = table.iloc[:, j]
            if column.dtype.kind in "iuf" and _names_rows(label, column, j == 0):
                found.append(label)
    if not found:
        return table
    warn(f"data has row numbers or ids in {', '.join(map(repr, found))}, which is no variable")
    return table.drop(columns=found)
