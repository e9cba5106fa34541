"""Graphs of binary data, by an l1-penalised logistic regression of each variable on the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._arguments import check_choice
from hdglasso._compressed import Compressed, compress, embed, expand
from hdglasso._estimate import Estimate, RegressionEstimate
from hdglasso._frames import as_table
from hdglasso._glasso import MAX_ITER, check_stopping
from hdglasso._grids import check_grid
from hdglasso._path import GraphPath
from hdglasso._preparation import Preparation
from hdglasso._problem import Input, complete_rows, fit_path
from hdglasso._progress import Progress
from hdglasso._regression_solver import solve_in_chunks
from hdglasso._regressions import RULES
from hdglasso._sample import SampleCovariance
from hdglasso._tables import as_data, name_columns
from hdglasso._units import Variables

RESPONSES_PER_CALL = 32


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


def _frequencies(sample: SampleCovariance) -> np.ndarray:
    """The share of ones in each variable; 0 for one that a resample has left constant."""
    assert sample.rows is not None
    return (sample.rows > 0).mean(axis=1)


def node_top_lambdas(sample: SampleCovariance, team: _ext.Team) -> np.ndarray:
    """For each variable, the smallest lambda that leaves its regression empty."""
    share, sizes = _frequencies(sample), np.abs(sample.stored(team))
    np.fill_diagonal(sizes, 0)
    return sizes.max(axis=0) * np.sqrt(share * (1 - share))


@dataclass(frozen=True)
class IsingMethod:
    name: ClassVar[str] = "ising"

    rule: str
    tol: float
    max_iter: int

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        return float(node_top_lambdas(sample, team).max())

    def pair_weights(self, sample: SampleCovariance) -> None:
        return None

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        return self.solve_by_node(sample, np.outer(lambdas, np.ones(sample.p)), team, progress)

    def solve_by_node(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[IsingEstimate]:
        """`lambdas` has a decreasing column for each variable."""
        assert sample.rows is not None
        n, varying = sample.rows.shape[1], np.flatnonzero(_frequencies(sample))
        share = _frequencies(sample)[varying]
        spread = np.sqrt(share * (1 - share))
        x = sample.rows[varying] * np.sqrt(n)
        rough_x = x.astype(np.float32)
        variables = Variables(sample.labels, np.zeros(sample.p), np.ones(sample.p))  # coef is on the 0/1 scale

        def solve_some(responses: np.ndarray) -> tuple[list[Compressed], np.ndarray]:
            penalties = np.ascontiguousarray(lambdas[:, varying[responses]])
            return _ext.logistic_paths(x, rough_x, responses, penalties, self.tol, self.max_iter, team)

        nothing = [(compress(sparse.csc_array((0, 0))), np.empty((0, 4)))] * len(lambdas)
        steps = solve_in_chunks(solve_some, len(varying), progress, RESPONSES_PER_CALL) if len(x) else nothing
        for penalties, (standardized, figures) in zip(lambdas, steps):
            coef = expand(standardized)
            coef.data /= spread[coef.indices]
            intercepts, log_likelihoods = np.full(sample.p, np.nan), np.zeros(sample.p)
            intercepts[varying], log_likelihoods[varying] = figures[:, 2] - share @ coef, -n * figures[:, 3]
            residual = float(figures[:, 1].max(initial=0)) + 1e-14
            yield IsingEstimate(
                float(np.median(penalties)),
                residual,
                residual <= self.tol,
                0,
                variables,
                compress(embed(coef, varying, sample.p)),
                self.rule,
                intercepts,
                log_likelihoods,
                penalties,
                _out_of_iterations=bool((figures[:, 0] == _ext.Status.EXHAUSTED).any()),
            )


def _numbered_levels(data: Any) -> Any:
    """Text and categories become their rank among the column's levels."""
    if not hasattr(data, "iloc") and np.asarray(data).dtype.kind not in "OUS":
        return data
    import pandas as pd

    frame = pd.DataFrame(data).infer_objects().copy()
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            codes = frame.iloc[:, j].astype("category").cat.codes
            frame.isetitem(j, codes.where(codes >= 0))
    return frame if hasattr(data, "iloc") else frame.to_numpy(float, na_value=np.nan)


def as_binary(data: Any, missing: str) -> Input:
    """Each column's larger value, or later level, becomes 1."""
    advice = '; pass missing="complete" to use the complete rows'
    values = data if sparse.issparse(data) else _numbered_levels(as_table(data, "data"))
    matrix, labels = as_data(values, allow_missing=missing != "error", advice=advice)
    matrix, kept = complete_rows(matrix, "")
    high, low = matrix == matrix.max(axis=0), matrix == matrix.min(axis=0)
    if (wide := np.flatnonzero(~(high | low).all(axis=0))).size:
        raise ValueError(f"data must be binary, but has more than two values in {name_columns(wide, labels)}")
    return Input(np.array(high, dtype=float, order="C"), None, len(matrix), labels, Preparation(), kept)


def ising_path(
    data: Any,
    *,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    rule: str = "and",
    missing: str = "error",
    tol: float = 1e-5,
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
        Two values in each column: 0/1, -1/+1, booleans, text or categories. The larger, or the later
        level, counts as 1.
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
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    if grid.lambdas is not None and not grid.lambdas.all():
        raise ValueError("lambdas must be positive: without a penalty, perfect separation has no finite fit")
    method = IsingMethod(check_choice("rule", rule, RULES), *check_stopping(tol, max_iter))
    given = as_binary(data, check_choice("missing", missing, ("error", "complete")))
    return fit_path(given, method, grid, n_threads, progress)
