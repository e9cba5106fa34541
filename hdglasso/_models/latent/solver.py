"""The latent-variable graphical lasso: a sparse T less a semidefinite L of low rank. It minimises

    -log det(T - L) + tr(S (T - L)) + sum(bound * |T|) + mu tr(L),

where `bound` is lambda times each pair's weight, and zero on the diagonal.

For a given T, the best L comes from an eigenproblem, and adds some F F' to inv(T). T is then optimal if it is the
graphical lasso's solution for S - F F'. So the solver looks for the `offset` from S that equals its own F F'; the
difference is the `gap`. It has three kinds of step, and turns to a dearer one once the others have cost as much.

1. The fixed point: move the offset towards F F', and solve a graphical lasso. That always lowers the objective at
   first, and the last steps' curvature (curvature.py) makes it quick. Most problems need nothing else.
2. Proximal Newton steps on T (latent_newton.py).
3. An interior-point method (latent_interior.py), at most once for a pair of penalties. Newton steps polish its answer.

Between steps, T is definite, L is the best for T, and T is the graphical lasso's solution for S - offset to within the
point's `accuracy`. No step raises the objective beyond rounding. The residual comes from the true inverse of T - L.

With `most_factors`, L keeps only that many of the eigenproblem's factors. The problem is then not convex, so the
interior-point method is left out, and the residual certifies a stationary point.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, to_dense
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import ZERO_EIGENVALUE, cholesky_or_none, eigenvalues_exceed, symmetric_inverse
from hdglasso._base.resources import factorize_together, interruptible, require_memory
from hdglasso._data.screen import Screen
from hdglasso._models.latent.curvature import REMEMBERED, Curvature
from hdglasso._models.latent.interior import solve_from_interior
from hdglasso._models.latent.newton import free_pairs, newton_target
from hdglasso._solvers.glasso import solve_glasso
from hdglasso._solvers.kronecker import MOST_UNKNOWNS
from hdglasso._solvers.newton import violations
from hdglasso._solvers.problem import GlassoProblem

MATRICES = 22 + 1.5 * REMEMBERED  # of p x p float64, at the peak

# Sizes and tolerances are on the scale of correlations.
ROUGH_TOL = 1e-3  # a gap below it is near the end
STARTING_TOL = 1e-5
FINEST_TOL = 1e-12
SETTLED_GAP = 1e-7  # below it, further steps hardly change the sizes of T and L
FIRST_GOAL = 0.8  # the gap, as a share of tol, at which the residual is first computed
NEXT_GOAL = 0.25  # the share of the gap at which it is computed again
LARGE_PRECISION = 100
MOST_RETRIES = 8  # of one step

# The fixed point.
INNER_SHARE = 0.03  # of the step or the gap: how well each graphical lasso is solved
MOST_SWEEPS = 1000  # of each graphical lasso
LONGEST_STEP = 1  # in any entry
KEPT_DEFINITENESS = 0.1  # by one step
MOST_HALVINGS = 60  # of a step, to keep that much
RETRY_SHORTENING = 3
REACH_GROWTH = 3  # the next step's greatest length over this one's
REACH_GROWTH_AFTER_RETRY = 2
ROUNDING_PER_VARIABLE = 1e-14  # of the objective

# Newton's steps.
NEWTON_PATIENCE = 30  # steps of the fixed point before the first
NEWTON_LENGTHS = (1, 0.4, 0.1)
NEWTON_ROUNDING = 1e-9  # how far the objective may rise in a step that halves a small gap
FIRST_DAMPING = 1e-3
POLISHING_DAMPING = 1e-9  # after the interior-point method
LEAST_DAMPING = 1e-12
DAMPING_AFTER_FULL_STEP = 0.1
DAMPING_AFTER_SHORT_STEP = 3
DAMPING_AFTER_FAILURE = 30
STEP_OVERHEAD = 2e6  # the time that Python adds to a step, in multiplications

# The interior-point method.
INTERIOR_PATIENCE = 60  # steps of any kind before it
INTERIOR_PRICE = 8  # its time over that of a Newton step on all pairs, which has a lasso to solve


class LatentSolution(NamedTuple):
    """The fit at one pair of penalties. L is loadings @ loadings.T. Resuming needs only the first three fields."""

    precision: Compressed
    loadings: np.ndarray
    rank_penalty: float
    residual: float = np.inf
    steps: int = 0


@dataclass(frozen=True)
class _Point:
    """A T that is the graphical lasso's solution for S - offset, with its best L."""

    offset: np.ndarray
    precision: Compressed
    t: np.ndarray  # the same, dense
    inverse: np.ndarray  # of T
    loadings: np.ndarray
    gap: np.ndarray  # F F' - offset
    value: float  # of the objective
    linear: float  # the same without its logarithm
    accuracy: float  # of the graphical lasso


