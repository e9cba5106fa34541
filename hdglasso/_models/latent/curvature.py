"""What the latent solver's last steps have shown of its objective's curvature.

A step of the offset moves T, and changes the gap, which is minus the objective's gradient in T. The products of the
moves with the changes are therefore the Hessian within the span of the moves, and give Newton's step there.

Only steps with clearly positive curvature are kept, so that Hessian has a positive diagonal.
"""

import numpy as np

REMEMBERED = 10  # steps
LEAST_CURVATURE = 1e-30  # of a step; a smaller one would underflow in float32
LEAST_COSINE = 1e-7  # between a move and its change; float32 cannot tell a smaller one from zero
LEAST_EIGENVALUE = 1e-5  # of the Hessian with a unit diagonal; directions below it are noise


class Curvature:
    """The last steps, by which T, the gap and F F' changed. They are stored on the scale of correlations."""

    def __init__(self, units: np.ndarray) -> None:
        self._units = units
        self._count = 0  # of the steps added; the newest overwrites the oldest
        shape = (REMEMBERED, units.size)
        self._moves = np.empty(shape, np.float32)
        self._gaps = np.empty(shape, np.float32)
        self._factors = np.empty(shape, np.float32)
        self._hessian = np.zeros((REMEMBERED, REMEMBERED))

    def forget(self) -> None:
        """Drops all steps."""
        self._count = 0

    def add(self, move: np.ndarray, change: np.ndarray, step: np.ndarray) -> None:
        """Remembers a step of the offset, with the move of T and the change of the gap that it caused."""
        move = move * self._units
        change = change / self._units
        curvature = -np.vdot(move, change)
        noise = LEAST_COSINE * np.sqrt(np.vdot(move, move) * np.vdot(change, change))
        if not curvature > max(noise, LEAST_CURVATURE):
            return
        slot = self._count % REMEMBERED
        self._count += 1
        self._moves[slot] = move.ravel()
        self._gaps[slot] = change.ravel()
        self._factors[slot] = (change + step / self._units).ravel()
        used = min(self._count, REMEMBERED)
        products = self._moves[:used] @ self._gaps[slot] + self._gaps[:used] @ self._moves[slot]
        self._hessian[slot, :used] = -products / 2
        self._hessian[:used, slot] = -products / 2
        self._hessian[slot, slot] = curvature  # in float32 it could cancel to zero

    def step(self, gap: np.ndarray) -> np.ndarray:
        """The offset's next step: Newton's within the span of the remembered steps, and the plain one from there."""
        used = min(self._count, REMEMBERED)
        if used == 0:
            return gap
        hessian = self._hessian[:used, :used]
        scale = hessian.diagonal() ** -0.5
        values, vectors = np.linalg.eigh(hessian * np.outer(scale, scale))
        clear = values > max(LEAST_EIGENVALUE, -2 * values[0])  # a negative one shows how far the steps disagree
        slopes = scale * (self._moves[:used] @ (gap / self._units).astype(np.float32).ravel())
        shares = scale * (vectors[:, clear] @ (slopes @ vectors[:, clear] / values[clear]))
        further = (shares.astype(np.float32) @ self._factors[:used]).reshape(gap.shape)
        return gap + (further + further.T) * (self._units / 2)
