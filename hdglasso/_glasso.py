"""The graphical lasso, and the maximum-likelihood fit of a known graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_flag, check_integer, check_number
from hdglasso._compressed import Compressed
from hdglasso._errors import NoSolutionError
from hdglasso._estimate import Estimate, PrecisionEstimate
from hdglasso._glasso_solver import GlassoSolver
from hdglasso._grids import Grid, check_grid
from hdglasso._path import GraphPath
from hdglasso._penalties import as_square, penalty_weights, with_rarity
from hdglasso._preparation import Preparation
from hdglasso._problem import Input, check_input, fit_path
from hdglasso._progress import Progress
from hdglasso._sample import SampleCovariance
from hdglasso._tables import name_columns
from hdglasso._units import require_workable

MOST_VARIABLES_IN_LANES = 48
FEWEST_LAMBDAS_IN_LANES = 8
MOST_SWEEPS_IN_LANES = 60
MAX_ITER = 10_000
MLE_TOL = 1e-9


def top_weighted_lambda(sample: SampleCovariance, weights: np.ndarray | None, team: _ext.Team) -> float:
    """The largest |S| / weight over the penalised pairs."""
    if weights is None:
        return sample.largest_off_diagonal(team)
    with np.errstate(over="ignore"):
        ratios = np.divide(np.abs(sample.stored(team)), weights, out=np.zeros_like(weights), where=weights > 0)
    np.fill_diagonal(ratios, 0)
    return float(ratios.max())


def _check_units(sample: SampleCovariance, diagonal: np.ndarray, lambdas: np.ndarray) -> None:
    """The fitted variances are known in advance, and the precision is about their reciprocal."""
    for lam in {lambdas[0], lambdas[lambdas > 0].min(initial=lambdas[0]), lambdas[-1]}:
        with np.errstate(over="ignore"):
            fitted = sample.variances + lam * diagonal
        require_workable(fitted, "the variance plus its penalty", sample.labels, fitted == 0)


@dataclass(frozen=True)
class GlassoMethod:
    name: ClassVar[str] = "glasso"

    weights: np.ndarray | None
    penalize_diagonal: bool
    tol: float
    max_iter: int
    start: Compressed | None = None  # a precision matrix near the first solution
    seed: np.ndarray | None = None  # and its inverse

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        return top_weighted_lambda(sample, self.pair_weights(sample), team)

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        return with_rarity(self.weights, sample.rarity)

    def diagonal_weights(self, p: int) -> np.ndarray:
        if not self.penalize_diagonal:
            return np.zeros(p)
        return np.ones(p) if self.weights is None else self.weights.diagonal().copy()

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        diagonal, weights = self.diagonal_weights(sample.p), self.pair_weights(sample)
        if (flat := np.flatnonzero((sample.variances == 0) & (diagonal == 0))).size:
            raise NoSolutionError(
                f"{name_columns(flat, sample.labels)} has zero variance and no penalty on its diagonal, "
                "so its precision is infinite; leave it out or penalise the diagonal"
            )
        _check_units(sample, diagonal, lambdas)
        if weights is not None:
            sample.stored(team)
        start, seed, done = self.start, self.seed, 0
        if sample.p <= MOST_VARIABLES_IN_LANES and len(lambdas) >= FEWEST_LAMBDAS_IN_LANES:
            sample.stored(team)
            sweeps, top = min(self.max_iter, MOST_SWEEPS_IN_LANES), self.top_lambda(sample, team)
            in_lanes = _ext.solve_in_lanes(sample.source(weights), diagonal, lambdas, top, self.tol, sweeps, team)
            for lam, (start, residual, sweeps) in zip(lambdas.tolist(), in_lanes):
                yield PrecisionEstimate(lam, residual, True, sweeps, sample.variables, start)
                seed, done = None, done + 1
            progress.advance(done)
        if done == len(lambdas):
            return
        solver = GlassoSolver(sample, weights, diagonal, self.tol, self.max_iter, team, lambdas[-1], start)
        for lam in lambdas[done:].tolist():
            precision, residual, sweeps = solver.solve(lam, seed)
            outcome = residual, residual <= self.tol, sweeps
            yield PrecisionEstimate(
                lam, *outcome, sample.variables, precision, _out_of_iterations=sweeps >= self.max_iter
            )
            seed = None
            progress.advance()


@dataclass(frozen=True)
class ScreenedGlassoMethod(GlassoMethod):
    """huge's lossy screening: at each lambda, the pairs with |S| <= lambda are forced to zero."""

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        start = None
        for lam in lambdas:
            weights = np.where(np.abs(sample.stored(team)) > lam, 1.0, np.inf)
            np.fill_diagonal(weights, 1)
            method = GlassoMethod(weights, self.penalize_diagonal, self.tol, self.max_iter, start)
            (estimate,) = method.solve(sample, np.array([lam]), team, progress)
            start = estimate._matrix
            yield estimate


