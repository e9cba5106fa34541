"""Tests of the correlations themselves, for a graph of marginal dependence."""

import numpy as np
from scipy.special import ndtri

from hdglasso import _ext
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._models.stepwise.evidence import Evidence
from hdglasso._models.stepwise.search import Found

LARGEST_CORRELATION = 1 - 1e-12  # so that Fisher's z stays finite


def marginal_tests(given: Input, sample: SampleCovariance, fdr: float, team: _ext.Team) -> Found:
    """The pairs that pass Benjamini and Hochberg's threshold, which is lowered for as long as that lets more pass."""
    evidence = Evidence(given, sample, team)
    evidence.learn_from(None)
    sizes = evidence.sizes(None)
    level = fdr / max(sample.p * (sample.p - 1) // 2, 1)
    n_passing = 0
    while True:
        critical_z = -ndtri(level * (n_passing + 1) / 2)
        least = np.tanh(critical_z / np.sqrt(max(sizes.n - 3, 1)))  # no pair has more rows than that
        heads, tails, values = evidence.screen.pairs_above(least, team)
        freedom = np.maximum(sizes.of_pairs(heads, tails, critical_z) - 3, 0)
        z = np.arctanh(np.clip(values, -LARGEST_CORRELATION, LARGEST_CORRELATION)) * np.sqrt(freedom)
        passes = np.abs(z) > critical_z
        if passes.sum() <= n_passing:
            ends = heads[passes], tails[passes]
            return Found(Graph.of_edges(sample.p, np.minimum(*ends), np.maximum(*ends), z[passes]), sizes.typical)
        n_passing = int(passes.sum())
