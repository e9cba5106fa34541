"""Where the nodes of a network go.

Each connected component is laid out alone, and the components are then packed in rows.

- A small component is drawn by springs that keep its communities together. Its nodes are then pushed apart, and off
  the edges, until each has room for a label.
- A large one starts from the distances between its nodes, and settles under forces for a fixed number of rounds.

The numbers below set only the look of a figure and the time that it takes.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from hdglasso._base.resources import serial_blas
from hdglasso.plots._graphs import communities_in, graph_weights, on_same_variables, undirected_sizes

MOST_SPACED = 100  # nodes of a component that are kept a whole step apart, so that each can hold its label
SPACING = 1.3  # the least distance between two such nodes, and between components
ROUNDS = 300  # of pushing apart; more leave less to the final stretch, and take longer
NODE_CLEARANCE = 1.35  # nodes that are nearer to each other move apart,
NODE_PUSH = 0.4  # by this share of the shortfall in each round
EDGE_CLEARANCE = 0.6  # the same two numbers for a node and an edge
EDGE_PUSH = 0.2
CLEARED_EDGES_PER_NODE = 2  # only the strongest edges push nodes away, since there is no room beside them all

# For the springs of small components.
PULL_BETWEEN_COMMUNITIES = 0.2  # as a share of the edge's pull; less parts the communities more
COHESION = 0.5  # a further pull on each node, shared among the members of its community
SPRING_JOLT = 0.02  # the random shift of the start, by which the seed matters
STRESS_ROUNDS = 100
SPRING_ROUNDS = 200
SPREAD = 0.52  # the standard deviation along each axis, over the root of the number of nodes
ROOMY_SIZE = 25  # nodes; a larger component gets more room for each
MOST_STRETCH = 3  # of the short side, relative to the long one, so that a chain is not blown up into a blob
ASPECT = (1.08, 0.92)  # slightly wider than high
PAIR = ((0, 0), (SPACING, 0.4))  # the places of a component of one or two nodes

# For packing.
SHRINK_BESIDE_LARGE = 0.7  # the small components make way for a crowded one
PAGE_WIDTH = 1.15  # of a row, over the side of a square that has the components' area

# For larger components. Lengths are shares of the start's radius.
PIVOTS = 50  # nodes from which distances are measured
JOLT = 0.005  # the random shift that parts nodes which start at one place
FORCE_ROUNDS = 200
FIRST_MOVE = 0.1
LEAST_PULL = 0.3  # of the weakest edge, where one of mean strength has 1 more
NEAREST = 1e-3  # nodes that are nearer push no harder
PAIRS_PER_BLOCK = 2**16  # so that the repulsions are summed in the processor's cache
REST_LENGTH = 1.6  # over the root of the number of nodes: where an edge of pull 1 balances the repulsion of its ends
DISC_RADIUS = 0.75  # of the finished component, over the root of its number of nodes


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
    rest_length = REST_LENGTH / np.sqrt(size)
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
    """Positions for a large component. Its box grows with the number of nodes, but they may crowd.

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
    ranks = radii.argsort().argsort()
    even = np.sqrt((ranks + 0.5) / size)
    new_radii = (even + radii / radii.max()) / 2
    return points * (new_radii / radii)[:, None] * DISC_RADIUS * np.sqrt(size)


def _distances(places: np.ndarray) -> np.ndarray:
    """The distances between points of the complex plane. That from a point to itself is infinite."""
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
    """The points, moved until no two are nearer than `SPACING`, and few lie on a strong edge between others."""
    pairs = sparse.triu(edges, format="coo")
    strong = np.argsort(-pairs.data)[: CLEARED_EDGES_PER_NODE * len(points)]
    places = points[:, 0] + 1j * points[:, 1]
    for turn in range(ROUNDS):
        if turn < ROUNDS / 2:
            places = _off_the_edges(places, pairs.row[strong], pairs.col[strong])
        places = _off_each_other(places)
    places *= SPACING / min(SPACING, _distances(places).min())
    return np.column_stack([places.real, places.imag])


