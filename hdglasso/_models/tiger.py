"""TIGER: a square-root lasso of each variable on the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.archive import stored
from hdglasso._base.arguments import MAX_ITER, RULES, TOL, check_choice, check_stopping
from hdglasso._base.compressed import Compressed, scale_entries
from hdglasso._base.errors import NoSolutionError
from hdglasso._data.intake import check_input
from hdglasso._data.penalties import penalty_weights
from hdglasso._data.preparation import Preparation
from hdglasso._data.tables import Labels, labels_at, name_columns
from hdglasso._models.neighborhood import NeighborhoodMethod
from hdglasso._paths.estimate import Estimate, RegressionEstimate, partial_correlations_of
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.path import GraphPath


@stored("tiger estimate")
@dataclass(frozen=True, eq=False, repr=False)
class TigerEstimate(RegressionEstimate):
    """Also holds each regression's residual norm, which gives a precision matrix."""

    residual_norms: np.ndarray

    def _make_precision(self) -> sparse.csc_array:
        columns = sparse.csc_array(sparse.eye_array(self.n_variables) - self._own())
        columns = scale_entries(columns, np.ones(self.n_variables), 1 / self.residual_norms**2)
        return sparse.csc_array(columns + columns.T) / 2

    def _make_weights(self) -> sparse.csc_array:
        return self._on_edges(partial_correlations_of(self._make_precision()))


@stored("tiger")
class TigerMethod(NeighborhoodMethod):
    name, weight_name, square_root = "tiger", "partial correlation", True

    def _estimate(self, step: _ext.Regressions, *fields: Any, **more: Any) -> Estimate:
        estimate = TigerEstimate(*fields, residual_norms=step.outcomes["spread"].copy(), **more)  # type: ignore[misc]
        if (exact := np.flatnonzero(step.outcomes["status"] == _ext.Status.VANISHED)).size:
            raise _exact_fit(step.coefficients, exact[0], estimate._labels)
        return estimate


def _exact_fit(coefficients: Compressed, response: int, labels: Labels | None) -> NoSolutionError:
    values, indices, indptr = coefficients
    own = slice(*indptr[response : response + 2])
    predictors = np.sort(indices[own][np.abs(values[own]) > 1e-3])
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
    zeros: Any = None,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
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
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer)
    settings = check_choice("rule", rule, RULES), *check_stopping(tol, max_iter)
    method = TigerMethod(*settings, penalty_weights(weights, zeros, given, symmetric=False))
    return fit_path(given, method, grid, n_threads, progress)
