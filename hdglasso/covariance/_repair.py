"""Turns a thresholded covariance into a valid one, with the same variances and the same zeros.

The work is done on the correlation scale, so that every variable counts alike whatever its units. For each connected
component R that has a negative eigenvalue, the problem is

    minimise |X - R|^2  over X with a unit diagonal, the zeros of R, and eigenvalues of at least LEAST_EIGENVALUE.

1. ADMM alternates between the bound on the eigenvalues and the fixed entries, until the two nearly agree.
2. All correlations are then shrunk by one factor, close to 1, so that the bound holds exactly.

The result is therefore valid however early step 1 stops.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso._base.resources import interruptible

LEAST_EIGENVALUE = 0.01  # of repaired correlations: above zero, so that the result can be inverted
ROUNDING = 1e-13  # a negative eigenvalue below this share of the largest, in size, is a rounded zero
MOST_STEPS = 50  # each costs one eigendecomposition
CLOSE_ENOUGH = 0.01  # the shortfall of the least eigenvalue at which step 2 takes over, and shrinks by about as much
COUPLING = 4.0  # ADMM's penalty on a disagreement between its two matrices
OVER_RELAXATION = 1.6


def _nearly_definite(correlations: np.ndarray) -> np.ndarray:
    """The nearest matrix with the same diagonal and zeros whose eigenvalues almost meet the bound."""
    is_free = correlations != 0
    np.fill_diagonal(is_free, False)
    patterned = correlations
    multipliers = np.zeros_like(correlations)
    for _ in range(MOST_STEPS):
        definite = patterned - multipliers
        values, vectors = interruptible(np.linalg.eigh, definite)
        too_low = values < LEAST_EIGENVALUE
        lift = vectors[:, too_low] * np.sqrt(LEAST_EIGENVALUE - values[too_low])
        definite += lift @ lift.T

        wanted = OVER_RELAXATION * definite + (1 - OVER_RELAXATION) * patterned + multipliers
        compromise = (correlations + COUPLING * wanted) / (1 + COUPLING)
        patterned = np.where(is_free, compromise, correlations)
        multipliers = wanted - patterned

        # The largest absolute row sum bounds how far any eigenvalue of one lies from that of the other.
        if np.linalg.norm(patterned - definite, np.inf) <= CLOSE_ENOUGH:
            break
    return (patterned + patterned.T) / 2


def _shrunk_to_the_bound(correlations: np.ndarray) -> np.ndarray:
    """Multiplying the off-diagonal entries by a factor does the same to each eigenvalue's distance from 1."""
    least = interruptible(np.linalg.eigvalsh, correlations)[0]
    if least >= LEAST_EIGENVALUE:
        return correlations
    shrunk = correlations * (1 - LEAST_EIGENVALUE) / (1 - least)
    np.fill_diagonal(shrunk, 1)
    return shrunk


def repair_in_place(covariance: np.ndarray) -> None:
    """Make a symmetric matrix positive semidefinite. Components that already are so stay exactly as they are."""
    variances = covariance.diagonal().copy()
    _, component = connected_components(sparse.csr_array(covariance), directed=False)
    for number in np.flatnonzero(np.bincount(component) > 1):
        members = np.flatnonzero(component == number)
        block = np.ix_(members, members)
        spreads = np.sqrt(variances[members])
        units = np.outer(spreads, spreads)
        correlations = covariance[block] / units
        values = interruptible(np.linalg.eigvalsh, correlations)
        if values[0] < -ROUNDING * values[-1]:
            covariance[block] = _shrunk_to_the_bound(_nearly_definite(correlations)) * units
    np.fill_diagonal(covariance, variances)
