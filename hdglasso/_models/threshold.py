"""Correlation thresholding: the graph of marginal, not conditional, dependence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso._base.citations import HUGE, Bibliography
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.stated import Stated
from hdglasso._graph.graph import Graph
from hdglasso._models.glasso import GaussianGraph
from hdglasso._models.model import Model
from hdglasso._models.stepwise.marginal import marginal_tests
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid
from hdglasso._paths.kinds import GraphEstimate
from hdglasso._paths.method import Run
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

DEGREE_MARGIN = 2.5  # a first guess at the level lists so many times the pairs that are wanted


@saved_as("threshold")
@dataclass(frozen=True)
class ThresholdMethod(GaussianGraph):
    name = "threshold"
    weight_name = "correlation"
    on_correlations = True

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        return f"thresholding the correlations {cite(HUGE)}"

    def describe_tests(self, cite: Bibliography) -> str:
        return "tests of the correlations"

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Any, dict[str, Any]]:
        """Its edges are marginal, so Benjamini and Hochberg's rule applies to the correlations themselves."""
        correlation = problem.sample.correlation()
        with working_team(problem.n_threads, correlation.p) as team:
            statistics, effective_n, *_ = marginal_tests(problem.input, correlation, fdr, team)
            values = correlation.screen.entries(statistics.sources, statistics.targets, team)
        graph = statistics.with_weights(np.clip(values, -1, 1))
        estimate = GraphEstimate(
            fitted_graph=graph, statistics=statistics, lam=0.0, variable_info=correlation.variables
        )
        return estimate, {"effective_n": effective_n}

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        """Thresholds grow as the standard errors do."""
        return None if sample.rarity is None else np.sqrt(sample.rarity)

    def solve(self, sample: SampleCovariance, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        correlation = sample.correlation()
        weights = self.pair_weights(sample)
        if correlation.screen.matrix is None:
            correlation.screen.screen_for(lambdas[-1], 1, run.team)
        for lam in lambdas.tolist():
            heads, tails, values = correlation.screen.pairs_above(lam, run.team)
            values = np.clip(values, -1, 1)  # rounding can carry a duplicated column past 1
            sizes = np.abs(values)
            if weights is not None:
                sizes /= weights[heads, tails]
            above = sizes > lam
            ends = heads[above], tails[above]
            graph = Graph.of_edges(sample.p, np.minimum(*ends), np.maximum(*ends), values[above])
            yield GraphEstimate(fitted_graph=graph, lam=lam, variable_info=correlation.variables)
            run.progress.advance()


def thresholds_keeping(counts: np.ndarray, given: Input) -> tuple[Grid, SampleCovariance]:
    """For each count, the threshold that keeps so many of the strongest pairs; fewer where they tie. Also S."""
    with working_team(None, given.p) as team:
        sample = given.sample(team)
        screen = sample.correlation().screen
        degree = DEGREE_MARGIN * counts.max() / given.p + 2
        while True:
            level = screen.level_for_degree(degree) if degree < given.p - 2 else 0.0
            _, _, values = screen.pairs_above(level, team)
            if len(values) > counts.max() or level == 0:
                falling = np.append(-np.sort(-np.abs(values)), 0)
                return Grid(falling[np.minimum(counts, len(values))]), sample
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
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
    n_jobs: int | None = None,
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
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_input(data, cov, n_samples, Preparation(True, missing, transform), n_threads, layer, stated=stated)
    return fit_path(given, ThresholdMethod(), grid, n_threads, progress, n_jobs=n_jobs)


THRESHOLD = Model(ThresholdMethod, threshold_path)
