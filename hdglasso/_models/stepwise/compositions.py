"""The correlations of log abundances, from those of their centred log-ratios.

Log-ratios sum to zero, which with many rows would join every pair. They are the log abundances x less their mean m, so
x = z + m u, where u is a column of ones in the units of z. Given a precision T of x, the unseen m is Gaussian, with the
mean -c'z for c = T u / (u'T u), and the variance 1 / (u'T u). Each round of the search completes the correlations so,
with the T of its graph so far. That is the E step of the EM algorithm. Where blocks of taxa have a mean each, u has a
column for each.

The first completions are poor, and false edges that make up for them would stay. So the first rounds test as if there
were few rows, and find only the edges that are too strong to be such an error.
"""

import math

import numpy as np
from scipy import sparse

from hdglasso._base.linalg import cholesky_or_none, with_unit_diagonal
from hdglasso._base.resources import interruptible
from hdglasso._data.transforms.clr import columns_by_block

FEWEST_PARTS = 3  # the log-ratios of two say nothing of how their abundances correlate
LEAST_SPREAD = 1e-6  # as an entry of an eigenvector; a smaller one is no part of the sum
ZERO = 1e-8  # as an eigenvalue of the correlations
FIRST_ROWS_PER_VARIABLE = 2  # with so few rows, the sum's part in a correlation cannot pass a test
GROWTH = 1.25  # of the rows from one round to the next; EM needs several rounds to follow each new graph


def rising_shares(n: float, p: int) -> list[float]:
    """The shares of n, all below 1, with which the first rounds test."""
    first = FIRST_ROWS_PER_VARIABLE * p / n
    return (first * GROWTH ** np.arange(max(0, math.ceil(-math.log(first, GROWTH))))).tolist()


class Composition:
    """From the log-ratios' correlations, and their standard deviations up to a factor in each block."""

    def __init__(self, correlations: np.ndarray, spreads: np.ndarray, blocks: np.ndarray | None) -> None:
        self._correlations = correlations
        blocks = np.zeros(len(spreads), int) if blocks is None else blocks
        moves = spreads > 0  # a constant does not move with m
        unit = np.divide(1, spreads, out=np.zeros_like(spreads), where=moves)
        self._units = unit[:, None] * (blocks[:, None] == np.unique(blocks[moves]))
        self._spreads = np.ones(len(unit))  # of x, as it was last completed

    @staticmethod
    def behind(correlations: np.ndarray, blocks: np.ndarray | None, *, is_exact: bool = False) -> "Composition | None":
        """From the correlations alone. None unless in each block the sum that varies least has positive weights.

        If `is_exact`, that sum must not vary at all.
        """
        spreads = np.zeros(len(correlations))
        varies = np.count_nonzero(correlations, axis=0) > 1  # as a rare taxon may not, in a resample
        for block in columns_by_block(blocks):
            own = np.arange(len(spreads))[block]
            own = own[varies[own]]
            if len(own) < 2:
                continue
            values, vectors = interruptible(np.linalg.eigh, correlations[np.ix_(own, own)])
            # A repeated column's difference does not vary either, but it is at right angles to a column of ones.
            flattest = vectors[:, values <= max(values[0], ZERO)]
            spreads[own] = flattest @ flattest.sum(axis=0)
            if spreads[own].min() <= LEAST_SPREAD or (is_exact and abs(values[0]) > ZERO):
                return None
        return Composition(correlations, spreads, blocks) if spreads.any() else None

    def completed(self, precision: sparse.sparray) -> np.ndarray:
        """The correlations of x, given its precision on the scale of the last completed correlations."""
        units = self._units
        spreads = self._spreads[:, None]
        pulls = precision @ (units / spreads) / spreads
        information = pulls.T @ units
        if cholesky_or_none(information + information.T) is None:  # regressions that disagree may give no definite T
            pulls = units
            information = units.T @ units
        slopes = np.linalg.solve(information, pulls.T).T
        with_means = self._correlations @ slopes
        of_means = slopes.T @ with_means + np.linalg.inv((information + information.T) / 2)
        half = units @ (of_means @ units.T / 2 - with_means.T)
        covariance = self._correlations + (half + half.T)
        self._spreads = np.sqrt(covariance.diagonal())
        return with_unit_diagonal(covariance)
