"""Among the ways to split one precision matrix into T - L, one with fewer edges.

Adding c to a variable's loadings, and ``loadings @ c`` to its row of T, leaves T - L as it is. So a search by single
edges can stall where one variable has wrong loadings, and many false edges that make up for them. The c that leaves
the fewest large entries is a robust regression of that row on the loadings, found by reweighted least squares.
"""

import numpy as np

REWEIGHTINGS = 8
RIDGE = 1e-9  # keeps the weighted least squares regular
LEAST_SAVING = 1.0  # in edges


def _count(sizes: np.ndarray) -> np.ndarray:
    """A smooth count of the entries beyond 1 in each row: Geman and McClure's loss."""
    return (sizes**2 / (1 + sizes**2)).sum(axis=-1)


def _best_shift(row: np.ndarray, loadings: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """The c for which ``row + loadings @ c`` has the least count. Each start removes one neighbour."""
    rank = loadings.shape[1]
    near = loadings[neighbors]
    shifts = -near * (row[neighbors] / ((near**2).sum(axis=1) + RIDGE))[:, None]
    for _ in range(REWEIGHTINGS):
        weights = (1 + (row + shifts @ loadings.T) ** 2) ** -2
        weighted = weights[:, None, :] * loadings.T
        shifts = -np.linalg.solve(weighted @ loadings + RIDGE * np.eye(rank), weighted @ row[:, None])[:, :, 0]
    counts = _count(row + shifts @ loadings.T)
    if counts.min() > _count(row) - LEAST_SAVING:
        return np.zeros(rank)
    return shifts[counts.argmin()]


def sparser_split(t: np.ndarray, loadings: np.ndarray, noise: float) -> np.ndarray:
    """Another T for the same T - L, with fewer partial correlations above `noise` where that can be had."""
    rank = loadings.shape[1]
    if rank == 0:
        return t
    is_edge = (t != 0) & ~np.eye(len(t), dtype=bool)
    degrees = is_edge.sum(axis=1)
    observed = t - loadings @ loadings.T
    roots = np.sqrt(observed.diagonal())
    loadings = loadings.copy()
    for node in np.lexsort((roots, -degrees)):  # the likeliest first, in an order that is not the columns'
        if degrees[node] <= rank:
            break
        scale = 1 / (noise * roots[node] * roots)
        scale[node] = 0
        row = observed[node] + loadings @ loadings[node]
        loadings[node] += _best_shift(row * scale, loadings * scale[:, None], np.flatnonzero(is_edge[node]))
    return observed + loadings @ loadings.T
