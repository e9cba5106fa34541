"""The logistic regression of one binary variable on a few others, with a test of every possible predictor.

Rows that agree on the predictors are merged, so a fit costs little however many rows there are.

Under separation, as when two rare symptoms never meet, the likelihood has no maximum. A wide normal prior on the
coefficients then keeps them finite. The tests always use it; the final fit uses it only where it must.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

PRIOR_PRECISION = 1 / 2.5**2  # of a log odds ratio
NO_PRIOR = 1e-9  # a precision that only keeps Newton's equations solvable
LARGEST_VARIANCE = 1e4  # of a coefficient that the data determine; under separation it is near 1 / NO_PRIOR
MOST_NEWTON_STEPS = 100
MOST_HALVINGS = 30
TEST_DECREMENT = 1e-7  # Newton's decrement, in units of deviance, at which a test's fit stops
FINAL_DECREMENT = 1e-14
LOSS_ROUNDING = 1e-12  # relative
BITS_PER_KEY = 30  # predictors that are merged at a time, so that the keys fit in 64 bits


class Fit(NamedTuple):
    """One variable's regression on its neighbours."""

    intercept: float
    coefficients: np.ndarray
    log_likelihood: float
    residual: float  # the largest gradient of the mean loss, with standardised predictors
    is_separated: bool


class Tests(NamedTuple):
    """One variable's tests of every column, given its neighbours."""

    z: np.ndarray  # if the rows are independent
    residuals: np.ndarray  # for each row, the response less its fitted chance


class Regression:
    """Of column `response` of the zeros and ones in `outcomes`, on the columns `predictors`. All of them vary."""

    def __init__(self, outcomes: np.ndarray, response: int, predictors: np.ndarray) -> None:
        self._outcomes = outcomes
        self._response = response
        self._predictors = predictors
        n = len(outcomes)
        pattern = np.zeros(n, np.int64)
        examples = np.zeros(1, np.int64)
        for first in range(0, len(predictors), BITS_PER_KEY):
            bits = outcomes[:, predictors[first : first + BITS_PER_KEY]]
            keys = (pattern << BITS_PER_KEY) + (bits @ 2.0 ** np.arange(bits.shape[1])).astype(np.int64)
            _, examples, pattern = np.unique(keys, return_index=True, return_inverse=True)
        self._pattern = pattern
        self._design = np.column_stack([np.ones(len(examples)), outcomes[np.ix_(examples, predictors)]])
        self._trials = np.bincount(pattern).astype(float)
        self._successes = np.bincount(pattern, outcomes[:, response])
        self._is_slope = np.arange(len(predictors) + 1) > 0

    def _losses(self, b: np.ndarray, precision: float) -> np.ndarray:
        """Minus the log of the likelihood times the prior, for each row of `b`."""
        eta = b @ self._design.T
        return np.logaddexp(0, eta) @ self._trials - eta @ self._successes + precision * (b[:, 1:] ** 2).sum(axis=1) / 2

    def _derivatives(self, b: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Hessian of each of the `_losses`."""
        chances = expit(b @ self._design.T)
        ridge = precision * self._is_slope
        gradients = (chances * self._trials - self._successes) @ self._design + ridge * b
        variances = self._trials * chances * (1 - chances)
        hessians = (self._design.T * variances[:, None]) @ self._design + np.diag(ridge + NO_PRIOR)
        return gradients, hessians

    def _minimize(self, b: np.ndarray, is_free: np.ndarray, precision: float, goal: float) -> np.ndarray:
        """Damped Newton steps from each row of `b`, on the entries that `is_free` marks."""
        both_free = is_free[:, :, None] & is_free[:, None]
        identity = np.eye(b.shape[1])
        losses = self._losses(b, precision)
        for _ in range(MOST_NEWTON_STEPS):
            gradients, hessians = self._derivatives(b, precision)
            gradients *= is_free
            steps = np.linalg.solve(np.where(both_free, hessians, identity), gradients[:, :, None])[:, :, 0]
            if (steps * gradients).sum(axis=1).max() < goal:
                return b - steps
            for _ in range(MOST_HALVINGS):
                new_losses = self._losses(b - steps, precision)
                is_worse = new_losses > losses * (1 + LOSS_ROUNDING)
                if not is_worse.any():
                    break
                steps[is_worse] /= 2
            b = b - steps
            losses = new_losses
        return b

    def _fit_all(self, precision: float, goal: float) -> np.ndarray:
        """The intercept and the coefficients of all the predictors, as one row."""
        start = np.zeros((1, len(self._is_slope)))
        start[0, 0] = np.log(self._successes.sum() / (self._trials - self._successes).sum())
        return self._minimize(start, np.ones(start.shape, bool), precision, goal)

    def _score_tests(self, b: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """Rao's z for adding each column to the fit `b`, whose Hessian has this `inverse`."""
        n = len(self._outcomes)
        chances = expit(self._design @ b)
        merge = sparse.csc_array((np.ones(n), self._pattern, np.arange(n + 1)), (len(chances), n))
        ones = merge @ self._outcomes  # by pattern and column
        scores = self._outcomes[:, self._response] @ self._outcomes - chances @ ones
        products = (self._design.T * (chances * (1 - chances))) @ ones
        information = products[0] - (products * (inverse @ products)).sum(axis=0)
        return scores / np.sqrt(np.maximum(information, 0) + PRIOR_PRECISION)

    def tests(self) -> Tests:
        """A z for each column: the likelihood ratio's signed root for a predictor, and Rao's for any other."""
        full = self._fit_all(PRIOR_PRECISION, TEST_DECREMENT)
        inverse = np.linalg.inv(self._derivatives(full, PRIOR_PRECISION)[1][0])
        z = self._score_tests(full[0], inverse)
        z[self._response] = 0
        if len(self._predictors):
            is_free = ~np.eye(len(inverse), dtype=bool)[1:]  # each row leaves one predictor out
            shifts = inverse[1:] * (full[0] / inverse.diagonal())[1:, None]  # exact if the loss were quadratic
            reduced = self._minimize((full - shifts) * is_free, is_free, PRIOR_PRECISION, TEST_DECREMENT)
            gains = self._losses(reduced, PRIOR_PRECISION) - self._losses(full, PRIOR_PRECISION)
            z[self._predictors] = np.sign(full[0, 1:]) * np.sqrt(2 * np.maximum(gains, 0))
        chances = expit(self._design @ full[0])
        return Tests(z, self._outcomes[:, self._response] - chances[self._pattern])

    def fit(self) -> Fit:
        """The maximum-likelihood fit, or the one with the prior if the data leave a coefficient undetermined."""
        b = self._fit_all(NO_PRIOR, FINAL_DECREMENT)
        gradients, hessians = self._derivatives(b, 0)
        is_separated = bool(np.linalg.eigvalsh(hessians[0])[0] < 1 / LARGEST_VARIANCE)
        if is_separated:
            b = self._fit_all(PRIOR_PRECISION, FINAL_DECREMENT)
            gradients, _ = self._derivatives(b, PRIOR_PRECISION)
        n = len(self._outcomes)
        gradient = gradients[0] / n
        shares = self._trials @ self._design[:, 1:] / n
        gradient[1:] = (gradient[1:] - shares * gradient[0]) / np.sqrt(shares * (1 - shares))
        return Fit(
            intercept=float(b[0, 0]),
            coefficients=b[0, 1:],
            log_likelihood=-float(self._losses(b, 0)[0]),
            residual=float(np.abs(gradient).max()),
            is_separated=is_separated,
        )
