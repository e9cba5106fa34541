"""Penalty weights and forced zeros, as one matrix that is infinite where an entry must be zero."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.resources import require_memory
from hdglasso._data.frames import as_table
from hdglasso._data.input import Input
from hdglasso._data.tables import Labels, as_matrix, check_finite, name_columns


def as_square(values: Any, name: str, p: int, labels: Labels | None, *, finite: bool = True) -> np.ndarray:
    """A p x p matrix. A DataFrame is lined up with the variables by its labels."""
    values = as_table(values, name)
    matrix, columns = as_matrix(values, name)
    if finite:
        check_finite(matrix, name, columns or labels if matrix.shape[1] == p else None)
    if matrix.shape != (p, p):
        raise ValueError(f"{name} must be {p} x {p}, one row and column for each variable, not {matrix.shape}")
    if labels is None or columns is None or columns == list(range(p)):
        return matrix
    present = set(columns)
    if absent := [j for j, label in enumerate(labels) if label not in present]:
        raise ValueError(f"{name} lacks {name_columns(absent, labels)}")
    rows = list(values.index) if set(values.index) == set(labels) else columns
    row_of, column_of = ({label: j for j, label in enumerate(axis)} for axis in (rows, columns))
    return matrix[np.ix_([row_of[label] for label in labels], [column_of[label] for label in labels])]


def check_weights(weights: Any, name: str, given: Input, symmetric: bool = True) -> np.ndarray:
    p = given.p
    labels = given.labels
    require_memory(24.0 * p * p, f"a {p} x {p} matrix of penalty weights")
    matrix = np.array(as_square(weights, name, p, labels, finite=False), order="C")
    if (bad := np.flatnonzero(~(matrix >= 0).all(axis=0))).size:
        raise ValueError(f"{name} has a negative or missing (NaN) entry in {name_columns(bad, labels)}")
    if not symmetric:
        return matrix
    if (bad := np.flatnonzero(np.isinf(matrix.diagonal()))).size:
        raise ValueError(f"{name} is infinite on the diagonal, in {name_columns(bad, labels)}")
    if not (close := np.isclose(matrix, matrix.T, rtol=1e-6, atol=0)).all():
        raise ValueError(f"{name} is not symmetric, in {name_columns(np.argwhere(~close)[0], labels)}")
    return np.where(matrix == matrix.T, matrix, matrix / 2 + matrix.T / 2)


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
    if sparse.issparse(zeros) or (shape == (p, p) and (p != 2 or np.asarray(zeros).dtype == bool)):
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


def penalty_weights(weights: Any, zeros: Any, given: Input, *, symmetric: bool = True) -> np.ndarray | None:
    weights = None if weights is None else check_weights(weights, "weights", given, symmetric)
    return with_zeros(weights, None if zeros is None else zero_pairs(zeros, "zeros", given), given.p)


def with_rarity(weights: np.ndarray | None, rarity: np.ndarray | None) -> np.ndarray | None:
    """The caller's weights times those of pairs that share few rows."""
    if rarity is None:
        return weights
    if weights is None:
        return rarity
    return np.multiply(weights, rarity, out=np.full_like(rarity, np.inf), where=np.isfinite(rarity))


def penalties_at(lam: float, weights: np.ndarray) -> np.ndarray:
    """A forced zero stays one at lambda = 0."""
    return lam * weights if lam > 0 else np.where(np.isinf(weights), np.inf, 0.0)
