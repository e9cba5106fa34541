"""The Ising graph whose edges pass their tests, by stepwise selection among logistic regressions.

A pair is tested at each of its ends, given that end's other neighbours, and its z is the mean of the two. With E edges
among m pairs, it passes if its p-value is below fdr * E / m, as in Benjamini and Hochberg's rule. From no edges:

1. Add the strongest pairs that pass, at most one at each node.
2. Drop the weakest edges that fail, at most one at each node, until all pass.
3. Repeat until nothing is added. A pair that keeps being dropped is given up, so the search ends.

Where the rows are a series, as in a diary, each z is divided by the root of Bartlett's factor for the residuals of the
pair's two regressions. Pairs that tie are treated alike, so the order of the columns does not matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hdglasso._base.resources import require_memory
from hdglasso._data.dependence import Dependence, serial_autocorrelations
from hdglasso._data.series import lists_patterns
from hdglasso._graph.graph import Graph
from hdglasso._models.ising.regression import Regression

MOST_DROPS = 2  # of one pair
DEGREE_SMOOTHING = 3  # neighbours that are added to each node's count, in the prior that favours hubs
TIE = 1e-6  # a smaller difference of evidence is rounding
BYTES_PER_PAIR = 64


class FoundIsing(NamedTuple):
    statistics: Graph  # its weights are the edges' z
    effective_n: float


def _strongest_at_both_ends(strength: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """The candidates that no other candidate beats at either of their nodes."""
    best = np.where(is_candidate, strength, -np.inf).max(axis=0)
    return is_candidate & (strength >= np.maximum.outer(best, best) - TIE)


class _Search:
    """A graph, with each end's test of every pair."""

    def __init__(self, outcomes: np.ndarray, fdr: float, repetition: float) -> None:
        p = outcomes.shape[1]
        self._outcomes = outcomes
        self._repetition = repetition
        self._is_sorted = lists_patterns(outcomes.T)
        self._level_per_edge = fdr / (p * (p - 1) / 2)
        self._is_edge = np.zeros((p, p), bool)
        self._drops = np.zeros((p, p), np.int8)
        np.fill_diagonal(self._drops, MOST_DROPS)
        self._z_by_end = np.empty((p, p))
        self._residuals = np.empty((p, len(outcomes)))
        self._test_at(np.arange(p))

    def _test_at(self, nodes: np.ndarray) -> None:
        """Fits these nodes' regressions, and brings the z of every pair up to date."""
        for node in nodes.tolist():
            tests = Regression(self._outcomes, node, np.flatnonzero(self._is_edge[node])).tests()
            self._z_by_end[node] = tests.z
            self._residuals[node] = tests.residuals
        autocorrelations = None if self._is_sorted else serial_autocorrelations(self._residuals)
        self._dependence = Dependence(autocorrelations=autocorrelations)
        every = np.arange(len(self._is_edge))
        inflation = self._repetition * self._dependence.inflation(every[:, None], every)
        self._z = (self._z_by_end + self._z_by_end.T) / (2 * np.sqrt(inflation))

    def _toggle(self, pairs: np.ndarray) -> None:
        if pairs.any():
            self._is_edge ^= pairs
            self._test_at(np.flatnonzero(pairs.any(axis=0)))

    def _evidence(self) -> np.ndarray:
        """Each pair's squared z, plus twice the log of a prior weight that grows with its ends' other edges."""
        degrees = self._is_edge.sum(axis=0)
        others = degrees[:, None] - self._is_edge
        log_weights = np.log((others + DEGREE_SMOOTHING) / (degrees.mean() + DEGREE_SMOOTHING))
        return self._z**2 + 2 * (log_weights + log_weights.T)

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
        return Graph(len(self._z), sources, targets, self._z[sources, targets])

    @property
    def effective_n(self) -> float:
        return len(self._outcomes) / (self._repetition * self._dependence.serial)


def search_ising_graph(outcomes: np.ndarray, fdr: float, repetition: float = 1.0) -> FoundIsing:
    """The edges that pass, for n x p zeros and ones. A constant column, as in a resample, gets none.

    `repetition` rows count as one, since a resample repeats them.
    """
    n, p = outcomes.shape
    varying = np.flatnonzero(np.ptp(outcomes, axis=0))
    if len(varying) < 2:
        return FoundIsing(Graph.of_codes(p, np.empty(0, np.int64), np.empty(0)), float(n))
    require_memory(BYTES_PER_PAIR * len(varying) ** 2, f"the tests of all pairs of {len(varying):,} variables")
    search = _Search(np.ascontiguousarray(outcomes[:, varying]), fdr, repetition)
    while search.add():
        while search.drop():
            pass
    found = search.statistics()
    codes = varying[found.sources] * p + varying[found.targets]
    return FoundIsing(Graph.of_codes(p, codes, found.weights), search.effective_n)
