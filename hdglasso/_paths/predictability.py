"""How much of each variable its neighbours in a graph explain."""

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries
from hdglasso._base.resources import working_team
from hdglasso._data.screen import Screen


def share_explained(misses: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """One less the ratio of the two; 0 where the baseline misses nothing, and so leaves nothing to explain."""
    return 1 - np.divide(misses, baseline, out=np.ones(np.shape(misses)), where=baseline > 0)


def _moments(screen: Screen, weights: Compressed) -> tuple[np.ndarray, np.ndarray]:
    with working_team(1, screen.p) as team:
        return _ext.combination_moments(screen.source(), weights, team)


def explained_by_coefficients(coefficients: Compressed, screen: Screen) -> np.ndarray:
    """R squared in S, of regressions with a column for each response."""
    of_fit, with_response = _moments(screen, coefficients)
    return share_explained(screen.variances - 2 * with_response + of_fit, screen.variances)


def explained_by_precision(precision: Compressed, screen: Screen) -> np.ndarray:
    """R squared in S, of the regressions that T implies: its column j over T_jj makes the residual of j."""
    values, rows, indptr = precision
    columns = column_of_entries(indptr)
    filters = values / values[rows == columns][columns], rows, indptr
    return share_explained(_moments(screen, filters)[0], screen.variances)


def explained_in_stack(partial_correlations: np.ndarray, scales: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The same for many small dense problems, whose `scales` are 1 / sqrt(T_jj)."""
    filters = (np.eye(scales.shape[1]) - partial_correlations) * scales[:, None, :] / scales[:, :, None]
    return share_explained(((matrices @ filters) * filters).sum(axis=1), matrices.diagonal(axis1=1, axis2=2))
