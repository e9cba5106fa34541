"""The logistic lasso of every binary variable on the others, along decreasing lambdas. Each regression minimises

    mean(log(1 + exp(eta)) - y * eta) + lambda * sum(std * |b|),    where eta = intercept + x @ b + covariates @ g.

The mean is weighted. Within subjects, each has an intercept, and std is that of the deviations from their means.

1. Set aside the constant variables, which a resample may have. They get no coefficients, and a NaN intercept.
2. Solve whole paths for a chunk of responses at a time (cython_ext/regression/logistic.pxi).
3. Take each lambda's coefficients and intercepts back to the 0/1 scale.

The kernel sees only the varying variables, numbered among themselves, with mean 0 and variance 1, and after them a
basis of the covariates. All that enters or leaves this module is on the 0/1 scale, and numbered among all p.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries
from hdglasso._base.progress import Progress
from hdglasso._models.ising.terms import Terms, signs_of
from hdglasso._solvers.regression import consecutive_columns, solve_in_chunks

LOGISTIC_RESPONSES_PER_CALL = 32  # more would save calls, and move the progress bar less often
ROUNDING = 1e-14  # added to the residual, for the change of scale
ABOVE_EVERY_GRADIENT = 1.0  # since errors are below 1, and the predictors are standardised


class LogisticSolution(NamedTuple):
    """Every variable's regression at one lambda. Resuming needs only the first three fields."""

    coefficients: Compressed  # p x p with sorted indices, a column for each response
    covariate_coef: np.ndarray | None
    intercepts: np.ndarray  # NaN within subjects
    log_likelihoods: np.ndarray  # summed over the samples, at what they are worth
    residual: float
    out_of_iterations: bool


