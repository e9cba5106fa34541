"""The penalised fits along decreasing temporal penalties. `cython_ext/var/` has the objective and its solver.

Each temporal penalty is solved with one or several contemporaneous ones. Each of those goes on from its own last fit.
"""

from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.resources import require_memory
from hdglasso._models.var.pairs import Moments

FORBIDDING_PENALTY = 1e100  # keeps every slope at zero
LEAST_RATIO = 0.05  # of the contemporaneous penalties, where the lags explain nothing
LEAST_UNEXPLAINED = 0.01  # as far as that grid is concerned


class VarSolution(NamedTuple):
    slopes: np.ndarray  # a row for each current variable
    precision: np.ndarray
    contemporaneous_lambda: float
    residual: float
    rounds: int


class VarSolver:
    """Holds a fit for each of `count` contemporaneous penalties. They start without edges, or else from `start`."""

    def __init__(
        self,
        moments: Moments,
        count: int,
        tol: float,
        max_iter: int,
        team: _ext.Team,
        start: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        p, q = moments.yx.shape
        require_memory(8.0 * (count * p * (p + q) + team.threads * (q * q + 5 * p * q)), "the graphical VAR")
        slopes, precision = start or (np.zeros((p, q)), np.diag(1 / moments.yy.diagonal()))
        self._moments = moments
        self._settings = (tol, max_iter, team)
        self._slopes = np.tile(slopes, (count, 1, 1))
        self._precisions = np.tile(precision, (count, 1, 1))

    def solve(self, lam: float, contemporaneous_lambdas: np.ndarray, price: float = 0.0) -> VarSolution:
        """The fit with the best log det T - tr(T E'E / n), less this price for each slope and edge.

        Its residual is the largest of all the fits', since the choice rests on each of them.
        """
        fits = _ext.solve_var(
            *self._moments, lam, contemporaneous_lambdas, self._slopes, self._precisions, *self._settings
        )
        if _ext.Status.DIVERGED in fits.statuses:
            raise NoSolutionError(
                "the fit determines some variable exactly, so the likelihood has no maximum, as when the pairs of rows "
                "are fewer than the lagged variables"
            )
        n_slopes = np.count_nonzero(self._slopes, axis=(1, 2))
        n_edges = (np.count_nonzero(self._precisions, axis=(1, 2)) - len(self._moments.yy)) // 2
        best = int(np.argmax(fits.log_likelihoods - price * (n_slopes + n_edges)))
        return VarSolution(
            slopes=self._slopes[best].copy(),
            precision=self._precisions[best].copy(),
            contemporaneous_lambda=float(contemporaneous_lambdas[best]),
            residual=float(fits.residuals.max()),
            rounds=max(fits.rounds),
        )


def top_contemporaneous(moments: Moments) -> float:
    """The smallest penalty that leaves no contemporaneous edge, while there are no slopes."""
    return float(np.abs(np.triu(moments.yy, 1)).max())


def contemporaneous_grid(moments: Moments, count: int) -> np.ndarray:
    """Strong lags leave small residuals, whose edges need small penalties. The loops tell about how small."""
    p = len(moments.yy)
    autocorrelations = moments.yx.diagonal() / np.sqrt(moments.yy.diagonal() * moments.xx.diagonal()[:p])
    unexplained = max(float(np.median(1 - autocorrelations**2)), LEAST_UNEXPLAINED)
    return top_contemporaneous(moments) * np.geomspace(1, LEAST_RATIO * unexplained, count)


def top_temporal(moments: Moments, precision: np.ndarray) -> float:
    """The smallest penalty that leaves no slope, with this precision matrix."""
    return float(np.abs(precision @ moments.yx).max())
