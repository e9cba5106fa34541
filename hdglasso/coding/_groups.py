"""Checks of grouped input, and of new data against what a coding was fitted to."""

from typing import Any

import numpy as np

from hdglasso._data.tables import Labels, as_data, in_fitted_order
from hdglasso._data.units import require_workable_squares


def as_groups(
    groups: Any, name: str, width: int | None = None, fitted: Labels | None = None
) -> tuple[list[np.ndarray], Labels | None]:
    """One matrix for each group, all with the columns of the fit or else of the first group."""
    if (
        hasattr(groups, "columns")
        or not hasattr(groups, "__len__")
        or not len(groups)
        or np.ndim(next(iter(groups))) != 2
    ):
        raise ValueError(f"{name} must be a list with one samples x variables matrix for each group")
    tables = [as_data(group, f"{name}[{number}]", fewest_rows=1) for number, group in enumerate(groups)]
    for number, (matrix, labels) in enumerate(tables):
        require_workable_squares(matrix, f"{name}[{number}]", labels, 4)
    if width is None:
        width, fitted = tables[0][0].shape[1], tables[0][1]
    return [in_fitted_order(*table, f"{name}[{number}]", width, fitted) for number, table in enumerate(tables)], fitted
