"""Correlation thresholding: the graph of marginal, not conditional, dependence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._compressed import compress
from hdglasso._estimate import Estimate
from hdglasso._glasso import top_weighted_lambda
from hdglasso._grids import check_grid
from hdglasso._path import GraphPath
from hdglasso._preparation import Preparation
from hdglasso._problem import check_input, fit_path
from hdglasso._progress import Progress
from hdglasso._sample import SampleCovariance


@dataclass(frozen=True)
class ThresholdMethod:
    name: ClassVar[str] = "threshold"
    tol: ClassVar[float] = 0.0

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        return top_weighted_lambda(sample.correlation(), self.pair_weights(sample), team)

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        """Thresholds grow as the standard errors do."""
        return None if sample.rarity is None else np.sqrt(sample.rarity)

    def solve(
        self, sample: SampleCovariance, lambdas: np.ndarray, team: _ext.Team, progress: Progress
    ) -> Iterator[Estimate]:
        correlation, weights = sample.correlation(), self.pair_weights(sample)
        if correlation.matrix is None:
            correlation.screen_for(lambdas[-1], 1, team)
        for lam in lambdas.tolist():
            heads, tails, values = correlation.pairs_above(lam, team)
            values = np.clip(values, -1, 1)  # rounding can carry a duplicated column past 1
            above = np.abs(values) / (1 if weights is None else weights[heads, tails]) > lam
            triangle = sparse.csc_array((values[above], (heads[above], tails[above])), (sample.p, sample.p))
            yield Estimate(lam, 0.0, True, 0, correlation.variables, compress(triangle + triangle.T))
            progress.advance()


def thresholds_keeping(counts: np.ndarray, correlation: SampleCovariance, team: _ext.Team) -> np.ndarray:
    """For each count, the threshold that keeps so many of the strongest pairs; fewer where they tie."""
    degree = 2.5 * counts.max() / correlation.p + 2
    while True:
        level = correlation.level_for_degree(degree) if degree < correlation.p - 2 else 0.0
        sizes = np.abs(correlation.pairs_above(level, team)[2])
        if len(sizes) > counts.max() or level == 0:
            return np.append(-np.sort(-sizes), 0)[np.minimum(counts, len(sizes))]
        degree *= 2


def threshold_path(
    data: Any = None,
    *,
    cov: Any = None,
    n_samples: int | None = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    missing: str = "error",
    transform: str | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Join the pairs whose absolute correlation is strictly above lambda.

    The arguments are as in `glasso_path`; `cov` is rescaled to correlations.

    Returns
    -------
    GraphPath
        Each edge's weight is its correlation.
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads)
    return fit_path(given, ThresholdMethod(), grid, n_threads, progress)
