"""Correlation thresholding: the graph of marginal, not conditional, dependence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.archive import stored
from hdglasso._base.compressed import compress
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid
from hdglasso._paths.method import Gaussian
from hdglasso._paths.path import GraphPath


@stored("threshold")
@dataclass(frozen=True)
class ThresholdMethod(Gaussian):
    name, weight_name, on_correlations = "threshold", "correlation", True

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
            yield Estimate(lam, 0.0, 0.0, 0, correlation.variables, compress(triangle + triangle.T))
            progress.advance()


def thresholds_keeping(counts: np.ndarray, given: Input) -> tuple[Grid, SampleCovariance]:
    """For each count, the threshold that keeps so many of the strongest pairs; fewer where they tie. Also S."""
    with working_team(None, given.p) as team:
        sample = given.sample(team)
        correlation, degree = sample.correlation(), 2.5 * counts.max() / given.p + 2
        while True:
            level = correlation.level_for_degree(degree) if degree < given.p - 2 else 0.0
            sizes = np.abs(correlation.pairs_above(level, team)[2])
            if len(sizes) > counts.max() or level == 0:
                return Grid(np.append(-np.sort(-sizes), 0)[np.minimum(counts, len(sizes))]), sample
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
    layer: str | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Join the pairs whose absolute correlation is strictly above lambda.

    The arguments are as in `glasso_path`; `cov` is rescaled to correlations.

    Returns
    -------
    GraphPath
        Each edge's weight is its correlation.

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.threshold_path(data, lambdas=0.33)[0].n_edges
    5
    """
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer)
    return fit_path(given, ThresholdMethod(), grid, n_threads, progress)
