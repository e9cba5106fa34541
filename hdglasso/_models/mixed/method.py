"""Mixed graphical models, by a lasso of each variable on the others in its own family."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.compressed import column_of_entries, compress_dense
from hdglasso._base.resources import serial_blas, working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.opened import take_table
from hdglasso._data.rows import Rows
from hdglasso._data.stated import Stated, check_rows_of_subjects, with_design
from hdglasso._graph.graph import Graph
from hdglasso._models.ising.search import search_ising_graph
from hdglasso._models.mixed.design_matrix import Coefficients
from hdglasso._models.mixed.estimate import MixedEstimate, combined
from hdglasso._models.mixed.kinds import as_mixed
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.mixed.neighbors import NeighborFits
from hdglasso._models.mixed.prediction import predict
from hdglasso._models.mixed.sample import MixedSample, mixed_sample
from hdglasso._models.mixed.search import search_mixed_graph
from hdglasso._models.model import Model
from hdglasso._models.neighborhood import describe_rule
from hdglasso._models.nodewise.terms import ROUNDING, Terms, check_variation, is_worth_threads
from hdglasso._models.stepwise import search_graph
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.method import Deviance, NodewiseLikelihood, Predictive, Run, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

HASLBECK = Citation(
    "Haslbeck and Waldorp, 2020",
    "Haslbeck and Waldorp (2020). mgm: estimating time-varying mixed graphical models in high-dimensional data. "
    "Journal of Statistical Software 93.",
)
REGRESSIONS = "linear, logistic, multinomial or Poisson"


def _dense_slopes(coefficients: Any, step: int, shape: tuple[int, int]) -> np.ndarray:
    """The kernel's slopes at one of its lambdas, with a row for each term."""
    values, columns, indptr = coefficients
    starts = indptr[step * shape[0] : (step + 1) * shape[0] + 1]
    own = slice(starts[0], starts[-1])
    slopes = np.zeros(shape)
    slopes[column_of_entries(starts), columns[own]] = values[own]
    return slopes


def _passing_edges(given: Input, sample: MixedSample, fdr: float, team: _ext.Team) -> tuple[Graph, float | None]:
    """With the effective sample size. A table of one kind gets that kind's own tests."""
    matrix = sample.design_matrix
    found: Any
    if (matrix.layout.families == _ext.Family.GAUSSIAN).all():
        found = search_graph(given, given.sample(team, strict=False), fdr, team, weights=None)
    elif (matrix.layout.families == _ext.Family.BINOMIAL).all():
        found = search_ising_graph(sample.outcomes, matrix.terms, fdr, team)
    else:
        found = search_mixed_graph(sample, fdr, team)
    return found.statistics, found.effective_n


