"""Removes Nickell's bias: what centring each subject does to the covariances of the current and the earlier rows.

A subject's mean holds all of their shocks e, and an earlier row holds the shocks up to its own time. After centring,
an earlier row therefore correlates with the current shock, and with few rows each that looks like a negative loop. If
y(s + d) responds to e(s) with the covariance R(d), the products of lag l fall short by

    sum over d >= l of overlaps(d) * R(d - l),

where overlaps(d) counts the pairs that lie d apart, each over its subject's number of pairs. R depends on the slopes,
so the two are found in turns. This is the estimator of Breitung, Kripfganz and Hayakawa (2022), for series with gaps.
"""

from collections.abc import Callable

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._models.var.clock import HORIZON, overlaps
from hdglasso._models.var.pairs import Pairs

MOST_TURNS = 100
SETTLED = 1e-6  # a change in the standardised slopes
NOTABLE_BIAS = 1.5  # standard errors


def is_bias_notable(pairs: Pairs) -> bool:
    """A loop of 0 is estimated at about minus the number of subjects over that of the pairs."""
    return pairs.design.n_subjects / len(pairs) > NOTABLE_BIAS / pairs.size**0.5


class Centring:
    """The bias of pairs that are centred within subjects."""

    def __init__(self, pairs: Pairs, lags: tuple[int, ...]) -> None:
        self._moments = pairs.moments
        self._lags = lags
        factors = 1 / (len(pairs) * pairs.design.subject_weights)
        self._overlaps = overlaps(pairs.clock, pairs.design, factors, max(lags) + HORIZON)

    def responses(self, slopes: np.ndarray, count: int) -> np.ndarray:
        """R(0), R(1), and so on."""
        p = len(slopes)
        require_memory(8.0 * count * p**2, "the responses to a shock")
        share_left = 1 - self._overlaps[0]  # of a shock's variance, after centring
        shocks = self._moments.of_residuals(slopes) / share_left
        shock_variances = np.maximum(shocks.diagonal(), 0)
        # No covariance exceeds the product of its spreads, which keeps slopes that are not stable from running away.
        variances = np.maximum(self._moments.yy.diagonal() / share_left, shock_variances)
        bound = np.sqrt(np.outer(variances, shock_variances))
        responses = np.zeros((count, p, p))
        responses[0] = shocks
        for distance in range(1, count):
            for i, lag in enumerate(self._lags):
                if lag <= distance:
                    responses[distance] += slopes[:, i * p : (i + 1) * p] @ responses[distance - lag]
            responses[distance].clip(-bound, bound, out=responses[distance])
        return responses

    def _shortfall(self, slopes: np.ndarray) -> np.ndarray:
        responses = self.responses(slopes, len(self._overlaps))
        by_lag = []
        for lag in self._lags:
            reaching = self._overlaps[lag:]
            by_lag.append(np.einsum("d,djk->kj", reaching, responses[: len(reaching)]))
        return np.hstack(by_lag)

    def unbiased(self, slopes_from: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The covariances yx without the bias, for the slopes that this function makes of them.

        Near a unit root no slopes may fit their own bias. The turns then end where they come closest.
        """
        yx = self._moments.yx
        slopes = slopes_from(yx)
        last_change = np.inf
        for _ in range(MOST_TURNS):
            proposed = self._moments.yx + self._shortfall(slopes)
            moved = slopes_from(proposed)
            change = float(np.abs(moved - slopes).max())
            if not change < last_change:
                break
            yx = proposed
            slopes = moved
            last_change = change
            if change < SETTLED:
                break
        return yx
