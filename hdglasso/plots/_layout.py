"""Where the nodes of a network go."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from hdglasso._base.resources import serial_blas
from hdglasso._paths.nodes import communities
from hdglasso.plots._graphs import graph_weights, on_same_variables

MOST_SPACED = 100  # nodes of a component that are kept a whole step apart, so that each can hold its label
ROUNDS = 300
NODE_CLEARANCE = 1.35  # nodes that are nearer to each other move apart,
NODE_PUSH = 0.4  # by this share of the shortfall in each round
EDGE_CLEARANCE = 0.6  # the same two numbers for a node and an edge
EDGE_PUSH = 0.2

# For larger components. Lengths are shares of the start's radius.
PIVOTS = 50  # nodes from which distances are measured
JOLT = 0.005  # the random shift that parts nodes which start at one place
FORCE_ROUNDS = 200
FIRST_MOVE = 0.1
LEAST_PULL = 0.3  # of the weakest edge, where one of mean strength has 1 more
NEAREST = 1e-3  # nodes that are nearer push no harder
PAIRS_PER_BLOCK = 2**16  # so that the repulsions are summed in the processor's cache


def _start_from_distances(edges: sparse.csr_array) -> np.ndarray:
    """Points of about unit range whose distances follow the numbers of steps between the nodes.

    This is pivot MDS: classical scaling from the distances to a few nodes, each the farthest from those before it.
    """
    steps = np.empty((edges.shape[0], PIVOTS))
    pivot = 0
    for column in range(PIVOTS):
        steps[:, column] = dijkstra(edges, indices=pivot, unweighted=True)
        pivot = int(steps[:, : column + 1].min(axis=1).argmax())
    # Squared steps would give classical scaling proper, but it lays a chain on a line, where its nodes crowd.
    steps -= steps.mean(axis=0)
    steps -= steps.mean(axis=1, keepdims=True)
    points = np.linalg.svd(steps, full_matrices=False)[0][:, :2]
    return points / np.abs(points).max()


def _repulsions(points: np.ndarray) -> np.ndarray:
    """For each point, the sum of pushes away from all others, each of size 1 / distance."""
    pushes = np.empty_like(points)
    x, y = np.array(points.T, dtype=np.float32, order="C")
    rows_per_block = max(1, PAIRS_PER_BLOCK // len(points))
    for first in range(0, len(points), rows_per_block):
        rows = slice(first, first + rows_per_block)
        across = x[rows, None] - x
        upwards = y[rows, None] - y
        weights = 1 / (across**2 + upwards**2 + NEAREST**2)
        pushes[rows, 0] = np.einsum("ij,ij->i", across, weights)
        pushes[rows, 1] = np.einsum("ij,ij->i", upwards, weights)
    return pushes


def _settled(points: np.ndarray, pulls: sparse.coo_array) -> np.ndarray:
    """Fruchterman and Reingold's method: all nodes repel, edges attract, and the moves get ever shorter."""
    size = len(points)
    rest_length = 1.6 / np.sqrt(size)  # where an edge of pull 1 balances the repulsion of its ends
    for longest_move in np.linspace(FIRST_MOVE, 0, FORCE_ROUNDS, endpoint=False):
        forces = rest_length**2 * _repulsions(points)
        offsets = [coordinate[pulls.col] - coordinate[pulls.row] for coordinate in points.T]
        tensions = pulls.data * np.sqrt(offsets[0] ** 2 + offsets[1] ** 2) / rest_length
        for axis, offset in enumerate(offsets):
            along = tensions * offset
            forces[:, axis] += np.bincount(pulls.row, along, size) - np.bincount(pulls.col, along, size)
        strengths = np.linalg.norm(forces, axis=1, keepdims=True)
        points = points + longest_move * forces / np.maximum(strengths, NEAREST)
    return points


