"""The logistic lasso of every binary variable on the others, along decreasing lambdas. Each regression minimises

    mean(log(1 + exp(eta)) - y * eta) + lambda * sum(std * |b|),    where eta = intercept + x @ b + covariates @ g.

The mean is weighted. Within subjects, each has an intercept, and std is that of the deviations from their means.

1. Set aside the constant variables, which a resample may have. They get no coefficients, and a NaN intercept.
2. Merge the rows that are alike into one, with the sum of their weights.
3. Solve every response's whole path in one call (cython_ext/regression/logistic/).
4. Take the coefficients and intercepts of all the lambdas back to the 0/1 scale together.

The kernel sees only the varying variables, numbered among themselves, with mean 0 and variance 1, and after them a
basis of the covariates. All that enters or leaves this module is on the 0/1 scale, and numbered among all p.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries
from hdglasso._base.progress import Progress
from hdglasso._models.nodewise.terms import ROUNDING, Terms, signs_of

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

        # The kernel's data. Its arrays go by varying variable, and then by pattern.
        self.patterns = terms.patterns(outcomes)
        examples = self.patterns.examples
        self.weights = self.patterns.totals(terms.weights) * (len(examples) / terms.n)
        self.signs = signs_of(outcomes[examples])[self.varying]
        deviations = np.ascontiguousarray(terms.centered(outcomes)[examples].T[self.varying])
        self.spreads = np.sqrt(np.einsum("ji,ji,i->j", deviations, deviations, self.weights) / len(examples))
        deviations /= self.spreads[:, None]
        self.x = np.vstack([deviations, terms.basis[:, examples]]) if terms.rank else deviations
        self.rough_x = self.x.astype(np.float32)

    def _mean_fits(self, coefficients: Compressed) -> np.ndarray:
        """Each column's mean of x @ b, which centring moves into its intercept."""
        values, predictors, starts = coefficients
        return np.bincount(column_of_entries(starts), self._means[predictors] * values, minlength=len(starts) - 1)

    def _with_covariates(self, coefficients: Compressed, covariate_coef: np.ndarray) -> Compressed:
        """Each column goes on with its slopes on the basis."""
        count = len(self.varying)
        slopes = sparse.csc_array(self.terms.on_basis(covariate_coef[self.varying]).T)
        both = sparse.vstack([sparse.csc_array(coefficients, (count, count)), slopes], format="csc")
        return both.data, both.indices.astype(np.intc), both.indptr.astype(np.int64)

    def _without_covariates(self, coefficients: Compressed, n_lambdas: int) -> tuple[Compressed, np.ndarray | None]:
        """The kernel's coefficients of the variables, and every variable's slopes on the covariates, by lambda."""
        if self.terms.design.covariates is None:
            return coefficients, None
        values, predictors, starts = coefficients
        count = len(self.varying)
        is_variable = predictors < count
        steps, responses = np.divmod(column_of_entries(starts)[~is_variable], count)
        slopes = np.zeros((n_lambdas, self._p, self.terms.rank))
        slopes[steps, self.varying[responses], predictors[~is_variable] - count] = values[~is_variable]
        starts = np.append(0, is_variable.cumsum())[starts]
        return (values[is_variable], predictors[is_variable], starts), self.terms.on_covariates(slopes)

    def _of_all_variables(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        """From a column for each varying variable, one for each of the p."""
        widened = np.full((len(values), self._p), otherwise, values.dtype)
        widened[:, self.varying] = values
        return widened

    def for_kernel(self, solution: LogisticSolution) -> tuple[Compressed, np.ndarray]:
        """The solution's coefficients and intercepts, as a start for the kernel."""
        values, indices, indptr = solution.coefficients
        predictors = np.searchsorted(self.varying, indices).astype(np.intc)
        starts = np.append(indptr[self.varying], indptr[-1])  # the other columns are empty
        intercepts = solution.intercepts[self.varying] + self._mean_fits((values, predictors, starts))
        coefficients = values * self.spreads[predictors], predictors, starts
        if solution.covariate_coef is not None and self.terms.rank > 0:
            coefficients = self._with_covariates(coefficients, solution.covariate_coef)
        return coefficients, np.nan_to_num(intercepts)  # the kernel finds the subjects' again

    def from_kernel(self, regressions: _ext.Regressions) -> list[LogisticSolution]:
        """The kernel's answers on the 0/1 scale, for each lambda."""
        terms = self.terms
        outcomes = regressions.outcomes  # by lambda, then by varying response
        n_lambdas = len(outcomes)
        (standardized, predictors, starts), slopes = self._without_covariates(regressions.coefficients, n_lambdas)
        values = standardized / self.spreads[predictors]
        indices = self.varying.astype(np.intc)[predictors]
        counts = self._of_all_variables(np.diff(starts).reshape(outcomes.shape), 0)
        indptr = np.append(0, counts.cumsum())

        if terms.design.is_within:
            intercepts = np.full((n_lambdas, self._p), np.nan)
        else:
            mean_fits = self._mean_fits((values, predictors, starts)).reshape(outcomes.shape)
            intercepts = self._of_all_variables(outcomes["intercept"] - mean_fits, np.nan)
        log_likelihoods = self._of_all_variables(-terms.n * terms.worth * outcomes["loss"], 0)
        residuals = (outcomes["residual"].max(axis=1, initial=0) + ROUNDING).tolist()
        is_exhausted = (outcomes["status"] == _ext.Status.EXHAUSTED).any(axis=1).tolist()

        # Each lambda gets copies, so that an estimate which is kept does not hold the memory of its whole path.
        solutions = []
        for step in range(n_lambdas):
            own_indptr = indptr[step * self._p : (step + 1) * self._p + 1]
            own = slice(own_indptr[0], own_indptr[-1])
            solution = LogisticSolution(
                coefficients=(values[own].copy(), indices[own].copy(), own_indptr - own.start),
                covariate_coef=None if slopes is None else slopes[step].copy(),
                intercepts=intercepts[step].copy(),
                log_likelihoods=log_likelihoods[step].copy(),
                residual=residuals[step],
                out_of_iterations=is_exhausted[step],
            )
            solutions.append(solution)
        return solutions


def _no_regressions(n_lambdas: int) -> _ext.Regressions:
    """The kernel's form of answer, for data in which nothing varies."""
    coefficients = np.empty(0), np.empty(0, np.intc), np.zeros(1, np.int64)
    return _ext.Regressions(coefficients, np.empty((n_lambdas, 0), _ext.OUTCOME))


def solve_logistic(
    scale: Scale,
    lambdas: np.ndarray,
    tol: float,
    max_iter: int,
    team: _ext.Team,
    progress: Progress,
    after: LogisticSolution | None = None,
) -> list[LogisticSolution]:
    """All regressions at each row of `lambdas`, which has a decreasing column for each response.

    `after` resumes a path: it is this problem's solution at larger lambdas.
    """
    if not len(scale.varying):
        return scale.from_kernel(_no_regressions(len(lambdas)))
    start = intercepts = None
    if after is not None:
        start, intercepts = scale.for_kernel(after)
    progress.step = len(lambdas)
    regressions = _ext.logistic_paths(
        x=scale.x,
        rough_x=scale.rough_x,
        signs=scale.signs,
        weights=scale.weights,
        starts=scale.patterns.starts,
        lambdas=np.ascontiguousarray(lambdas[:, scale.varying]),
        tol=tol,
        max_rounds=max_iter,
        start=start,
        start_intercepts=intercepts,
        team=team,
    )
    progress.advance(len(lambdas))
    return scale.from_kernel(regressions)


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
    errors = (outcomes - expit(eta))[scale.patterns.examples].T[varying] * scale.weights
    sizes = np.abs(errors @ scale.x[: len(varying)].T) / len(scale.weights)
    np.fill_diagonal(sizes, 0)
    tops[varying] = sizes.max(axis=1, initial=0)
    return tops