@saved_as("mixed", rule="text", tol="number", max_iter="integer")
@dataclass(frozen=True, kw_only=True)
class MixedMethod(Tested, NodewiseLikelihood, Predictive):
    name = "mixed"
    weight_name = "mean coefficient"
    tables: ClassVar[dict[str, str]] = {"coefficients": "The coefficients of the edges"}
    mixed = True
    has_dimensions = True
    is_biased_by_centring = True
    default_gamma = 0.25
    ebic_citation = HASLBECK

    rule: str
    tol: float
    max_iter: int

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        return f"a {REGRESSIONS} lasso of each variable on the others {cite(HASLBECK)}, {describe_rule(self.rule)}"

    def describe_tests(self, cite: Bibliography) -> str:
        return f"stepwise tests in a {REGRESSIONS} regression of each variable on its neighbours"

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> MixedSample:
        return mixed_sample(given.require_rows(), strict=strict)

    def is_small_work(self, given: Input, n_lambdas: int = 1) -> bool | None:
        return False if is_worth_threads(given) else None

    def top_lambda(self, sample: MixedSample, team: _ext.Team) -> float:
        matrix = sample.design_matrix
        owners = matrix.layout.owners
        with serial_blas:
            gradients = ((matrix.y - sample.null_means) * matrix.terms.weights) @ matrix.x[: len(owners)].T
        return float((np.abs(gradients) / matrix.penalty_factors[owners]).max(initial=0)) / matrix.terms.n

    def _estimate(self, sample: MixedSample, coefficients: Coefficients, lam: float, **fields: Any) -> MixedEstimate:
        return MixedEstimate(
            slopes=compress_dense(coefficients.slopes),
            intercepts=coefficients.intercepts,
            covariate_coef=coefficients.covariate_coef,
            frequencies=sample.design_matrix.frequencies,
            node_lambdas=np.full(sample.p, lam),
            rule=self.rule,
            lam=lam,
            tol=self.tol,
            variable_info=sample.variables,
            **fields,
        )

    def solve(self, sample: MixedSample, lambdas: np.ndarray, run: Run) -> Iterator[MixedEstimate]:
        matrix = sample.design_matrix
        shape = len(matrix.y), len(matrix.x)
        run.progress.step = len(lambdas)
        # A variable that does not vary has a row of no predictors, so its fit is over at once.
        factors = np.where(np.isin(np.arange(sample.p), matrix.varying)[:, None], matrix.penalty_factors, -1)
        regressions, intercepts = _ext.mixed_paths(
            columns=matrix.for_kernel(),
            responses=matrix.layout.responses,
            factors=np.ascontiguousarray(matrix.with_covariates(factors, 0)),
            lambdas=np.ascontiguousarray(lambdas),
            tol=self.tol,
            max_rounds=self.max_iter,
            team=run.team,
        )
        run.progress.advance(len(lambdas))
        for step, (lam, outcomes) in enumerate(zip(lambdas.tolist(), regressions.outcomes)):
            yield self._estimate(
                sample,
                matrix.from_kernel(_dense_slopes(regressions.coefficients, step, shape), intercepts[step]),
                lam,
                log_likelihoods=sample.log_likelihoods(outcomes["loss"], matrix.terms.worth),
                residual=float(outcomes["residual"].max()) + ROUNDING,
                out_of_iterations=bool((outcomes["status"] == _ext.Status.EXHAUSTED).any()),
            )

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        given = problem.input.require_rows()
        sample = problem.sample
        assert isinstance(sample, MixedSample)
        with working_team(problem.n_threads, sample.p, small=self.is_small_work(given)) as team:
            statistics, effective_n = _passing_edges(given, sample, fdr, team)
            is_edge = np.zeros((sample.p, sample.p), bool)
            is_edge[statistics.sources, statistics.targets] = True
            fit = NeighborFits(sample.design_matrix, team).final(is_edge | is_edge.T, self.tol)
        likelihoods = sample.log_likelihoods(fit.mean_losses, 1)
        estimate = self._estimate(
            sample, fit.coefficients, 0.0, log_likelihoods=likelihoods, residual=fit.residual + ROUNDING
        )
        z = np.copysign(statistics.weights, estimate.graph.weights_at(statistics.codes))
        separated = [estimate.labels[j] for j in fit.separated.tolist()]
        findings = {"separated": separated, "effective_n": effective_n}
        return replace(estimate, statistics=statistics.with_weights(z)), findings

    def held_out_losses(self, path: Any, test: Rows) -> Sequence[float]:
        """A count's loss is over its dispersion. Within subjects, each gets the intercepts that fit them best."""
        matrix = path.sample.design_matrix
        layout = matrix.layout
        trained = matrix.terms
        terms = Terms(test.design, test.n_samples, is_within=trained.design.is_within)
        rows = terms.arranged(test.rows)
        covariates = None
        if terms.design.covariates is not None:
            covariates = terms.design.covariates - trained.means(trained.design.covariates)
        is_count = layout.families == _ext.Family.POISSON
        factors = np.where(is_count, (matrix.means / matrix.units**2)[layout.firsts], 1)

        def loss(fit: MixedEstimate) -> float:
            eta, y = fit.linear_predictors(rows, covariates, as_drawn=False)
            losses = predict(eta, y, layout, terms, by_subject=trained.design.is_within).losses
            return float((factors * losses)[matrix.varying].sum())

        return [loss(fit) for fit in path]

    def deviance(self, given: Input, sample: MixedSample) -> Deviance:
        return lambda estimates: -2 * np.array([fit.log_likelihoods for fit in estimates])  # type: ignore[attr-defined]

    def n_parameters(self, estimate: MixedEstimate) -> np.ndarray:
        return estimate.block_sizes.sum(axis=0)

    def n_predictors(self, estimate: MixedEstimate) -> np.ndarray:
        return np.count_nonzero(estimate.block_sizes, axis=0)

    def log_candidates(self, p: int) -> float:
        return math.log(max(p - 1, 1))

    def combine(self, estimates: Sequence[Any], index: np.ndarray) -> tuple[Estimate, np.ndarray]:
        estimate = combined(estimates, index)
        return estimate, estimate.node_lambdas


