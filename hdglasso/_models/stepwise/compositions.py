"""The correlations of log abundances, from those of their centred log-ratios.

Log-ratios sum to zero, which with many rows would join every pair. They are the log abundances x less their mean m, so
x = z + m u, where u is a column of ones in the units of z. Given a precision T of x, the unseen m is Gaussian, with the
mean -c'z for c = T u / (u'T u), and the variance 1 / (u'T u). Each round of the search completes the correlations so,
with the T of its graph so far. That is the E step of the EM algorithm.

The first completions are poor, and false edges that make up for them would stay. So the first rounds test as if there
were few rows, and find only the edges that are too strong to be such an error.
"""

import math

import numpy as np
from scipy import sparse

from hdglasso._base.linalg import with_unit_diagonal
from hdglasso._base.resources import interruptible

FEWEST_PARTS = 3  # the log-ratios of two say nothing of how their abundances correlate
ZERO = 1e-8  # as an eigenvalue of the correlations
FIRST_ROWS_PER_VARIABLE = 2  # with so few rows, the sum's part in a correlation cannot pass a test
GROWTH = 1.25  # of the rows from one round to the next; EM needs several rounds to follow each new graph


def rising_shares(n: float, p: int) -> list[float]:
    """The shares of n, all below 1, with which the first rounds test."""
    first = FIRST_ROWS_PER_VARIABLE * p / n
    return (first * GROWTH ** np.arange(max(0, math.ceil(-math.log(first, GROWTH))))).tolist()


class Composition:
    def __init__(self, correlations: np.ndarray, unit: np.ndarray) -> None:
        self._correlations = correlations
        self._unit = unit
        self._spreads = np.ones(len(unit))  # of x, as it was last completed

    @staticmethod
    def of_spreads(correlations: np.ndarray, spreads: np.ndarray) -> "Composition":
        """From the standard deviations of the log-ratios, up to a factor. One that is 0 does not move with m."""
        return Composition(correlations, np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0))

    @staticmethod
    def behind(correlations: np.ndarray) -> "Composition | None":
        """From the correlations alone. None unless the sum that varies least has positive weights."""
        values, vectors = interruptible(np.linalg.eigh, correlations)
        # A repeated column's difference does not vary either, but it is at right angles to a column of ones.
        flattest = vectors[:, values <= max(values[0], ZERO)]
        spreads = flattest @ flattest.sum(axis=0)
        is_constant = np.count_nonzero(correlations, axis=0) == 1  # as a rare taxon may be in a resample
        if (spreads[~is_constant] <= 0).any():
            return None
        return Composition.of_spreads(correlations, np.where(is_constant, 0, spreads))

    def completed(self, precision: sparse.sparray) -> np.ndarray:
        """The correlations of x, given its precision on the scale of the last completed correlations."""
        unit = self._unit
        pulls = precision @ (unit / self._spreads) / self._spreads
        if not pulls @ unit > 0:  # regressions that disagree need not give a definite T
            pulls = unit
        slopes = pulls / (pulls @ unit)
        with_mean = self._correlations @ slopes
        variance = slopes @ with_mean + 1 / (pulls @ unit)
        crossed = np.outer(unit, with_mean)
        covariance = self._correlations - (crossed + crossed.T) + variance * np.outer(unit, unit)
        self._spreads = np.sqrt(covariance.diagonal())
        return with_unit_diagonal(covariance)
