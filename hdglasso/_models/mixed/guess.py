"""Where the search for a mixed graph starts: the edges that are plain even in a linear model of all the terms.

The search adds one edge at a variable at a time, and refits it after each. A start near the end saves most of those
fits. It proves nothing, since every edge must still pass its own test.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from hdglasso._base.resources import serial_blas
from hdglasso._models.mixed.design_matrix import DesignMatrix

FEWEST_ROWS_PER_TERM = 5  # with fewer, a regression on all the terms has little power
FALSE_EDGES = 0.3  # expected in a guess
RIDGE = 1e-6  # on the correlations, for terms that others determine


def plain_edges(matrix: DesignMatrix, is_used: np.ndarray) -> np.ndarray | None:
    """The adjacency matrix, by Pillai's test of each two variables' used terms, given all the others; or None."""
    terms = matrix.terms
    owners = matrix.layout.owners[is_used]
    kept = np.flatnonzero(matrix.with_covariates(is_used[None], True)[0])
    free_rows = terms.design.size(terms.n, terms.rank) / terms.design.repetition - len(owners)
    if free_rows < FEWEST_ROWS_PER_TERM * len(owners):
        return None

    p = matrix.layout.p
    is_member = (owners == np.arange(p)[:, None]).astype(float)
    with serial_blas:
        correlations = matrix.gram[np.ix_(kept, kept)] / terms.n + RIDGE * np.eye(len(kept))
        precision = np.linalg.inv(correlations)[: len(owners), : len(owners)]
        own_roots = np.linalg.cholesky(np.where(owners[:, None] == owners, precision, 0))
        half_whitened = solve_triangular(own_roots, precision, lower=True)
        whitened = solve_triangular(own_roots, half_whitened.T, lower=True)
        traces = is_member @ whitened**2 @ is_member.T
    widths = np.maximum(is_member.sum(axis=1), 1)
    p_values = chdtrc(np.outer(widths, widths), free_rows * traces)
    upper = np.triu(p_values < FALSE_EDGES / (p * (p - 1) / 2), 1)
    return upper | upper.T
