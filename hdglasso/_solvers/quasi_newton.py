"""Quasi-Newton steps that finish the fit of a known graph, where sweeps over W crawl.

They minimise -log det T + tr(S T) over T's diagonal and edges, by L-BFGS. The gradient is S - W on the graph, with
each edge counted twice, so a step costs one selected inversion. The Hessian is the Kronecker square of W on the graph.
Its first inverse comes from the rough W that the sweeps left, in two parts:

1. the sum of the inverses of its blocks, one for each variable with its neighbours;
2. by Woodbury's formula, the stiff directions that W's leading eigenvectors span, which no block can see.

Every iterate is definite.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from hdglasso._base.resources import require_memory
from hdglasso._solvers.elimination import Pattern

LARGEST_NEIGHBORHOOD = 60  # a hub gets no block of its own, and those of its neighbours cover its edges
OVERLAP = 4.0  # about how many blocks hold each unknown
RIDGE = 1e-3  # for the unknowns that no block holds
LEADING_VECTORS = 24
SPARE_VECTORS = 8  # they speed up the subspace iteration
POWER_STEPS = 4
STEEPEST_RISE = 0.8  # a step must end on a slope below this share of the descent that it began with
SHORTER_STEP = 0.3
LEAST_STEP = 1e-6


def _local_inverse(pattern: Pattern, w: np.ndarray, row_of: np.ndarray, counts: np.ndarray) -> sparse.csr_array:
    """Part 1."""
    heads, tails = (row_of[ends] for ends in pattern.entries())
    neighbors = pattern.neighbors()
    edges = zip(pattern.heads.tolist(), pattern.tails.tolist(), strict=True)
    place_of = {edge: pattern.size + number for number, edge in enumerate(edges)}
    rows = [np.arange(len(counts))]
    columns = [np.arange(len(counts))]
    values = [np.full(len(counts), RIDGE)]
    for j, own in enumerate(neighbors):
        if len(own) > LARGEST_NEIGHBORHOOD:
            continue
        family = own | {j}
        inner = [place_of[a, b] for a in family for b in family & neighbors[a] if a < b]
        places = np.array(sorted([*family, *inner]))
        a = heads[places]
        b = tails[places]
        across = w[a[:, None], b].astype(float)
        hessian = w[a[:, None], a].astype(float) * w[b[:, None], b] + across * across.T
        hessian *= np.outer(counts[places], counts[places] / 2)
        rows.append(places.repeat(len(places)))
        columns.append(np.tile(places, len(places)))
        values.append(np.linalg.inv(hessian).ravel() / OVERLAP)
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))))


def _stiff_directions(pattern: Pattern, w: np.ndarray, row_of: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A matrix K for which K K' is the Hessian of W's leading part."""
    chosen = np.linspace(0, len(w) - 1, LEADING_VECTORS + SPARE_VECTORS).astype(int)
    image = w[chosen].T
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(image)[0]
        image = w @ basis
    values, vectors = np.linalg.eigh(basis.T @ image)
    leading = image @ vectors[:, SPARE_VECTORS:] / np.sqrt(np.abs(values[SPARE_VECTORS:]))
    at_heads, at_tails = (leading[row_of[ends]].astype(float) for ends in pattern.entries())
    first, second = np.triu_indices(LEADING_VECTORS)
    require_memory(32.0 * len(counts) * len(first), "the preconditioner of a known graph")
    directions = at_heads[:, first] * at_tails[:, second]
    directions += at_heads[:, second] * at_tails[:, first]
    directions *= np.where(first == second, 0.5, np.sqrt(0.5))
    directions *= counts[:, None]
    return np.ascontiguousarray(directions)


class QuasiNewton:
    """L-BFGS that keeps every step. Row i of the rough `w` belongs to variable ``order[i]``."""

    def __init__(self, pattern: Pattern, s: np.ndarray, w: np.ndarray, order: np.ndarray) -> None:
        self._s = s
        self._counts = np.repeat([1.0, 2.0], [pattern.size, len(pattern.heads)])
        row_of = order.argsort()
        self._local = _local_inverse(pattern, w, row_of, self._counts)
        stiff = _stiff_directions(pattern, w, row_of, self._counts)
        self._spread = self._local @ stiff
        self._coupling = np.linalg.inv(np.eye(stiff.shape[1]) + stiff.T @ self._spread)
        self._history: list[tuple[np.ndarray, np.ndarray, float]] = []  # step, change in gradient, their product
        self._scale = 1.0

    def _precondition(self, gradient: np.ndarray) -> np.ndarray:
        return self._local @ gradient - self._spread @ (self._coupling @ (gradient @ self._spread))

    def _direction(self, gradient: np.ndarray) -> np.ndarray:
        """The two-loop recursion."""
        direction = -gradient
        shares = []
        for step, change, curvature in reversed(self._history):
            shares.append(step @ direction / curvature)
            direction -= shares[-1] * change
        direction = self._scale * self._precondition(direction)
        for step, change, curvature in self._history:
            direction += (shares.pop() - change @ direction / curvature) * step
        return direction

    def iterates(self, start: np.ndarray, invert: Callable[[np.ndarray], np.ndarray | None]) -> Iterator[np.ndarray]:
        """Yield better and better T, each just after `invert` has been called on it. Ends if no step helps.

        `invert` gives the inverse on the graph, or None unless its argument is definite.
        """
        precision = start
        w = invert(precision)
        if w is None:
            return
        gradient = self._counts * (self._s - w)
        while True:
            yield precision
            direction = self._direction(gradient)
            descent = -(gradient @ direction)
            length = 1.0
            while True:
                if length < LEAST_STEP:
                    return
                w = invert(precision + length * direction)
                if w is not None:
                    new_gradient = self._counts * (self._s - w)
                    if new_gradient @ direction < STEEPEST_RISE * descent:
                        break
                length *= SHORTER_STEP
            step = length * direction
            change = new_gradient - gradient
            curvature = step @ change
            if not curvature > 0:
                return
            self._history.append((step, change, curvature))
            self._scale = curvature / (change @ self._precondition(change))
            precision = precision + step
            gradient = new_gradient
