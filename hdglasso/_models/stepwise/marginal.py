"""Tests of the correlations themselves, for a graph of marginal dependence."""

import numpy as np
from scipy.special import ndtri

from hdglasso import _ext
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._models.stepwise.evidence import Evidence
from hdglasso._models.stepwise.search import Found

LOST_ROWS = 2.5  # in Wallace's normal equivalent of Student's t
LARGEST_CORRELATION = 1 - 1e-12  # so that z stays finite


def marginal_tests(given: Input, sample: SampleCovariance, fdr: float, team: _ext.Team) -> Found:
    """The pairs that pass Benjamini and Hochberg's threshold, which is lowered for as long as that lets more pass."""
    evidence = Evidence(given, sample, team)
    evidence.learn_from(None)
    sizes = evidence.sizes(None)
    level = fdr / max(sample.p * (sample.p - 1) // 2, 1)
    n_passing = 0
    while True:
        critical_z = -ndtri(level * (n_passing + 1) / 2)
        least = np.sqrt(-np.expm1(-(critical_z**2) / max(sizes.n - LOST_ROWS, 1)))  # no pair has more rows than that
        heads, tails, values = evidence.screen.pairs_above(least, team)
        freedom = np.maximum(sizes.of_pairs(heads, tails, critical_z) - LOST_ROWS, 0)
        squares = np.minimum(np.abs(values), LARGEST_CORRELATION) ** 2
        z = np.sign(values) * np.sqrt(-np.log1p(-squares) * freedom)
        passes = np.abs(z) > critical_z
        if passes.sum() <= n_passing:
            ends = heads[passes], tails[passes]
            return Found(Graph.of_edges(sample.p, np.minimum(*ends), np.maximum(*ends), z[passes]), sizes.typical)
        n_passing = int(passes.sum())
