"""Which nodes belong together, by the sizes of the weights. Directions and loops play no part."""

import random

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_choice
from hdglasso._base.compressed import compress
from hdglasso._base.resources import require_memory, working_team
from hdglasso._graph.graph import Graph

METHODS = ("louvain", "walktrap")


def _sizes(graph: Graph) -> Graph:
    """Undirected, with positive weights."""
    sizes = graph.with_weights(np.abs(graph.weights))
    if graph.is_directed:
        matrix = sizes.to_scipy()
        sizes = Graph.of_symmetric(compress(matrix + matrix.T))
    return sizes if sizes.weights.all() else sizes.keeping(sizes.weights > 0)


def from_the_largest(labels: np.ndarray) -> np.ndarray:
    """The same communities, numbered from 0 by falling size, and then by their first members."""
    _, firsts, members, sizes = np.unique(labels, True, True, True)
    return np.lexsort((firsts, -sizes)).argsort()[members]


def _louvain(graph: Graph) -> np.ndarray:
    """What networkx gives with the seed 0. That takes longer over one small graph than its fit does."""
    rng = random.Random(0)
    team = _ext.Team()
    labels = np.arange(graph.n_nodes, dtype=np.intc)
    weights = np.ascontiguousarray(graph.weights, float)
    size = graph.n_nodes
    while True:  # each level has fewer nodes
        order = list(range(size))
        rng.shuffle(order)
        found = _ext.louvain_level(
            np.array(order, np.intc), labels[graph.sources], labels[graph.targets], weights, team
        )
        numbers = np.cumsum(np.bincount(found) > 0, dtype=np.intc) - 1
        labels = numbers[found][labels]
        if numbers[-1] + 1 == size:
            return labels
        size = int(numbers[-1]) + 1


def _walktrap(graphs: list[Graph]) -> np.ndarray:
    p = graphs[0].n_nodes
    most_joined = min(p, 2 * max(graph.n_edges for graph in graphs))
    sources = np.concatenate([graph.sources for graph in graphs]).astype(np.intc)
    targets = np.concatenate([graph.targets for graph in graphs]).astype(np.intc)
    weights = np.concatenate([graph.weights for graph in graphs]).astype(float)
    first_edges = np.cumsum([0, *(graph.n_edges for graph in graphs)], dtype=np.int64)
    with working_team(None if len(graphs) > 1 else 1, p) as team:
        require_memory(10.0 * team.threads * most_joined**2, f"walktrap on {most_joined:,} nodes, unlike Louvain,")
        return _ext.walktrap(p, sources, targets, weights, first_edges, team)


def communities_of_each(graphs: list[Graph], method: str) -> np.ndarray:
    """By graph and node, a label that the members of a community share."""
    check_choice("method", method, METHODS)
    sizes = [_sizes(graph) for graph in graphs]
    return _walktrap(sizes) if method == "walktrap" else np.array([_louvain(graph) for graph in sizes])


def communities(graph: Graph, method: str = "louvain") -> np.ndarray:
    """Each node's community. The largest is number 0."""
    return from_the_largest(communities_of_each([graph], method)[0])
