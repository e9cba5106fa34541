"""Wald's tests of a latent model's edges, which allow for the factors having been estimated.

With the loadings at their best for each T, one row's information on T is that of a Gaussian graph whose covariance is
inv(T) less its part along the factors. An edge for which the factors could stand in has next to none.
"""

import numpy as np

from hdglasso._base.false_discovery import critical_z
from hdglasso._base.linalg import symmetric_inverse
from hdglasso._graph.graph import Graph
from hdglasso._solvers.kronecker import kronecker_on_pairs

RIDGE = 1e-8  # as a share of the information with known factors; it gives unidentified edges a finite variance
FISHER_ROWS = 3  # that Fisher's z loses; each factor takes one more
LARGEST_CORRELATION = 0.9999
PRIOR_DEGREE = 3  # added to each degree, so that a few edges do not make a hub


def _covariance_of_edges(t: np.ndarray, loadings: np.ndarray, graph: Graph) -> np.ndarray:
    """Of the estimates of T's entries on the graph, times the sample size."""
    p = len(t)
    inverse = symmetric_inverse(t)
    directions = inverse @ loadings
    outside = inverse - (directions / (directions * loadings).sum(axis=0)) @ directions.T
    rows = np.concatenate([np.arange(p), graph.sources])
    columns = np.concatenate([np.arange(p), graph.targets])
    information = kronecker_on_pairs(outside, outside, rows, columns)
    variances = inverse.diagonal()
    information[np.diag_indices_from(information)] += RIDGE * variances[rows] * variances[columns]
    return symmetric_inverse(information)[p:, p:]


def _fisher_z(ratios: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The z of edges, from their values over one row's standard error.

    For a lone pair with correlation r, that ratio is r / sqrt(1 + r^2), whose tails are too light when rows are few.
    Fisher's transform of the matching r is nearly normal.
    """
    correlations = ratios / np.sqrt(np.maximum(1 - ratios**2, 0.5))  # a half is where r is 1
    return np.arctanh(np.clip(correlations, -LARGEST_CORRELATION, LARGEST_CORRELATION)) * np.sqrt(sizes)


def _hub_bonus(graph: Graph, is_kept: np.ndarray) -> np.ndarray:
    """What is added to each squared z: twice the log of the prior odds that its ends' other edges give."""
    degrees = graph.sum_at_nodes(is_kept.astype(float))
    odds = np.maximum(degrees - 1, 0) + PRIOR_DEGREE
    odds /= degrees.mean() + PRIOR_DEGREE
    return 2 * np.log(odds[graph.sources] * odds[graph.targets])


def passing_edges(t: np.ndarray, loadings: np.ndarray, graph: Graph, sizes: np.ndarray, fdr: float) -> Graph:
    """The edges that remain, with their z, once the weakest has been dropped until all pass.

    T and the loadings are the fit of `graph`, and `sizes` holds each edge's effective sample size.
    """
    covariance = _covariance_of_edges(t, loadings, graph)
    values = t[graph.sources, graph.targets]
    sizes = np.maximum(sizes - loadings.shape[1] - FISHER_ROWS, 1)
    is_kept = np.ones(graph.n_edges, bool)
    z = np.zeros(graph.n_edges)
    for count in range(graph.n_edges, 0, -1):
        z[is_kept] = _fisher_z(-values[is_kept] / np.sqrt(covariance.diagonal()[is_kept]), sizes[is_kept])
        strengths = np.where(is_kept, z**2 + _hub_bonus(graph, is_kept), np.inf)
        weakest = strengths.argmin()
        if strengths[weakest] >= critical_z(fdr, count, graph.n_possible_edges) ** 2:
            break

        # To first order, the fit without that edge is this one given that its value is zero.
        slopes = covariance[weakest] / covariance[weakest, weakest]
        values = values - slopes * values[weakest]
        covariance -= np.outer(slopes, covariance[weakest])
        is_kept[weakest] = False
    return graph.with_weights(z).keeping(is_kept)
