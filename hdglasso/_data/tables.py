"""Turns users' arrays and DataFrames into checked float64 matrices and labels."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import column_spelling
from hdglasso._base.resources import count_threads, require_memory
from hdglasso._data.blocks import RowBlocks, is_elsewhere
from hdglasso._data.cleaning import as_float, with_quiet_gaps
from hdglasso._data.containers import LabelledMatrix, require_distinct, unwrapped
from hdglasso._data.frames import as_table

Labels = list[Hashable]

MOST_NAMED = 10  # columns in one message
FEWEST_CHECKED_ON_THREADS = 700  # variables; a smaller matrix is checked before the threads would have started
SYMMETRY_TOLERANCE = 1e-6  # relative to sqrt(S_jj S_kk): what float32 storage leaves


def name_columns(columns: Iterable[Any], labels: Labels | None) -> str:
    """Such as "column 3" or "columns 'a', 'b'"."""
    names = [repr(labels[j]) if labels is not None else column_spelling.get()(j) for j in columns]
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    noun = "columns" if len(names) > 1 else "column"
    return f"{noun} {', '.join(names[:MOST_NAMED])}{more}"


def labels_at(columns: Iterable[Any], labels: Labels | None) -> Labels:
    return [int(j) if labels is None else labels[j] for j in columns]


def numbers_of_levels(levels: Any) -> np.ndarray:
    """Levels that are rising numbers stay so, even as text, which is how R holds them. Others count from 1."""
    try:
        numbers = np.array(levels.tolist(), dtype=float)
        if numbers.ndim == 1 and np.isfinite(numbers).all() and (np.diff(numbers) > 0).all():
            return numbers
    except (TypeError, ValueError):
        pass
    return 1.0 + np.arange(len(levels))


def numbered_categories(column: Any) -> np.ndarray:
    return np.append(numbers_of_levels(column.cat.categories), np.nan)[column.cat.codes]


def declared_levels(table: Any) -> dict[Hashable, dict[float, Any]]:
    """For each ordered column, by label: the name of each of its values."""
    if isinstance(table, LabelledMatrix):
        return table.levels
    if not hasattr(table, "iloc") or table.ndim != 2:
        return {}
    return {
        label: dict(zip(numbers_of_levels(dtype.categories).tolist(), dtype.categories.tolist()))
        for label, dtype in zip(table.columns.tolist(), table.dtypes.tolist())
        if getattr(dtype, "ordered", False)
    }


def holds_numbers(column: Any) -> bool:
    """As Python objects, which is how pandas holds decimals, and booleans with gaps."""
    from pandas.api.types import infer_dtype

    return infer_dtype(column) in ("decimal", "boolean", "integer", "floating", "mixed-integer-float", "empty")


def _not_numeric(frame: Any, positions: list[int], name: str) -> ValueError:
    dtype = frame.dtypes.iloc[positions[0]]
    labels = list(frame.columns)
    remedy = advice.get().drop_columns([labels[j] for j in positions])
    if dtype.kind in "OU":
        remedy = f"levels need an order, so {advice.get().order_levels({})}, or else {remedy}"
        remedy += f". For a graph with levels that have no order, {advice.get().fit_mixed_model()}"
    if hasattr(dtype, "categories"):
        remedy += f". {advice.get().keep_codes_of_file()}"
    return ValueError(f"{name} must be numeric, but {name_columns(positions, labels)} is not; {remedy}")


def _frame_to_matrix(frame: Any, name: str) -> tuple[np.ndarray, Labels]:
    labels = frame.columns.tolist()
    require_distinct(labels, name)
    others = [j for j, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind not in "biuf"]
    frame = frame.copy(deep=False) if others else frame
    text = []
    for j in others:
        column = frame.iloc[:, j]
        if getattr(column.dtype, "ordered", False):
            frame.isetitem(j, numbered_categories(column))
        elif holds_numbers(column):
            frame.isetitem(j, column.to_numpy(object, na_value=np.nan).astype(float))
        else:
            text.append(j)
    if text:
        raise _not_numeric(frame, text, name)
    with np.errstate(invalid="ignore"):  # which widening a signalling NaN raises
        return frame.to_numpy(dtype=float, na_value=np.nan), labels


def as_labelled(frame: Any, name: str) -> LabelledMatrix:
    """A DataFrame as numbers, with the levels of its ordered columns."""
    if all(dtype.kind in "biuf" and not hasattr(dtype, "na_value") for dtype in frame.dtypes):
        require_distinct(list(frame.columns), name)
        values = frame.to_numpy(None if frame.dtypes.nunique() == 1 else float)
    else:
        values = _frame_to_matrix(frame, name)[0]
    return LabelledMatrix(values, frame.columns, frame.index, levels=declared_levels(frame))


def _array_to_matrix(values: Any, name: str) -> np.ndarray:
    if sparse.issparse(values):
        require_memory(8.0 * np.prod(values.shape, dtype=float), f"a dense copy of {name}")
        values = values.toarray()
    elif is_elsewhere(values) and len(values.shape) == 2 and not isinstance(values, np.ndarray):
        values = RowBlocks(values).dense(f"a dense copy of {name}")
    try:
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
        if array.dtype.kind in "biufO":
            return as_float(array)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a numeric matrix: {error}") from None
    raise ValueError(f"{name} must hold real numbers, not {array.dtype}")


def as_matrix(values: Any, name: str) -> tuple[np.ndarray, Labels | None]:
    """A table of any library as a 2-D float64 array, which may be the caller's own, and its column labels."""
    return numbers_in(as_table(unwrapped(values), name), name)


