"""Centring and scaling that hold for numbers of any size, with gaps or without."""

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.resources import serial_blas
from hdglasso._data.tables import Labels, labels_at, name_columns


def power_of_two_above(sizes: np.ndarray) -> np.ndarray:
    """The next power of two above each size, within the range of normal floats. Scaling by it is exact."""
    _, exponents = np.frexp(sizes)
    return np.ldexp(1.0, np.clip(exponents, -1022, 1023))


def constant_columns(data: np.ndarray) -> np.ndarray:
    """For each column, whether it has fewer than two distinct observed values."""
    return ~(np.fmax.reduce(data, axis=0) > np.fmin.reduce(data, axis=0))


def reject_empty_columns(data: np.ndarray, labels: Labels | None, name: str) -> None:
    if (empty := np.flatnonzero(np.isnan(data).all(axis=0))).size:
        remedy = advice.get().drop_constant_columns(labels_at(empty, labels))
        raise ValueError(f"{name} has no observed value in {name_columns(empty, labels)}; {remedy}")


def reject_constant_columns(data: np.ndarray, labels: Labels | None, name: str = "data") -> None:
    if (flat := np.flatnonzero(constant_columns(data))).size:
        reject_empty_columns(data, labels, name)
        remedy = advice.get().drop_constant_columns(labels_at(flat, labels))
        raise ValueError(
            f"{name} is constant in {name_columns(flat, labels)}, so its correlations are undefined; {remedy}"
        )


def center(
    data: np.ndarray, standardize: bool, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred rows, and each variable's mean and standard deviation (divisor n) over its observed values.

    `weights` have a mean of 1. Each sample is multiplied by the root of its own, so that products are weighted.
    """
    weights = np.ones(len(data)) if weights is None else np.ascontiguousarray(weights, float)
    return _ext.center_columns(np.require(data, float, "A"), standardize, weights)


def centered_rows(data: np.ndarray, standardize: bool) -> np.ndarray:
    """p x n rows whose products are the covariances (divisor n) or correlations. Missing values become 0."""
    return center(data, standardize)[0]


def correlations_of(data: np.ndarray) -> np.ndarray:
    rows = centered_rows(data, True)
    with serial_blas:
        matrix = rows @ rows.T
    np.fill_diagonal(matrix, 1)
    return matrix
