"""How central each node is. An edge's length is 1 over the size of its weight, and loops do not count."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_choice
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._graph.communities import communities
from hdglasso._graph.graph import Graph

# Each is a sum over a node's edges, of this function of their weights.
LOCAL: dict[str, Callable[..., Any]] = {"degree": np.ones_like, "strength": np.abs, "expected_influence": np.asarray}
BY_PATHS = ("closeness", "betweenness")
CENTRALITIES = (*LOCAL, *BY_PATHS)
NODE_MEASURES = (*CENTRALITIES, "community")
BY_DIRECTION = ("in_strength", "out_strength", "in_expected_influence", "out_expected_influence")
FEWEST_TASKS = 64  # for the threads to share
FEWEST_SOURCES = 32  # in a task
FEWEST_STEPS_FOR_THREADS = 200_000  # nodes times edges
LEAST_SIZE = 1e-300  # of a weight, so that an edge whose coefficients cancel has a finite length


def check_statistics(statistics: str | Iterable[str], known: Sequence[str]) -> list[str]:
    names = [statistics] if isinstance(statistics, str) else statistics
    return [check_choice("statistics", name, known) for name in dict.fromkeys(names)]


def edge_values(weight: float) -> dict[str, float]:
    """The three forms of an edge's weight that graph libraries ask for."""
    return {"weight": weight, "strength": abs(weight), "distance": 1 / max(abs(weight), LEAST_SIZE)}


def path_measures(edges: Graph, first_edges: np.ndarray, progress: bool | None) -> dict[str, np.ndarray]:
    """Closeness and betweenness, by node and graph, for graphs whose `edges` follow one another from `first_edges`.

    networkx gives the same, but takes longer over one small graph than its fit does.
    """
    p = edges.n_nodes
    n_blocks = max(min(FEWEST_TASKS // (len(first_edges) - 1), p // FEWEST_SOURCES), 1)
    sources, targets = (np.ascontiguousarray(ends, np.intc) for ends in (edges.sources, edges.targets))
    arrays = sources, targets, np.ascontiguousarray(edges.weights, float), first_edges.astype(np.int64)
    is_small = p * edges.n_edges < FEWEST_STEPS_FOR_THREADS
    with working_team(None, p, small=is_small) as team, Progress(1, "shortest paths", progress) as bar:
        team.watcher = bar.within_step
        closeness, passing = _ext.shortest_path_sums(p, *arrays, edges.is_directed, n_blocks, team)
    # In an undirected graph, each pair was counted from both of its ends.
    return {"closeness": closeness.T, "betweenness": passing.sum(axis=1).T / (1 if edges.is_directed else 2)}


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
        by_paths = path_measures(graph, np.array([0, graph.n_edges]), progress)
        found |= {name: values[:, 0] for name, values in by_paths.items()}
    if "community" in names:
        found["community"] = communities(graph)
    return {name: found[name] for name in names}
