"""Each group's graph by tests of its own rows, with thresholds that the other groups' graphs inform.

1. Search each group alone.
2. For each group, sort the pairs into classes, by their votes. Each other group's graph has one. So has a lenient
   search of the other groups' pooled correlations, which finds shared edges that are too weak for any one of them.
3. Divide the group's allowance of false edges among the classes, as its own edges are divided among them, and search
   again. This is Benjamini and Hochberg's rule with weighted p-values.
4. Repeat step 3, since a small group's first graph says little about what it shares.

Where the groups share their edges, a few pairs get most of the allowance, and pass on little evidence. Where they are
unrelated, the weights stay near 1. The classes rest on the other groups alone, so no rows vouch for themselves.
"""

import numpy as np

from hdglasso import _ext
from hdglasso._data.input import CovarianceInput
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph, union_of
from hdglasso._models.joint.sample import GroupedSample
from hdglasso._models.stepwise import Found, search_graph

MOST_ROUNDS = 3  # of step 3
MOST_VOTES = 2  # pairs with more are in the same class
LENIENT_FDR = 0.3  # of the pooled search, which only proposes pairs
PRIOR_EDGES = 1.0  # added to each class's count, so that a group with no edges of its own can begin to borrow
LARGEST_LEVEL = 0.5  # as for `fdr` itself
LEAST_ABSENT_SHARE = 0.5  # of a class's pairs that count as no edges, however many were found


def _pooled_graph(sample: GroupedSample, sizes: np.ndarray, team: _ext.Team) -> Graph:
    """The lenient graph of the groups' mean correlations, in which each group counts as so many rows."""
    pooled = np.zeros((sample.p, sample.p))
    for share, matrix in zip(sizes / sizes.sum(), sample.stack):
        spreads = np.sqrt(matrix.diagonal())
        pooled += share * matrix / np.outer(spreads, spreads)
    n = float(sizes.sum())
    given = CovarianceInput(cov=pooled, labels=None, n_samples=n)
    return search_graph(given, SampleCovariance.of_matrix(pooled, n, None), LENIENT_FDR, team).statistics


def _classes(others: list[Graph]) -> Graph:
    """The pairs that any of these graphs has, weighted by their class, from 1 up. All other pairs are in class 0."""
    codes, statistics = union_of(others)
    votes = np.count_nonzero(statistics, axis=0)
    return Graph.of_codes(others[0].n_nodes, codes, np.minimum(votes, MOST_VOTES))


def _class_weights(classes: Graph, own: Graph) -> np.ndarray:
    """What multiplies the threshold of each class's p-values. Over the pairs that are no edges, its mean is 1."""
    sizes = np.bincount(classes.weights, minlength=MOST_VOTES + 1)
    sizes[0] = classes.n_possible_edges - classes.n_edges
    found = np.bincount(classes.weights_at(own.codes).astype(int), minlength=len(sizes))
    counts = found + PRIOR_EDGES * (sizes > 0)
    absent = np.maximum(sizes - found, LEAST_ABSENT_SHARE * np.maximum(sizes, 1))
    return counts / counts.sum() * classes.n_possible_edges / absent


def _search_with_help(sample: GroupedSample, k: int, alone: list[Found], fdr: float, team: _ext.Team) -> Found:
    """Steps 2 to 4, for group k."""
    found = alone[k]
    others = [each.statistics for each in alone[:k] + alone[k + 1 :]]
    if not others:
        return found
    sizes = np.array([each.effective_n for each in alone])
    sizes[k] = 0
    classes = _classes([*others, _pooled_graph(sample, sizes, team)])
    if classes.n_edges in (0, classes.n_possible_edges):  # then they single out no pair
        return found
    for _ in range(MOST_ROUNDS):
        before = found.statistics
        weights = _class_weights(classes, before)
        level = min(fdr * weights[0], LARGEST_LEVEL)
        log_prior = classes.with_weights(np.log(fdr * weights[classes.weights] / level))
        found = search_graph(sample.inputs[k], sample.parts[k], level, team, log_prior=log_prior)
        if np.array_equal(found.statistics.codes, before.codes):
            break
    return found


def search_groups(sample: GroupedSample, fdr: float, team: _ext.Team) -> list[Found]:
    """Each group's edges, of which about the share `fdr` is false."""
    alone = [search_graph(given, part, fdr, team) for given, part in zip(sample.inputs, sample.parts)]
    return [_search_with_help(sample, k, alone, fdr, team) for k in range(len(alone))]
