"""A label for each row, such as its group or its subject."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._data.containers import LabelledMatrix, is_anndata
from hdglasso._data.frames import as_pandas
from hdglasso._data.group_labels import missing_codes, spellings_of_one
from hdglasso._data.rows import Rows

FEWEST_ROWS = 5  # of any sample that is fitted; with fewer, a graph says nothing


def column_names(data: Any) -> list[Any]:
    """Those that can be split off."""
    if isinstance(data, LabelledMatrix):
        return data.labels
    table = data.obs if is_anndata(data) else as_pandas(data)
    return list(getattr(table, "columns", ()))


def split_off_column(data: Any, label: str, name: str) -> tuple[Any, Any]:
    """The table without this column, and the column. That of an AnnData is in its ``obs``."""
    import pandas as pd

    if not is_anndata(data):
        data = as_pandas(data)
    labels = column_names(data)
    if label not in labels:
        where = " in its obs" if is_anndata(data) else ""
        raise ValueError(f"{name} is {label!r}, but data has no such column{where}")
    if is_anndata(data):
        return data, data.obs[label]
    if isinstance(data, LabelledMatrix):
        is_named = np.array([each == label for each in labels])
        column = pd.Series(np.array(data.columns_at(np.flatnonzero(is_named)))[:, 0], name=label)
        return data.columns_at(np.flatnonzero(~is_named)), column
    return data.drop(columns=label), data[label]


def annotation(values: Any, given: Rows, name: str = "groups") -> Any:
    """The column that `values` names, if it is a name: one of an AnnData's ``obs``, or a part of the design."""
    if not isinstance(values, str):
        return as_pandas(values)
    if values not in getattr(given.annotations, "columns", ()):
        raise ValueError(
            f"{name} is {values!r}, but the fit knows no such label of its rows; pass the column itself, "
            f"as in data[{values!r}], and leave it out of the variables"
        )
    return given.annotations[values]


def reject_other_order(values: Any, row_names: Any, name: str) -> None:
    """Rows are matched by position, which is a mistake if the index says otherwise."""
    if not hasattr(values, "iloc") or row_names is None or len(values) != len(row_names):
        return
    if not values.index.equals(row_names) and values.index.isin(row_names).all():
        raise ValueError(f"{name} has the index of the data in another order; {advice.get().match_rows(name)}")


def values_of_rows(values: Any, given: Rows, name: str) -> np.ndarray:
    """A value for each row of the path. `values` may also cover the rows that were dropped, or name a column."""
    import pandas as pd

    values = annotation(values, given, name)
    reject_other_order(values, given.row_names, name)
    if isinstance(values, list) and values and type(values[0]) is tuple:  # NumPy would make columns of the tuples
        values = pd.Series(values)
    values = np.asarray(values)
    if values.shape[1:] == (1,):
        values = values[:, 0]
    if values.ndim == 0:
        raise TypeError(f"{name} must hold a value for each row, such as a column of the table, not {values.item()!r}")
    if given.kept is not None and len(values) == len(given.kept):
        values = values[given.kept]
    if values.shape != (given.n_samples,):
        size = " x ".join(map(str, values.shape))
        raise ValueError(f"{name} has {size} entries, but the data have {given.n_samples + given.n_dropped} rows")
    return values


def labels_of_rows(values: Any, given: Rows, name: str = "groups") -> np.ndarray:
    """As `values_of_rows`, with none missing."""
    import pandas as pd

    values = values_of_rows(values, given, name)
    unknown = np.flatnonzero(pd.isna(values))
    if unknown.size:
        first = given.name_row(int(unknown[0]))
        raise ValueError(f"{name} has missing values (NaN), the first in {first}; fit again without those rows")
    return values


def require_group_sizes(names: list[Hashable], sizes: np.ndarray, fewest_rows: int) -> None:
    if sizes.min() >= fewest_rows:
        return
    rows = "1 row" if sizes.min() == 1 else f"{sizes.min()} rows"
    small = [name for name, size in zip(names, sizes) if size < fewest_rows]
    remedy = f"; {advice.get().drop_groups(small)}" if len(names) - len(small) > 1 else ""
    raise ValueError(f"group {names[sizes.argmin()]!r} has {rows}, and a network needs at least {fewest_rows}{remedy}")


def _reject_mistaken_names(names: list[Hashable]) -> None:
    otherwise = f"If they are meant so, {advice.get().vouch_for_groups()}"
    if spellings := spellings_of_one(names):
        raise ValueError(f"groups has {' beside '.join(map(repr, spellings))}; spell them alike. {otherwise}")
    if codes := missing_codes(names):
        raise ValueError(
            f"groups has {codes[0]!r}, which looks like a missing value; leave those rows out. {otherwise}"
        )


def numbered_groups(groups: Any, given: Rows, fewest_rows: int) -> tuple[np.ndarray, list[Hashable]]:
    """Each row's number among the groups, and their names: in the order of a categorical's levels, or else sorted."""
    import pandas as pd

    groups = annotation(groups, given)
    dtype = getattr(groups, "dtype", None)
    found = pd.Categorical(labels_of_rows(groups, given), getattr(dtype, "categories", None)).remove_unused_categories()
    names = found.categories.tolist()
    numbers = np.asarray(found.codes)
    if not getattr(dtype, "ordered", False):
        _reject_mistaken_names(names)
    if len(names) < 2:
        raise ValueError(f"groups has only the one value {names[0]!r}, so there is nothing to compare")
    require_group_sizes(names, np.bincount(numbers), fewest_rows)
    return numbers, names
