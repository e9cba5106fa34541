"""The latent-variable graphical lasso: a sparse precision matrix, less one of low rank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import stored
from hdglasso._base.arguments import TOL, check_integer, check_number, check_stopping
from hdglasso._base.errors import option
from hdglasso._base.progress import Progress
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import name_columns
from hdglasso._data.units import require_workable
from hdglasso._models.glasso import gaussian_losses, require_finite_precisions, with_variances
from hdglasso._paths.deviance import gaussian_deviance
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.latent import LatentEstimate
from hdglasso._paths.method import Deviance, Likelihood, Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._solvers.latent import LatentSolution, LatentSolver
from hdglasso._solvers.rank import RankSearch

MAX_STEPS = 2000
WIDEST_RANGE = 1e10  # of the variances; beyond it, rounding decides which eigenvalues are factors
TOP_MARGIN = 1.01  # the top lambda comes from a fit, and so is not exact


@stored("latent")
@dataclass(frozen=True)
class LatentMethod(Likelihood, Predictive):
    name, weight_name = "latent", "partial correlation, given the factors"
    second_penalties = ("rank_penalty", "rank")

    rank_penalty: float | None = None
    rank: int | None = None
    tol: float = TOL
    max_iter: int = MAX_STEPS

    def with_penalty(self, name: str, value: Any) -> "LatentMethod":
        if name == "rank":
            return replace(self, rank_penalty=None, rank=check_integer(name, value, 0))
        return replace(self, rank_penalty=check_number(name, value, above=True), rank=None)

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        sample = with_variances(given, team, strict)
        require_finite_precisions(sample)
        require_workable(sample.variances, "the variance", sample.labels, power=4)
        least, most = sample.variances.argmin(), sample.variances.argmax()
        if strict and sample.variances[most] > WIDEST_RANGE * sample.variances[least]:
            raise ValueError(
                f"the variances of {name_columns([least, most], sample.labels)} differ over {WIDEST_RANGE:g} times, "
                "and one rank penalty cannot serve both; standardise the variables"
            )
        return sample

    def _solutions(
        self, solver: LatentSolver, sample: SampleCovariance, lambdas: list[float]
    ) -> Iterator[LatentSolution]:
        if (self.rank or 0) >= sample.p:
            raise ValueError(f"{option('rank')} must be below the number of variables, {sample.p}, not {self.rank}")
        search = RankSearch(solver, sample.variances, self.rank or 0)
        for lam in lambdas:
            solver.move_to(lam)
            yield (
                search.solve(lam, self.tol) if self.rank_penalty is None else solver.solve(self.rank_penalty, self.tol)
            )

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        """The largest covariance that the factors alone leave."""
        solver = LatentSolver(sample.stored(team), sample.rarity, self.max_iter, team)
        next(self._solutions(solver, sample, [4 * sample.variances.max()]))
        return TOP_MARGIN * SampleCovariance.from_matrix(solver.slack).largest_ratio(sample.rarity, team)

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        solver, progress.slows_down = LatentSolver(sample.stored(team), sample.rarity, self.max_iter, team), True
        for lam, fit in zip(lambdas.tolist(), self._solutions(solver, sample, lambdas.tolist())):
            common = lam, fit.residual, self.tol, fit.steps, sample.variables, fit.precision
            progress.advance()
            yield LatentEstimate(*common, fit.rank_penalty, fit.loadings, _out_of_iterations=fit.steps >= self.max_iter)

    def deviance(self, given: Input, sample: SampleCovariance) -> Deviance:
        return gaussian_deviance(given, sample)

    def n_unselected(self, estimate: Any, sample: Any) -> float:
        """The loadings, less their rotations."""
        return estimate.n_variables * estimate.rank - estimate.rank * (estimate.rank - 1) // 2

    def held_out_losses(self, path: GraphPath, test: Input) -> Sequence[float]:
        return list(gaussian_losses(path, path.problem.input, test))


def latent_method(rank_penalty: Any, rank: Any, tol: float, max_iter: int) -> LatentMethod:
    if (rank_penalty is None) == (rank is None):
        raise ValueError(f"pass either {option('rank')}, the number of factors, or {option('rank_penalty')}")
    method = LatentMethod(None, None, *check_stopping(tol, max_iter))
    return method.with_penalty(*(("rank", rank) if rank_penalty is None else ("rank_penalty", rank_penalty)))


def latent_glasso_path(
    data: Any = None,
    *,
    rank_penalty: float | None = None,
    rank: int | None = None,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    tol: float = TOL,
    max_iter: int = MAX_STEPS,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit a sparse graph together with hidden factors, such as the market or a batch.

    Minimises ``-log det(T - L) + tr(S (T - L)) + lambda * sum(abs(T)) + rank_penalty * tr(L)`` over semidefinite L,
    with the diagonal of T unpenalised.

    Parameters
    ----------
    data : table of shape (n, p), optional
        As in `glasso_path`.
    rank_penalty : float, optional
        On the scale of the eigenvalues of S. With a large one there are no factors, and T is the graphical lasso's.
    rank : int, optional
        The number of factors, in place of their penalty. Each lambda gets, to some 2%, the least penalty that allows
        no more. `select` can choose either.
    max_iter : int
        The most steps for one pair of penalties. Each solves a graphical lasso and an eigenproblem.
    cov, n_samples, standardize, missing, transform, layer
        The input, as in `glasso_path`.
    lambdas, n_lambdas, lambda_min_ratio, tol, n_threads, progress
        As in `glasso_path`.

    Returns
    -------
    GraphPath
        Of `LatentEstimate`.

    Raises
    ------
    NoSolutionError, MemoryLimitError
        As in `glasso_path`.

    References
    ----------
    Chandrasekaran, Parrilo and Willsky (2012). Latent variable graphical model selection via convex optimization.
    Annals of Statistics 40.

    Examples
    --------
    >>> import numpy as np
    >>> import hdglasso as hg
    >>> market = np.random.default_rng(1).normal(size=(2000, 1))
    >>> fit = hg.latent_glasso_path(hg.simulate(2000, 20, "band", seed=0).data + market, rank=1, lambdas=0.14)[0]
    >>> fit.loadings.shape, sorted(fit.neighbors(5)[:2])
    ((20, 1), [4, 6])
    """
    grid, method = check_grid(lambdas, n_lambdas, lambda_min_ratio), latent_method(rank_penalty, rank, tol, max_iter)
    given = check_input(data, cov, n_samples, Preparation(standardize, missing, transform), n_threads, layer)
    return fit_path(given, method, grid, n_threads, progress)