def _decomposed(matrix: np.ndarray, t: np.ndarray, team: _ext.Team) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The eigenvalues of matrix @ T that exceed 1 and their vectors, and T's inverse and log-determinant."""
    factor = interruptible(_ext.cholesky_factor, t.copy())
    calls: list[tuple[Callable[..., Any], np.ndarray]] = [
        (lambda congruent: _ext.eigenpairs_above_one(congruent, factor), _ext.congruence(matrix, factor, team)),
        (_ext.invert_factor, factor.copy()),
    ]
    (values, vectors), inverse = factorize_together(calls, team.threads)
    return values, vectors, inverse, 2 * np.log(factor.diagonal()).sum()


class LatentSolver:
    """Solves decreasing lambdas, each from the solution before it: call `move_to`, and then `solve` for any mu."""

    def __init__(
        self, s: np.ndarray, weights: np.ndarray | None, max_iter: int, team: _ext.Team, most_factors: int | None = None
    ) -> None:
        require_memory(8.0 * MATRICES * s.size, f"a latent model of {len(s):,} variables")
        self._s = s
        self._weights = weights
        self._max_iter = max_iter
        self._team = team
        self._most_factors = most_factors
        self._units = np.sqrt(np.outer(s.diagonal(), s.diagonal()))
        self._lam = np.inf
        self._bound = np.zeros_like(s)
        self._curvature = Curvature(self._units)
        self._damping: float | None = None  # of Newton's steps, while they are in use

        # For the present call of `solve`.
        self._steps = 0
        self._newton_cost = 0.0  # in steps of the fixed point
        self._reach = np.inf  # how long the fixed point's next step may be

        inverse = np.diag(s.diagonal())
        t = np.diag(1 / s.diagonal())
        self.point = _Point(
            offset=s - inverse,
            precision=compress(t),
            t=t,
            inverse=inverse,
            loadings=t[:, :0],
            gap=inverse - s,
            value=np.inf,
            linear=np.inf,
            accuracy=0,
        )

    @property
    def slack(self) -> np.ndarray:
        """inv(T - L) - S."""
        return self.point.inverse + self.point.offset + self.point.gap - self._s

    def _size(self, matrix: np.ndarray) -> float:
        """The largest entry of a change of S, on the scale of correlations."""
        scaled = matrix / self._units
        return np.abs(scaled, out=scaled).max()

    def _length(self, matrix: np.ndarray) -> float:
        """The Frobenius norm of a change of S, on the scale of correlations."""
        return float(np.linalg.norm(matrix / self._units))

    def _completed(self, offset: np.ndarray, precision: Compressed, mu: float, accuracy: float) -> _Point:
        """The point with this T, and the L that is best for it."""
        t = to_dense(precision)
        shifted = self._s.copy()
        shifted[np.diag_indices_from(t)] -= mu
        values, vectors, inverse, log_determinant = _decomposed(shifted, t, self._team)
        if self._most_factors is not None:
            surplus = max(len(values) - self._most_factors, 0)
            values = values[surplus:]
            vectors = vectors[:, surplus:]
        factors = vectors * np.sqrt(values - 1)
        linear = np.vdot(self._s, t) + np.vdot(self._bound, np.abs(t)) - (values - 1).sum()
        return _Point(
            offset=offset,
            precision=precision,
            t=t,
            inverse=inverse,
            loadings=t @ (vectors * np.sqrt(1 - 1 / values)),
            gap=factors @ factors.T - offset,
            value=linear - log_determinant + np.log(values).sum(),
            linear=linear,
            accuracy=accuracy,
        )

    def _point_at(self, t: np.ndarray, mu: float) -> _Point:
        """The point with any definite T. Its offset is chosen so that the gap is what T violates."""
        point = self._completed(np.zeros_like(t), compress(t), mu, 0)
        slack = point.inverse + point.gap - self._s
        subgradient = np.where(t != 0, np.copysign(self._bound, t), np.clip(slack, -self._bound, self._bound))
        gap = slack - subgradient
        return replace(point, offset=point.gap - gap, gap=gap)

    def _glasso(self, s: np.ndarray, tol: float, start: Compressed | None, start_w: np.ndarray | None) -> Compressed:
        problem = GlassoProblem(Screen(s.diagonal().copy(), s, None), self._weights, np.zeros(len(s)), tol, MOST_SWEEPS)
        (fit,) = solve_glasso(problem, np.array([self._lam]), self._team, start, start_w)
        return fit.precision

    def _try(self, step: np.ndarray, mu: float) -> _Point:
        """The point after a step of the offset, halved until some W shows that the graphical lasso has a solution."""
        point = self.point
        for _ in range(MOST_HALVINGS):
            offset = point.offset + step
            s = self._s - offset
            for near in (point.inverse, point.inverse - step):
                w = np.clip(near, s - self._bound, s + self._bound)
                if cholesky_or_none(w - KEPT_DEFINITENESS * point.inverse) is not None:
                    size = max(min(self._size(point.gap), self._size(step)), INNER_SHARE * point.accuracy)
                    tol = max(INNER_SHARE * min(size, INNER_SHARE), FINEST_TOL)
                    return self._completed(offset, self._glasso(s, tol, point.precision, w), mu, tol)
            step = step / 2
        return replace(point, value=np.inf)

    def _is_lower(self, trial: _Point) -> bool:
        """Whether a step of the fixed point has lowered the objective."""
        point = self.point
        if trial.value <= point.value + ROUNDING_PER_VARIABLE * len(self._s):
            return True
        if trial.value == np.inf or not self._size(trial.gap) < ROUGH_TOL:
            return False
        # Near the end, the slopes show a fall that the objective itself would lose in rounding.
        return bool(np.vdot(point.gap + trial.gap, trial.t - point.t) >= 0)

    def _take_fixed_point_step(self, mu: float) -> bool:
        """Moves the offset, by ever shorter steps until the objective falls. False if it never does."""
        point = self.point
        step = self._curvature.step(point.gap)
        if step.any():
            step = step * min(1, self._reach / self._length(step), LONGEST_STEP / self._size(step))
        for retry in range(MOST_RETRIES):
            trial = self._try(step, mu)
            self._steps += 1
            self._curvature.add(trial.t - point.t, trial.gap - point.gap, trial.offset - point.offset)
            if self._is_lower(trial):
                self.point = trial
                length = self._length(trial.offset - point.offset)
                if retry == 0:
                    self._reach = max(self._reach, REACH_GROWTH * length)
                else:
                    self._reach = max(REACH_GROWTH_AFTER_RETRY * length, self._length(trial.gap))
                return True
            if retry == 1:  # the curvature has misled twice, so take the plain direction
                self._curvature.forget()
                step = point.gap / 2
            else:
                step = step / RETRY_SHORTENING
        return False

    def _newton_price(self, unknowns: int) -> float:
        """About how many steps of the fixed point take as long as a Newton step on so many entries."""
        return unknowns**3 / (STEP_OVERHEAD + 2 * len(self._s) ** 3)

    def _newton_is_due(self) -> bool:
        """Whether the fixed point has cost about as much as a Newton step would."""
        patience = NEWTON_PATIENCE if self._damping is None else 0
        if self._steps < patience:
            return False
        unknowns = len(free_pairs(self.point.t, self.slack, self._bound)[0])
        return unknowns <= MOST_UNKNOWNS and self._steps >= patience + self._newton_price(unknowns) - 1

    def _take_newton_step(self, mu: float) -> bool:
        """Takes a Newton step, damped until it lowers the objective. False if none does."""
        shifted = self._s - mu * np.eye(len(self._s))
        slack = self.slack
        point = self._point_at(self.point.t, mu)
        price = self._newton_price(len(free_pairs(point.t, slack, self._bound)[0]))
        damping = self._damping or FIRST_DAMPING
        for _ in range(MOST_RETRIES):
            target = newton_target(shifted, point.t, slack, self._bound, damping, self._team, self._most_factors)
            self._steps += 1
            self._newton_cost += price
            for length in NEWTON_LENGTHS:
                t = (1 - length) * point.t + length * target
                if cholesky_or_none(t) is None:
                    continue
                trial = self._point_at(t, mu)
                is_nearer = self._size(trial.gap) < min(self._size(point.gap) / 2, ROUGH_TOL)
                if trial.value < point.value or (is_nearer and trial.value < point.value + NEWTON_ROUNDING):
                    self.point = trial
                    self._curvature.forget()
                    if length == 1:
                        self._damping = max(DAMPING_AFTER_FULL_STEP * damping, LEAST_DAMPING)
                    else:
                        self._damping = DAMPING_AFTER_SHORT_STEP * damping
                    return True
            damping *= DAMPING_AFTER_FAILURE
        self._damping = None
        return False

    def _pair_count(self) -> int:
        return len(self._s) * (len(self._s) - 1) // 2

    def _interior_is_due(self) -> bool:
        """Whether the other steps have cost about as much as the interior-point method would, or half of max_iter."""
        price = INTERIOR_PRICE * self._newton_price(self._pair_count())
        if self._steps < INTERIOR_PATIENCE:
            return False
        return self._steps + self._newton_cost >= price or 2 * self._steps >= self._max_iter

    def _restart_from_interior(self, mu: float) -> None:
        """Solves afresh by the interior-point method, and moves to its answer unless that is worse."""
        units = self._units
        steps_left = self._max_iter - self._steps
        t, steps = solve_from_interior(self._s / units, self._bound / units, mu / units.diagonal(), steps_left)
        self._steps += steps
        t /= units
        if cholesky_or_none(t) is None:
            return
        trial = self._point_at(t, mu)
        if trial.value < self.point.value + NEWTON_ROUNDING:
            self.point = trial
            self._curvature.forget()
            self._damping = POLISHING_DAMPING

    def _rounding(self) -> float:
        """The residual's allowance for rounding: T - L loses digits as T grows, and the last condition scales by L."""
        loadings = self.point.loadings
        t_norm = np.abs(self.point.t * self._units).sum(axis=0).max()
        low_rank_norm = np.abs(loadings @ loadings.T * self._units).sum(axis=0).max()
        return 4 * np.finfo(float).eps * t_norm * (1 + low_rank_norm)

    def _residual(self, mu: float) -> float:
        """The worst violation of the optimality conditions. That no factor is missing is the eigensolver's part."""
        t = self.point.t
        loadings = self.point.loadings
        low_rank = loadings @ loadings.T
        try:
            slack = symmetric_inverse(t - low_rank) - self._s
        except np.linalg.LinAlgError:
            return np.inf
        of_lasso = (violations(slack, self._bound, t) / self._units).max()
        spreads = np.sqrt(self._s.diagonal())
        unbalanced = ((slack @ loadings + mu * loadings) / spreads[:, None]) @ (loadings.T * spreads)  # (G + mu I) L
        return float(max(of_lasso, np.abs(unbalanced).max()) + self._rounding())

    def _is_lost_in_rounding(self, size: float, residual: float, tol: float) -> bool:
        """Whether T has settled where the allowance for rounding exceeds `tol`, and is most of the residual."""
        return size <= SETTLED_GAP and self._rounding() > max(tol, residual / 2)

    def _require_bounded(self) -> None:
        if self.point.linear < 0:  # then the objective falls for ever along the multiples of T and L
            raise NoSolutionError(
                "S is indefinite, and so small a penalty leaves the objective unbounded; use a larger lambda or "
                "a larger rank penalty"
            )

    def solve(self, mu: float, tol: float) -> LatentSolution:
        """The fit at the present lambda and this rank penalty. Its residual shows whether it reached `tol`."""
        self.point = self._completed(self.point.offset, self.point.precision, mu, self.point.accuracy)
        self._steps = 0
        self._newton_cost = 0.0
        self._reach = np.inf
        goal = FIRST_GOAL * tol
        can_restart = self._most_factors is None and self._lam > 0 and 0 < self._pair_count() <= MOST_UNKNOWNS
        is_stuck = False
        while True:  # every round takes a step, or ends in is_stuck
            self._require_bounded()
            size = max(self._size(self.point.gap), self.point.accuracy)
            if size <= goal:
                residual = self._residual(mu)
                if residual <= tol or self._is_lost_in_rounding(size, residual, tol):
                    return self._solution(mu, residual)
                goal = NEXT_GOAL * size
            if self._steps >= self._max_iter or size <= FINEST_TOL or (is_stuck and not can_restart):
                return self._solution(mu, self._residual(mu))
            if can_restart and (is_stuck or self._interior_is_due()):
                self._restart_from_interior(mu)
                can_restart = False
                is_stuck = False
            elif not (self._newton_is_due() and self._take_newton_step(mu)):
                is_stuck = not self._take_fixed_point_step(mu)

    def _set_lambda(self, lam: float) -> None:
        self._lam = lam
        if self._weights is None:
            self._bound = np.full_like(self._s, lam)
        else:
            self._bound = lam * self._weights
        np.fill_diagonal(self._bound, 0)

    def resume(self, lam: float, solution: LatentSolution) -> None:
        """Puts a new solver where it would be after finding this solution at `lam`."""
        self._set_lambda(lam)
        self.point = self._point_at(to_dense(solution.precision), solution.rank_penalty)

    def move_to(self, lam: float) -> None:
        """Changes lambda. The last T is the graphical lasso's solution there too, for another offset."""
        point = self.point
        ratio = lam / (self._lam or 1)
        self._set_lambda(lam)
        self._curvature.forget()
        if lam == 0:  # edges are free, so no factor is worth its penalty
            precision = self._glasso(self._s, FINEST_TOL, None, None)
            self.point = self._completed(np.zeros_like(self._s), precision, 0, FINEST_TOL)
        else:
            self.point = replace(point, offset=ratio * point.offset + (1 - ratio) * (self._s - point.inverse))

    def start_at(self, lam: float, offset: np.ndarray, mu: float) -> None:
        """Puts a new solver at the graphical lasso's solution for S - offset."""
        self._set_lambda(lam)
        precision = self._glasso(self._s - offset, STARTING_TOL, None, None)
        self.point = self._completed(offset, precision, mu, STARTING_TOL)

    def _solution(self, mu: float, residual: float) -> LatentSolution:
        """The present point, with the strongest factor first and each factor's loadings summing to at least zero."""
        loadings = self.point.loadings[:, ::-1]
        loadings = loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
        return LatentSolution(
            precision=self.point.precision,
            loadings=loadings,
            rank_penalty=float(mu),
            residual=residual,
            steps=self._steps,
        )

    def is_nearly_unbounded(self) -> bool:
        """Whether S is indefinite, and T has grown large."""
        is_large = (self.point.t * self._units).max() > LARGE_PRECISION
        return is_large and not eigenvalues_exceed(self._s, -ZERO_EIGENVALUE)

    def eigenvalues_around(self, rank: int) -> np.ndarray:
        """The two rank penalties, rising, between which the present T has exactly `rank` factors.

        Given T, L has a factor for each eigenvalue of S - inv(T) above the penalty.
        """
        return interruptible(np.linalg.eigvalsh, self._s - self.point.inverse)[-rank - 1 :][:2]
