"""Where the nodes of a network go."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso._paths.nodes import communities
from hdglasso.plots._graphs import graph_weights, on_same_variables

MOST_SPACED = 100  # nodes of a component that are kept a whole step apart, so that each can hold its label
ROUNDS = 300


def _drawn_by_forces(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """For a large component: its box grows with the number of nodes, but they may crowd."""
    import networkx

    size, pulls = edges.shape[0], edges.copy()
    pulls.data = 0.3 + pulls.data / pulls.data.mean()
    graph = networkx.from_scipy_sparse_array(pulls)
    start = networkx.kamada_kawai_layout(graph, weight=None) if size <= 300 else None
    spring = networkx.spring_layout(graph, pos=start, k=1.6 / np.sqrt(size), iterations=120, seed=seed)
    points = np.array([spring[node] for node in range(size)])
    points -= np.median(points, axis=0)
    # Dense cores crowd and strays fly far: move the radii towards those of an even disc.
    radii = np.linalg.norm(points, axis=1) + 1e-9
    even = np.sqrt((radii.argsort().argsort() + 0.5) / size)
    return points * ((even + radii / radii.max()) / 2 / radii)[:, None] * 0.75 * np.sqrt(size)


def _gaps(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each point to each other: the distance, which is infinite to itself, and the direction."""
    offsets = points[:, None] - points
    distances = np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
    np.fill_diagonal(distances, np.inf)
    return distances, offsets / distances[:, :, None]


def _pushed_apart(points: np.ndarray, edges: sparse.csr_array) -> np.ndarray:
    """Until no two nodes are nearer than 1.3, and few lie on a strong edge between others."""
    pairs = sparse.triu(edges, format="coo")
    strong = np.argsort(-pairs.data)[: 2 * len(points)]
    heads, tails, nodes = pairs.row[strong], pairs.col[strong], np.arange(len(points))[:, None]
    for turn in range(ROUNDS):
        if turn < ROUNDS / 2:
            along, offsets = points[tails] - points[heads], points[:, None] - points[heads]
            share = (offsets * along).sum(axis=2) / np.maximum((along**2).sum(axis=1), 1e-9)
            aside = offsets - share[:, :, None] * along
            gap = np.maximum(np.linalg.norm(aside, axis=2), 1e-9)
            in_the_way = (share > 0) & (share < 1) & (nodes != heads) & (nodes != tails)
            points = points + 0.2 * (aside * (in_the_way * np.maximum(0.6 / gap - 1, 0))[:, :, None]).sum(axis=1)
        distances, directions = _gaps(points)
        points = points + 0.4 * (directions * np.maximum(1.35 - distances, 0)[:, :, None]).sum(axis=1)
    return points / min(1.3, _gaps(points)[0].min()) * 1.3


def _drawn_in_clusters(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """For a small component. Edges between communities pull less: they are weak but many, and would blur them."""
    import networkx

    size, community = edges.shape[0], communities(sparse.csc_array(edges))
    together, strengths = community == community[:, None], edges.toarray()
    pulls = np.minimum(strengths / np.median(strengths.max(axis=1)), 1) * np.where(together, 1, 0.2)
    pulls += 0.5 * together / together.sum(axis=0)
    np.fill_diagonal(pulls, 0)
    lengths = np.divide(1, np.sqrt(pulls), out=np.zeros_like(pulls), where=pulls > 0)
    start = networkx.kamada_kawai_layout(networkx.from_numpy_array(lengths))
    jolt = np.random.default_rng(seed).normal(0, 0.02, (size, 2))
    graph = networkx.from_numpy_array(pulls)
    spring = networkx.spring_layout(graph, pos={j: start[j] + jolt[j] for j in start}, iterations=200)
    points = np.array([spring[node] for node in range(size)])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long side lies flat
    spread = points.std(axis=0)
    points *= 0.52 * np.sqrt(size) * max(1, size / 25) ** 0.25 / np.maximum(spread, spread[0] / 3) * [1.08, 0.92]
    return _pushed_apart(points, edges)


def _spread_component(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """Positions from the origin up."""
    if (size := edges.shape[0]) <= 2:
        return np.array([[0, 0], [1.3, 0.4]])[:size]
    points = (_drawn_in_clusters if size <= MOST_SPACED else _drawn_by_forces)(edges, seed)
    return points - points.min(axis=0)


def network_layout(*graphs: Any, seed: int = 0) -> np.ndarray:
    """Positions for `plot_network`: of one graph, or common to several, from their mean strengths.

    Each component is laid out by forces, and the components are packed in rows, largest first.

    Parameters
    ----------
    *graphs : Estimate or square matrix
        On the same variables, in the same order.
    seed : int
        Another gives a slightly different layout.

    Returns
    -------
    ndarray of shape (p, 2)

    References
    ----------
    Fruchterman and Reingold (1991). Graph drawing by force-directed placement. Software: Practice and Experience 21.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import network_layout
    >>> path = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)
    >>> path[3].plot(positions=network_layout(*path)).savefig("figure.png")
    """
    matrices = on_same_variables([graph_weights(graph) for graph in graphs])
    strengths = sparse.csr_array(sum(map(abs, matrices[1:]), abs(matrices[0])), dtype=float)
    strengths.eliminate_zeros()
    _, component = connected_components(strengths, directed=False)
    groups = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    groups.sort(key=len, reverse=True)
    shrink = 1 if len(groups[0]) <= MOST_SPACED else 0.7  # the small ones make way for a crowded one
    shapes = [_spread_component(strengths[members][:, members], seed) for members in groups]
    shapes = [shape * (shrink if len(shape) <= MOST_SPACED else 1) for shape in shapes]
    boxes = np.array([shape.max(axis=0) + 1.3 * shrink for shape in shapes])
    width = max(boxes[:, 0].max(), 1.15 * np.sqrt(boxes.prod(axis=1).sum()))
    positions, left, top, height = np.empty((len(component), 2)), 0.0, 0.0, 0.0
    for members, shape, box in zip(groups, shapes, boxes):
        if left + box[0] > width + 1e-9:
            left, top, height = 0.0, top + height, 0.0
        positions[members] = shape * [1, -1] + [left, -top]
        left, height = left + box[0], max(height, box[1])
    return positions
