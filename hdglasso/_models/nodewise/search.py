"""The graph whose edges pass their tests, by stepwise selection among each variable's regressions.

A pair is tested at each of its ends, given that end's other neighbours. With E edges among m pairs, it passes if its
p-value is below fdr * E / m, as in Benjamini and Hochberg's rule. From no edges, or from a guess at the plain ones:

1. Add the strongest pairs that pass, at most one at each node.
2. Drop the weakest edges that fail, at most one at each node, until all pass.
3. Repeat until nothing is added. A pair that keeps being dropped is given up, so the search ends.

What the tests must allow for, such as serial correlation, is measured anew whenever the steps have ended at another
graph. Pairs that tie are treated alike, so the order of the columns does not matter.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from hdglasso._base.false_discovery import critical_z
from hdglasso._base.resources import require_memory
from hdglasso._data.clusters import dependence_under
from hdglasso._data.dependence import Dependence, serial_autocorrelations
from hdglasso._data.series import lists_patterns
from hdglasso._graph.graph import Graph
from hdglasso._models.nodewise.terms import Terms

MOST_DROPS = 2  # of one pair
DEGREE_SMOOTHING = 3  # neighbours that are added to each node's count, in the prior that favours hubs
TIE = 1e-6  # a smaller difference of evidence is rounding
BYTES_PER_PAIR = 64


class FoundEdges(NamedTuple):
    statistics: Graph  # its weights are the edges' z
    effective_n: float


def _clumping(variances: np.ndarray) -> float:
    """The shared tail that these p x n variances give the errors, and which the tests have allowed for."""
    variances = variances / variances.mean(axis=1, keepdims=True)
    p = len(variances)
    products = variances.sum(axis=0) ** 2 - (variances**2).sum(axis=0)
    return max(float(products.mean()) / (p * (p - 1)), 1)


class PairTests(ABC):
    """Each end's test of every pair of the n x p `outcomes`, whose rows `terms` has arranged."""

    def __init__(self, outcomes: np.ndarray, terms: Terms) -> None:
        self.p = outcomes.shape[1]
        require_memory(BYTES_PER_PAIR * self.p**2, f"the tests of all pairs of {self.p:,} variables")
        self.outcomes = outcomes
        self.terms = terms
        self.effective_n = float(terms.n)
        self.inflation = np.ones((self.p, self.p))  # what the rows' dependence does to the variance of each pair's z

    @abstractmethod
    def test_at(self, nodes: np.ndarray, is_edge: np.ndarray) -> None:
        """Fit these variables on their neighbours in this graph, and test all their pairs."""

    @abstractmethod
    def z(self) -> np.ndarray:
        """Of every pair, from both its ends and with the `inflation` allowed for."""

    @abstractmethod
    def errors(self) -> np.ndarray:
        """p x n: each variable less its fitted mean."""

    @abstractmethod
    def variances(self) -> np.ndarray:
        """p x n: those of the errors, as far as the tests allow for them."""

    def _dependence(self) -> Dependence:
        design = self.terms.design
        residuals = self.errors() * np.sqrt(self.terms.weights)
        if 0 < design.n_subjects < self.terms.n:
            return dependence_under(design, residuals, self.outcomes.T, _clumping(self.variances()))
        autocorrelations = serial_autocorrelations(residuals)
        if autocorrelations is None or lists_patterns(self.outcomes.T):
            return Dependence()
        return Dependence(autocorrelations=autocorrelations)

    def measure_dependence(self) -> None:
        """At the present graph. Rows that a resample repeats count as one."""
        dependence = self._dependence()
        design = self.terms.design
        every = np.arange(self.p)
        self.inflation = design.repetition * dependence.inflation(every[:, None], every)
        self.effective_n = design.size(self.terms.n, self.terms.rank) / (design.repetition * dependence.typical)


def _strongest_at_both_ends(strength: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """The candidates that no other candidate beats at either of their nodes."""
    best = np.where(is_candidate, strength, -np.inf).max(axis=0)
    return is_candidate & (strength >= np.maximum.outer(best, best) - TIE)


class _Search:
    """A graph, with the evidence for every pair."""

    def __init__(self, tests: PairTests, fdr: float, guess: np.ndarray | None) -> None:
        p = tests.p
        self._tests = tests
        self._fdr = fdr
        self._n_pairs = p * (p - 1) // 2
        self._is_edge = np.zeros((p, p), bool) if guess is None else guess.copy()
        self._drops = np.zeros((p, p), np.int8)
        np.fill_diagonal(self._drops, MOST_DROPS)
        tests.test_at(np.arange(p), self._is_edge)
        self.measure_dependence()

    def measure_dependence(self) -> None:
        self._tests.measure_dependence()
        self._evidence = self._weigh_evidence()

    def _toggle(self, pairs: np.ndarray) -> None:
        self._is_edge ^= pairs
        self._tests.test_at(np.flatnonzero(pairs.any(axis=0)), self._is_edge)
        self._evidence = self._weigh_evidence()

    def _weigh_evidence(self) -> np.ndarray:
        """Each pair's squared z, plus twice the log of a prior weight that grows with its ends' other edges."""
        degrees = self._is_edge.sum(axis=0)
        others = degrees[:, None] - self._is_edge
        log_weights = np.log((others + DEGREE_SMOOTHING) / (degrees.mean() + DEGREE_SMOOTHING))
        return self._tests.z() ** 2 + 2 * (log_weights + log_weights.T)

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

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        sources, targets = np.nonzero(np.triu(self._is_edge))
        return sources, targets


def search_edges(
    tests: PairTests, varying: np.ndarray, p: int, fdr: float, guess: np.ndarray | None = None
) -> FoundEdges:
    """The edges that pass, among p variables. The tests, and the adjacency matrix `guess`, are of those `varying`."""
    search = _Search(tests, fdr, guess)
    while search.settle():
        search.measure_dependence()
    sources, targets = search.edges()
    statistics = Graph.of_codes(p, varying[sources] * p + varying[targets], tests.z()[sources, targets])
    return FoundEdges(statistics, tests.effective_n)


def no_edges(p: int, terms: Terms) -> FoundEdges:
    """For a resample in which fewer than two variables vary."""
    return FoundEdges(Graph.of_codes(p, np.empty(0, np.int64), np.empty(0)), terms.design.size(terms.n, terms.rank))
