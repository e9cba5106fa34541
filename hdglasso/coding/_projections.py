"""Exact projections onto the sets that hold matrix atoms."""

from typing import Any

import numpy as np

from hdglasso._base.arguments import check_number
from hdglasso._base.resources import serial_blas
from hdglasso._data.tables import as_data, labelled
from hdglasso._data.units import require_workable_squares


def shrink_spectra(values: np.ndarray, radius: float, cap: float) -> np.ndarray:
    """For each row, clip(values - shift, 0, cap), with the least shift >= 0 that brings its sum within the radius."""
    kinks = np.concatenate([np.zeros((len(values), 1)), values, values - cap], axis=1)
    shifts = np.sort(np.maximum(kinks, 0))  # the sum is linear between them
    shifted = values[:, None, :] - shifts[:, :, None]
    totals = shifted.clip(0, cap, out=shifted).sum(axis=2)
    rows = np.arange(len(values))
    right = (totals <= radius).argmax(axis=1)
    left = np.maximum(right - 1, 0)  # the same, in a row that needs no shift
    falls = np.where(right > 0, totals[rows, left] - totals[rows, right], np.inf)
    back = (radius - totals[rows, right]) / falls * (shifts[rows, right] - shifts[rows, left])
    return (values - shifts[rows, right, None] + back[:, None]).clip(0, cap)


def project_low_rank(matrices: np.ndarray, radius: float, cap: float = 1.0) -> np.ndarray:
    left, values, right = np.linalg.svd(matrices, full_matrices=False)
    return left * shrink_spectra(values, radius, cap)[:, None, :] @ right


def project_semidefinite(matrices: np.ndarray, radius: float) -> np.ndarray:
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    projected = vectors * shrink_spectra(values, radius, 1.0)[:, None, :] @ vectors.mT
    return (projected + projected.mT) / 2


def project_nuclear_ball(matrix: Any, radius: float, spectral_cap: float | None = None) -> Any:
    """The nearest matrix, in Frobenius norm, whose singular values sum to at most `radius`.

    Parameters
    ----------
    matrix : array or DataFrame
        Of any shape.
    radius : float
        The bound on the nuclear norm.
    spectral_cap : float, optional
        A bound on every singular value. Both bounds are met by one projection, not by two in turn.

    Returns
    -------
    array or DataFrame

    Examples
    --------
    >>> from hdglasso.coding import project_nuclear_ball
    >>> print(project_nuclear_ball([[3, 0], [0, 2]], radius=3).diagonal().round(6))
    [2. 1.]
    """
    values, labels = as_data(matrix, "matrix", fewest_rows=1)
    require_workable_squares(values, "matrix", labels)
    cap = np.inf if spectral_cap is None else check_number("spectral_cap", spectral_cap)
    with serial_blas:
        projected = project_low_rank(values[None], check_number("radius", radius), cap)[0]
    return labelled(projected, labels, getattr(matrix, "index", None))
