"""Graphs of binary data, by an l1-penalised logistic regression of each variable on the others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.opened import take_table
from hdglasso._data.rows import Rows
from hdglasso._data.stated import Stated, check_rows_of_subjects, with_design
from hdglasso._models.ising.estimate import IsingEstimate, combined
from hdglasso._models.ising.levels import as_binary
from hdglasso._models.ising.regression import Regressions
from hdglasso._models.ising.sample import BinarySample, binary_sample
from hdglasso._models.ising.search import search_ising_graph
from hdglasso._models.ising.solver import LogisticSolution, solve_logistic, top_lambdas
from hdglasso._models.model import Model
from hdglasso._models.neighborhood import describe_rule
from hdglasso._models.nodewise.terms import ROUNDING, Terms, check_variation, is_worth_threads
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.method import Deviance, NodewiseLikelihood, Predictive, Run, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

RAVIKUMAR = Citation(
    "Ravikumar et al., 2010",
    "Ravikumar, Wainwright and Lafferty (2010). High-dimensional Ising model selection using l1-regularized logistic "
    "regression. Annals of Statistics 38.",
)
VAN_BORKULO = Citation(
    "van Borkulo et al., 2014",
    "van Borkulo et al. (2014). A new method for constructing networks from binary data. Scientific Reports 4.",
)
# glmnet's default grid, and its rules for stopping early.
GLMNET_N_LAMBDAS = 100
GLMNET_MIN_RATIO = 1e-4
GLMNET_MIN_RATIO_IF_WIDE = 0.01
GLMNET_FEWEST_LAMBDAS = 5
GLMNET_MOST_EXPLAINED = 0.999  # of the null deviance
GLMNET_LEAST_GAIN = 1e-5
LEAST_TOP_LAMBDA = 1e-6  # for a variable that correlates with no other


@saved_as("ising", rule="text", tol="number", max_iter="integer")
@dataclass(frozen=True, kw_only=True)
class IsingMethod(Tested, NodewiseLikelihood, Predictive):
    name = "ising"
    weight_name = "mean coefficient"
    resumes = True
    binary = True
    has_dimensions = True
    is_biased_by_centring = True
    default_gamma = 0.25
    ebic_citation = VAN_BORKULO

    rule: str
    tol: float
    max_iter: int

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        return f"a logistic lasso of each variable on the others {cite(RAVIKUMAR)}, {describe_rule(self.rule)}"

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> BinarySample:
        return binary_sample(given.require_rows(), strict=strict)

    def is_small_work(self, given: Input, n_lambdas: int = 1) -> bool | None:
        return False if is_worth_threads(given) else None

    def _top_lambdas(self, sample: BinarySample, team: _ext.Team) -> np.ndarray:
        return top_lambdas(sample.scale, sample.dense(team), self.tol, self.max_iter, team)

    def top_lambda(self, sample: BinarySample, team: _ext.Team) -> float:
        return float(self._top_lambdas(sample, team).max())

    def solve(self, sample: BinarySample, lambdas: np.ndarray, run: Run) -> Iterator[IsingEstimate]:
        """`lambdas` may have a column for each variable."""
        lambdas = lambdas.reshape(len(lambdas), -1) * np.ones(sample.p)
        after = None
        if (last := run.after) is not None:
            after = LogisticSolution(
                last.coefficients, last.covariate_coef, last.intercepts, last.log_likelihoods, last.residual, False
            )
        solutions = solve_logistic(sample.scale, lambdas, self.tol, self.max_iter, run.team, run.progress, after)
        for penalties, median, solution in zip(lambdas, np.median(lambdas, axis=1).tolist(), solutions):
            yield IsingEstimate(
                coefficients=solution.coefficients,
                covariate_coef=solution.covariate_coef,
                intercepts=solution.intercepts,
                log_likelihoods=solution.log_likelihoods,
                node_lambdas=penalties,
                prevalences=sample.prevalences,
                rule=self.rule,
                lam=median,
                residual=solution.residual,
                tol=self.tol,
                out_of_iterations=solution.out_of_iterations,
                variable_info=sample.variables,
            )

    def describe_tests(self, cite: Bibliography) -> str:
        return "stepwise likelihood-ratio tests in a logistic regression of each variable on its neighbours"

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        problem.input.require_rows()
        sample = problem.sample
        assert isinstance(sample, BinarySample)
        with working_team(problem.n_threads, sample.p, small=self.is_small_work(problem.input)) as team:
            found = search_ising_graph(sample.outcomes, sample.terms, fdr, team)
            fit = Regressions(sample.outcomes, sample.terms, team).on_neighbors(found.statistics)
        estimate = IsingEstimate(
            coefficients=fit.coefficients,
            covariate_coef=fit.covariate_coef,
            intercepts=fit.intercepts,
            log_likelihoods=fit.log_likelihoods,
            node_lambdas=np.zeros(sample.p),
            prevalences=sample.prevalences,
            rule=self.rule,
            lam=0.0,
            residual=fit.residual + ROUNDING,
            tol=self.tol,
            statistics=found.statistics,
            variable_info=sample.variables,
        )
        separated = [estimate.labels[j] for j in fit.separated.tolist()]
        return estimate, {"separated": separated, "effective_n": found.effective_n}

    def held_out_losses(self, path: Any, test: Rows) -> Sequence[float]:
        """Within subjects, each held-out one gets the intercepts that fit them best."""
        trained = path.sample.terms
        known = path.sample.scale.varying  # the others were constant in training
        terms = Terms(test.design, test.n_samples, is_within=trained.design.is_within)
        outcomes = terms.arranged(test.rows)

        def loss(fit: IsingEstimate, team: _ext.Team) -> float:
            eta = outcomes @ fit.coef
            if fit.covariate_coef is not None:
                eta += (terms.design.covariates - trained.means(trained.design.covariates)) @ fit.covariate_coef.T
            if trained.design.is_within:
                eta = terms.with_best_intercepts(eta, outcomes, team)
            else:
                eta += fit.intercepts
            margins = (2 * outcomes - 1) * eta
            return float(terms.means(np.logaddexp(0, -margins[:, known])).sum())

        with working_team(1, test.p) as team:
            return [loss(fit, team) for fit in path]

    def deviance(self, given: Input, sample: BinarySample) -> Deviance:
        return lambda estimates: -2 * np.array([fit.log_likelihoods for fit in estimates])  # type: ignore[attr-defined]

    def n_parameters(self, estimate: IsingEstimate) -> np.ndarray:
        _, _, indptr = estimate.coefficients
        return indptr[1:] - indptr[:-1]

    def log_candidates(self, p: int) -> float:
        return math.log(max(p - 1, 1))

    def combine(self, estimates: Sequence[Any], index: np.ndarray) -> tuple[Estimate, np.ndarray]:
        estimate = combined(estimates, index)
        return estimate, estimate.node_lambdas

    def on_own_grids(self, sample: Any, team: _ext.Team, progress: bool | None) -> tuple[list[Any], np.ndarray]:
        """glmnet's default grid, and where glmnet would have stopped before reaching."""
        min_ratio = GLMNET_MIN_RATIO_IF_WIDE if sample.n_samples < sample.p - 1 else GLMNET_MIN_RATIO
        ratios = min_ratio ** np.linspace(0, 1, GLMNET_N_LAMBDAS)
        lambdas = np.outer(ratios, np.maximum(self._top_lambdas(sample, team), LEAST_TOP_LAMBDA))
        with Progress(len(ratios), self.name, progress) as bar:
            team.watcher = bar.within_step
            estimates = list(self.solve(sample, lambdas, Run(team, bar)))
        likelihoods = np.array([estimate.log_likelihoods for estimate in estimates])
        explained = 1 - likelihoods / likelihoods[0]
        gains = np.diff(explained, axis=0, prepend=0)
        stops = (explained > GLMNET_MOST_EXPLAINED) | (gains < GLMNET_LEAST_GAIN)
        stops[: GLMNET_FEWEST_LAMBDAS - 1] = False
        is_past_a_stop = stops.cumsum(axis=0) > stops
        return estimates, is_past_a_stop


