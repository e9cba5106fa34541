"""The graphical lasso, and the maximum-likelihood fit of a known graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, TOL, check_flag, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.compressed import Compressed, column_of_entries, compress, distinct_pairs, expand
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.listed_weights import Weights
from hdglasso._data.penalties import as_square, penalty_weights, with_rarity
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.stated import Stated
from hdglasso._data.tables import name_columns
from hdglasso._data.units import require_workable
from hdglasso._graph.graph import Graph
from hdglasso._models.free_diagonal import require_finite_precisions, with_variances
from hdglasso._models.model import Model
from hdglasso._models.stepwise import fit_found, search_graph
from hdglasso._models.stepwise.fit import TestedEstimate
from hdglasso._paths.deviance import (
    describe_scoring,
    gaussian_deviance,
    gaussian_fits,
    gaussian_losses,
    gaussian_scoring,
)
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.method import Deviance, Gaussian, Likelihood, Predictive, Run, Scoring, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem
from hdglasso._paths.starts import check_start, in_fitted_units, start_for
from hdglasso._solvers.glasso import solve_glasso
from hdglasso._solvers.known_graph import solve_known_graph
from hdglasso._solvers.plain import plain_surveyor
from hdglasso._solvers.problem import GlassoProblem, Resumption
from hdglasso._solvers.routes import suits_stretches

MLE_TOL = 1e-9
DEMPSTER = Citation("Dempster, 1972", "Dempster (1972). Covariance selection. Biometrics 28.")
FRIEDMAN = Citation(
    "Friedman et al., 2008",
    "Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso. "
    "Biostatistics 9.",
)


def _check_units(sample: SampleCovariance, diagonal: np.ndarray, lambdas: np.ndarray) -> None:
    """Refuse units in which the precision would overflow. It is about the reciprocal of the fitted variances."""
    smallest_positive = lambdas[lambdas > 0].min(initial=lambdas[0])
    for lam in {lambdas[0], smallest_positive, lambdas[-1]}:
        with np.errstate(over="ignore"):
            fitted = sample.variances + lam * diagonal
        require_workable(fitted, "the variance plus its penalty", sample.labels, fitted == 0)


class GaussianGraph(Gaussian, Tested):
    """The base of every method for one Gaussian graph. They share the tests, and the fit without a penalty."""

    has_dimensions = True

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[TestedEstimate, dict[str, Any]]:
        sample = problem.sample.correlation() if self.on_correlations else problem.sample
        stopping = {name: getattr(self, name) for name in ("tol", "max_iter") if hasattr(self, name)}
        with working_team(problem.n_threads, sample.p) as team, Progress(2, "testing edges", progress) as bar:
            team.watcher = bar.within_step
            found = search_graph(problem.input, sample, fdr, team, weights=getattr(self, "weights", None))
            bar.advance()
            estimate = fit_found(sample, found, team, **stopping)
            bar.advance()
        return estimate, {"effective_n": found.effective_n}

    def describe_tests(self, cite: Bibliography) -> str:
        return f"maximum likelihood, on the edges that stepwise covariance selection {cite(DEMPSTER)} chose"

    def refit(self, path: GraphPath, estimate: Estimate) -> Estimate:
        return fit_graph(path.input, estimate.adjacency, n_threads=path.problem.n_threads, sample=path.sample)


@saved_as(
    "glasso",
    weights="matrix or listed weights or null",
    penalize_diagonal="flag",
    tol="number",
    max_iter="integer",
    scores_s_as_it_is="flag",
)
@dataclass(frozen=True, kw_only=True)
class GlassoMethod(GaussianGraph, Likelihood, Predictive):
    name = "glasso"
    weight_name = "partial correlation"
    resumes = True
    is_plain: ClassVar[bool] = True  # False in a variant with fits, losses or scores of its own, which no stack has

    weights: Weights | None = None
    penalize_diagonal: bool = True
    tol: float = TOL
    max_iter: int = MAX_ITER
    scores_s_as_it_is: bool = False  # as R's packages do, even where the likelihood has no maximum
    start: Compressed | None = None  # a precision matrix near the first solution
    start_w: np.ndarray | None = None  # and its inverse

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        diagonal = "penalised" if self.penalize_diagonal else "unpenalised"
        return f"the graphical lasso {cite(FRIEDMAN)}, with the diagonal {diagonal}"

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        if self.penalize_diagonal:
            return given.sample(team, strict=strict)
        return with_variances(given, team, strict)

    def pair_weights(self, sample: SampleCovariance) -> Weights | None:
        return with_rarity(self.weights, sample.rarity)

    def starting_from(self, earlier: Estimate, sample: SampleCovariance) -> "GlassoMethod":
        start, start_w = start_for(earlier, sample)
        return replace(self, start=start, start_w=start_w)

    def is_small_work(self, given: Input, n_lambdas: int = 1) -> bool | None:
        return False if suits_stretches(given.p, n_lambdas) else None

    def surveyor(self, p: int, team: _ext.Team) -> _ext.Surveyor | None:
        if not self.is_plain:
            return None
        return plain_surveyor(p, self.weights, self.penalize_diagonal, self.tol, self.max_iter, team)

    def _diagonal_weights(self, p: int) -> np.ndarray:
        if not self.penalize_diagonal:
            return np.zeros(p)
        return np.ones(p) if self.weights is None else self.weights.diagonal().copy()

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        diagonal = self._diagonal_weights(sample.p)
        require_finite_precisions(sample, diagonal)
        _check_units(sample, diagonal, lambdas)
        problem = GlassoProblem(sample.screen, self.pair_weights(sample), diagonal, self.tol, self.max_iter)
        if run.after is None:
            start, start_w = in_fitted_units(self.start, self.start_w, sample.variances + lambdas[0] * diagonal)
            solutions = solve_glasso(problem, lambdas, run.team, start, start_w)
        else:
            solutions = solve_glasso(
                problem, lambdas, run.team, None, None, Resumption(run.after.lam, run.after.matrix)
            )
        run.progress.slows_down = True
        for lam in lambdas.tolist():
            if lam == 0 and not sample.variances.all():
                flat = name_columns(np.flatnonzero(sample.variances == 0), sample.labels)
                raise NoSolutionError(f"{flat} has zero variance and no penalty")
            solution = next(solutions)
            run.progress.advance()
            yield PrecisionEstimate(
                matrix=solution.precision,
                lam=lam,
                residual=solution.residual,
                tol=self.tol,
                n_iter=solution.sweeps,
                route=solution.route,
                out_of_iterations=solution.sweeps >= self.max_iter,
                variable_info=sample.variables,
            )

    def deviance(self, given: Input, sample: SampleCovariance) -> Deviance:
        return gaussian_deviance(given, sample, self.scoring(given, sample))

    def scoring(self, given: Input, sample: SampleCovariance) -> Scoring | None:
        return (sample.n_samples, sample) if self.scores_s_as_it_is else gaussian_scoring(given, sample)

    def describe_deviance(self, given: Input, sample: SampleCovariance) -> list[str]:
        return describe_scoring(sample, self.scoring(given, sample))

    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        return list(gaussian_losses(path, path.input, test))

    def objective(self, sample: SampleCovariance, estimate: Estimate) -> tuple[float, float]:
        """The value of what is minimised, and the duality gap."""
        values, rows, indptr = estimate.require_precision("the objective")
        columns = column_of_entries(indptr)
        sizes = np.abs(values)
        weights = self.pair_weights(sample)
        if weights is not None:
            sizes *= weights[rows, columns]
        penalty = estimate.lam * sizes[(rows != columns) | self.penalize_diagonal].sum()
        trace = values @ sample.screen.entries(rows, columns)
        return penalty - gaussian_fits(sample, [estimate])[0], trace - sample.p + penalty


@saved_as("screened glasso")
class ScreenedGlassoMethod(GlassoMethod):
    """huge's lossy screening: at each lambda, the pairs with |S| <= lambda are forced to zero."""

    is_plain = False

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        start = None if run.after is None else run.after.matrix
        for lam in lambdas:
            weights = np.where(np.abs(sample.dense(run.team)) > lam, 1.0, np.inf)
            np.fill_diagonal(weights, 1)
            method = GlassoMethod(
                weights=weights,
                penalize_diagonal=self.penalize_diagonal,
                tol=self.tol,
                max_iter=self.max_iter,
                start=start,
            )
            (estimate,) = method.solve(sample, np.array([lam]), Run(run.team, run.progress))
            start = estimate.raw_precision()
            yield estimate


