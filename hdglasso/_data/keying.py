"""Reverse-keyed items: variables that the caller wants turned round, so that high values all point the same way."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.errors import option
from hdglasso._data.columns import Columns
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.rows import Rows
from hdglasso._data.tables import labels_at, name_columns

HAS_NO_REVERSE = {"count": "counts", "categorical": "levels without an order"}


def _positions(reverse: Any, given: Input) -> list[int]:
    position_of = {label: j for j, label in enumerate(labels_at(range(given.p), given.labels))}
    dtype = getattr(reverse, "dtype", None)
    is_mask = getattr(dtype, "kind", None) == "b"
    if is_mask or isinstance(reverse, Mapping):
        raise TypeError(f"{option('reverse')} must list the labels of the variables to reverse, and no flags")
    is_one = np.isscalar(reverse) or (isinstance(reverse, tuple) and reverse in position_of)
    items = [reverse] if is_one else list(reverse)
    for item in items:
        if isinstance(item, bool | np.bool_) or item not in position_of:
            raise ValueError(f"{option('reverse')} names {item!r}, which is not one of the variables")
    return sorted({position_of[item] for item in items})


def _with_reversed(given: Input, columns: Columns, pivots: dict[int, float]) -> Any:
    levels = tuple((j, kind, own[::-1] if j in pivots else own) for j, kind, own in columns.with_levels)
    columns = replace(columns, with_levels=levels, reversed=tuple(pivots.items()))
    return replace(given, preparation=replace(given.preparation, columns=columns))


def keyed_rows(given: Rows, reverse: Any) -> Rows:
    """With the lowest and the highest values of these variables changing places, and all between them likewise."""
    positions = _positions(reverse, given)
    if not positions:
        return given
    columns = given.preparation.columns
    assert columns is not None
    kinds = columns.described(given.p)["kind"]
    for j in positions:
        if given.preparation.kind.is_log_ratio or kinds[j] in HAS_NO_REVERSE:
            holds = HAS_NO_REVERSE.get(str(kinds[j]), "counts")
            raise ValueError(f"{name_columns([j], given.labels)} holds {holds}, so it cannot be reversed")
    values = given.rows.copy()
    chosen = values[:, positions]
    pivots = np.fmin.reduce(chosen) + np.fmax.reduce(chosen)
    values[:, positions] = pivots - chosen
    return _with_reversed(replace(given, data=values), columns, dict(zip(positions, pivots.tolist())))  # type: ignore[call-arg]


def keyed_covariance(given: CovarianceInput, reverse: Any) -> CovarianceInput:
    """With the signs of these variables changed."""
    positions = _positions(reverse, given)
    signs = np.ones(given.p)
    signs[positions] = -1
    flipped = replace(given, cov=given.cov * np.outer(signs, signs))
    return _with_reversed(flipped, Columns(), dict.fromkeys(positions, 0.0))
