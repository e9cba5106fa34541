"""How far the communities of resampled graphs repeat those of the full data, as in exploratory graph analysis."""

from typing import NamedTuple

import numpy as np

from hdglasso._base.resources import serial_blas
from hdglasso._graph.communities import communities_of_each, from_the_largest
from hdglasso._graph.graph import Graph

LEAST_RATIO_TO_MERGE = 0.8  # lower ones merge traits that correlate at 0.7, and higher ones split a weak scale


class Replication(NamedTuple):
    communities: np.ndarray  # of the first graph, by node
    is_kept: np.ndarray  # by further graph and node: whether it is in the community that matches its own
    n_dimensions: np.ndarray  # by further graph: its communities of two or more


def _merged(labels: np.ndarray, associations: np.ndarray) -> np.ndarray:
    """Join communities of two or more for as long as some pair has a high heterotrait-monotrait ratio.

    That is the mean association across the two, over the geometric mean of those within them (Henseler, Ringle and
    Sarstedt, 2015). It estimates the correlation of their traits.
    """
    labels = labels.copy()
    while len(kept := np.flatnonzero(np.bincount(labels) > 1)) > 1:
        members = (labels == kept[:, None]).astype(float)
        sizes = members.sum(axis=1)
        means = members @ associations @ members.T / (np.outer(sizes, sizes) - np.diag(sizes))
        within = np.sqrt(np.outer(means.diagonal(), means.diagonal()))
        ratios = np.divide(np.triu(means, 1), within, out=np.zeros_like(means), where=within > 0)
        first, second = np.unravel_index(ratios.argmax(), ratios.shape)
        if ratios[first, second] < LEAST_RATIO_TO_MERGE:
            break
        labels[labels == kept[second]] = kept[first]
    return labels


def dimensions_of_each(graphs: list[Graph], method: str, associations: np.ndarray | None) -> list[np.ndarray]:
    """For each graph, each node's community, numbered from the largest. Given `associations`, alike ones are merged."""
    found = communities_of_each(graphs, method)
    with serial_blas:
        return [from_the_largest(own if associations is None else _merged(own, associations)) for own in found]


def replication_of(graphs: list[Graph], method: str, associations: np.ndarray | None) -> Replication:
    """Each further graph's communities are matched one to one with the first's, for the largest overlap.

    A node that is alone in the first counts as kept where it is alone again.
    """
    from scipy.optimize import linear_sum_assignment

    original, *others = dimensions_of_each(graphs, method, associations)
    is_alone = np.bincount(original)[original] == 1
    n_original = len(set(original[~is_alone].tolist()))
    is_kept = np.empty((len(others), len(original)), bool)
    n_dimensions = np.empty(len(others), int)
    for k, again in enumerate(others):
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
