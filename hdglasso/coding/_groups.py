"""Checks of grouped input, and of new data against what a coding was fitted to."""

from typing import Any

import numpy as np

from hdglasso._tables import Labels, as_data, name_columns


def in_fitted_order(
    matrix: np.ndarray, labels: Labels | None, name: str, width: int, fitted: Labels | None
) -> np.ndarray:
    if matrix.shape[1] != width:
        raise ValueError(f"{name} must have {width} columns, not {matrix.shape[1]}")
    if labels is None or fitted is None or labels == fitted:
        return matrix
    if absent := [j for j, label in enumerate(fitted) if label not in labels]:
        raise ValueError(f"{name} lacks {name_columns(absent, fitted)}")
    return matrix[:, [labels.index(label) for label in fitted]]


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
    if width is None:
        width, fitted = tables[0][0].shape[1], tables[0][1]
    return [in_fitted_order(*table, f"{name}[{number}]", width, fitted) for number, table in enumerate(tables)], fitted
