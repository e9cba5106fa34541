"""The tests of an Ising graph's pairs: a pair's z is the mean of those in the logistic regressions of its two ends."""

import numpy as np

from hdglasso import _ext
from hdglasso._models.ising.regression import Regressions
from hdglasso._models.nodewise.search import FoundEdges, PairTests, no_edges, search_edges
from hdglasso._models.nodewise.terms import Terms


class _LogisticTests(PairTests):
    def __init__(self, outcomes: np.ndarray, terms: Terms, team: _ext.Team) -> None:
        super().__init__(outcomes, terms)
        self._regressions = Regressions(outcomes, terms, team)
        self._z_by_end = np.empty((self.p, self.p))
        self._errors = np.empty((self.p, len(self._regressions.patterns.examples)))

    def test_at(self, nodes: np.ndarray, is_edge: np.ndarray) -> None:
        tests = self._regressions.tests(nodes, is_edge)
        self._z_by_end[nodes] = tests.z
        self._errors[nodes] = tests.errors

    def z(self) -> np.ndarray:
        return (self._z_by_end + self._z_by_end.T) / (2 * np.sqrt(self.inflation))

    def errors(self) -> np.ndarray:
        return self._errors.take(self._regressions.patterns.of_row, axis=1)

    def variances(self) -> np.ndarray:
        misses = np.abs(self.errors())
        return misses * (1 - misses) * self.terms.stretch


def search_ising_graph(outcomes: np.ndarray, terms: Terms, fdr: float, team: _ext.Team) -> FoundEdges:
    """The edges that pass, for n x p zeros and ones. A constant column, as in a resample, gets none."""
    p = outcomes.shape[1]
    varying = np.flatnonzero(terms.varies(outcomes))
    if len(varying) < 2:
        return no_edges(p, terms)
    return search_edges(_LogisticTests(outcomes[:, varying], terms, team), varying, p, fdr)
