"""Centring and scaling that hold for numbers of any size, with gaps or without."""

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.resources import serial_blas
from hdglasso._data.tables import Labels, labels_at, name_columns


def constant_columns(data: np.ndarray) -> np.ndarray:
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


def center(data: np.ndarray, standardize: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centred rows, and each variable's mean and standard deviation (divisor n) over its observed values."""
    rows = np.array(data.T, order="C")
    high, low = np.fmax.reduce(rows, axis=1), np.fmin.reduce(rows, axis=1)
    varies = high > low
    # First to about unit size, exactly, so that sums and squares neither overflow nor vanish.
    exponents = np.clip(np.frexp(np.nan_to_num(np.fmax(high, -low)))[1], -1022, 1023)
    shrink, unit = np.ldexp(1.0, -exponents), np.ldexp(1.0, exponents)
    middle = np.nan_to_num((high * shrink + low * shrink) / 2)
    rows *= shrink[:, None]
    rows -= middle[:, None]
    means, counts = rows.mean(axis=1), np.full(len(rows), len(data))
    if np.isnan(means).any():
        seen = ~np.isnan(rows)
        counts = np.maximum(seen.sum(axis=1), 1)
        means = np.nansum(rows, axis=1) / counts
        rows = np.where(seen, rows, means[:, None])
    rows -= means[:, None]
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(varies, norms if standardize else np.sqrt(len(data)) * shrink, 1)[:, None]
    return rows, (middle + means) * unit, norms / np.sqrt(counts) * unit


def centered_rows(data: np.ndarray, standardize: bool) -> np.ndarray:
    """p x n rows whose products are the covariances (divisor n) or correlations. Missing values become 0."""
    return center(data, standardize)[0]


def correlations_of(data: np.ndarray) -> np.ndarray:
    rows = centered_rows(data, True)
    with serial_blas:
        matrix = rows @ rows.T
    np.fill_diagonal(matrix, 1)
    return matrix
