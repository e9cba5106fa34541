"""Sparse minus low rank, as a fixed point of the graphical lasso.

For a given T, the best L comes from an eigenproblem, and adds some F F' to inv(T). T is then optimal if it is the
graphical lasso's solution for S - F F'. So the solver looks for the `offset` from S that equals its own F F'. Moving
the offset towards F F' always lowers the objective at first; the last steps' curvature makes that move quick.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, to_dense
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.sample import SampleCovariance
from hdglasso._solvers.curvature import REMEMBERED, Curvature
from hdglasso._solvers.glasso import GlassoProblem, solve_glasso
from hdglasso._solvers.latent_newton import MOST_UNKNOWNS, free_pairs, newton_target
from hdglasso._solvers.newton import violations

MATRICES = 20 + 1.5 * REMEMBERED  # of p x p float64, at the peak
INNER_SHARE, FINEST_TOL, MOST_SWEEPS = 0.03, 1e-12, 1000  # of each graphical lasso
LONGEST_STEP = 1  # in any entry, on the scale of correlations
KEPT_DEFINITENESS = 0.1  # by one step
MOST_RETRIES = 8  # of one step; then rounding has the last word
ROUGH_TOL = 1e-3
LARGE_PRECISION = 100  # on the scale of correlations
PATIENCE, FIRST_DAMPING, LEAST_DAMPING = 30, 1e-3, 1e-12  # steps before Newton's, and their damping


class LatentSolution(NamedTuple):
    precision: Compressed
    loadings: np.ndarray
    rank_penalty: float
    residual: float
    steps: int


@dataclass(frozen=True)
class _Point:
    """T is the graphical lasso's solution for S - offset."""

    offset: np.ndarray
    precision: Compressed
    t: np.ndarray
    inverse: np.ndarray
    loadings: np.ndarray
    gap: np.ndarray  # F F' - offset
    value: float  # of the objective
    linear: float  # the same without its logarithm
    accuracy: float  # of the graphical lasso


