"""Stepwise covariance selection at a false discovery rate. `cython_ext/stepwise/` has its tests and its steps.

The search goes in rounds, from the empty graph. Each round

1. takes the residuals of the graph so far, from each variable's regression on its neighbours;
2. measures the effective sample sizes on them, and lists the pairs that they make promising;
3. adds and drops edges among all the pairs listed so far, until every edge passes and no other pair does.

It ends when a round changes next to nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.arguments import FDR
from hdglasso._base.false_discovery import critical_z
from hdglasso._data.input import Input
from hdglasso._data.listed_weights import Weights, count_allowed, is_allowed, unpenalized_codes
from hdglasso._data.penalties import with_rarity
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._models.stepwise.candidates import MOST_VARIABLES_FOR_ALL_PAIRS, all_pairs, promising_pairs
from hdglasso._models.stepwise.evidence import Evidence, Outlier

NO_EDGE, EDGE, FORCED_EDGE = range(3)  # the kernel's states of a pair
MOST_ROUNDS = 8
SETTLED_SHARE = 0.02  # of the edges; a round that changes fewer is the last


class Found(NamedTuple):
    statistics: Graph  # its weights are the edges' z
    effective_n: float  # of a typical pair
    outlier: Outlier | None = None
    is_composition: bool = False  # whether the tests restored the means that log-ratios lose


@dataclass
class _Pairs:
    """Those that have been listed, by their rising codes."""

    p: int
    codes: np.ndarray
    states: np.ndarray

    def add(self, codes: np.ndarray) -> None:
        merged = np.sort(np.concatenate([self.codes, codes]))
        merged = merged[np.diff(merged, prepend=-1) > 0]  # np.unique hashes, which takes several times as long
        states = np.zeros(len(merged), np.uint8)
        states[merged.searchsorted(self.codes)] = self.states
        self.codes = merged
        self.states = states

    def as_graph(self) -> Graph:
        return Graph.of_codes(self.p, self.codes, self.states)


def _filters(pairs: Graph, is_edge: np.ndarray, coefficients: np.ndarray) -> sparse.csr_array:
    """The matrix whose row j turns the variables into the residual of j."""
    edges = pairs.keeping(is_edge)
    nodes = np.arange(pairs.n_nodes, dtype=np.intc)
    responses = np.concatenate([nodes, edges.sources, edges.targets])
    predictors = np.concatenate([nodes, edges.targets, edges.sources])
    values = np.concatenate([np.ones(len(nodes)), -coefficients[is_edge].ravel(order="F")])
    # SciPy would take several times as long to put a few entries in order.
    order = np.argsort(responses * np.int64(len(nodes)) + predictors)
    starts = responses[order].searchsorted(np.arange(len(nodes) + 1))
    return sparse.csr_array((values[order], predictors[order], starts), (len(nodes), len(nodes)))


class _Constraints:
    """What penalty weights mean where there is no penalty: infinity forbids an edge, and 0 forces one."""

    def __init__(self, weights: Weights | None, p: int) -> None:
        self._weights = weights
        self.forced = np.empty(0, np.int64) if weights is None else unpenalized_codes(weights)
        self.n_possible = p * (p - 1) // 2 if weights is None else count_allowed(weights)

    def allowed(self, codes: np.ndarray) -> np.ndarray:
        if self._weights is None:
            return codes
        return codes[is_allowed(self._weights, *np.divmod(codes, len(self._weights)))]


class _Search:
    """The pairs that have been listed, with the states and the statistics that the last round left."""

    def __init__(
        self, evidence: Evidence, constraints: _Constraints, log_prior: Graph | None, fdr: float, team: _ext.Team
    ) -> None:
        p = evidence.p
        self._evidence = evidence
        self._constraints = constraints
        self._log_prior = log_prior
        self._fdr = fdr
        self._n_possible = max(constraints.n_possible, 1)
        self._team = team
        self._tests_all_pairs = p <= MOST_VARIABLES_FOR_ALL_PAIRS
        self._pairs = _Pairs(p, constraints.forced, np.full(len(constraints.forced), FORCED_EDGE, np.uint8))
        if self._tests_all_pairs:
            self._pairs.add(constraints.allowed(all_pairs(p)))
        elif log_prior is not None:
            self._pairs.add(constraints.allowed(log_prior.codes))
        self._filters: sparse.csr_array | None = None
        self._changed = np.arange(p)  # the nodes whose residuals are new
        self._rows: np.ndarray | None = None  # each pair's effective sample size
        self.found = Found(self._pairs.as_graph(), 0)

    def _list_promising_pairs(self, nodes: np.ndarray, n: float) -> None:
        filters = sparse.eye_array(self._pairs.p, format="csr") if self._filters is None else self._filters
        promising = promising_pairs(self._evidence.screen, filters, nodes, n, self._team)
        self._pairs.add(self._constraints.allowed(promising))

    def go_round(self, share_of_n: float) -> bool:
        """Test as if there were only this share of the rows. Returns whether another round could still matter."""
        evidence = self._evidence
        pairs = self._pairs
        has_moved = evidence.learn_from(self._filters)
        sizes = evidence.sizes(self._filters)
        if not self._tests_all_pairs:
            self._list_promising_pairs(np.arange(pairs.p) if has_moved else self._changed, sizes.typical)
        has_same_tests = self._tests_all_pairs and not has_moved

        listed = pairs.as_graph()
        before = pairs.states.copy()
        least_z = critical_z(self._fdr, max(int(np.count_nonzero(before)), 1), self._n_possible)
        rows = share_of_n * sizes.of_pairs(listed.sources, listed.targets, least_z)
        if has_same_tests and self._rows is not None and np.array_equal(rows, self._rows):
            return False
        self._rows = rows
        priors = np.zeros(len(rows)) if self._log_prior is None else self._log_prior.weights_at(pairs.codes)
        z, coefficients = _ext.stepwise_search(
            evidence.screen.source(),
            listed.sources,
            listed.targets,
            rows,
            priors,
            pairs.states,
            self._fdr / self._n_possible,
            self._team,
        )
        is_edge = pairs.states != NO_EDGE
        self.found = Found(
            statistics=listed.with_weights(z).keeping(is_edge),
            effective_n=sizes.typical,
            outlier=evidence.outlier,
            is_composition=evidence.is_composition,
        )

        if has_same_tests and not evidence.has_rows:  # then the sizes do not depend on the graph
            return False
        is_new = pairs.states != before
        if share_of_n == 1 and is_new.sum() <= SETTLED_SHARE * is_edge.sum():
            return False
        self._changed = np.flatnonzero(listed.sum_at_nodes(is_new))
        self._filters = _filters(listed, is_edge, coefficients)
        return True


def _settled(evidence: Evidence, search: _Search) -> Found:
    for share in [*evidence.shares_of_n(), *[1.0] * MOST_ROUNDS]:
        if not search.go_round(share):
            break
    return search.found


def correlations_behind_log_ratios(given: Input, sample: SampleCovariance, team: _ext.Team) -> np.ndarray | None:
    """Those of the log abundances, as the default graph completes them; None unless the rows have a constant sum."""
    evidence = Evidence(given, sample, team)
    if not evidence.is_composition:
        return None
    _settled(evidence, _Search(evidence, _Constraints(None, sample.p), None, FDR, team))
    return evidence.screen.stored(team)


def search_graph(
    given: Input,
    sample: SampleCovariance,
    fdr: float,
    team: _ext.Team,
    *,
    weights: Weights | None = None,
    log_prior: Graph | None = None,
) -> Found:
    """The edges that pass. `log_prior` holds the logarithms of factors by which some pairs' thresholds are raised."""
    evidence = Evidence(given, sample, team)
    if sample.overlap is not None and sample.overlap.is_unobserved is not None:
        weights = with_rarity(weights, sample.rarity)
    return _settled(evidence, _Search(evidence, _Constraints(weights, sample.p), log_prior, fdr, team))
