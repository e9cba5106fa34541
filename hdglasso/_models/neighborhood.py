"""Neighbourhood selection: a lasso of each variable on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_integer, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.listed_weights import Weights
from hdglasso._data.penalties import penalty_weights, with_rarity
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.stated import Stated
from hdglasso._data.tables import name_columns
from hdglasso._models.glasso import GaussianGraph
from hdglasso._models.model import Model
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.kinds import RegressionEstimate
from hdglasso._paths.method import Predictive, Run
from hdglasso._paths.path import GraphPath
from hdglasso._solvers.regression import RegressionSolver, strongest_candidates

MEINSHAUSEN = Citation(
    "Meinshausen and Bühlmann, 2006",
    "Meinshausen and Bühlmann (2006). High-dimensional graphs and variable selection with the lasso. Annals of "
    "Statistics 34.",
)


def describe_rule(rule: str) -> str:
    return f"an edge needing {'both' if rule == 'and' else 'one'} of its two coefficients"


@saved_as(
    "neighborhood",
    rule="text",
    tol="number",
    max_iter="integer",
    weights="matrix or listed weights or null",
    screen="value",
)
@dataclass(frozen=True, kw_only=True)
class NeighborhoodMethod(GaussianGraph, Predictive):
    name = "neighborhood"
    weight_name = "mean coefficient"
    resumes = True
    on_correlations = True
    square_root: ClassVar[bool] = False

    rule: str = "or"
    tol: float = TOL
    max_iter: int = MAX_ITER
    weights: Weights | None = None  # column = response
    screen: int | np.ndarray | None = None  # how many candidates to find in each sample, or each response's row of them

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        return f"a lasso of each variable on the others {cite(MEINSHAUSEN)}, {describe_rule(self.rule)}"

    def pair_weights(self, sample: SampleCovariance) -> Weights | None:
        return with_rarity(self.weights, sample.rarity)

    def candidates(self, sample: SampleCovariance) -> np.ndarray | None:
        """A row for each response, of the variables that its regression may use; None for all."""
        if isinstance(self.screen, int):
            return strongest_candidates(sample.correlation().screen, min(self.screen, sample.p - 1))
        return self.screen

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        correlation = sample.correlation()
        solver = RegressionSolver(
            correlation=correlation.screen,
            square_root=self.square_root,
            tol=self.tol,
            max_iter=self.max_iter,
            weights=self.pair_weights(sample),
            candidates=self.candidates(correlation),
            team=run.team,
            ends_at_exact_fit=self.square_root,
        )
        after = None if run.after is None else run.after.coefficients
        for lam, regressions in zip(lambdas.tolist(), solver.solve(lambdas, run.progress, after)):
            status = regressions.outcomes["status"]
            # How many responses were solved after an exact fit depends on the threads, so the error ignores them.
            is_after_exact_fit = np.logical_or.accumulate(status == _ext.Status.VANISHED)
            unbounded = np.flatnonzero((status == _ext.Status.DIVERGED) & ~is_after_exact_fit)
            if unbounded.size:
                raise NoSolutionError(
                    f"the regression of {name_columns(unbounded, sample.labels)} is unbounded, because the "
                    "correlations are not positive semidefinite; it needs a larger lambda"
                )
            yield self.make_estimate(
                regressions,
                coefficients=regressions.coefficients,
                rule=self.rule,
                lam=lam,
                residual=float(regressions.outcomes["residual"].max()),
                tol=self.tol,
                out_of_iterations=bool((status == _ext.Status.EXHAUSTED).any()),
                variable_info=correlation.variables,
            )

    def make_estimate(self, regressions: _ext.Regressions, **fields: Any) -> Estimate:
        return RegressionEstimate(**fields)

    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        rows = test.as_seen_by(path.input)  # type: ignore[arg-type]
        predictors = np.nan_to_num(rows)  # a gap is at the mean
        return [float(np.nansum((rows - predictors @ estimate.coef) ** 2)) / len(rows) for estimate in path]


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
    common_weight: float = 1.0,
    zeros: Any = None,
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
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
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
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer, stated=stated)
    rule = check_choice("rule", rule, RULES)
    tol, max_iter = check_stopping(tol, max_iter)
    if screen is not None:
        screen = check_integer("screen", screen)
    weights = penalty_weights(weights, zeros, given, common_weight=common_weight, symmetric=False)
    method = NeighborhoodMethod(rule=rule, tol=tol, max_iter=max_iter, weights=weights, screen=screen)
    return fit_path(given, method, grid, n_threads, progress, n_jobs=n_jobs)


NEIGHBORHOOD = Model(NeighborhoodMethod, neighborhood_path)