def _spring_pulls(edges: sparse.csr_array) -> np.ndarray:
    """The pull between each two nodes. Edges between communities pull less: they are weak but many, and would blur."""
    community = communities_in(sparse.csc_array(edges))
    together = community == community[:, None]
    strengths = edges.toarray()
    typical = np.median(strengths.max(axis=1))  # of a node's strongest edge
    pulls = np.minimum(strengths / typical, 1) * np.where(together, 1, PULL_BETWEEN_COMMUNITIES)
    pulls += COHESION * together / together.sum(axis=0)
    np.fill_diagonal(pulls, 0)
    return pulls


def _with_least_stress(wanted: np.ndarray) -> np.ndarray:
    """Points of unit range whose distances have small relative errors from those wanted, as Kamada and Kawai ask.

    They start on a circle. Each round minimises a quadratic bound on the squared errors (stress majorisation).
    """
    size = len(wanted)
    inverses = np.divide(1, wanted, out=np.zeros_like(wanted), where=wanted > 0)
    weights = inverses**2
    places = np.exp(2j * np.pi * np.arange(size) / size)
    with serial_blas:
        # The ones make the Laplacian definite, and hold the mean at the origin.
        solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1).astype(complex)
        for _ in range(STRESS_ROUNDS):
            pushes = inverses / _distances(places)
            places = solver @ (pushes.sum(axis=1) * places - pushes @ places)
    points = np.column_stack([places.real, places.imag])
    return points / np.abs(points).max()


def _drawn_in_clusters(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """Positions for a small component: Kamada and Kawai's layout, relaxed by springs, stretched and pushed apart."""
    import networkx

    size = edges.shape[0]
    pulls = _spring_pulls(edges)
    lengths = np.divide(1, np.sqrt(pulls), out=np.zeros_like(pulls), where=pulls > 0)
    jolt = np.random.default_rng(seed).normal(0, SPRING_JOLT, (size, 2))
    start = _with_least_stress(dijkstra(sparse.csr_array(lengths))) + jolt
    spring = networkx.spring_layout(
        networkx.from_numpy_array(pulls), pos=dict(enumerate(start)), iterations=SPRING_ROUNDS
    )

    points = np.array([spring[node] for node in range(size)])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long side lies flat
    spread = points.std(axis=0)
    wanted_spread = SPREAD * np.sqrt(size) * max(1, size / ROOMY_SIZE) ** 0.25
    points *= wanted_spread / np.maximum(spread, spread[0] / MOST_STRETCH) * ASPECT
    return _pushed_apart(points, edges)


def _spread_component(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """Positions for one component, whose least coordinates are 0."""
    size = edges.shape[0]
    if size <= 2:
        return np.array(PAIR)[:size]
    draw = _drawn_in_clusters if size <= MOST_SPACED else _drawn_by_forces
    points = draw(edges, seed)
    return points - points.min(axis=0)


def _packed_in_rows(groups: list[np.ndarray], shapes: list[np.ndarray], margin: float) -> np.ndarray:
    """The positions of all nodes, with each group's shape placed from left to right and from the top down."""
    boxes = np.array([shape.max(axis=0) + margin for shape in shapes])
    area = boxes.prod(axis=1).sum()
    page_width = max(boxes[:, 0].max(), PAGE_WIDTH * np.sqrt(area))
    positions = np.empty((sum(map(len, groups)), 2))
    left = top = row_height = 0.0
    for members, shape, (width, height) in zip(groups, shapes, boxes):
        if left + width > page_width + 1e-9:  # begin a new row
            top += row_height
            left = row_height = 0.0
        positions[members] = shape * [1, -1] + [left, -top]
        left += width
        row_height = max(row_height, height)
    return positions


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
    strengths = sparse.csr_array(undirected_sizes(matrices), dtype=float)
    strengths.eliminate_zeros()
    _, component = connected_components(strengths, directed=False)
    groups = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    groups.sort(key=len, reverse=True)
    shrink = 1 if len(groups[0]) <= MOST_SPACED else SHRINK_BESIDE_LARGE
    shapes = []
    for members in groups:
        shape = _spread_component(strengths[members][:, members], seed)
        if len(members) <= MOST_SPACED:
            shape = shape * shrink
        shapes.append(shape)
    return _packed_in_rows(groups, shapes, margin=SPACING * shrink)