def _drawn_by_forces(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """For a large component: its box grows with the number of nodes, but they may crowd.

    The number of rounds is fixed, so the time grows smoothly with the size, whatever the graph's shape.
    """
    size = edges.shape[0]
    pulls = sparse.triu(edges + edges.T, 1, format="coo")
    pulls.data = LEAST_PULL + pulls.data / pulls.data.mean()
    with serial_blas:
        start = _start_from_distances(edges + edges.T)
    jolt = np.random.default_rng(seed).normal(0, JOLT, (size, 2))
    points = _settled(start + jolt, pulls)
    points -= np.median(points, axis=0)
    # Dense cores crowd and strays fly far: move the radii towards those of an even disc.
    radii = np.linalg.norm(points, axis=1) + 1e-9
    even = np.sqrt((radii.argsort().argsort() + 0.5) / size)
    return points * ((even + radii / radii.max()) / 2 / radii)[:, None] * 0.75 * np.sqrt(size)


def _distances(places: np.ndarray) -> np.ndarray:
    """Between points of the complex plane. From a point to itself it is infinite."""
    distances = np.maximum(np.abs(places[:, None] - places), 1e-9)
    np.fill_diagonal(distances, np.inf)
    return distances


def _off_the_edges(places: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Points of the complex plane, each moved sideways from the edges between others that pass too near it."""
    along = places[tails] - places[heads]
    lengths = np.maximum(np.abs(along), 1e-9)
    directions = along / lengths
    # Each node as each edge sees it: the real part runs from the head to the tail, the imaginary part sideways.
    seen = (places[:, None] - places[heads]) * directions.conj()
    is_near = (np.abs(seen.imag) < EDGE_CLEARANCE) & (seen.real > 0) & (seen.real < lengths)
    is_near[heads, np.arange(len(heads))] = False
    is_near[tails, np.arange(len(tails))] = False
    nodes, near_edges = np.nonzero(is_near)
    aside = seen.imag[nodes, near_edges]
    shortfalls = aside * (EDGE_CLEARANCE / np.maximum(np.abs(aside), 1e-9) - 1)
    moved = places.copy()
    np.add.at(moved, nodes, EDGE_PUSH * shortfalls * 1j * directions[near_edges])
    return moved


def _off_each_other(places: np.ndarray) -> np.ndarray:
    """Points of the complex plane, each moved away from those that are too near it."""
    distances = _distances(places)
    nodes, others = np.nonzero(distances < NODE_CLEARANCE)
    shortfalls = (places[nodes] - places[others]) * (NODE_CLEARANCE / distances[nodes, others] - 1)
    moved = places.copy()
    np.add.at(moved, nodes, NODE_PUSH * shortfalls)
    return moved


def _pushed_apart(points: np.ndarray, edges: sparse.csr_array) -> np.ndarray:
    """Until no two nodes are nearer than 1.3, and few lie on a strong edge between others."""
    pairs = sparse.triu(edges, format="coo")
    strong = np.argsort(-pairs.data)[: 2 * len(points)]
    places = points[:, 0] + 1j * points[:, 1]
    for turn in range(ROUNDS):
        if turn < ROUNDS / 2:
            places = _off_the_edges(places, pairs.row[strong], pairs.col[strong])
        places = _off_each_other(places)
    places *= 1.3 / min(1.3, _distances(places).min())
    return np.column_stack([places.real, places.imag])


def _drawn_in_clusters(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """For a small component. Edges between communities pull less: they are weak but many, and would blur them."""
    import networkx

    size, community = edges.shape[0], communities(sparse.csc_array(edges))
    together, strengths = community == community[:, None], edges.toarray()
    pulls = np.minimum(strengths / np.median(strengths.max(axis=1)), 1) * np.where(together, 1, 0.2)
    pulls += 0.5 * together / together.sum(axis=0)
    np.fill_diagonal(pulls, 0)
    lengths = np.divide(1, np.sqrt(pulls), out=np.zeros_like(pulls), where=pulls > 0)
    distances = {node: dict(enumerate(row)) for node, row in enumerate(dijkstra(sparse.csr_array(lengths)))}
    start = networkx.kamada_kawai_layout(networkx.empty_graph(size), dist=distances)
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
