"""Anderson's extrapolation of the joint solver's W, for sweeps that crawl.

With a strong coupling and an ill-conditioned S, the groups' W creep towards each other by nearly the same steps for
thousands of sweeps. Once a few states of W are on record:

1. Find the combination of the steps between them, with shares that sum to 1, that is shortest.
2. Combine the states by the same shares, and project the result onto the feasible set.
3. Keep it if it is definite and all but keeps up the dual objective, sum(weight * log det W). Otherwise try a shorter
   move.

So W stays definite and feasible, as the sweeps need. A good move can lower the objective a little, by leaving W just
inside the faces on which it belongs; the next sweep repairs that. The allowance for this shrinks geometrically, so the
moves cannot keep the sweeps from converging.
"""

import numpy as np

from hdglasso import _ext
from hdglasso._base.linalg import cholesky_or_none

STATES = 12  # behind one extrapolation
RIDGE = 1e-12  # share of the diagonal that is added to the steps' products, since they are nearly parallel
LENGTHS = (1, 0.3, 0.1)  # of the move, in the order tried
FIRST_ALLOWANCE = 1e-2  # how far a move may lower the dual objective, per unit of weight
ALLOWANCE_DECAY = 0.9  # with each move


class Extrapolator:
    """Records states of `w` at one lambda, and now and then moves it, in place, to where they are heading."""

    def __init__(
        self,
        source: _ext.JointSource,
        weights: np.ndarray,
        scales: np.ndarray,
        lam: float,
        w: np.ndarray,
        team: _ext.Team,
    ) -> None:
        self._source = source
        self._weights = weights
        self._scales = scales
        self._lam = lam
        self._w = w
        self._team = team
        self._states: list[np.ndarray] = []
        self._allowance = FIRST_ALLOWANCE * weights.sum()

    def _dual_after_projection(self, w: np.ndarray) -> float:
        """Makes `w` feasible, in place, and returns its dual objective: minus infinity unless it is definite."""
        self._source.make_feasible(self._lam, w, self._team)
        total = 0.0
        for weight, matrix in zip(self._weights, w):
            factor = cholesky_or_none(matrix)
            if factor is None:
                return -np.inf
            total += 2 * weight * np.log(factor.diagonal()).sum()
        return total

    def _move(self) -> np.ndarray | None:
        """From the last state to the extrapolated one. None if the steps give no direction."""
        steps = np.diff(self._states, axis=0)
        scaled = (steps * self._scales[:, :, None] * self._scales[:, None]).reshape(len(steps), -1)
        products = scaled @ scaled.T
        products[np.diag_indices_from(products)] *= 1 + RIDGE
        if cholesky_or_none(products) is None:
            return None
        shares = np.linalg.solve(products, np.ones(len(steps)))
        shares /= shares.sum()
        # Each share belongs to the state after its step, so a step is undone by the shares of all those before it.
        move = -np.tensordot(np.cumsum(shares)[:-1], steps[1:], axes=1)
        return (move + move.transpose(0, 2, 1)) / 2

    def record(self) -> None:
        """Adds the present W to the record, and extrapolates if that is full."""
        self._states.append(self._w.copy())
        if len(self._states) < STATES:
            return
        move = self._move()
        self._states.clear()
        if move is None:
            return
        lowest = self._dual_after_projection(self._w.copy()) - self._allowance
        for length in LENGTHS:
            trial = self._w + length * move
            if self._dual_after_projection(trial) > lowest:
                self._w[:] = trial
                self._allowance *= ALLOWANCE_DECAY
                return
