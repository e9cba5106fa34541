"""The latent-variable graphical lasso: a sparse precision matrix, less one of low rank."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import TOL, check_integer, check_number, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.compressed import compress, to_dense
from hdglasso._base.errors import option
from hdglasso._base.options import Option
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.stated import Stated
from hdglasso._data.tables import name_columns
from hdglasso._data.units import require_workable
from hdglasso._models.free_diagonal import require_finite_precisions, with_variances
from hdglasso._models.latent.estimate import LatentEstimate
from hdglasso._models.latent.loadings import n_free_loadings
from hdglasso._models.latent.rank import allowed_rank, largest_remaining_covariance, solve_latent
from hdglasso._models.latent.solver import LatentSolution
from hdglasso._models.latent.tested import fit_by_tests
from hdglasso._models.model import Model
from hdglasso._paths.deviance import describe_scoring, gaussian_deviance, gaussian_losses, gaussian_scoring
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.method import Deviance, Likelihood, Predictive, Run, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

MAX_STEPS = 2000
WIDEST_RANGE = 1e10  # of the variances; beyond it, rounding decides which eigenvalues are factors
TOP_MARGIN = 1.01  # the top lambda comes from a fit, and so is not exact
CHANDRASEKARAN = Citation(
    "Chandrasekaran et al., 2012",
    "Chandrasekaran, Parrilo and Willsky (2012). Latent variable graphical model selection via convex optimization. "
    "Annals of Statistics 40.",
)


@saved_as("latent", rank_penalty="number or null", rank="integer or null", tol="number", max_iter="integer")
@dataclass(frozen=True, kw_only=True)
class LatentMethod(Tested, Likelihood, Predictive):
    """Exactly one of `rank_penalty` and `rank` is set."""

    name = "latent"
    weight_name = "partial correlation, given the factors"
    resumes = True
    second_penalties = ("rank_penalty", "rank")
    tables: ClassVar[dict[str, str]] = {"factors": "Each variable's covariance with each factor"}

    rank_penalty: float | None = None
    rank: int | None = None
    tol: float = TOL
    max_iter: int = MAX_STEPS

    def describe(self, given: Input, estimate: LatentEstimate, cite: Bibliography) -> str:
        return (
            f"the latent-variable graphical lasso {cite(CHANDRASEKARAN)}, with a rank of {estimate.rank} at a rank "
            f"penalty of {estimate.rank_penalty:.3g}"
        )

    def with_penalty(self, name: str, value: Any) -> "LatentMethod":
        if name == "rank":
            return replace(self, rank_penalty=None, rank=check_integer(name, value, 0))
        return replace(self, rank_penalty=check_number(name, value, above=True), rank=None)

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        sample = with_variances(given, team, strict)
        require_finite_precisions(sample)
        variances = sample.variances
        require_workable(variances, "the variance", sample.labels, power=4)
        if strict and variances.max() > WIDEST_RANGE * variances.min():
            columns = name_columns([variances.argmin(), variances.argmax()], sample.labels)
            raise ValueError(
                f"the variances of {columns} differ over {WIDEST_RANGE:g} times, "
                "and one rank penalty cannot serve both; standardise the variables"
            )
        return sample

    def _settings(self, team: _ext.Team) -> dict[str, Any]:
        """The solver's keywords."""
        return {
            "rank_penalty": self.rank_penalty,
            "rank": self.rank,
            "tol": self.tol,
            "max_iter": self.max_iter,
            "team": team,
        }

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        settings = self._settings(team)
        return TOP_MARGIN * largest_remaining_covariance(sample.dense(team), sample.finite_rarity, **settings)

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        after = None
        if (last := run.after) is not None:
            solution = LatentSolution(precision=last.matrix, loadings=last.raw_loadings, rank_penalty=last.rank_penalty)
            after = last.lam, solution
        settings = self._settings(run.team)
        solutions = solve_latent(sample.dense(run.team), sample.finite_rarity, lambdas, after=after, **settings)
        run.progress.slows_down = True
        for lam, solution in zip(lambdas.tolist(), solutions):
            run.progress.advance()
            yield LatentEstimate(
                matrix=solution.precision,
                raw_loadings=solution.loadings,
                rank_penalty=solution.rank_penalty,
                lam=lam,
                residual=solution.residual,
                tol=self.tol,
                n_iter=solution.steps,
                out_of_iterations=solution.steps >= self.max_iter,
                variable_info=sample.variables,
            )

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        sample = problem.sample
        with working_team(problem.n_threads, sample.p) as team:
            most_factors = self.rank
            if most_factors is None:
                assert self.rank_penalty is not None
                most_factors = allowed_rank(sample.dense(team), self.rank_penalty, self.max_iter, team)
            fit = fit_by_tests(problem.input, sample, most_factors, fdr, team, self.tol, self.max_iter)
        solution = fit.solution
        spreads = np.sqrt(sample.variances)
        estimate = LatentEstimate(
            matrix=compress(to_dense(solution.precision) / np.outer(spreads, spreads)),
            raw_loadings=solution.loadings / spreads[:, None],
            rank_penalty=solution.rank_penalty,
            statistics=fit.statistics,
            lam=0.0,
            residual=solution.residual,
            tol=self.tol,
            n_iter=solution.steps,
            out_of_iterations=solution.steps >= self.max_iter,
            variable_info=sample.variables,
        )
        return estimate, {"effective_n": fit.effective_n}

    def describe_tests(self, cite: Bibliography) -> str:
        most = (
            f"at most {self.rank}"
            if self.rank is not None
            else f"at most what a penalty of {self.rank_penalty:g} allows"
        )
        return (
            f"stepwise tests of the edges of a Gaussian graph with hidden factors {cite(CHANDRASEKARAN)}, whose number "
            f"was chosen by BIC with a prior on the graph and was {most}"
        )

    def deviance(self, given: Input, sample: SampleCovariance) -> Deviance:
        return gaussian_deviance(given, sample)

    def describe_deviance(self, given: Input, sample: SampleCovariance) -> list[str]:
        return describe_scoring(sample, gaussian_scoring(given, sample))

    def fitted_matrices(self, sample: SampleCovariance) -> dict[Hashable, SampleCovariance]:
        return {None: sample}

    def n_unselected(self, estimate: LatentEstimate, sample: Any) -> float:
        return n_free_loadings(estimate.n_variables, estimate.rank)

    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        return list(gaussian_losses(path, path.input, test))


def _checked_method(rank_penalty: Any, rank: Any, tol: float, max_iter: int) -> LatentMethod:
    if (rank_penalty is None) == (rank is None):
        raise ValueError(f"pass either {option('rank')}, the number of factors, or {option('rank_penalty')}")
    tol, max_iter = check_stopping(tol, max_iter)
    method = LatentMethod(tol=tol, max_iter=max_iter)
    if rank is None:
        return method.with_penalty("rank_penalty", rank_penalty)
    return method.with_penalty("rank", rank)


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
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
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
        no more. `select` can choose either. By default it tests the edges, and takes `rank`, or the rank that
        `rank_penalty` allows without edges, as the most factors that it may use.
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
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    method = _checked_method(rank_penalty, rank, tol, max_iter)
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(
        data, cov, n_samples, Preparation(standardize, missing, transform), n_threads, layer, stated=stated
    )
    return fit_path(given, method, grid, n_threads, progress)


LATENT = Model(
    LatentMethod,
    latent_glasso_path,
    options=(
        Option("rank", "the number of factors", partial(check_integer, least=0), metavar="N"),
        Option("rank_penalty", "in place of --rank", partial(check_number, above=True), metavar="X"),
    ),
)
