"""L-BFGS steps for the graphical lasso on a sparse pattern, which keep each entry's sign or make it zero.

Variables are scaled so that W = inv(T) has a unit diagonal at the solution, and a matrix is a vector on the `Pattern`.
A step costs one inversion on the pattern.
"""

from collections import deque

import numpy as np

from hdglasso import _ext
from hdglasso._base.sparse_factor import SparseFactor
from hdglasso._solvers.elimination import Pattern
from hdglasso._solvers.lbfgs import curved, lbfgs_direction

REMEMBERED_STEPS = 8
STEEPEST_RISE = 0.8  # a step must end on a slope below this share of the descent that it began with
SHORTER_STEP = 0.5
MOST_TRIALS = 30


def _hubs_of_edges(pattern: Pattern, strengths: np.ndarray) -> np.ndarray:
    """For each edge, the hub whose star it lies in, so that the preconditioner can treat each star as a block.

    A variable's hub is its strongest neighbour among those whose edges are stronger in all than its own. An edge lies
    in a star if it joins a variable to its hub, or two variables with the same hub. Any other gets `pattern.size`.
    """
    size = pattern.size
    totals = pattern.row_sums(np.concatenate([np.zeros(size), strengths]))
    rises = totals[pattern.heads] < totals[pattern.tails]
    lesser = np.where(rises, pattern.heads, pattern.tails)
    greater = np.where(rises, pattern.tails, pattern.heads)
    strongest = np.full(size, -np.inf)
    np.maximum.at(strongest, lesser, strengths)
    is_strongest = strengths == strongest[lesser]
    hubs = np.full(size, size, np.intc)
    np.minimum.at(hubs, lesser[is_strongest], greater[is_strongest])
    is_around_one = (hubs[lesser] == hubs[greater]) | (hubs[lesser] == greater)
    return np.where(is_around_one, hubs[lesser], np.intc(size))


class Descent:
    """`precision` is always definite, and the factor always holds its inverse, of which `w` is a part."""

    def __init__(self, pattern: Pattern, s: np.ndarray, penalties: np.ndarray, factor: SparseFactor) -> None:
        self._pattern = pattern
        self._s = s
        self._penalties = penalties
        self._factor = factor
        self._hubs = _hubs_of_edges(pattern, (np.abs(s) - penalties)[pattern.size :])
        self._counts = np.full(len(s), 2.0)  # how often the matrix holds each entry
        self._counts[: pattern.size] = 1
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=REMEMBERED_STEPS)
        self._is_free = np.zeros(len(s), bool)
        self.inversions = 0

    def start_at(self, precision: np.ndarray, dtype: type) -> bool:
        """Go on from this matrix, with inversions in this precision. False unless it is definite."""
        self.dtype = dtype
        self.inversions += 1
        w = self._factor.invert(precision, dtype)
        if w is not None:
            self._move_to(precision, w)
        return w is not None

    def _move_to(self, precision: np.ndarray, w: np.ndarray) -> None:
        """Work out which entries may move and to which side, and the gaps in their conditions."""
        self.precision = precision
        self.w = w.astype(float, copy=False)
        gaps = self._s - self.w
        self._signs = np.sign(precision)
        entering = np.flatnonzero((np.abs(gaps) > self._penalties) & (precision == 0))
        self._signs[entering] = -np.sign(gaps[entering])
        is_free = self._signs != 0
        gaps += self._penalties * self._signs
        gaps *= is_free
        self._gaps = gaps
        self.residual = float(np.abs(gaps).max())
        # The curvature that counts is that among the free entries alone.
        left = np.flatnonzero(self._is_free > is_free)
        for step, change in self._history:
            step[left] = 0
            change[left] = 0
        self._is_free = is_free

    @property
    def w_norm(self) -> float:
        return float(self._pattern.row_sums(np.abs(self.w)).max())

    def _precondition(self, gradient: np.ndarray) -> np.ndarray:
        pattern = self._pattern
        return _ext.precondition(
            pattern.heads, pattern.tails, self._hubs, self.w, self._is_free.view(np.uint8), gradient
        )

    def _direction(self, gradient: np.ndarray) -> np.ndarray:
        history = curved(self._history)
        direction = lbfgs_direction(gradient, history, self._precondition)
        if history:
            return direction
        # Nothing is known of the curvature, which a hub's many edges raise together.
        return direction / max(1, np.sqrt(self._pattern.row_sums(np.abs(direction)).max()))

    def step(self) -> bool:
        """False if no step helps. The factor then no longer holds the inverse of `precision`."""
        gradient = self._counts * self._gaps
        direction = self._direction(gradient)
        for _ in range(MOST_TRIALS):
            trial = self.precision + direction
            trial *= trial * self._signs > 0
            step = trial - self.precision
            descent = -(gradient @ step)
            if descent > 0:
                self.inversions += 1
                w = self._factor.invert(trial, self.dtype)
                if w is not None:
                    change = self._counts * (self.w - w) * self._is_free
                    if change @ step - descent < STEEPEST_RISE * descent:
                        self._history.append((step, change))
                        self._move_to(trial, w)
                        return True
            direction *= SHORTER_STEP
        if not self._history:
            return False
        self._history.clear()
        return self.step()
