"""What the latent solver's last steps have shown of its objective's curvature."""

import numpy as np

REMEMBERED = 10  # steps


class Curvature:
    """The last steps, by which T, the gap and F F' changed. They are on the scale of correlations."""

    def __init__(self, units: np.ndarray) -> None:
        self._units, self.count = units, 0
        self._moves, self._gaps, self._factors = np.empty((3, REMEMBERED, units.size), np.float32)
        self._products = np.zeros((REMEMBERED, REMEMBERED))

    def add(self, move: np.ndarray, change: np.ndarray, step: np.ndarray) -> None:
        """A step of the offset, with the move of T and the change of the gap that it caused."""
        move, change = move * self._units, change / self._units
        if np.vdot(move, change) < -1e-30:
            slot, self.count = self.count % REMEMBERED, self.count + 1
            self._moves[slot], self._gaps[slot] = move.ravel(), change.ravel()
            self._factors[slot] = (change + step / self._units).ravel()
            used = slice(min(self.count, REMEMBERED))
            products = self._moves[used] @ self._gaps[slot] + self._gaps[used] @ self._moves[slot]
            self._products[slot, used] = self._products[used, slot] = -products / 2

    def step(self, gap: np.ndarray) -> np.ndarray:
        """Newton's step within their span, and the plain one from there."""
        if not (used := min(self.count, REMEMBERED)):
            return gap
        scale = np.abs(self._products.diagonal()[:used]) ** -0.5
        values, vectors = np.linalg.eigh(self._products[:used, :used] * np.outer(scale, scale))
        clear = values > max(1e-5, -2 * values[0])  # a negative one shows how far the steps disagree
        slopes = scale * (self._moves[:used] @ (gap / self._units).astype(np.float32).ravel())
        shares = scale * (vectors[:, clear] @ (slopes @ vectors[:, clear] / values[clear]))
        further = (shares.astype(np.float32) @ self._factors[:used]).reshape(gap.shape)
        return gap + (further + further.T) * (self._units / 2)
