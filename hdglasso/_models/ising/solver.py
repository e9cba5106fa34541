"""The logistic lasso of every binary variable on the others, along decreasing lambdas. Each regression minimises

    mean(log(1 + exp(eta)) - y * eta) + lambda * sum(std * |b|),    where eta = intercept + x @ b.

1. Set aside the constant variables, which a resample may have. They get no coefficients, and a NaN intercept.
2. Solve whole paths for a chunk of responses at a time (cython_ext/regression/logistic.pxi).
3. Take each lambda's coefficients and intercepts back to the 0/1 scale.

The kernel sees only the varying variables, numbered among themselves, with mean 0 and variance 1. All that enters or
leaves this module is on the 0/1 scale, and numbered among all p.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries
from hdglasso._base.progress import Progress
from hdglasso._solvers.regression import consecutive_columns, solve_in_chunks

LOGISTIC_RESPONSES_PER_CALL = 32  # more would save calls, and move the progress bar less often
ROUNDING = 1e-14  # added to the residual, for the change of scale


class LogisticSolution(NamedTuple):
    """Every variable's regression at one lambda. Resuming needs only the coefficients and the intercepts."""

    coefficients: Compressed  # p x p with sorted indices, a column for each response
    intercepts: np.ndarray
    log_likelihoods: np.ndarray  # summed over the samples
    residual: float
    out_of_iterations: bool


class _Scale:
    """Converts between the 0/1 scale of all variables, and the kernel's standardised scale of those that vary."""

    def __init__(self, outcomes: np.ndarray) -> None:
        self._n, self._p = outcomes.shape
        shares = outcomes.mean(axis=0)
        self.varying = np.flatnonzero((shares > 0) & (shares < 1))
        self._means = shares[self.varying]
        self._spreads = np.sqrt(self._means * (1 - self._means))

    def _mean_fits(self, values: np.ndarray, predictors: np.ndarray, responses: np.ndarray) -> np.ndarray:
        """Each varying response's mean of x @ b, which centring moves into its intercept."""
        return np.bincount(responses, self._means[predictors] * values, minlength=len(self.varying))

    def for_kernel(self, solution: LogisticSolution) -> tuple[Compressed, np.ndarray]:
        """The solution's coefficients and intercepts, as a start for the kernel."""
        values, indices, indptr = solution.coefficients
        predictors = np.searchsorted(self.varying, indices).astype(np.intc)
        starts = np.append(indptr[self.varying], indptr[-1])  # the other columns are empty
        intercepts = solution.intercepts[self.varying] + self._mean_fits(values, predictors, column_of_entries(starts))
        return (values * self._spreads[predictors], predictors, starts), intercepts

    def from_kernel(self, regressions: _ext.Regressions) -> LogisticSolution:
        """The kernel's answer at one lambda, on the 0/1 scale."""
        standardized, predictors, starts = regressions.coefficients
        outcomes = regressions.outcomes
        responses = column_of_entries(starts)
        values = standardized / self._spreads[predictors]

        intercepts = np.full(self._p, np.nan)
        intercepts[self.varying] = outcomes["intercept"] - self._mean_fits(values, predictors, responses)
        log_likelihoods = np.zeros(self._p)
        log_likelihoods[self.varying] = -self._n * outcomes["loss"]

        order = np.argsort(responses.astype(np.int64) * self._p + predictors)
        indices = self.varying[predictors[order]].astype(np.intc)
        counts = np.zeros(self._p + 1, np.int64)
        counts[self.varying + 1] = np.diff(starts)
        return LogisticSolution(
            coefficients=(values[order], indices, counts.cumsum()),
            intercepts=intercepts,
            log_likelihoods=log_likelihoods,
            residual=float(outcomes["residual"].max(initial=0)) + ROUNDING,
            out_of_iterations=bool((outcomes["status"] == _ext.Status.EXHAUSTED).any()),
        )


def _no_regressions() -> _ext.Regressions:
    """The kernel's form of answer, for data in which nothing varies."""
    coefficients = np.empty(0), np.empty(0, np.intc), np.zeros(1, np.int64)
    return _ext.Regressions(coefficients, np.empty(0, _ext.OUTCOME))


def solve_logistic(
    outcomes: np.ndarray,
    rows: np.ndarray,
    lambdas: np.ndarray,
    tol: float,
    max_iter: int,
    team: _ext.Team,
    progress: Progress,
    after: LogisticSolution | None = None,
) -> Iterator[LogisticSolution]:
    """Yields all regressions at each row of `lambdas`, which has a decreasing column for each response.

    `outcomes` is the n x p data as zeros and ones, and `rows` its transpose with each row centred and of unit length.
    `after` resumes a path: it is this problem's solution at larger lambdas.
    """
    scale = _Scale(outcomes)
    varying = scale.varying
    if not len(varying):
        for _ in lambdas:
            yield scale.from_kernel(_no_regressions())
        return

    x = rows[varying] * np.sqrt(len(outcomes))
    rough_x = x.astype(np.float32)
    signs = np.array(2 * outcomes.T[varying] - 1, np.int8, order="C")
    if after is not None:
        last_coefficients, last_intercepts = scale.for_kernel(after)

    def solve_chunk(responses: np.ndarray) -> list[_ext.Regressions]:
        penalties = np.ascontiguousarray(lambdas[:, varying[responses]])
        start = None
        intercepts = None
        if after is not None:
            start = consecutive_columns(last_coefficients, responses)
            intercepts = last_intercepts[responses]
        return _ext.logistic_paths(x, rough_x, signs, responses, penalties, tol, max_iter, start, intercepts, team)

    for regressions in solve_in_chunks(solve_chunk, len(varying), len(lambdas), progress, LOGISTIC_RESPONSES_PER_CALL):
        yield scale.from_kernel(regressions)
