"""Columns with two values: which of them counts as 1."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._data.columns import Columns, plain_levels
from hdglasso._data.containers import LabelledMatrix
from hdglasso._data.intake import dense_rows
from hdglasso._data.opened import Table
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import DenseRows
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._data.yes_and_no import needs_an_order, no_then_yes


def _was_arranged(levels: Any) -> bool:
    """pandas sorts the levels unless it is given their order."""
    return list(map(str, levels)) != sorted(map(str, levels))


def _with_ordered_levels(frame: Any, labels: Any) -> Any:
    """Each column of text or categories as an ordered categorical, with the level that counts as 1 last."""
    frame = frame.infer_objects().copy(deep=False)
    untold = {}
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biuf":
            continue
        is_ordered = getattr(dtype, "ordered", False)
        column = frame.iloc[:, j].astype("category").cat.remove_unused_categories()
        levels = column.cat.categories.tolist()
        if len(levels) == 2 and any(isinstance(level, str) for level in levels):
            told = no_then_yes(levels)
            if told is None:
                is_unclear = not (is_ordered or _was_arranged(levels))
            else:  # pd.read_stata orders levels by their codes, and so puts 1 = Yes below 2 = No
                is_unclear = is_ordered and _was_arranged(levels) and told != levels
            if is_unclear:
                untold[j] = levels
            else:
                levels = told or levels
        frame.isetitem(j, column.cat.reorder_categories(levels, ordered=True))
    if needs_an_order(list(untold.values()), frame.shape[1]):
        first, second = next(iter(untold.values()))
        remedy = advice.get().order_levels({frame.columns[j]: levels for j, levels in untold.items()})
        if no_then_yes([first, second]) is not None:
            raise ValueError(
                f"the order in {name_columns(untold, labels)}, {first!r} < {second!r}, contradicts the words; "
                f"{advice.get().choose_words_or_order()}"
            )
        raise ValueError(
            f"the words in {name_columns(untold, labels)}, such as {first!r} and {second!r}, do not tell which "
            f"counts as 1, so they need an order; {remedy}"
        )
    return frame


def _holds_text(data: Any) -> bool:
    if hasattr(data, "dtype"):
        return data.dtype.kind in "OUS"
    return not isinstance(data, LabelledMatrix) and np.asarray(data).dtype.kind in "OUS"


def as_binary(table: Table, missing: str) -> DenseRows:
    """Zeros and ones. The larger number, the later of ordered levels, or the word that means yes becomes 1."""
    import pandas as pd

    is_bare_text = not hasattr(table.contents, "iloc") and _holds_text(table.contents)
    if is_bare_text:
        table = replace(table, contents=_with_ordered_levels(pd.DataFrame(table.contents), None))
    elif table.is_frame:
        table = replace(table, contents=_with_ordered_levels(table.contents, list(table.contents.columns)))
    given = dense_rows(table, Preparation(missing=missing), ["complete"])
    names = [table.levels.get(label, {}) for label in labels_at(range(given.p), given.labels)]
    if is_bare_text:
        given = replace(given, labels=None)

    low = given.rows.min(axis=0)
    high = given.rows.max(axis=0)
    is_high = given.rows == high
    if (wide := np.flatnonzero(~(is_high | (given.rows == low)).all(axis=0))).size:
        remedy = advice.get().drop_columns(labels_at(wide, given.labels))
        raise ValueError(
            f"data must be binary, but has more than two values in {name_columns(wide, given.labels)}; "
            f"recode it, or {remedy}. If the variables are of several kinds, {advice.get().fit_mixed_model()}"
        )
    pairs = zip(low.tolist(), high.tolist())
    levels = [plain_levels([own.get(value, value) for value in pair]) for own, pair in zip(names, pairs)]
    columns = Columns("binary", tuple((j, "binary", own) for j, own in enumerate(levels)))
    return replace(given, data=is_high.astype(float), preparation=replace(given.preparation, columns=columns))
