"""Random and structured graphs, drawing uniforms in the order that R's huge.generator does."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import check_choice, check_integer, check_number
from hdglasso._base.resources import require_memory

Uniforms = Callable[[int], np.ndarray]

GRAPHS = ("random", "hub", "cluster", "band", "scale-free")

# The defaults are those of huge.generator.
NODES_PER_GROUP = 20  # around a hub or in a cluster; but there are at least two groups
MEAN_DEGREE = 3  # of a random graph
MEAN_DEGREE_IN_CLUSTER = 6
LARGE_CLUSTER = 30  # nodes; the edges of a larger cluster have a fixed probability
PROBABILITY_IN_LARGE_CLUSTER = 0.3


def _groups(p: int, count: int) -> list[np.ndarray]:
    """Split the variables into `count` consecutive runs of nearly equal length, the longer ones last."""
    length, n_longer = divmod(p, count)
    sizes = [length] * (count - n_longer) + [length + 1] * n_longer
    return np.split(np.arange(p), np.cumsum(sizes)[:-1])


def _random_edges(members: np.ndarray, probability: float, uniforms: Uniforms) -> np.ndarray:
    """Join each pair of the members with this probability. The result has a row for each edge."""
    size = len(members)
    require_memory(32.0 * size**2, f"a random graph on {size:,} variables")
    draws = uniforms(size * size).reshape(size, size) / 2
    # Each pair has two uniforms on (0, 1/2), whose sum is below the cutoff with the given probability.
    cutoff = math.sqrt(probability / 2) if probability < 0.5 else 1 - math.sqrt((1 - probability) / 2)
    return members[np.argwhere(np.triu(draws + draws.T < cutoff, 1))]


def _preferential_attachment(p: int, uniforms: Uniforms) -> np.ndarray:
    """The edges of a tree in which each new node joins an earlier one, chosen the more often the more edges it has."""
    weights = np.zeros(p)
    parents = np.zeros(p, int)
    weights[:2] = 2
    for node, draw in enumerate(uniforms(max(p - 2, 0)), 2):
        cumulative = weights[:node].cumsum()
        parents[node] = cumulative.searchsorted(draw * cumulative[-1])
        weights[[node, parents[node]]] += 1
    return np.column_stack([parents, np.arange(p)])[1:]


def _default_size(graph: str, p: int) -> int:
    if graph == "band":
        return 1
    if p <= 2 * NODES_PER_GROUP:
        return min(2, p)
    return math.ceil(p / NODES_PER_GROUP)


def _default_probability(graph: str, p: int, n_clusters: int) -> float:
    if graph == "random":
        return min(1, MEAN_DEGREE / p)
    if p / n_clusters > LARGE_CLUSTER:
        return PROBABILITY_IN_LARGE_CLUSTER
    return min(1, MEAN_DEGREE_IN_CLUSTER * n_clusters / p)


def make_graph(
    graph: str,
    p: int,
    size: int | None,
    probability: float | None,
    uniforms: Uniforms,
    names: tuple[str, str] = ("groups", "probability"),
) -> sparse.csc_array:
    """The adjacency matrix of a graph of this kind on p variables.

    `size` is a band's width, or the number of hubs or clusters. `names` are what errors call it and `probability`.
    """
    size_name, probability_name = names
    check_choice("graph", graph, GRAPHS)
    if probability is not None:
        check_number(probability_name, probability, 0, 1)
    if size is None:
        size = _default_size(graph, p)
    size = check_integer(size_name, size)
    if graph in ("hub", "cluster") and size > p:
        raise ValueError(f"{size_name} is {size}, but there are only {p} variables")
    if probability is None:
        probability = _default_probability(graph, p, size)

    if graph == "random":
        parts = [_random_edges(np.arange(p), probability, uniforms)]
    elif graph == "cluster":
        parts = [_random_edges(group, probability, uniforms) for group in _groups(p, size)]
    elif graph == "hub":
        parts = [np.column_stack([np.full_like(group[1:], group[0]), group[1:]]) for group in _groups(p, size)]
    elif graph == "band":
        parts = [np.column_stack([np.arange(p - lag), np.arange(lag, p)]) for lag in range(1, min(size, p) + 1)]
    else:
        parts = [_preferential_attachment(p, uniforms)]
    heads, tails = np.concatenate(parts).T
    upper = sparse.csc_array((np.ones(len(heads), np.int32), (heads, tails)), (p, p))
    return sparse.csc_array(upper + upper.T)
