"""TIGER: a square-root lasso of each variable on the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.compressed import Compressed, column_of_entries, compress, expand, scale_entries
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.penalties import penalty_weights
from hdglasso._data.preparation import Preparation
from hdglasso._data.stated import Stated
from hdglasso._data.tables import Labels, labels_at, name_columns
from hdglasso._graph.graph import Graph
from hdglasso._models.model import Model
from hdglasso._models.neighborhood import NeighborhoodMethod, describe_rule
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.kinds import RegressionEstimate
from hdglasso._paths.path import GraphPath

LIU_AND_WANG = Citation(
    "Liu and Wang, 2017",
    "Liu and Wang (2017). TIGER: a tuning-insensitive approach for optimally estimating Gaussian graphical models. "
    "Electronic Journal of Statistics 11.",
)
LEAST_NAMED_COEFFICIENT = 1e-3  # a message on an exact fit leaves out the predictors that hardly take part


@saved_as("tiger estimate", residual_norms="vector")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TigerEstimate(RegressionEstimate):
    """Also holds each regression's residual norm. Column j of the precision is ``(e_j - coef[:, j]) / norm_j**2``."""

    residual_norms: np.ndarray

    def raw_precision(self) -> Compressed:
        p = self.n_variables
        columns = sparse.csc_array(sparse.eye_array(p) - expand(self.coefficients).sorted_indices())
        columns = scale_entries(columns, np.ones(p), 1 / self.residual_norms**2)
        return compress(sparse.csc_array(columns + columns.T) / 2)

    def make_graph(self) -> Graph:
        values, _, indptr = self.coefficients
        diagonal = 1 / self.residual_norms**2
        negated_precision = self.mean_over_ends(values * diagonal[column_of_entries(indptr)])
        scales = 1 / np.sqrt(diagonal)
        factors = scales[negated_precision.sources] * scales[negated_precision.targets]
        return negated_precision.with_weights(negated_precision.weights * factors)


@saved_as("tiger")
class TigerMethod(NeighborhoodMethod):
    name = "tiger"
    weight_name = "partial correlation"
    square_root = True

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        return f"a square-root lasso of each variable on the others {cite(LIU_AND_WANG)}, {describe_rule(self.rule)}"

    def make_estimate(self, regressions: _ext.Regressions, **fields: Any) -> Estimate:
        exact = np.flatnonzero(regressions.outcomes["status"] == _ext.Status.VANISHED)
        if exact.size:
            raise _exact_fit(regressions.coefficients, exact[0], fields["variable_info"].labels)
        return TigerEstimate(residual_norms=regressions.outcomes["spread"].copy(), **fields)


def _exact_fit(coefficients: Compressed, response: int, labels: Labels | None) -> NoSolutionError:
    values, indices, indptr = coefficients
    own = slice(*indptr[response : response + 2])
    predictors = np.sort(indices[own][np.abs(values[own]) > LEAST_NAMED_COEFFICIENT])
    if len(predictors) == 1:
        cause = f"{name_columns(sorted([response, *predictors]), labels)} are duplicates"
        remedy = advice.get().drop_one_of(labels_at(sorted([response, *predictors]), labels))
    else:
        cause = f"{name_columns([response], labels)} is fitted exactly by {name_columns(predictors, labels)}"
        remedy = f"use larger lambdas, or {advice.get().drop_one_of(labels_at([*predictors, response], labels))}"
    return NoSolutionError(f"{cause}, which leaves no residual variance and so no precision; {remedy}")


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

    References
    ----------
    Liu and Wang (2017). TIGER: a tuning-insensitive approach for optimally estimating Gaussian graphical models.
    Electronic Journal of Statistics 11.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.tiger_path(data, lambdas=0.2)[0].n_edges
    5
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer, stated=stated)
    rule = check_choice("rule", rule, RULES)
    tol, max_iter = check_stopping(tol, max_iter)
    weights = penalty_weights(weights, zeros, given, common_weight=common_weight, symmetric=False)
    method = TigerMethod(rule=rule, tol=tol, max_iter=max_iter, weights=weights)
    return fit_path(given, method, grid, n_threads, progress, n_jobs=n_jobs)


TIGER = Model(TigerMethod, tiger_path)
