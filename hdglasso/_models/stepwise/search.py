"""Stepwise covariance selection at a false discovery rate. `cython_ext/stepwise/` has its tests and its steps.

The search goes in rounds, from the empty graph. Each round

1. takes the residuals of the graph so far, from each variable's regression on its neighbours;
2. measures the effective sample sizes on them, and lists the pairs that they make promising;
3. adds and drops edges among all the pairs listed so far, until every edge passes and no other pair does.

It ends when a round changes next to nothing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from hdglasso import _ext
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph
from hdglasso._models.stepwise.candidates import MOST_VARIABLES_FOR_ALL_PAIRS, all_pairs, promising_pairs
from hdglasso._models.stepwise.evidence import Evidence

NO_EDGE, EDGE, FORCED_EDGE = range(3)  # the kernel's states of a pair
MOST_ROUNDS = 8
SETTLED_SHARE = 0.02  # of the edges; a round that changes fewer is the last


class Found(NamedTuple):
    statistics: Graph  # its weights are the edges' z
    effective_n: float  # of a typical pair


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
    return sparse.csr_array((values, (responses, predictors)), (len(nodes), len(nodes)))


class _Constraints:
    """What penalty weights mean where there is no penalty: infinity forbids an edge, and 0 forces one."""

    def __init__(self, weights: np.ndarray | None, p: int) -> None:
        self._is_allowed = None
        self.forced = np.empty(0, np.int64)
        self.n_possible = p * (p - 1) // 2
        if weights is not None:
            self._is_allowed = np.triu(np.isfinite(weights) | np.isfinite(weights.T), 1).ravel()
            self.forced = np.flatnonzero(np.triu((weights == 0) & (weights.T == 0), 1))
            self.n_possible = int(self._is_allowed.sum())

    def allowed(self, codes: np.ndarray) -> np.ndarray:
        return codes if self._is_allowed is None else codes[self._is_allowed[codes]]


def search_graph(
    given: Input,
    sample: SampleCovariance,
    fdr: float,
    team: _ext.Team,
    *,
    weights: np.ndarray | None = None,
    log_prior: Graph | None = None,
) -> Found:
    """The edges that pass. `log_prior` holds the logarithms of factors by which some pairs' thresholds are raised."""
    p = sample.p
    evidence = Evidence(given, sample, team)
    constraints = _Constraints(weights, p)
    level = fdr / max(constraints.n_possible, 1)
    tests_all_pairs = p <= MOST_VARIABLES_FOR_ALL_PAIRS
    pairs = _Pairs(p, constraints.forced, np.full(len(constraints.forced), FORCED_EDGE, np.uint8))
    if tests_all_pairs:
        pairs.add(constraints.allowed(all_pairs(p)))
    elif log_prior is not None:
        pairs.add(constraints.allowed(log_prior.codes))

    filters = None
    last_rows: Any = None
    changed = np.arange(p)  # the nodes whose residuals are new
    shares = evidence.shares_of_n()
    for share in [*shares, *[1.0] * MOST_ROUNDS]:
        has_moved = evidence.learn_from(filters)
        sizes = evidence.sizes(filters)
        if not tests_all_pairs:
            known = sparse.eye_array(p, format="csr") if filters is None else filters
            nodes = np.arange(p) if has_moved else changed
            pairs.add(constraints.allowed(promising_pairs(evidence.screen, known, nodes, sizes.typical, team)))
        listed = pairs.as_graph()
        before = pairs.states.copy()
        critical_z = -ndtri(level * max(int(np.count_nonzero(before)), 1) / 2)
        rows = share * sizes.of_pairs(listed.sources, listed.targets, critical_z)
        if tests_all_pairs and not has_moved and np.array_equal(rows, last_rows):
            break
        last_rows = rows
        priors = np.zeros(len(rows)) if log_prior is None else log_prior.weights_at(pairs.codes)
        source = evidence.screen.source()
        z, coefficients = _ext.stepwise_search(
            source, listed.sources, listed.targets, rows, priors, pairs.states, level, team
        )
        is_edge = pairs.states != NO_EDGE
        is_new = pairs.states != before
        is_settled = share == 1 and is_new.sum() <= SETTLED_SHARE * is_edge.sum()
        if is_settled or (tests_all_pairs and not has_moved and not evidence.has_rows):
            break
        changed = np.flatnonzero(listed.sum_at_nodes(is_new))
        filters = _filters(listed, is_edge, coefficients)
    return Found(listed.with_weights(z).keeping(is_edge), sizes.typical)