class LatentSolver:
    """Solves decreasing lambdas, each from the solution before it."""

    def __init__(self, s: np.ndarray, weights: np.ndarray | None, max_iter: int, team: _ext.Team) -> None:
        require_memory(8.0 * MATRICES * s.size, f"a latent model of {len(s):,} variables")
        self._s, self._weights, self._max_iter, self._team = s, weights, max_iter, team
        self._units = np.sqrt(np.outer(s.diagonal(), s.diagonal()))
        self._lam, self._bound, self._steps = np.inf, np.zeros_like(s), 0
        self._curvature = Curvature(self._units)
        self._damping: float | None = None  # of Newton's steps, while they are in use
        inverse, t = np.diag(s.diagonal()), np.diag(1 / s.diagonal())
        self.point = _Point(s - inverse, compress(t), t, inverse, t[:, :0], inverse - s, np.inf, np.inf, 0)

    @property
    def slack(self) -> np.ndarray:
        """inv(T - L) - S."""
        return self.point.inverse + self.point.offset + self.point.gap - self._s

    def _size(self, matrix: np.ndarray) -> float:
        return np.abs(matrix / self._units).max()

    def _completed(self, offset: np.ndarray, precision: Compressed, mu: float, accuracy: float) -> _Point:
        t, shifted = to_dense(precision), self._s.copy()
        shifted[np.diag_indices_from(t)] -= mu
        values, vectors, volume = interruptible(_ext.eigenpairs_above_one, shifted, inverse := t.copy())
        factors, loadings = vectors * np.sqrt(values - 1), t @ (vectors * np.sqrt(1 - 1 / values))
        linear = np.vdot(self._s, t) + np.vdot(self._bound, np.abs(t)) - (values - 1).sum()
        value = linear - volume + np.log(values).sum()
        return _Point(offset, precision, t, inverse, loadings, factors @ factors.T - offset, value, linear, accuracy)

    def _glasso(self, s: np.ndarray, tol: float, *start: object) -> Compressed:
        problem = GlassoProblem(SampleCovariance.from_matrix(s), self._weights, np.zeros(len(s)), tol, MOST_SWEEPS)
        (fit,) = solve_glasso(problem, np.array([self._lam]), self._team, *start)  # type: ignore[arg-type]
        return fit.precision

    def _try(self, step: np.ndarray, mu: float) -> _Point:
        """The step is halved until some W shows that the graphical lasso has a solution there."""
        point = self.point
        for _ in range(60):
            s = self._s - (offset := point.offset + step)
            for near in (point.inverse, point.inverse - step):
                w = np.clip(near, s - self._bound, s + self._bound)
                if cholesky_or_none(w - KEPT_DEFINITENESS * point.inverse) is not None:
                    size = max(min(self._size(point.gap), self._size(step)), INNER_SHARE * point.accuracy)
                    tol = max(INNER_SHARE * min(size, INNER_SHARE), FINEST_TOL)
                    return self._completed(offset, self._glasso(s, tol, point.precision, w), mu, tol)
            step = step / 2
        return replace(point, value=np.inf)

    def _advance(self, reach: float, mu: float) -> float | None:
        """One step that lowers the objective. Returns how long the next may be, or None if there is no such step."""
        point, curvature = self.point, self._curvature
        step = curvature.step(point.gap)
        if step.any():
            step = step * min(1, reach / np.linalg.norm(step / self._units), LONGEST_STEP / self._size(step))
        for retry in range(MOST_RETRIES):
            trial, self._steps = self._try(step, mu), self._steps + 1
            curvature.add(trial.t - point.t, trial.gap - point.gap, trial.offset - point.offset)
            # Near the end, the slopes show a fall that the objective itself would lose in rounding.
            falls = np.vdot(point.gap + trial.gap, trial.t - point.t) >= 0 and self._size(trial.gap) < ROUGH_TOL
            if trial.value <= point.value + 1e-14 * len(step) or (falls and trial.value < np.inf):
                self.point, length = trial, float(np.linalg.norm((trial.offset - point.offset) / self._units))
                if retry:
                    return max(2 * length, float(np.linalg.norm(trial.gap / self._units)))
                return max(reach, 3 * length)
            step = step / 3
            if retry == 1:
                step, curvature.count = point.gap / 2, 0
        return None

    def _point_at(self, t: np.ndarray, mu: float) -> _Point:
        """Any definite T is the graphical lasso's solution for some offset. This one's gap is what T violates."""
        point = self._completed(np.zeros_like(t), compress(t), mu, 0)
        slack = point.inverse + point.gap - self._s
        gap = slack - np.where(t != 0, np.copysign(self._bound, t), np.clip(slack, -self._bound, self._bound))
        return replace(point, offset=point.gap - gap, gap=gap)

    def _newton_is_due(self) -> bool:
        """Once the fixed point has cost about as much as some of its steps would."""
        if self._steps < PATIENCE and self._damping is None:
            return False
        unknowns = len(free_pairs(self.point.t, self.slack, self._bound)[0])
        price = unknowns**3 / (2e6 + 2 * len(self._s) ** 3)  # in steps of the fixed point
        return unknowns <= MOST_UNKNOWNS and self._steps >= PATIENCE * (self._damping is None) + price - 1

    def _take_newton_step(self, mu: float) -> bool:
        """Damped until it lowers the objective."""
        shifted, slack = self._s - mu * np.eye(len(self._s)), self.slack
        point, self._damping = self._point_at(self.point.t, mu), self._damping or FIRST_DAMPING
        for _ in range(MOST_RETRIES):
            target = newton_target(shifted, point.t, slack, self._bound, self._damping, self._team)
            self._steps += 1
            for length in (1, 0.4, 0.1):
                if cholesky_or_none(t := (1 - length) * point.t + length * target) is None:
                    continue
                trial = self._point_at(t, mu)
                is_nearer = self._size(trial.gap) < min(self._size(point.gap) / 2, ROUGH_TOL)
                if trial.value < point.value or (is_nearer and trial.value < point.value + 1e-9):
                    self.point, self._curvature.count = trial, 0
                    self._damping = max(self._damping / 10, LEAST_DAMPING) if length == 1 else 3 * self._damping
                    return True
            self._damping *= 30
        self._damping = None
        return False

    def _residual(self, mu: float) -> float:
        """From the true inverse. That no factor is missing is the eigensolver's part."""
        point, units = self.point, self._units
        loadings, spreads = point.loadings, np.sqrt(self._s.diagonal())
        try:
            slack = symmetric_inverse(point.t - loadings @ loadings.T) - self._s
        except np.linalg.LinAlgError:
            return np.inf
        unbalanced = ((slack @ loadings + mu * loadings) / spreads[:, None]) @ (loadings.T * spreads)
        norm, low_rank_norm = (np.abs(each * units).sum(axis=0).max() for each in (point.t, loadings @ loadings.T))
        rounding = 4 * np.finfo(float).eps * norm * (1 + low_rank_norm)
        return float(max((violations(slack, self._bound, point.t) / units).max(), np.abs(unbalanced).max()) + rounding)

    def solve(self, mu: float, tol: float) -> LatentSolution:
        self.point = self._completed(self.point.offset, self.point.precision, mu, self.point.accuracy)
        reach, goal, self._steps = np.inf, 0.8 * tol, 0
        while True:
            if self.point.linear < 0:  # then the objective falls for ever along the multiples of T and L
                raise NoSolutionError(
                    "S is indefinite, and so small a penalty leaves the objective unbounded; use a larger lambda or "
                    "a larger rank penalty"
                )
            if (size := max(self._size(self.point.gap), self.point.accuracy)) <= goal:
                if (residual := self._residual(mu)) <= tol:
                    return self._solution(mu, residual)
                goal = size / 4
            is_over = self._steps >= self._max_iter or size <= FINEST_TOL
            if not is_over and self._newton_is_due() and self._take_newton_step(mu):
                continue
            if is_over or (further := self._advance(reach, mu)) is None:
                return self._solution(mu, self._residual(mu))
            reach = further

    def move_to(self, lam: float) -> None:
        """The last T is the solution at this lambda too, for another offset."""
        point, ratio, self._lam = self.point, lam / (self._lam or 1), lam
        self._bound = lam * (np.ones_like(self._s) if self._weights is None else self._weights)
        np.fill_diagonal(self._bound, 0)
        offset = ratio * point.offset + (1 - ratio) * (self._s - point.inverse)
        self.point, self._curvature.count = replace(point, offset=offset), 0
        if lam == 0:
            self.point = self._completed(0 * offset, self._glasso(self._s, FINEST_TOL, None, None), 0, FINEST_TOL)

    def _solution(self, mu: float, residual: float) -> LatentSolution:
        loadings = self.point.loadings[:, ::-1]
        loadings = loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
        return LatentSolution(self.point.precision, loadings, float(mu), residual, self._steps)

    def is_nearly_unbounded(self) -> bool:
        """Whether S is indefinite, and T has grown large."""
        is_large = (self.point.t * self._units).max() > LARGE_PRECISION
        return is_large and cholesky_or_none(self._s / self._units + 1e-9 * np.eye(len(self._s))) is None

    def eigenvalues_around(self, rank: int) -> np.ndarray:
        """Given T, L has a factor for each eigenvalue of S - inv(T) above the penalty. These two bound a rank."""
        return interruptible(np.linalg.eigvalsh, self._s - self.point.inverse)[-rank - 1 :][:2]
