"""Neighbourhood selection: a lasso of each variable on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import stored
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_integer, check_stopping
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.progress import Progress
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.penalties import penalty_weights, with_rarity
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import name_columns
from hdglasso._paths.estimate import Estimate, RegressionEstimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.method import Gaussian, Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._solvers.regression import RegressionSolver, strongest_candidates


@stored("neighborhood")
@dataclass(frozen=True)
class NeighborhoodMethod(Gaussian, Predictive):
    name, weight_name, on_correlations = "neighborhood", "mean coefficient", True
    square_root: ClassVar[bool] = False

    rule: str = "or"
    tol: float = TOL
    max_iter: int = MAX_ITER
    weights: np.ndarray | None = None  # column = response
    screen: int | np.ndarray | None = None  # how many candidates to find in each sample, or each response's row of them

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        return given.sample(team, strict=strict, weights=self.weights)

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        return with_rarity(self.weights, sample.rarity)

    def candidates(self, sample: SampleCovariance) -> np.ndarray | None:
        if isinstance(self.screen, int):
            return strongest_candidates(sample.correlation(), min(self.screen, sample.p - 1))
        return self.screen

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        correlation, weights = sample.correlation(), self.pair_weights(sample)
        settings = (
            self.square_root,
            self.tol,
            self.max_iter,
            None if weights is None else np.ascontiguousarray(weights.T),
        )
        solver = RegressionSolver(correlation, *settings, self.candidates(correlation), team)
        for lam, step in zip(lambdas.tolist(), solver.solve(lambdas, progress)):
            status, residual = step.outcomes["status"], float(step.outcomes["residual"].max())
            if (unbounded := np.flatnonzero(status == _ext.Status.DIVERGED)).size:
                raise NoSolutionError(
                    f"the regression of {name_columns(unbounded, sample.labels)} is unbounded, because the "
                    "correlations are not positive semidefinite; it needs a larger lambda"
                )
            fields = lam, residual, self.tol, 0, correlation.variables, step.coefficients, self.rule
            yield self._estimate(step, *fields, _out_of_iterations=bool((status == _ext.Status.EXHAUSTED).any()))

    def _estimate(self, step: _ext.Regressions, *fields: Any, **more: Any) -> Estimate:
        return RegressionEstimate(*fields, **more)

    def held_out_losses(self, path: GraphPath, test: Input) -> Sequence[float]:
        rows = test.as_seen_by(path.problem.input)
        return [float(np.nansum((rows - np.nan_to_num(rows) @ estimate.coef) ** 2)) / len(rows) for estimate in path]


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
    layer: str | None = None,
    tol: float = TOL,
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

    References
    ----------
    Meinshausen and Bühlmann (2006). High-dimensional graphs and variable selection with the lasso. Annals of
    Statistics 34.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> sorted(hg.neighborhood_path(data, lambdas=0.2)[0].neighbors(2))
    [1, 3]
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer)
    settings = check_choice("rule", rule, RULES), *check_stopping(tol, max_iter)
    count = None if screen is None else check_integer("screen", screen)
    method = NeighborhoodMethod(*settings, penalty_weights(weights, zeros, given, symmetric=False), count)
    return fit_path(given, method, grid, n_threads, progress)
