"""The Ising graph whose edges pass their tests, by stepwise selection among logistic regressions.

A pair is tested at each of its ends, given that end's other neighbours, and its z is the mean of the two. With E edges
among m pairs, it passes if its p-value is below fdr * E / m, as in Benjamini and Hochberg's rule. From no edges:

1. Add the strongest pairs that pass, at most one at each node.
2. Drop the weakest edges that fail, at most one at each node, until all pass.
3. Repeat until nothing is added. A pair that keeps being dropped is given up, so the search ends.

Pairs that tie are treated alike, so the order of the columns does not matter.
"""

import numpy as np
from scipy.special import ndtri

from hdglasso._base.resources import require_memory
from hdglasso._graph.graph import Graph
from hdglasso._models.ising.regression import Regression

MOST_DROPS = 2  # of one pair
DEGREE_SMOOTHING = 3  # neighbours that are added to each node's count, in the prior that favours hubs
TIE = 1e-6  # a smaller difference of evidence is rounding
BYTES_PER_PAIR = 64


def _strongest_at_both_ends(strength: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """The candidates that no other candidate beats at either of their nodes."""
    best = np.where(is_candidate, strength, -np.inf).max(axis=0)
    return is_candidate & (strength >= np.maximum.outer(best, best) - TIE)


class _Search:
    """A graph, with each end's test of every pair."""

    def __init__(self, outcomes: np.ndarray, fdr: float) -> None:
        p = outcomes.shape[1]
        self._outcomes = outcomes
        self._level_per_edge = fdr / (p * (p - 1) / 2)
        self._is_edge = np.zeros((p, p), bool)
        self._drops = np.zeros((p, p), np.int8)
        np.fill_diagonal(self._drops, MOST_DROPS)
        self._z = np.array([self._tests_at(node) for node in range(p)])

    def _tests_at(self, node: int) -> np.ndarray:
        return Regression(self._outcomes, node, np.flatnonzero(self._is_edge[node])).statistics()

    def _toggle(self, pairs: np.ndarray) -> None:
        self._is_edge ^= pairs
        for node in np.flatnonzero(pairs.any(axis=0)).tolist():
            self._z[node] = self._tests_at(node)

    def _mean_z(self) -> np.ndarray:
        return (self._z + self._z.T) / 2

    def _evidence(self) -> np.ndarray:
        """Each pair's squared z, plus twice the log of a prior weight that grows with its ends' other edges."""
        degrees = self._is_edge.sum(axis=0)
        others = degrees[:, None] - self._is_edge
        log_weights = np.log((others + DEGREE_SMOOTHING) / (degrees.mean() + DEGREE_SMOOTHING))
        return self._mean_z() ** 2 + 2 * (log_weights + log_weights.T)

    def _threshold(self, more_edges: int) -> float:
        """The evidence that a pair needs, in a graph with so many more edges than this."""
        n_edges = self._is_edge.sum() // 2 + more_edges
        return float(ndtri(self._level_per_edge * n_edges / 2) ** 2)

    def add(self) -> bool:
        """Step 1. Returns whether any pair passed."""
        evidence = self._evidence()
        passes = ~self._is_edge & (self._drops < MOST_DROPS) & (evidence > self._threshold(1))
        self._toggle(_strongest_at_both_ends(evidence, passes))
        return bool(passes.any())

    def drop(self) -> bool:
        """One round of step 2. Returns whether any edge failed."""
        evidence = self._evidence()
        fails = self._is_edge & (evidence < self._threshold(0))
        weakest = _strongest_at_both_ends(-evidence, fails)
        self._drops += weakest
        self._toggle(weakest)
        return bool(fails.any())

    def statistics(self) -> Graph:
        sources, targets = np.nonzero(np.triu(self._is_edge))
        return Graph(len(self._z), sources, targets, self._mean_z()[sources, targets])


def search_ising_graph(outcomes: np.ndarray, fdr: float) -> Graph:
    """The edges, weighted by their z, for n x p zeros and ones. A constant column, as in a resample, gets none."""
    p = outcomes.shape[1]
    varying = np.flatnonzero(np.ptp(outcomes, axis=0))
    if len(varying) < 2:
        return Graph.of_codes(p, np.empty(0, np.int64), np.empty(0))
    require_memory(BYTES_PER_PAIR * len(varying) ** 2, f"the tests of all pairs of {len(varying):,} variables")
    search = _Search(np.ascontiguousarray(outcomes[:, varying]), fdr)
    while search.add():
        while search.drop():
            pass
    found = search.statistics()
    return Graph.of_codes(p, varying[found.sources] * p + varying[found.targets], found.weights)
