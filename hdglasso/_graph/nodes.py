"""How central each node is. An edge's length is 1 over the size of its weight, and loops do not count."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve_triangular

from hdglasso._base.arguments import check_choice
from hdglasso._base.compressed import column_of_entries
from hdglasso._base.progress import Progress
from hdglasso._graph.communities import communities
from hdglasso._graph.graph import Graph

# Each is a sum over a node's edges, of this function of their weights.
LOCAL: dict[str, Callable[..., Any]] = {"degree": np.ones_like, "strength": np.abs, "expected_influence": np.asarray}
BY_PATHS = ("closeness", "betweenness")
CENTRALITIES = (*LOCAL, *BY_PATHS)
NODE_MEASURES = (*CENTRALITIES, "community")
BY_DIRECTION = ("in_strength", "out_strength", "in_expected_influence", "out_expected_influence")
STEPS_PER_BLOCK = 2**21  # sources times edges that are in memory at once
TIE = 1e-12  # paths whose lengths differ by a smaller share are equally short
LEAST_SIZE = 1e-300  # of a weight, so that an edge whose coefficients cancel has a finite length


def check_statistics(statistics: str | Iterable[str], known: Sequence[str]) -> list[str]:
    names = [statistics] if isinstance(statistics, str) else statistics
    return [check_choice("statistics", name, known) for name in dict.fromkeys(names)]


def edge_values(weight: float) -> dict[str, float]:
    """The three forms of an edge's weight that graph libraries ask for."""
    return {"weight": weight, "strength": abs(weight), "distance": 1 / max(abs(weight), LEAST_SIZE)}


def _passing_through(distances: np.ndarray, lengths: sparse.csc_array) -> np.ndarray:
    """For each node, its share of the shortest paths from some sources, whose `distances` are given by row.

    These are Brandes's sums. With the nodes in order of distance, counting the paths to each node is one triangular
    system, and passing their shares back is its transpose.
    """
    n_sources, p = distances.shape
    starts = lengths.indices
    ends = column_of_entries(lengths.indptr)
    before = distances[:, starts]
    after = distances[:, ends]
    source, step = np.nonzero((before < after) & (before + lengths.data <= after * (1 + TIE)))

    # Each source has a block of p unknowns, one for each node.
    place = distances.argsort(axis=1).argsort(axis=1) + p * np.arange(n_sources)[:, None]
    place = place.astype(np.intc)  # before SciPy 1.17.1, spsolve_triangular takes no wider indices
    entries = place[source, ends[step]], place[source, starts[step]]
    system = sparse.csc_array((-np.ones(len(step)), entries), (n_sources * p, n_sources * p))
    is_source = (np.arange(n_sources * p) % p == 0).astype(float)

    n_paths = spsolve_triangular(system, is_source, unit_diagonal=True)
    shares = np.divide(1, n_paths, out=np.zeros_like(n_paths), where=n_paths > 0)
    onwards = spsolve_triangular(system.T, -(system.T @ shares), lower=False, unit_diagonal=True)
    return (n_paths * onwards * (1 - is_source))[place].sum(axis=0)


def path_measures(graph: Graph, progress: bool | None = False) -> dict[str, np.ndarray]:
    """Closeness and betweenness. networkx gives the same, but takes longer over one small graph than its fit does."""
    graph = graph.without_loops()
    graph = graph.keeping(graph.weights != 0)
    lengths = graph.with_weights(1 / np.abs(graph.weights)).to_scipy()
    linked = np.flatnonzero(graph.sum_at_nodes(np.ones(graph.n_edges)))
    has_isolated_nodes = len(linked) < graph.n_nodes
    if has_isolated_nodes:
        lengths = lengths[:, linked][linked]
    by_row = lengths.tocsr() if graph.is_directed else lengths.T

    closeness = np.zeros(graph.n_nodes)
    betweenness = np.zeros(graph.n_nodes)
    block = 1 + STEPS_PER_BLOCK // max(lengths.nnz, 1)
    with Progress(len(linked), "shortest paths", progress) as bar:
        for first in range(0, len(linked), block):
            sources = np.arange(first, min(first + block, len(linked)))
            distances = dijkstra(by_row, indices=sources)
            if not has_isolated_nodes:
                closeness[sources] = 1 / distances.sum(axis=1)
            betweenness[linked] += _passing_through(distances, lengths)
            bar.advance(len(sources))
    if not graph.is_directed:  # each pair was counted from both of its ends
        betweenness /= 2
    return {"closeness": closeness, "betweenness": betweenness}


def node_measures(graph: Graph, names: Sequence[str], progress: bool | None) -> dict[str, np.ndarray]:
    """Each of the named measures, by node."""
    graph = graph.without_loops()
    found = {name: graph.sum_at_nodes(term(graph.weights)) for name, term in LOCAL.items()}
    found["degree"] = found["degree"].astype(int)
    for name in set(names) & set(BY_DIRECTION):
        direction, _, measure = name.partition("_")
        ends = graph.targets if direction == "in" else graph.sources
        found[name] = np.bincount(ends, LOCAL[measure](graph.weights), graph.n_nodes)
    if set(names) & set(BY_PATHS):
        found |= path_measures(graph, progress)
    if "community" in names:
        found["community"] = communities(graph)
    return {name: found[name] for name in names}