class Scale:
    """Converts between the 0/1 scale of all variables, and the kernel's standardised scale of those that vary."""

    def __init__(self, outcomes: np.ndarray, terms: Terms) -> None:
        """`outcomes` is the n x p data as zeros and ones, as `terms` has arranged its rows."""
        self.outcomes = outcomes
        self.terms = terms
        self._p = outcomes.shape[1]
        self.varying = np.flatnonzero(terms.varies(outcomes))
        self._means = terms.means(outcomes)[self.varying]
        deviations = terms.centered(outcomes).T[self.varying]
        self.spreads = np.sqrt(np.einsum("ji,ji,i->j", deviations, deviations, terms.weights) / terms.n)
        deviations /= self.spreads[:, None]
        self.standardized = np.ascontiguousarray(deviations)  # by varying variable, then by row

    def _mean_fits(self, values: np.ndarray, predictors: np.ndarray, responses: np.ndarray) -> np.ndarray:
        """Each varying response's mean of x @ b, which centring moves into its intercept."""
        return np.bincount(responses, self._means[predictors] * values, minlength=len(self.varying))

    def _with_covariates(self, coefficients: Compressed, covariate_coef: np.ndarray) -> Compressed:
        """Each column goes on with its slopes on the basis."""
        count = len(self.varying)
        slopes = sparse.csc_array(self.terms.on_basis(covariate_coef[self.varying]).T)
        both = sparse.vstack([sparse.csc_array(coefficients, (count, count)), slopes], format="csc")
        return both.data, both.indices.astype(np.intc), both.indptr.astype(np.int64)

    def _without_covariates(self, coefficients: Compressed) -> tuple[Compressed, np.ndarray | None]:
        """The kernel's coefficients of the variables, and every variable's slopes on the covariates."""
        if self.terms.design.covariates is None:
            return coefficients, None
        values, predictors, starts = coefficients
        count = len(self.varying)
        is_variable = predictors < count
        responses = self.varying[column_of_entries(starts)]
        slopes = np.zeros((self._p, self.terms.rank))
        slopes[responses[~is_variable], predictors[~is_variable] - count] = values[~is_variable]
        starts = np.append(0, is_variable.cumsum())[starts]
        return (values[is_variable], predictors[is_variable], starts), self.terms.on_covariates(slopes)

    def for_kernel(self, solution: LogisticSolution) -> tuple[Compressed, np.ndarray]:
        """The solution's coefficients and intercepts, as a start for the kernel."""
        values, indices, indptr = solution.coefficients
        predictors = np.searchsorted(self.varying, indices).astype(np.intc)
        starts = np.append(indptr[self.varying], indptr[-1])  # the other columns are empty
        intercepts = solution.intercepts[self.varying] + self._mean_fits(values, predictors, column_of_entries(starts))
        coefficients = values * self.spreads[predictors], predictors, starts
        if solution.covariate_coef is not None and self.terms.rank > 0:
            coefficients = self._with_covariates(coefficients, solution.covariate_coef)
        return coefficients, np.nan_to_num(intercepts)  # the kernel finds the subjects' again

    def from_kernel(self, regressions: _ext.Regressions) -> LogisticSolution:
        """The kernel's answer at one lambda, on the 0/1 scale."""
        terms = self.terms
        (standardized, predictors, starts), covariate_coef = self._without_covariates(regressions.coefficients)
        outcomes = regressions.outcomes
        responses = column_of_entries(starts)
        values = standardized / self.spreads[predictors]

        intercepts = np.full(self._p, np.nan)
        if not terms.design.is_within:
            intercepts[self.varying] = outcomes["intercept"] - self._mean_fits(values, predictors, responses)
        log_likelihoods = np.zeros(self._p)
        log_likelihoods[self.varying] = -terms.n * terms.worth * outcomes["loss"]

        order = np.argsort(responses.astype(np.int64) * self._p + predictors)
        indices = self.varying[predictors[order]].astype(np.intc)
        counts = np.zeros(self._p + 1, np.int64)
        counts[self.varying + 1] = np.diff(starts)
        return LogisticSolution(
            coefficients=(values[order], indices, counts.cumsum()),
            covariate_coef=covariate_coef,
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
    scale: Scale,
    lambdas: np.ndarray,
    tol: float,
    max_iter: int,
    team: _ext.Team,
    progress: Progress,
    after: LogisticSolution | None = None,
) -> Iterator[LogisticSolution]:
    """Yields all regressions at each row of `lambdas`, which has a decreasing column for each response.

    `after` resumes a path: it is this problem's solution at larger lambdas.
    """
    terms = scale.terms
    varying = scale.varying
    if not len(varying):
        for _ in lambdas:
            yield scale.from_kernel(_no_regressions())
        return

    x = np.vstack([scale.standardized, terms.basis]) if terms.rank else scale.standardized
    rough_x = x.astype(np.float32)
    signs = signs_of(scale.outcomes)[varying]
    if after is not None:
        last_coefficients, last_intercepts = scale.for_kernel(after)

    def solve_chunk(responses: np.ndarray) -> list[_ext.Regressions]:
        penalties = np.ascontiguousarray(lambdas[:, varying[responses]])
        start = None
        intercepts = None
        if after is not None:
            start = consecutive_columns(last_coefficients, responses)
            intercepts = last_intercepts[responses]
        return _ext.logistic_paths(
            x, rough_x, signs, terms.weights, terms.starts, responses, penalties, tol, max_iter, start, intercepts, team
        )

    for regressions in solve_in_chunks(solve_chunk, len(varying), len(lambdas), progress, LOGISTIC_RESPONSES_PER_CALL):
        yield scale.from_kernel(regressions)


def top_lambdas(scale: Scale, correlations: np.ndarray, tol: float, max_iter: int, team: _ext.Team) -> np.ndarray:
    """For each variable, the smallest lambda that leaves its regression without the others.

    Without covariates, the gradients there follow from the variables' `correlations` under the design.
    """
    outcomes = scale.outcomes
    terms = scale.terms
    varying = scale.varying
    tops = np.zeros(outcomes.shape[1])
    if terms.rank == 0:
        sizes = np.abs(correlations)
        np.fill_diagonal(sizes, 0)
        tops[varying] = sizes.max(axis=0)[varying] * scale.spreads
        return tops
    lambdas = np.full((1, len(tops)), ABOVE_EVERY_GRADIENT)
    (alone,) = solve_logistic(scale, lambdas, tol, max_iter, team, Progress(0, "", False))
    assert alone.covariate_coef is not None
    eta = terms.with_best_intercepts(terms.covariates @ alone.covariate_coef.T, outcomes, team)
    errors = (outcomes - expit(eta)).T[varying] * terms.weights
    sizes = np.abs(errors @ scale.standardized.T) / terms.n
    np.fill_diagonal(sizes, 0)
    tops[varying] = sizes.max(axis=1, initial=0)
    return tops
