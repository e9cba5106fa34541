"""Random and structured graphs, drawing uniforms in the order that R's huge.generator does."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import check_choice, check_integer, check_number
from hdglasso._base.resources import require_memory

Uniforms = Callable[[int], np.ndarray]

GRAPHS = ("random", "hub", "cluster", "band", "scale-free")


def _groups(p: int, count: int) -> list[np.ndarray]:
    """Consecutive runs; the last ones are the longer."""
    sizes = [p // count + (group >= count - p % count) for group in range(count)]
    return np.split(np.arange(p), np.cumsum(sizes)[:-1])


def _random_edges(members: np.ndarray, probability: float, uniforms: Uniforms) -> np.ndarray:
    """Two uniforms on (0, 1/2) sum to less than the cutoff with the given probability."""
    size = len(members)
    require_memory(32.0 * size**2, f"a random graph on {size:,} variables")
    draws = uniforms(size * size).reshape(size, size) / 2
    cutoff = math.sqrt(probability / 2) if probability < 0.5 else 1 - math.sqrt((1 - probability) / 2)
    return members[np.argwhere(np.triu(draws + draws.T < cutoff, 1))]


def _preferential_attachment(p: int, uniforms: Uniforms) -> np.ndarray:
    weights, parents = np.zeros(p), np.zeros(p, int)
    weights[:2] = 2
    for node, draw in enumerate(uniforms(max(p - 2, 0)), 2):
        cumulative = weights[:node].cumsum()
        parents[node] = cumulative.searchsorted(draw * cumulative[-1])
        weights[[node, parents[node]]] += 1
    return np.column_stack([parents, np.arange(p)])[1:]


def make_graph(
    graph: str,
    p: int,
    size: int | None,
    probability: float | None,
    uniforms: Uniforms,
    names: tuple[str, str] = ("groups", "probability"),
) -> sparse.csc_array:
    """The adjacency matrix. `size` is a band's width, or the number of hubs or clusters."""
    check_choice("graph", graph, GRAPHS)
    if probability is not None:
        check_number(names[1], probability, 0, 1)
    if size is None:
        size = 1 if graph == "band" else min(2, p) if p <= 40 else math.ceil(p / 20)
    size = check_integer(names[0], size)
    if graph in ("hub", "cluster") and size > p:
        raise ValueError(f"{names[0]} is {size}, but there are only {p} variables")
    if graph == "random":
        parts = [_random_edges(np.arange(p), min(1, 3 / p) if probability is None else probability, uniforms)]
    elif graph == "cluster":
        default = 0.3 if p / size > 30 else min(1, 6 * size / p)
        parts = [_random_edges(g, default if probability is None else probability, uniforms) for g in _groups(p, size)]
    elif graph == "hub":
        parts = [np.column_stack([np.full_like(group[1:], group[0]), group[1:]]) for group in _groups(p, size)]
    elif graph == "band":
        parts = [np.column_stack([np.arange(p - lag), np.arange(lag, p)]) for lag in range(1, min(size, p) + 1)]
    else:
        parts = [_preferential_attachment(p, uniforms)]
    heads, tails = np.concatenate(parts).T
    upper = sparse.csc_array((np.ones(len(heads), np.int32), (heads, tails)), (p, p))
    return sparse.csc_array(upper + upper.T)