def numbers_in(table: Any, name: str) -> tuple[np.ndarray, Labels | None]:
    """What `as_matrix` gives, for a DataFrame, a `LabelledMatrix` or a bare matrix."""
    if isinstance(table, LabelledMatrix):
        return as_matrix(table.values, name)[0], table.labels
    labels = None
    if hasattr(table, "columns"):
        matrix, labels = _frame_to_matrix(table, name)
    else:
        matrix = _array_to_matrix(table, name)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"{name} must be a non-empty 2-D matrix, but its shape is {matrix.shape}")
    return matrix, labels


def check_finite(
    matrix: np.ndarray, name: str, labels: Labels | None, *, allow_missing: bool = False, remedy: str = ""
) -> None:
    if np.isfinite(matrix).all():
        return
    if (infinite := np.flatnonzero(np.isinf(matrix).any(axis=0))).size:
        raise ValueError(f"{name} has infinite values in {name_columns(infinite, labels)}")
    if not allow_missing:
        missing = np.flatnonzero(np.isnan(matrix).any(axis=0))
        raise ValueError(f"{name} has missing values (NaN) in {name_columns(missing, labels)}{remedy}")


def as_sparse(values: Any, name: str) -> tuple[sparse.csc_array, Labels | None]:
    """A finite matrix, which is never made dense if it came sparse."""
    matrix, labels = (values, None) if sparse.issparse(values) else as_matrix(values, name)
    matrix = sparse.csc_array(matrix, dtype=float)
    if (bad := np.flatnonzero(~np.isfinite(matrix.data))).size:
        columns = np.unique(matrix.indptr.searchsorted(bad, "right") - 1)
        raise ValueError(f"{name} has missing (NaN) or infinite values in {name_columns(columns, labels)}")
    return matrix, labels


def as_finite(values: Any, name: str) -> np.ndarray:
    """An array of any shape."""
    array = _array_to_matrix(values, name)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has missing (NaN) or infinite values")
    return array


def in_fitted_order(
    matrix: np.ndarray, labels: Labels | None, name: str, width: int, fitted: Labels | None
) -> np.ndarray:
    """New data, with the columns that a model was fitted to."""
    if labels is not None and fitted is not None and labels != fitted:
        position = {label: j for j, label in enumerate(labels)}
        if absent := [j for j, label in enumerate(fitted) if label not in position]:
            raise ValueError(f"{name} lacks {name_columns(absent, fitted)}")
        return matrix[:, [position[label] for label in fitted]]
    if matrix.shape[1] != width:
        raise ValueError(f"{name} must have {width} columns, not {matrix.shape[1]}")
    return matrix