def check_stopping(tol: float, max_iter: int) -> tuple[float, int]:
    return check_number("tol", tol, above=True), min(check_integer("max_iter", max_iter), 2**31 - 1)


def glasso_path(
    data: Any = None,
    *,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    weights: Any = None,
    zeros: Any = None,
    penalize_diagonal: bool = True,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    tol: float = 1e-5,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit the graphical lasso along a path of penalties.

    Minimises ``-log det T + tr(S T) + lambda * sum(weights * abs(T))`` over positive definite T.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p), optional
        Samples in rows. S is their correlation matrix, so T is on that scale: see `Estimate.in_data_units`.
    cov : array or DataFrame of shape (p, p), optional
        S itself, in place of `data`. It is used as it is, and may be indefinite.
    n_samples : int, optional
        The sample size behind `cov`, which the information criteria need.
    lambdas : float or sequence of float, optional
        The penalties, in any order. By default a log-spaced grid down from the first empty graph.
    n_lambdas, lambda_min_ratio : int, float
        The length of the default grid, and its last value over its first. That is 0.1, but beyond 4,096
        variables the grid ends at the level of noise, ``2 * sqrt(log(p) / n)``. `select` may continue it.
    weights : array or DataFrame of shape (p, p), optional
        Symmetric, non-negative multipliers of the penalty.
    zeros : pairs or boolean mask, optional
        Entries of T forced to be zero, as pairs of labels or, if no label is a number, of 0-based indices.
    penalize_diagonal : bool
        True as in R's glasso and huge; False as in scikit-learn and qgraph.
    standardize : bool
        If False, S is the covariance of `data`, with divisor n.
    missing : {"error", "pairwise", "complete"}
        Refuse missing values, use each pair's observed rows, or use the complete rows. Under "pairwise", a
        pair that shares far fewer rows than the others has its penalty raised in proportion.
    transform : {None, "shrinkage", "truncation", "spearman", "kendall"}
        Make S by this method of `nonparanormal`. Selection redoes it in every resample.
    tol : float
        The largest violation of the optimality conditions, relative to sqrt(W_jj W_kk) with W = inv(T).
    max_iter : int
        The most sweeps in one attempt at one component.
    n_threads : int, optional
        All cores by default. It never changes the result.
    progress : bool, optional
        Whether to show a progress bar. By default it appears after two seconds.

    Returns
    -------
    GraphPath

    Raises
    ------
    NoSolutionError, MemoryLimitError
        If a lambda that you gave has no minimiser, or does not fit in memory. The estimates above it
        are in the error's ``path``. A default grid ends there with a warning.

    Warns
    -----
    ConvergenceWarning
        If a fit misses `tol`.
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(standardize, missing, transform), n_threads)
    method = GlassoMethod(
        penalty_weights(weights, zeros, given.p, given.labels),
        check_flag("penalize_diagonal", penalize_diagonal),
        *check_stopping(tol, max_iter),
    )
    return fit_path(given, method, grid, n_threads, progress)


def fit_graph(
    given: Input,
    adjacency: Any,
    tol: float = MLE_TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    sample: SampleCovariance | None = None,
) -> Estimate:
    edges = as_square(adjacency, "adjacency", given.p, given.labels)
    weights = np.where((edges != 0) | (edges.T != 0), 1.0, np.inf)
    np.fill_diagonal(weights, 0)
    method = GlassoMethod(np.ascontiguousarray(weights), False, *check_stopping(tol, max_iter))
    return fit_path(given, method, Grid(np.zeros(1)), n_threads, False, sample)[0]


def graph_mle(
    cov: Any, adjacency: Any, *, tol: float = MLE_TOL, max_iter: int = MAX_ITER, n_threads: int | None = None
) -> Estimate:
    """The maximum-likelihood precision matrix for a known graph.

    Parameters
    ----------
    cov : array or DataFrame of shape (p, p)
        The sample covariance.
    adjacency : array, sparse array or DataFrame of shape (p, p)
        Non-zero, in either triangle, where there is an edge. The diagonal is ignored.
    tol, max_iter, n_threads
        As in `glasso_path`.

    Returns
    -------
    Estimate
        Its covariance equals `cov` on the diagonal and on the edges; its precision is zero elsewhere.

    Raises
    ------
    NoSolutionError
        If the likelihood has no maximum, as when a clique has more variables than there were samples.
    """
    return fit_graph(check_input(None, cov, None, Preparation()), adjacency, tol, max_iter, n_threads)
