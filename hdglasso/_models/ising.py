"""Graphs of binary data, by an l1-penalised logistic regression of each variable on the others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.archive import stored
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_stopping
from hdglasso._base.compressed import compress, embed, expand
from hdglasso._base.progress import Progress
from hdglasso._data.binary import as_binary
from hdglasso._data.centering import centered_rows, reject_constant_columns
from hdglasso._data.containers import unwrapped
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate, RegressionEstimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.method import Deviance, NodewiseLikelihood, Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._solvers.regression import solve_in_chunks

LOGISTIC_RESPONSES_PER_CALL = 32


@stored("ising estimate")
@dataclass(frozen=True, eq=False, repr=False)
class IsingEstimate(RegressionEstimate):
    """An `Estimate` whose ``coef`` are log odds ratios on the 0/1 scale.

    Attributes
    ----------
    intercepts : ndarray
        Each regression's intercept, which IsingFit calls its threshold.
    log_likelihoods : ndarray
        Each regression's log-likelihood, summed over the samples.
    node_lambdas : ndarray
        Each regression's penalty. They differ after selection node by node; ``lam`` is then their median.
    """

    intercepts: np.ndarray
    log_likelihoods: np.ndarray
    node_lambdas: np.ndarray

    def spin_parameters(self) -> tuple[np.ndarray, sparse.csc_array]:
        """The fields h and couplings J of ``P(z) ~ exp(h @ z + z @ J @ z / 2)``, for z in {-1, +1}."""
        return self.intercepts / 2 + self.weights.sum(axis=0) / 4, self.weights / 4


class BinarySample(SampleCovariance):
    """Also holds the data themselves, as zeros and ones."""

    def __init__(self, given: Input) -> None:
        self.outcomes, self.shares = given.rows, given.rows.mean(axis=0)
        variables = given.preparation.variables(given.labels, np.zeros(given.p), np.ones(given.p))  # coef is for 0/1
        rows = centered_rows(given.rows, True)
        super().__init__(np.ones(given.p), rows=rows, n_samples=given.n_samples, variables=variables)

    def top_lambdas(self, team: _ext.Team) -> np.ndarray:
        """For each variable, the smallest lambda that leaves its regression empty."""
        sizes = np.abs(self.stored(team))
        np.fill_diagonal(sizes, 0)
        return sizes.max(axis=0) * np.sqrt(self.shares * (1 - self.shares))


@stored("ising")
@dataclass(frozen=True)
class IsingMethod(NodewiseLikelihood, Predictive):
    name, weight_name, binary, default_gamma = "ising", "mean coefficient", True, 0.25

    rule: str
    tol: float
    max_iter: int

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> BinarySample:
        if strict:
            reject_constant_columns(given.rows, given.labels)
        return BinarySample(given)

    def top_lambda(self, sample: Any, team: _ext.Team) -> float:
        return float(sample.top_lambdas(team).max())

    def solve(self, sample: BinarySample, lambdas: np.ndarray, team: _ext.Team, progress: Progress) -> Iterator[Any]:
        """`lambdas` may have a column for each variable."""
        assert sample.rows is not None
        lambdas = lambdas.reshape(len(lambdas), -1) * np.ones(sample.p)
        n, varying = len(sample.outcomes), np.flatnonzero(sample.shares % 1)  # a resample may leave some constant
        share, x = sample.shares[varying], sample.rows[varying] * np.sqrt(n)
        data = x, x.astype(np.float32), np.array(2 * sample.outcomes.T[varying] - 1, np.int8, order="C")

        def solve_some(responses: np.ndarray) -> list[_ext.Regressions]:
            penalties = np.ascontiguousarray(lambdas[:, varying[responses]])
            return _ext.logistic_paths(*data, responses, penalties, self.tol, self.max_iter, team)

        nothing = [_ext.Regressions(compress(sparse.csc_array((0, 0))), np.empty(0, _ext.OUTCOME))] * len(lambdas)
        steps = (
            solve_in_chunks(solve_some, len(x), len(lambdas), progress, LOGISTIC_RESPONSES_PER_CALL)
            if len(x)
            else nothing
        )
        for penalties, (scaled, outcomes) in zip(lambdas, steps):
            coef = expand(scaled)
            coef.data /= np.sqrt(share * (1 - share))[coef.indices]
            intercepts, likelihoods = np.full(sample.p, np.nan), np.zeros(sample.p)
            intercepts[varying], likelihoods[varying] = outcomes["intercept"] - share @ coef, -n * outcomes["loss"]
            residual, matrix = float(outcomes["residual"].max(initial=0)) + 1e-14, embed(coef, varying, sample.p)
            common = float(np.median(penalties)), residual, self.tol, 0, sample.variables, compress(matrix), self.rule
            exhausted = bool((outcomes["status"] == _ext.Status.EXHAUSTED).any())
            yield IsingEstimate(*common, intercepts, likelihoods, penalties, _out_of_iterations=exhausted)

    def held_out_losses(self, path: Any, test: Input) -> Sequence[float]:
        def loss(fit: IsingEstimate) -> float:
            known = ~np.isnan(fit.intercepts)  # the others were constant in training
            margins = ((2 * test.rows - 1) * (test.rows @ fit.coef + fit.intercepts))[:, known]
            return float(np.logaddexp(0, -margins).sum()) / len(test.rows)

        return list(map(loss, path))

    def deviance(self, given: Input, sample: BinarySample) -> Deviance:
        return lambda estimates: -2 * np.array([fit.log_likelihoods for fit in estimates])  # type: ignore[attr-defined]

    def n_parameters(self, estimate: IsingEstimate) -> np.ndarray:
        return np.diff(estimate._matrix[2])

    def log_candidates(self, p: int) -> float:
        return math.log(max(p - 1, 1))

    def combine(self, estimates: Sequence[Any], index: np.ndarray) -> tuple[Estimate, np.ndarray]:
        used, names = np.unique(index), ("intercepts", "log_likelihoods", "node_lambdas")
        chosen = {name: np.array([getattr(estimates[i], name)[j] for j, i in enumerate(index)]) for name in names}
        coef = sum(estimates[i]._own() @ sparse.diags_array((index == i).astype(float)) for i in used)
        worst, lambdas = max((estimates[i] for i in used), key=lambda fit: fit.residual), chosen["node_lambdas"]
        return replace(worst, lam=float(np.median(lambdas)), _matrix=compress(coef), **chosen), lambdas

    def on_own_grids(self, sample: Any, team: _ext.Team, progress: bool | None) -> tuple[list[Any], np.ndarray]:
        """glmnet's default grid, and where glmnet would have stopped before reaching."""
        ratios = (0.01 if sample.n_samples < sample.p - 1 else 1e-4) ** np.linspace(0, 1, 100)
        with Progress(len(ratios), self.name, progress) as bar:
            team.watcher = bar.within_step
            estimates = list(
                self.solve(sample, np.outer(ratios, np.maximum(sample.top_lambdas(team), 1e-6)), team, bar)
            )
        likelihoods = np.array([estimate.log_likelihoods for estimate in estimates])
        explained = 1 - likelihoods / likelihoods[0]
        stops = (explained > 0.999) | (np.diff(explained, axis=0, prepend=0) < 1e-5)
        stops[:4] = False
        return estimates, stops.cumsum(axis=0) > stops