def glasso_path(
    data: Any = None,
    *,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    weights: Any = None,
    common_weight: float = 1.0,
    zeros: Any = None,
    penalize_diagonal: bool = True,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
    start: Estimate | GraphPath | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit the graphical lasso along a path of penalties.

    Minimises ``-log det T + tr(S T) + lambda * sum(weights * abs(T))`` over positive definite T.

    Parameters
    ----------
    data : array, DataFrame, sparse matrix or AnnData of shape (n, p), optional
        Samples in rows. S is their correlation matrix, so T is on that scale: see `Estimate.in_data_units`.
        Sparse matrices, memory maps and Dask arrays are read in blocks.
    cov : array or DataFrame of shape (p, p), optional
        S itself, in place of `data`. It is used as it is, and may be indefinite.
    n_samples : int, optional
        The sample size behind `cov`, which the information criteria need.
    lambdas : float or sequence of float, optional
        The penalties, in any order. By default a log-spaced grid down from the first empty graph.
    n_lambdas, lambda_min_ratio : int, float
        The length of the default grid, and its last value over its first. That is 0.1, but beyond 4,096
        variables the grid ends at the level of noise, ``2 * sqrt(log(p) / n)``. `select` may continue it.
    weights : array, sparse array or DataFrame of shape (p, p), optional
        Symmetric, non-negative multipliers of the penalty. A sparse array gives them for its stored entries, zeros
        included, and needs only one triangle.
    common_weight : float
        The weight of the entries that sparse `weights` do not store. If it is infinite, only the stored pairs can be
        edges, and the rest of the diagonal has the weight 1.
    zeros : pairs or boolean mask, optional
        Entries of T forced to be zero, as pairs of labels or, if no label is a number, of 0-based indices.
    penalize_diagonal : bool
        True as in R's glasso and huge; False as in scikit-learn and qgraph.
    standardize : bool
        If False, S is the covariance of `data`, with divisor n.
    missing : {"error", "pairwise", "complete"}
        Refuse missing values, use each pair's observed rows, or use the complete rows. Under "pairwise", a
        pair that shares far fewer rows than the others has its penalty raised in proportion.
    transform : {None, "shrinkage", "truncation", "spearman", "kendall", "polychoric", "clr", "mclr"}
        Make S as `nonparanormal` or `polychoric` does, or from the `log_ratios` of counts; for "mclr", S holds their
        latent correlations. Selection redoes it in every resample.
    layer : str, optional
        Of an AnnData, in place of its ``X``.
    covariates : str, list of str, or table with n rows, optional
        What to adjust every variable for, by least squares. Text and categories get a mean for each level. Here and in
        the next arguments, a name is that of a column of `data`, or of an AnnData's ``obs``, which is then no variable.
    subjects : str or array of shape (n,), optional
        The subject of each row. Folds, resamples and permutations then keep to subjects.
    variation : {"within", "between", "pooled"}
        With `subjects`, the graph is of the deviations from each one's means, of those means, or of all the rows.
    sample_weight : str or array of shape (n,), optional
        A weight for each row. Their scale plays no part: the sample size is Kish's. A row of weight 0 is left out.
    blocks : sequence or mapping, optional
        For "clr" and "mclr": each column's table, such as its kingdom, or the name of that in an AnnData's ``var``.
        Each table gets its own log-ratios and depth.
    adjust_depth : bool
        For "clr" and "mclr": whether the log of each row's total is a covariate. False gives SpiecEasi's analysis.
    reverse : label or list of labels, optional
        Reverse-keyed items. Each is turned round first, so that the signs of its edges are those of the keyed item.
    start : Estimate or GraphPath, optional
        An earlier fit to the same variables, as of the last window or EM step. The largest lambda starts from it,
        or from a path's nearest estimate. It changes the time, and the result only within `tol`.
    tol : float
        The largest violation of the optimality conditions, relative to sqrt(W_jj W_kk) with W = inv(T).
    max_iter : int
        The most sweeps in one attempt at one component.
    n_jobs : int, optional
        Share the pass over X'X that very many variables need, and any regressions, among so many jobs of joblib's
        backend, such as a Dask cluster. It never changes the result. By default this machine's threads do all the work.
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

    References
    ----------
    Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the graphical lasso.
    Biostatistics 9.

    Witten, Friedman and Simon (2011). New insights and faster computations for the graphical lasso. Journal of
    Computational and Graphical Statistics 20.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> [fit.n_edges for fit in hg.glasso_path(data, lambdas=[0.9, 0.3])]
    [0, 5]
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(
        data, cov, n_samples, Preparation(standardize, missing, transform), n_threads, layer, stated=stated
    )
    weights = penalty_weights(weights, zeros, given, common_weight=common_weight)
    penalize_diagonal = check_flag("penalize_diagonal", penalize_diagonal)
    tol, max_iter = check_stopping(tol, max_iter)
    method = GlassoMethod(weights=weights, penalize_diagonal=penalize_diagonal, tol=tol, max_iter=max_iter)
    return fit_path(given, method, grid, n_threads, progress, start=check_start(start, given), n_jobs=n_jobs)


@dataclass(frozen=True, kw_only=True)
class _KnownGraphMethod(GlassoMethod):
    """The graphical lasso at lambda = 0, with every pair outside the graph forced to zero."""

    is_plain = False

    graph: Graph

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        require_finite_precisions(sample)
        _check_units(sample, np.zeros(sample.p), lambdas)
        solution = solve_known_graph(sample.screen, self.graph, self.tol, self.max_iter, run.team)
        matrix = solution.precision
        if not matrix[0].all():  # an estimate's edges are its stored entries
            pruned = expand(matrix)
            pruned.eliminate_zeros()
            matrix = compress(pruned)
        yield PrecisionEstimate(
            matrix=matrix,
            lam=0.0,
            residual=solution.residual,
            tol=self.tol,
            n_iter=solution.sweeps,
            route=solution.route,
            out_of_iterations=solution.sweeps >= self.max_iter,
            variable_info=sample.variables,
        )


def _graph_of(adjacency: Any, given: Input) -> Graph:
    """The edges of either triangle. A sparse matrix is never made dense."""
    p = given.p
    if not sparse.issparse(adjacency):
        is_edge = as_square(adjacency, "adjacency", p, given.labels) != 0
        return Graph.of_dense(is_edge | is_edge.T)
    if adjacency.shape != (p, p):
        raise ValueError(f"adjacency must be {p} x {p}, one row and column for each variable, not {adjacency.shape}")
    entries = sparse.coo_array(adjacency, dtype=float, copy=True)
    entries.sum_duplicates()
    if (bad := np.unique(entries.col[np.isinf(entries.data)])).size:
        raise ValueError(f"adjacency has infinite values in {name_columns(bad, given.labels)}")
    if (bad := np.unique(entries.col[np.isnan(entries.data)])).size:
        raise ValueError(f"adjacency has missing values (NaN) in {name_columns(bad, given.labels)}")
    is_edge = (entries.data != 0) & (entries.row != entries.col)
    sources, targets = distinct_pairs(entries.row[is_edge], entries.col[is_edge], p)
    return Graph(p, sources, targets, np.ones(len(sources)))


def fit_graph(
    given: Input,
    adjacency: Any,
    tol: float = MLE_TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    sample: SampleCovariance | None = None,
) -> Estimate:
    """The maximum-likelihood fit of the graph that has an edge wherever either triangle of `adjacency` is not zero."""
    graph = _graph_of(adjacency, given)
    tol, max_iter = check_stopping(tol, max_iter)
    method = _KnownGraphMethod(graph=graph, penalize_diagonal=False, tol=tol, max_iter=max_iter)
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

    References
    ----------
    Dempster (1972). Covariance selection. Biometrics 28.

    Examples
    --------
    >>> import hdglasso as hg
    >>> cov = [[1, 0.5, 0.4], [0.5, 1, 0.5], [0.4, 0.5, 1]]
    >>> chain = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> print(hg.graph_mle(cov, chain).covariance()[0].round(6))
    [1.   0.5  0.25]
    """
    return fit_graph(check_input(None, cov, None), adjacency, tol, max_iter, n_threads)


GLASSO = Model(GlassoMethod, glasso_path)
