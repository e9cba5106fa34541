"""How central each node is. An edge's length is 1 over the size of its weight, and loops do not count."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_choice
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._graph.graph import Graph

# Each is a sum over a node's edges, of this function of their weights.
LOCAL: dict[str, Callable[..., Any]] = {"degree": np.ones_like, "strength": np.abs, "expected_influence": np.asarray}
BY_PATHS = ("closeness", "betweenness")
CENTRALITIES = (*LOCAL, *BY_PATHS)
NODE_MEASURES = (*CENTRALITIES, "community")
BRIDGES = ("bridge_strength", "bridge_expected_influence")  # the same sums, over the edges that leave a community
PREDICTABILITY = "predictability"
NO_PREDICTABILITY = (
    "this graph has no predictability. That needs regressions among the observed variables at one time, as the glasso, "
    "neighborhood, tiger, ising and mixed methods and a joint fit's groups have; and files of hdglasso 0.1 lack it"
)
BY_DIRECTION = ("in_strength", "out_strength", "in_expected_influence", "out_expected_influence")
FEWEST_TASKS = 64  # for the threads to share
FEWEST_SOURCES = 32  # in a task
FEWEST_STEPS_FOR_THREADS = 200_000  # nodes times edges
LEAST_SIZE = 1e-300  # of a weight, so that an edge whose coefficients cancel has a finite length


class Traits(NamedTuple):
    """What the measures need to know of the nodes beyond their edges."""

    unsigned: np.ndarray | None = None  # which have levels without an order, so that their edges have no sign
    communities: np.ndarray | None = None  # each one's number, or -1 if it is in none

    def are_signed(self, graph: Graph) -> np.ndarray:
        if self.unsigned is None:
            return np.ones(graph.n_edges, bool)
        return ~(self.unsigned[graph.sources] | self.unsigned[graph.targets])

    def counted_edges(self, name: str, graph: Graph) -> np.ndarray:
        """Which of them a sum of this name is over."""
        counted = graph.sources != graph.targets
        if name.endswith("influence"):
            counted &= self.are_signed(graph)
        if name in BRIDGES:
            assert self.communities is not None
            ones = self.communities[graph.sources]
            others = self.communities[graph.targets]
            counted &= (ones != others) & (ones >= 0) & (others >= 0)
        return counted

    def where_defined(self, name: str, values: np.ndarray) -> np.ndarray:
        """A sum's values by node, with NaN where it has no meaning."""
        if name.endswith("influence") and self.unsigned is not None:
            values[self.unsigned] = np.nan
        if name in BRIDGES and self.communities is not None:
            values[self.communities < 0] = np.nan
        return values


def term_of(name: str) -> Callable[..., Any]:
    """The function of the weights that a local measure or a bridge sums."""
    return LOCAL[name.removeprefix("bridge_")]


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


def node_measures(graph: Graph, names: Iterable[str], traits: Traits, progress: bool | None) -> dict[str, np.ndarray]:
    """By node, each of the named measures that follows from the graph alone."""
    graph = graph.without_loops()
    found = {}
    for name in set(names) & {*LOCAL, *BRIDGES}:
        terms = term_of(name)(graph.weights) * traits.counted_edges(name, graph)
        sums = traits.where_defined(name, graph.sum_at_nodes(terms))
        found[name] = sums.astype(int) if name == "degree" else sums
    for name in set(names) & set(BY_DIRECTION):
        direction, _, measure = name.partition("_")
        ends = graph.targets if direction == "in" else graph.sources
        found[name] = np.bincount(ends, LOCAL[measure](graph.weights), graph.n_nodes)
    if set(names) & set(BY_PATHS):
        by_paths = path_measures(graph, np.array([0, graph.n_edges]), progress)
        found |= {name: values[:, 0] for name, values in by_paths.items()}
    return found
