"""How far the communities of resampled graphs repeat those of the full data, as in exploratory graph analysis."""

from typing import NamedTuple

import numpy as np

from hdglasso._base.resources import serial_blas
from hdglasso._graph.communities import communities_of_each, from_the_largest
from hdglasso._graph.graph import Graph

MOST_TESTED_FOR_ONE = 300  # nodes; the test takes the cube of their number
ROUNDING = 1e-9


class Replication(NamedTuple):
    communities: np.ndarray  # of the first graph, by node
    is_kept: np.ndarray  # by further graph and node: whether it is in the community that matches its own
    n_dimensions: np.ndarray  # by further graph: its communities of two or more


def _has_one_dimension(partial_correlations: Graph) -> bool:
    """Whether no division of the correlations that these imply has a positive modularity (Newman, 2006)."""
    precision = np.eye(partial_correlations.n_nodes)
    ends = partial_correlations.sources, partial_correlations.targets
    precision[ends] = precision[ends[::-1]] = -partial_correlations.weights
    covariance = np.linalg.inv(precision)
    scales = np.abs(covariance.diagonal()) ** -0.5
    sizes = np.abs(covariance) * np.outer(scales, scales)
    np.fill_diagonal(sizes, 0)
    strengths = sizes.sum(axis=0)
    return bool(np.linalg.eigvalsh(sizes - np.outer(strengths, strengths / strengths.sum()))[-1] < ROUNDING)


def _dimensions(graphs: list[Graph], method: str, are_partial_correlations: bool) -> np.ndarray:
    """By graph and node. Any method divides the sparse graph of a single trait, so that is tested for first."""
    labels = communities_of_each(graphs, method)
    if not are_partial_correlations or graphs[0].n_nodes > MOST_TESTED_FOR_ONE:
        return labels
    with serial_blas:
        for own, graph in zip(labels, graphs):
            if graph.n_edges and _has_one_dimension(graph):
                own[graph.sum_at_nodes(np.ones(graph.n_edges)) > 0] = -1
    return labels


def replication_of(graphs: list[Graph], method: str, *, are_partial_correlations: bool) -> Replication:
    """Each further graph's communities are matched one to one with the first's, for the largest overlap.

    A node that is alone in the first counts as kept where it is alone again.
    """
    from scipy.optimize import linear_sum_assignment

    first, *others = _dimensions(graphs, method, are_partial_correlations)
    original = from_the_largest(first)
    is_alone = np.bincount(original)[original] == 1
    n_original = len(set(original[~is_alone].tolist()))
    is_kept = np.empty((len(others), len(original)), bool)
    n_dimensions = np.empty(len(others), int)
    for k, labels in enumerate(others):
        again = from_the_largest(labels)
        sizes = np.bincount(again)
        n_dimensions[k] = count = np.count_nonzero(sizes > 1)
        is_alone_again = again >= count
        in_both = ~is_alone & ~is_alone_again
        overlaps = np.bincount(original[in_both] * count + again[in_both], minlength=n_original * count)
        matches = np.full(len(original), -1)  # by original community
        rows, columns = linear_sum_assignment(overlaps.reshape(n_original, count), maximize=True)
        matches[rows] = columns
        is_kept[k] = np.where(is_alone, is_alone_again, matches[original] == again)
    return Replication(original, is_kept, n_dimensions)
