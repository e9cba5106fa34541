"""Exact projections onto the sets that hold matrix atoms."""

from typing import Any

import numpy as np

from hdglasso._base.arguments import check_number
from hdglasso._base.resources import serial_blas
from hdglasso._data.tables import as_data, labelled
from hdglasso._data.units import require_workable_squares


def shrink_spectrum(values: np.ndarray, radius: float, cap: float) -> np.ndarray:
    """clip(values - shift, 0, cap), for the least shift >= 0 that brings the sum within the radius."""
    shifts = np.unique(np.maximum(np.concatenate([[0], values, values - cap]), 0))
    totals = np.array([np.clip(values - shift, 0, cap).sum() for shift in shifts])
    if totals[0] <= radius:
        return np.clip(values, 0, cap)
    right = np.argmax(totals <= radius)  # the sum is linear between these shifts
    share = (radius - totals[right]) / (totals[right - 1] - totals[right])
    return np.clip(values - shifts[right] + share * (shifts[right] - shifts[right - 1]), 0, cap)


def project_low_rank(matrices: np.ndarray, radius: float, cap: float = 1.0) -> np.ndarray:
    left, values, right = np.linalg.svd(matrices, full_matrices=False)
    return left * np.array([shrink_spectrum(row, radius, cap) for row in values])[:, None, :] @ right


def project_semidefinite(matrices: np.ndarray, radius: float) -> np.ndarray:
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    projected = vectors * np.array([shrink_spectrum(row, radius, 1.0) for row in values])[:, None, :] @ vectors.mT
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
