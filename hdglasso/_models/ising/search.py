"""The Ising graph whose edges pass their tests, by stepwise selection among logistic regressions.

A pair is tested at each of its ends, given that end's other neighbours, and its z is the mean of the two. With E edges
among m pairs, it passes if its p-value is below fdr * E / m, as in Benjamini and Hochberg's rule. From no edges:

1. Add the strongest pairs that pass, at most one at each node.
2. Drop the weakest edges that fail, at most one at each node, until all pass.
3. Repeat until nothing is added. A pair that keeps being dropped is given up, so the search ends.

Where the rows are a series or come from subjects, each z is divided by the root of what that does to the variance of
the product of the pair's residuals. It is measured anew whenever the steps have ended at another graph.

Pairs that tie are treated alike, so the order of the columns does not matter.
"""

from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.false_discovery import critical_z
from hdglasso._base.resources import require_memory
from hdglasso._data.clusters import dependence_under
from hdglasso._data.dependence import Dependence, serial_autocorrelations
from hdglasso._data.series import lists_patterns
from hdglasso._graph.graph import Graph
from hdglasso._models.ising.regression import Regressions
from hdglasso._models.ising.terms import Terms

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


def _clumping(errors: np.ndarray, terms: Terms) -> float:
    """The shared tail that the fitted chances give the p x n errors, and which the tests have allowed for."""
    misses = np.abs(errors)
    variances = misses * (1 - misses) * terms.stretch
    variances /= variances.mean(axis=1, keepdims=True)
    p = len(errors)
    products = variances.sum(axis=0) ** 2 - (variances**2).sum(axis=0)
    return max(float(products.mean()) / (p * (p - 1)), 1)


def _dependence(errors: np.ndarray, outcomes: np.ndarray, terms: Terms) -> Dependence:
    """That of the p x n errors of the regressions."""
    design = terms.design
    residuals = errors * np.sqrt(terms.weights)
    if 0 < design.n_subjects < terms.n:
        return dependence_under(design, residuals, outcomes.T, _clumping(errors, terms))
    autocorrelations = serial_autocorrelations(residuals)
    if autocorrelations is None or lists_patterns(outcomes.T):
        return Dependence()
    return Dependence(autocorrelations=autocorrelations)


class _Search:
    """A graph, with each end's test of every pair."""

    def __init__(self, outcomes: np.ndarray, terms: Terms, fdr: float, team: _ext.Team) -> None:
        p = outcomes.shape[1]
        self._outcomes = outcomes
        self._terms = terms
        self._regressions = Regressions(outcomes, terms, team)
        self._fdr = fdr
        self._n_pairs = p * (p - 1) // 2
        self._is_edge = np.zeros((p, p), bool)
        self._drops = np.zeros((p, p), np.int8)
        np.fill_diagonal(self._drops, MOST_DROPS)
        self._z_by_end = np.empty((p, p))
        self._errors = np.empty((p, len(self._regressions.patterns.examples)))
        self._test_at(np.arange(p))
        self.measure_dependence()

    def _test_at(self, nodes: np.ndarray) -> None:
        tests = self._regressions.tests(nodes, self._is_edge)
        self._z_by_end[nodes] = tests.z
        self._errors[nodes] = tests.errors

    def measure_dependence(self) -> None:
        """At the present graph. Rows that a resample repeats count as one."""
        errors = self._errors.take(self._regressions.patterns.of_row, axis=1)
        dependence = _dependence(errors, self._outcomes, self._terms)
        design = self._terms.design
        every = np.arange(len(self._is_edge))
        self._standard_errors = np.sqrt(design.repetition * dependence.inflation(every[:, None], every))
        self.effective_n = design.size(self._terms.n, self._terms.rank) / (design.repetition * dependence.typical)
        self._evidence = self._weigh_evidence()

    @property
    def _z(self) -> np.ndarray:
        return (self._z_by_end + self._z_by_end.T) / (2 * self._standard_errors)

    def _toggle(self, pairs: np.ndarray) -> None:
        self._is_edge ^= pairs
        self._test_at(np.flatnonzero(pairs.any(axis=0)))
        self._evidence = self._weigh_evidence()

    def _weigh_evidence(self) -> np.ndarray:
        """Each pair's squared z, plus twice the log of a prior weight that grows with its ends' other edges."""
        degrees = self._is_edge.sum(axis=0)
        others = degrees[:, None] - self._is_edge
        log_weights = np.log((others + DEGREE_SMOOTHING) / (degrees.mean() + DEGREE_SMOOTHING))
        return self._z**2 + 2 * (log_weights + log_weights.T)

    def _threshold(self, more_edges: int) -> float:
        """The evidence that a pair needs, in a graph with so many more edges than this."""
        n_edges = int(np.count_nonzero(self._is_edge)) // 2 + more_edges
        return critical_z(self._fdr, n_edges, self._n_pairs) ** 2

    def add(self) -> bool:
        """Step 1. Returns whether any pair passed."""
        passes = ~self._is_edge & (self._drops < MOST_DROPS) & (self._evidence > self._threshold(1))
        if not passes.any():
            return False
        self._toggle(_strongest_at_both_ends(self._evidence, passes))
        return True

    def drop(self) -> bool:
        """One round of step 2. Returns whether any edge failed."""
        fails = self._is_edge & (self._evidence < self._threshold(0))
        if not fails.any():
            return False
        weakest = _strongest_at_both_ends(-self._evidence, fails)
        self._drops += weakest
        self._toggle(weakest)
        return True

    def settle(self) -> bool:
        """Take steps until none is left. Returns whether there were any."""
        has_moved = False
        while self.drop() or self.add():
            has_moved = True
        return has_moved

    def statistics(self) -> Graph:
        sources, targets = np.nonzero(np.triu(self._is_edge))
        return Graph(len(self._is_edge), sources, targets, self._z[sources, targets])


def search_ising_graph(outcomes: np.ndarray, terms: Terms, fdr: float, team: _ext.Team) -> FoundIsing:
    """The edges that pass, for n x p zeros and ones. A constant column, as in a resample, gets none."""
    n, p = outcomes.shape
    varying = np.flatnonzero(terms.varies(outcomes))
    if len(varying) < 2:
        return FoundIsing(Graph.of_codes(p, np.empty(0, np.int64), np.empty(0)), terms.design.size(n, terms.rank))
    require_memory(BYTES_PER_PAIR * len(varying) ** 2, f"the tests of all pairs of {len(varying):,} variables")
    search = _Search(outcomes[:, varying], terms, fdr, team)
    while search.settle():
        search.measure_dependence()
    found = search.statistics()
    codes = varying[found.sources] * p + varying[found.targets]
    return FoundIsing(Graph.of_codes(p, codes, found.weights), search.effective_n)
