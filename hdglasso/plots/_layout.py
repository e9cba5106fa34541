"""Where the nodes of a network go."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso._base.optional import optional_module


def _spread_component(edges: sparse.csr_array, seed: int) -> np.ndarray:
    """Positions from the origin up, in a box whose area grows with the number of nodes."""
    size, networkx = edges.shape[0], optional_module("networkx")
    if size <= 2:
        return np.array([[0, 0], [0.9, 0.3]])[:size]
    graph = networkx.from_scipy_sparse_array(edges)
    start = networkx.kamada_kawai_layout(graph, weight=None) if size <= 300 else None
    spring = networkx.spring_layout(graph, pos=start, k=1.6 / np.sqrt(size), iterations=120, seed=seed)
    points = np.array([spring[node] for node in range(size)])
    points -= np.median(points, axis=0)
    # Dense cores crowd and strays fly far: move the radii towards those of an even disc.
    radii = np.linalg.norm(points, axis=1) + 1e-9
    even = np.sqrt((radii.argsort().argsort() + 0.5) / size)
    points *= ((even + radii / radii.max()) / 2 / radii)[:, None] * 0.75 * np.sqrt(size)
    return points - points.min(axis=0)


def network_layout(weights: sparse.sparray, seed: int = 0) -> np.ndarray:
    """Each component is laid out by forces, and the components are packed in rows, largest first."""
    strengths = sparse.csr_array(abs(weights), dtype=float)
    if strengths.nnz:
        strengths.data = 0.3 + strengths.data / (strengths.data.mean() or 1)
    _, component = connected_components(strengths, directed=False)
    groups = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    groups.sort(key=len, reverse=True)
    shapes = [_spread_component(strengths[members][:, members], seed) for members in groups]
    boxes = np.array([shape.max(axis=0) + 0.9 for shape in shapes])
    width = max(boxes[:, 0].max(), 1.25 * np.sqrt(boxes.prod(axis=1).sum()))
    positions, left, top, height = np.empty((len(component), 2)), 0.0, 0.0, 0.0
    for members, shape, box in zip(groups, shapes, boxes):
        if left + box[0] > width + 1e-9:
            left, top, height = 0.0, top + height, 0.0
        positions[members] = shape * [1, -1] + [left, -top]
        left, height = left + box[0], max(height, box[1])
    return positions
