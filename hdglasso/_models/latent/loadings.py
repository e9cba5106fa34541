"""What the factors cost in the score by which the rank is chosen.

A questionnaire's factors each drive a few items. If every loading had the price of a parameter, joining each scale's
items by edges would be cheaper than the factors that cause them. So after a rotation to simple structure, a small
loading costs only the deviance that leaving it out would add.
"""

import numpy as np
from scipy.special import gammaln

MOST_ROTATIONS = 100
ROTATION_TOL = 1e-6
PROMAX_POWER = 3
MOST_OWN_SHARE = 0.75  # of the information on a factor; if one variable has more, the factor is a copy of it
LEAST_UNIQUENESS = 1e-6


def n_free_loadings(p: int, rank: int) -> int:
    """The loadings, less their rotations."""
    return p * rank - rank * (rank - 1) // 2


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """The orthogonal rotation whose squared loadings vary most within each factor."""
    rotated = loadings
    last = 0.0
    for _ in range(MOST_ROTATIONS):
        gradient = loadings.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0))
        left, values, right = np.linalg.svd(gradient)
        rotated = loadings @ left @ right
        if values.sum() <= last * (1 + ROTATION_TOL):
            break
        last = values.sum()
    return rotated


def _promax(loadings: np.ndarray) -> np.ndarray:
    """Hendrickson and White's loadings on factors of unit variance that may correlate."""
    rotated = _varimax(loadings)
    transform = np.linalg.lstsq(rotated, rotated**PROMAX_POWER, rcond=None)[0]
    return rotated @ transform * np.linalg.norm(np.linalg.pinv(transform), axis=1)


def _principal_axes(common: np.ndarray, in_precision: np.ndarray) -> np.ndarray:
    """The F with orthogonal columns for the F F' in `common`, without decomposing a p x p matrix."""
    basis = np.linalg.qr(common @ in_precision)[0]
    variances, axes = np.linalg.eigh(basis.T @ common @ basis)
    return basis @ axes * np.sqrt(np.maximum(variances, 0))


def price_of_factors(s: np.ndarray, common: np.ndarray, in_precision: np.ndarray, n: float, price: float) -> float:
    """In deviance, with n rows and this `price` of one parameter.

    `common` is the factors' part of S, and `in_precision` the solver's loadings, which give their part of its inverse.
    """
    p, rank = in_precision.shape
    if rank == 0:
        return 0.0
    loadings = _promax(_principal_axes(common, in_precision))
    uniqueness = np.maximum(s.diagonal() - common.diagonal(), LEAST_UNIQUENESS)
    squared_z = n * loadings**2 / uniqueness[:, None]

    # Each factor pays for its large loadings, for saying which those are, and for the fit lost without the others.
    counts = (squared_z > price).sum(axis=0)
    log_choices = gammaln(p + 2) - gammaln(counts + 1) - gammaln(p - counts + 1)  # of the count, and of the variables
    prices = np.minimum(squared_z, price).sum(axis=0) + 2 * log_choices
    n_correlations = rank * (rank - 1) // 2
    total = min(prices.sum() + price * n_correlations, price * n_free_loadings(p, rank))

    # A factor that copies one variable is not hidden. It pays extra, so that the variable's edges are preferred.
    is_a_copy = squared_z.max(axis=0) > MOST_OWN_SHARE * squared_z.sum(axis=0)
    return float(total + price * p * is_a_copy.sum())
