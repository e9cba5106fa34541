"""Neighbourhood selection and TIGER: a sparse regression of each variable on the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_choice, check_integer
from hdglasso._compressed import Compressed
from hdglasso._errors import NoSolutionError
from hdglasso._estimate import Estimate, RegressionEstimate, TigerEstimate
from hdglasso._glasso import MAX_ITER, check_stopping, top_weighted_lambda
from hdglasso._grids import check_grid
from hdglasso._path import GraphPath
from hdglasso._penalties import penalty_weights, with_rarity
from hdglasso._preparation import Preparation
from hdglasso._problem import Input, check_input, fit_path
from hdglasso._progress import Progress
from hdglasso._regression_solver import RegressionSolver, strongest_candidates
from hdglasso._sample import SampleCovariance
from hdglasso._tables import Labels, name_columns

RULES = ("or", "and")


@dataclass(frozen=True)
class RegressionMethod:
    square_root: bool
    rule: str
    tol: float
    max_iter: int
    weights: np.ndarray | None = None  # row = response
    candidates: Compressed | None = None
    screen: int | None = None  # how many candidates to find in each sample

    @property
    def name(self) -> str:
        return "tiger" if self.square_root else "neighborhood"

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        return top_weighted_lambda(sample.correlation(), self.pair_weights(sample), team)

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        return with_rarity(self.weights, sample.rarity)

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        correlation, candidates = sample.correlation(), self.candidates
        if self.screen is not None:
            candidates = candidate_lists(strongest_candidates(correlation, self.screen))
        settings = self.square_root, self.tol, self.max_iter, self.pair_weights(sample)
        solver = RegressionSolver(correlation, *settings, candidates, team)
        for lam, (coefficients, figures) in zip(lambdas.tolist(), solver.solve(lambdas, progress)):
            status, residuals, norms = figures.T[:3]
            if (unbounded := np.flatnonzero(status == _ext.Status.DIVERGED)).size:
                raise NoSolutionError(
                    f"the regression of {name_columns(unbounded, sample.labels)} is unbounded, because the "
                    "correlations are not positive semidefinite; it needs a larger lambda"
                )
            if (exact := np.flatnonzero(status == _ext.Status.VANISHED)).size:
                raise _exact_fit(coefficients, exact[0], sample.labels)
            residual, exhausted = float(residuals.max()), bool((status == _ext.Status.EXHAUSTED).any())
            common = lam, residual, residual <= self.tol, 0, correlation.variables, coefficients, self.rule
            if self.square_root:
                yield TigerEstimate(*common, norms.copy(), _out_of_iterations=exhausted)
            else:
                yield RegressionEstimate(*common, _out_of_iterations=exhausted)


def _exact_fit(coefficients: Compressed, response: int, labels: Labels | None) -> NoSolutionError:
    values, indices, indptr = coefficients
    own = slice(*indptr[response : response + 2])
    predictors = np.sort(indices[own][np.abs(values[own]) > 1e-3])
    if len(predictors) == 1:
        cause, advice = f"{name_columns(sorted([response, *predictors]), labels)} are duplicates", "leave one out"
    else:
        cause = f"{name_columns([response], labels)} is fitted exactly by {name_columns(predictors, labels)}"
        advice = "leave one of them out, or use larger lambdas"
    return NoSolutionError(f"{cause}, which leaves no residual variance and so no precision; {advice}")


def _response_weights(weights: Any, zeros: Any, given: Input) -> np.ndarray | None:
    matrix = penalty_weights(weights, zeros, given.p, given.labels, symmetric=False)
    return None if matrix is None else np.ascontiguousarray(matrix.T)


def neighborhood_path(
    data: Any = None,
    *,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str = "or",
    screen: int | None = None,
    weights: Any = None,
    zeros: Any = None,
    missing: str = "error",
    transform: str | None = None,
    tol: float = 1e-5,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Meinshausen-Bühlmann neighbourhood selection: a lasso of each variable on the others.

    For each j it minimises ``b' R b / 2 - R[j] @ b + lambda * sum(weights[:, j] * abs(b))`` with b[j] = 0.
    R is the correlation matrix, to which `cov` is rescaled. Other arguments are as in `glasso_path`.

    Parameters
    ----------
    rule : {"or", "and"}
        Whether an edge needs one of its two coefficients, or both.
    screen : int, optional
        Lossy screening: each regression may use only this many variables, those most correlated with
        its response. The residual then covers those alone. Each resample finds its own.

    Returns
    -------
    GraphPath
        Each estimate has ``coef``, on the correlation scale, with a column for each response.
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads)
    settings = check_choice("rule", rule, RULES), *check_stopping(tol, max_iter)
    count = None if screen is None else min(check_integer("screen", screen), given.p - 1)
    method = RegressionMethod(False, *settings, _response_weights(weights, zeros, given), screen=count)
    return fit_path(given, method, grid, n_threads, progress)


def candidate_lists(by_response: np.ndarray) -> Compressed:
    """From a p x count array of indices."""
    p, count = by_response.shape
    return np.zeros(p * count), by_response.astype(np.intc).ravel(), np.arange(p + 1, dtype=np.int64) * count


def tiger_path(
    data: Any = None,
    *,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str = "or",
    weights: Any = None,
    zeros: Any = None,
    missing: str = "error",
    transform: str | None = None,
    tol: float = 1e-5,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """TIGER: a square-root lasso of each variable on the others.

    For each j it minimises ``tau + lambda * sum(abs(b))``, where ``tau**2 = 1 - 2 R[j] @ b + b' R b``.
    The best lambda hardly depends on the noise: about sqrt(log(p) / n). The arguments are as in
    `neighborhood_path`.

    Returns
    -------
    GraphPath
        Each estimate has ``coef`` and a symmetric ``precision``, which need not be definite. Both are on the
        correlation scale.

    Raises
    ------
    NoSolutionError
        If a variable is fitted exactly: by its duplicate, or at small lambdas when n <= p.
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads)
    settings = check_choice("rule", rule, RULES), *check_stopping(tol, max_iter)
    method = RegressionMethod(True, *settings, _response_weights(weights, zeros, given))
    return fit_path(given, method, grid, n_threads, progress)
