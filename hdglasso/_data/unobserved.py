"""Entries of S for pairs that are never observed together, as on two forms of a questionnaire.

Such a pair gets no edge, so the graphical lasso ignores its entry. But a regression on both of its variables, or a test
given both, needs one. It gets the value that makes its partial correlation zero.
"""

import numpy as np

from hdglasso._base.linalg import symmetric_inverse, with_unit_diagonal
from hdglasso._base.resources import interruptible, serial_blas

MOST_SWEEPS = 30
SETTLED = 1e-6  # as the change of a correlation in one sweep
LEAST_EIGENVALUE = 1e-3  # a ridge keeps them all above this while the entries are found
RIDGE_OVER_DEFICIT = 1.1


def _sweep(correlations: np.ndarray, is_unobserved: np.ndarray) -> float:
    """Give each variable in turn the entries that maximise the determinant. Returns the largest change."""
    least = interruptible(np.linalg.eigvalsh, correlations)[0]
    ridge = RIDGE_OVER_DEFICIT * max(LEAST_EIGENVALUE - least, 0)
    precision = symmetric_inverse(correlations + ridge * np.eye(len(correlations)))
    largest = 0.0
    for j in np.flatnonzero(is_unobserved.any(axis=0)).tolist():
        others = np.flatnonzero(is_unobserved[j])
        slopes = -precision[j] / precision[j, j]  # of j on the rest, with -1 for itself
        unexplained = 1 / precision[j, j]
        precision -= np.outer(slopes, slopes) / unexplained  # which leaves the inverse without j
        change = -np.linalg.solve(precision[np.ix_(others, others)], slopes[others])
        correlations[j, others] += change
        correlations[others, j] += change
        unexplained -= change @ slopes[others]
        slopes += precision[:, others] @ change
        precision += np.outer(slopes, slopes) / unexplained
        largest = max(largest, np.abs(change).max())
    return largest


def with_unobserved_pairs_filled(matrix: np.ndarray, is_unobserved: np.ndarray | None) -> np.ndarray:
    """The completion with the largest determinant. A variable that does not vary keeps its zeros."""
    if is_unobserved is None:
        return matrix
    matrix = np.where(is_unobserved, 0, matrix)
    varying = np.flatnonzero(matrix.diagonal() > 0)
    among = np.ix_(varying, varying)
    if not is_unobserved[among].any():
        return matrix
    correlations = with_unit_diagonal(matrix[among])
    with serial_blas:
        for _ in range(MOST_SWEEPS):
            if _sweep(correlations, is_unobserved[among]) < SETTLED:
                break
    spreads = np.sqrt(matrix.diagonal()[varying])
    matrix[among] = np.where(is_unobserved[among], correlations * np.outer(spreads, spreads), matrix[among])
    return matrix