def mixed_path(
    data: Any,
    *,
    kinds: Any = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str | None = None,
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
    """Fit one graph to Gaussian, categorical and count variables, by a lasso of each on the others.

    Each regression minimises glmnet's objective for its family, with an indicator for every level of a predictor. A
    Gaussian variable or a count is first divided by its standard deviation, so that one lambda suits them all. Other
    arguments are as in `ising_path`.

    By default `select` chooses the graph by tests, which allow for overdispersion and skew, and fits it unpenalised.

    Parameters
    ----------
    data : DataFrame or array of shape (n, p)
        Samples in rows. The names and the order of a categorical variable's levels play no part.
    kinds : mapping or sequence, optional
        "gaussian", "categorical" or "count", by label or for each column in turn. By default, text, unordered
        categoricals and any column of two values are categorical, and all the others Gaussian. Two numbers that you
        call categorical are mere names, whose edges have no sign, unless they are 0 and 1, or -1 and 1.
    lambdas : float or sequence of float, optional
        They must be positive, unless every variable is Gaussian.
    rule : {"and", "or"}, optional
        Whether an edge needs coefficients at both of its ends, or at one. The default is "and", as in `ising_path`;
        or if every variable is Gaussian "or", as in `neighborhood_path`.

    Returns
    -------
    GraphPath
        Of `MixedEstimate`, which adds ``coefficients()``. Its ``variables()`` show how each column was read.

    References
    ----------
    Haslbeck and Waldorp (2020). mgm: estimating time-varying mixed graphical models in high-dimensional data. Journal
    of Statistical Software 93.

    Examples
    --------
    >>> import pandas as pd
    >>> import hdglasso as hg
    >>> table = pd.DataFrame(hg.simulate(500, 3, "band", seed=0).data, columns=["score", "mood", "type"])
    >>> table["type"] = pd.qcut(table["type"], 3, labels=["a", "b", "c"]).astype(str)
    >>> hg.select(hg.mixed_path(table)).best.edges().set_index("target")["signed"].sort_index().to_dict()
    {'mood': True, 'type': False}
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    tol, max_iter = check_stopping(tol, max_iter)
    missing = check_choice("missing", missing, ("error", "complete"))
    stated = Stated(covariates, subjects, variation, sample_weight, reverse=reverse)
    check_variation(variation)
    data, stated = stated.split_from(data)
    given = with_design(as_mixed(take_table(data, "data", layer), kinds, missing), stated)
    check_rows_of_subjects(given)
    is_gaussian = (Layout.of(given.preparation.columns).families == _ext.Family.GAUSSIAN).all()
    if grid.lambdas is not None and not grid.lambdas.all() and not is_gaussian:
        raise ValueError("lambdas must be positive: without a penalty, perfect separation has no finite fit")
    if rule is None:
        rule = "or" if is_gaussian else "and"
    method = MixedMethod(rule=check_choice("rule", rule, RULES), tol=tol, max_iter=max_iter)
    return fit_path(given, method, grid, n_threads, progress)


MIXED = Model(MixedMethod, mixed_path)