def ising_path(
    data: Any,
    *,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str = "and",
    missing: str = "error",
    layer: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    reverse: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit an Ising graph by parallel l1-penalised logistic regressions.

    Each regression minimises glmnet's binomial objective: the mean logistic loss plus lambda times the
    sum of ``abs(coef) * std``, with a free intercept. Other arguments are as in `glasso_path`.

    By default `select` chooses the graph by tests, and fits it with no penalty. Its "ebic" is IsingFit's choice.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        Two values in each column: 0/1, -1/+1, booleans, text or categories. The larger number counts as 1, as
        does the later level of an ordered categorical, or else the word that means yes. ``variables()`` shows which.
    lambdas : float or sequence of float, optional
        They must be positive. That keeps every coefficient finite, even under perfect separation.
    rule : {"and", "or"}
        Whether an edge needs both of its coefficients, or one. The tests of "fdr" weigh both ends together.
    missing : {"error", "complete"}
        Refuse missing values, or use the complete rows.
    covariates : str, list of str, or table with n rows, optional
        They enter every regression without a penalty. Text and categories get a term for each level.
    subjects : str or array of shape (n,), optional
        Whose each row is. Folds, resamples and permutations then keep to subjects.
    variation : {"within", "pooled"}
        With `subjects`, each has their own intercepts; or all share them, and the tests allow for the clustering.
    sample_weight : str or array of shape (n,), optional
        Each row's weight in the likelihood. Their scale plays no part: the sample size is Kish's.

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
    rule = check_choice("rule", rule, RULES)
    tol, max_iter = check_stopping(tol, max_iter)
    missing = check_choice("missing", missing, ("error", "complete"))
    stated = Stated(covariates, subjects, variation, sample_weight, reverse=reverse)
    check_variation(variation)
    data, stated = stated.split_from(data)
    given = with_design(as_binary(take_table(data, "data", layer), missing), stated)
    check_rows_of_subjects(given)
    return fit_path(given, IsingMethod(rule=rule, tol=tol, max_iter=max_iter), grid, n_threads, progress)


ISING = Model(IsingMethod, ising_path)