def check_rows(
    matrix: np.ndarray, name: str, labels: Labels | None, *, allow_missing: bool, remedy: str, fewest_rows: int
) -> np.ndarray:
    """The samples, with plain NaN for their gaps. `remedy` ends the error about gaps that are not allowed."""
    if len(matrix) < fewest_rows:
        raise ValueError(f"{name} needs at least {fewest_rows} rows (samples), but has {len(matrix)}")
    check_finite(matrix, name, labels, allow_missing=allow_missing, remedy=remedy)
    return with_quiet_gaps(matrix) if allow_missing else matrix


def as_data(
    data: Any, name: str = "data", *, allow_missing: bool = False, remedy: str = "", fewest_rows: int = 2
) -> tuple[np.ndarray, Labels | None]:
    """A table of samples as a checked matrix, which may be the caller's own, and its column labels."""
    matrix, labels = as_matrix(data, name)
    return check_rows(matrix, name, labels, allow_missing=allow_missing, remedy=remedy, fewest_rows=fewest_rows), labels


def relative_asymmetry(matrix: np.ndarray, copy: np.ndarray | None = None, n_threads: int | None = 1) -> float:
    """The largest |M_jk - M_kj| / sqrt(|M_jj M_kk|) of a square matrix; not finite if some entry is not."""
    scale = np.sqrt(np.abs(matrix.diagonal()))
    rows = np.require(matrix.T if matrix.flags.f_contiguous else matrix, requirements=["C", "A"])
    with _ext.Team(count_threads(n_threads) if len(matrix) > FEWEST_CHECKED_ON_THREADS else 1) as team:
        return _ext.asymmetry(rows, scale, copy, team)


def looks_like_covariance(matrix: np.ndarray) -> bool:
    return matrix.shape[0] == matrix.shape[1] and relative_asymmetry(matrix) <= SYMMETRY_TOLERANCE


def as_covariance(cov: Any, name: str = "cov", n_threads: int | None = None) -> tuple[np.ndarray, Labels | None]:
    """A private, exactly symmetric copy."""
    cov = as_table(cov, name)
    matrix, labels = as_matrix(cov, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square covariance matrix, but its shape is {matrix.shape}")
    rows = list(getattr(cov, "index", ())) if labels is not None else []
    if labels is not None and rows != labels and set(rows) == set(labels):
        raise ValueError(f"{name} has its rows and columns in different orders")
    require_memory(matrix.nbytes, f"a copy of {name}")
    copy = np.empty(matrix.shape)
    asymmetry = relative_asymmetry(matrix, copy, n_threads)
    if not asymmetry <= SYMMETRY_TOLERANCE:
        check_finite(matrix, name, labels)
        scale = np.sqrt(np.abs(matrix.diagonal()))
        gaps = np.abs(matrix - matrix.T) - SYMMETRY_TOLERANCE * np.outer(scale, scale)
        pair = sorted(np.unravel_index(gaps.argmax(), gaps.shape))
        raise ValueError(
            f"{name} is not symmetric: its two entries for {name_columns(pair, labels)} "
            f"are {matrix[pair[0], pair[1]]:.9g} and {matrix[pair[1], pair[0]]:.9g}"
        )
    if (negative := np.flatnonzero(matrix.diagonal() < 0)).size:
        raise ValueError(f"{name} has a negative variance in {name_columns(negative, labels)}")
    if asymmetry > 0:
        _ext.average_triangles(copy)
    return copy, labels


def labelled(matrix: np.ndarray, columns: Labels | None, index: Any = None) -> Any:
    """A DataFrame if there are labels, else the array itself."""
    if columns is None:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, index=index, columns=columns, copy=False)