def ising_path(
    data: Any,
    *,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str = "and",
    missing: str = "error",
    layer: str | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit an Ising graph by parallel l1-penalised logistic regressions.

    Each regression minimises glmnet's binomial objective: the mean logistic loss plus lambda times the
    sum of ``abs(coef) * std``, with a free intercept. Other arguments are as in `glasso_path`.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        Two values in each column: 0/1, -1/+1, booleans, text or categories. The larger number counts as 1, as
        does the later level of an ordered categorical, or else the word that means yes. ``variables()`` shows which.
    lambdas : float or sequence of float, optional
        They must be positive. That keeps every coefficient finite, even under perfect separation.
    rule : {"and", "or"}
        Whether an edge needs both of its coefficients, or one.
    missing : {"error", "complete"}
        Refuse missing values, or use the complete rows.

    Returns
    -------
    GraphPath
        Of `IsingEstimate`, which adds ``intercepts`` and ``spin_parameters()``.

    References
    ----------
    Ravikumar, Wainwright and Lafferty (2010). High-dimensional Ising model selection using l1-regularized logistic
    regression. Annals of Statistics 38.

    van Borkulo et al. (2014). A new method for constructing networks from binary data. Scientific Reports 4.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.select(hg.ising_path(data > 0), "ebic").best.neighbors(0)[0]
    1
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    if grid.lambdas is not None and not grid.lambdas.all():
        raise ValueError("lambdas must be positive: without a penalty, perfect separation has no finite fit")
    method = IsingMethod(check_choice("rule", rule, RULES), *check_stopping(tol, max_iter))
    given = as_binary(unwrapped(data, layer), check_choice("missing", missing, ("error", "complete")))
    return fit_path(given, method, grid, n_threads, progress)
