"""Penalty weights and forced zeros, as one matrix that is infinite where an entry must be zero, or as a list."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.resources import require_memory
from hdglasso._data import sample
from hdglasso._data.frames import as_table
from hdglasso._data.input import Input
from hdglasso._data.listed_weights import ListedWeights, Weights
from hdglasso._data.tables import Labels, as_matrix, as_sparse, check_finite, name_columns

ASYMMETRY_OF_ROUNDING = 1e-6
# What can be wrong with weights, whether they are dense or sparse.
NEGATIVE = "has a negative or missing (NaN) entry"
INFINITE_DIAGONAL = "is infinite on the diagonal,"
ASYMMETRIC = "is not symmetric,"


def _require_square(shape: tuple[int, ...], name: str, p: int) -> None:
    if shape != (p, p):
        raise ValueError(f"{name} must be {p} x {p}, one row and column for each variable, not {shape}")


def as_square(values: Any, name: str, p: int, labels: Labels | None, *, finite: bool = True) -> np.ndarray:
    """A p x p matrix. A DataFrame is lined up with the variables by its labels."""
    values = as_table(values, name)
    matrix, columns = as_matrix(values, name)
    if finite:
        check_finite(matrix, name, columns or labels if matrix.shape[1] == p else None)
    _require_square(matrix.shape, name, p)
    if labels is None or columns is None or columns == list(range(p)):
        return matrix
    present = set(columns)
    if absent := [j for j, label in enumerate(labels) if label not in present]:
        raise ValueError(f"{name} lacks {name_columns(absent, labels)}")
    rows = list(values.index) if set(values.index) == set(labels) else columns
    row_of, column_of = ({label: j for j, label in enumerate(axis)} for axis in (rows, columns))
    return matrix[np.ix_([row_of[label] for label in labels], [column_of[label] for label in labels])]


def _refuse_weights(columns: np.ndarray, fault: str, labels: Labels | None) -> None:
    """Raise if any columns are given. `fault` is a sentence up to their names."""
    if len(columns):
        raise ValueError(f"{fault} in {name_columns(columns, labels)}")


def _mean_of_triangles(values: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    return np.where(values == mirrored, values, values / 2 + mirrored / 2)


def check_weights(weights: Any, name: str, given: Input, symmetric: bool = True) -> np.ndarray:
    p = given.p
    labels = given.labels
    require_memory(24.0 * p * p, f"a {p} x {p} matrix of penalty weights")
    matrix = np.array(as_square(weights, name, p, labels, finite=False), order="C")
    _refuse_weights(np.flatnonzero(~(matrix >= 0).all(axis=0)), f"{name} {NEGATIVE}", labels)
    if not symmetric:
        return matrix
    _refuse_weights(np.flatnonzero(np.isinf(matrix.diagonal())), f"{name} {INFINITE_DIAGONAL}", labels)
    uneven = np.argwhere(~np.isclose(matrix, matrix.T, rtol=ASYMMETRY_OF_ROUNDING, atol=0))
    _refuse_weights(uneven[:1].ravel(), f"{name} {ASYMMETRIC}", labels)
    return _mean_of_triangles(matrix, matrix.T)


def _position(item: Any, name: str, p: int) -> int:
    if not isinstance(item, int | float | np.number) or not float(item).is_integer():
        raise ValueError(f"{name} names {item!r}, which is neither a label nor an index of a variable")
    if not 0 <= item < p:
        hint = " Indices are 0-based here: subtract 1 from R's." if item == p else ""
        raise ValueError(f"{name} holds the index {int(item)}, but variables run from 0 to {p - 1}.{hint}")
    return int(item)


def _listed_pairs(zeros: Any, name: str, given: Input, integers_are_labels: bool) -> np.ndarray:
    p = given.p
    labels = given.labels
    position_of = {label: j for j, label in enumerate(labels or ())}
    if isinstance(zeros, tuple) and len(zeros) == 2 and all(isinstance(part, np.ndarray) for part in zeros):
        zeros = np.transpose(zeros)  # as np.nonzero gives them
    pairs: list[Any] = [zeros] if np.isscalar(zeros) else list(zeros.to_numpy() if hasattr(zeros, "iloc") else zeros)
    if pairs and (np.isscalar(pairs[0]) or (isinstance(pairs[0], tuple) and pairs[0] in position_of)):
        pairs = [pairs]
    if any(np.isscalar(pair) or len(pair) != 2 for pair in pairs):
        raise ValueError(f"{name} must be pairs of variables, or a boolean {p} x {p} mask")
    numbered = integers_are_labels and labels != list(range(p)) and any(isinstance(x, Real) for x in position_of)

    def position(item: Any) -> int:
        if item in position_of and (numbered or not isinstance(item, Real)):
            return position_of[item]
        if numbered:
            raise ValueError(f"{name} names {item!r}, which is no label; numbers are labels here, not positions")
        if given.lost_columns:
            raise ValueError(f"{name} has positions, which are unclear since data lost a column of ids; use labels")
        return _position(item, name, p)

    return np.array([[position(item) for item in pair] for pair in pairs], dtype=int).reshape(-1, 2)


def zero_pairs(zeros: Any, name: str, given: Input, *, integers_are_labels: bool = True) -> np.ndarray:
    """k x 2 indices, from a mask, or pairs of indices or labels."""
    zeros = as_table(zeros, name)
    p = given.p
    labels = given.labels
    shape = getattr(zeros, "shape", None) or np.shape(np.array(zeros, dtype=object))
    if sparse.issparse(zeros):
        _require_square(shape, name, p)
        pairs = np.transpose(as_sparse(zeros, name)[0].nonzero())
    elif shape == (p, p) and (p != 2 or np.asarray(zeros).dtype == bool):
        pairs = np.argwhere(as_square(zeros, name, p, labels))
    elif len(shape) == 2 and np.asarray(zeros).dtype == bool:
        raise ValueError(f"{name} must be {p} x {p} if it is a mask, not {shape}")
    else:
        pairs = _listed_pairs(zeros, name, given, integers_are_labels)
    if (own := pairs[pairs[:, 0] == pairs[:, 1], 0]).size:
        raise ValueError(f"{name} includes the diagonal, which cannot be zero, in {name_columns(own, labels)}")
    return pairs


def with_zeros(weights: np.ndarray | None, pairs: np.ndarray | None, p: int) -> np.ndarray | None:
    """Checked weights, which may be overwritten, made infinite at these pairs. None stands for all ones."""
    if pairs is not None:
        require_memory(24.0 * p * p, f"a {p} x {p} matrix of penalty weights")
        weights = np.ones((p, p)) if weights is None else weights
        weights[pairs[:, 0], pairs[:, 1]] = weights[pairs[:, 1], pairs[:, 0]] = np.inf
    return weights


def _stored_entries(matrix: Any) -> sparse.coo_array:
    """With the zeros among them."""
    if matrix.format == "dia":  # SciPy would drop those, so it converts the entries' numbers in their place
        numbers = np.arange(1, matrix.data.size + 1).reshape(matrix.data.shape)
        places = sparse.dia_array((numbers, matrix.offsets), matrix.shape).tocoo()
        matrix = sparse.coo_array((matrix.data.ravel()[places.data - 1], places.coords), matrix.shape)
    stored = sparse.coo_array(matrix, dtype=float, copy=True)
    stored.sum_duplicates()
    return stored


def _check_sparse_weights(weights: Any, common: float, given: Input, symmetric: bool) -> ListedWeights:
    """The stored entries, zeros included, beside the common weight. A pair may be stored in one triangle only."""
    _require_square(weights.shape, "weights", given.p)
    stored = _stored_entries(weights)
    rows, columns, values = stored.row, stored.col, stored.data
    _refuse_weights(np.unique(columns[~(values >= 0)]), f"weights {NEGATIVE}", given.labels)
    listed = ListedWeights.of_entries(given.p, rows, columns, values, common)
    if not symmetric:
        return listed
    _refuse_weights(np.flatnonzero(np.isinf(listed.diagonal())), f"weights {INFINITE_DIAGONAL}", given.labels)
    mirrored = np.where(listed.is_listed(columns, rows), listed[columns, rows], values)
    first_uneven = np.flatnonzero(~np.isclose(values, mirrored, rtol=ASYMMETRY_OF_ROUNDING, atol=0))[:1]
    _refuse_weights(np.r_[rows[first_uneven], columns[first_uneven]], f"weights {ASYMMETRIC}", given.labels)
    values = _mean_of_triangles(values, mirrored)
    return ListedWeights.of_entries(given.p, np.r_[rows, columns], np.r_[columns, rows], np.tile(values, 2), common)


def _listed_with_zeros(weights: ListedWeights, pairs: np.ndarray) -> ListedWeights:
    rows, columns, values = weights.entries()
    rows = np.concatenate([rows, *pairs.T])
    columns = np.concatenate([columns, *pairs.T[::-1]])
    values = np.concatenate([values, np.full(pairs.size, np.inf)])
    with_more = ListedWeights.of_entries(len(weights), rows, columns, values, weights.common)
    return replace(with_more, on_diagonal=weights.on_diagonal)


def penalty_weights(
    weights: Any, zeros: Any, given: Input, *, common_weight: float = 1.0, symmetric: bool = True
) -> Weights | None:
    """The caller's weights and zeros. With very many variables they stay a list, unless they came as a matrix."""
    if not (isinstance(common_weight, Real) and common_weight >= 0):
        raise ValueError(f"common_weight must be a number from 0 to infinity, not {common_weight!r}")
    common_weight = float(common_weight)
    pairs = None if zeros is None else zero_pairs(zeros, "zeros", given)
    if not sparse.issparse(weights):
        if common_weight != 1:
            raise ValueError("common_weight is that of the pairs that sparse weights leave out, so it needs those")
        if weights is not None:
            return with_zeros(check_weights(weights, "weights", given, symmetric), pairs, given.p)
        if pairs is None or given.p <= sample.MOST_STORED_VARIABLES:
            return with_zeros(None, pairs, given.p)
        weights = sparse.coo_array((given.p, given.p))
    listed = _check_sparse_weights(weights, common_weight, given, symmetric)
    if pairs is not None:
        listed = _listed_with_zeros(listed, pairs)
    return listed if given.p > sample.MOST_STORED_VARIABLES and common_weight > 0 else np.asarray(listed)


def with_rarity(weights: Weights | None, rarity: np.ndarray | None) -> Weights | None:
    """The caller's weights times those of pairs that share few rows."""
    if rarity is None:
        return weights
    if weights is None:
        return rarity
    return np.multiply(np.asarray(weights), rarity, out=np.full_like(rarity, np.inf), where=np.isfinite(rarity))
