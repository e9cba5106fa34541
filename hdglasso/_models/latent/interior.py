"""An interior-point method for the latent model, for problems on which the quicker steps crawl or stop.

Its number of steps hardly depends on the units or on the conditioning, and it needs no start. But each step factorises
a dense matrix with a row for every pair of variables, so it is the last resort, and only for small p.

It solves the dual problem, on the scale of correlations. Over symmetric G with a zero diagonal,

    maximise log det(S + G),  subject to |G| <= bound and G + diag(mu) semidefinite.

With multipliers R, L, `upper` and `lower`, the solution is the limit, as the barrier falls to zero, of

    R (S + G) = I,                    upper * (bound - G) = barrier,
    L (G + diag(mu)) = barrier * I,   lower * (bound + G) = barrier,

where R + L = upper - lower off the diagonal. Then T = R + L. Each step is Mehrotra's:

1. Linearise these equations, and eliminate all but G.
2. Solve them for a barrier of zero. The further that step could go, the lower is the next barrier. But the
   barrier waits while R (S + G) is far below I.
3. Solve them again for that barrier, allowing for the second-order terms of the first step, as far as it could go.
4. Go most of the way to the nearest boundary, or the whole step if that is shorter.

All the factors in the four products stay strictly positive. So that they start so, a `lift` is added to the diagonal of
G. Each step removes its share of the lift.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, eigh

from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._base.resources import require_memory
from hdglasso._solvers.kronecker import kronecker_on_pairs

MOST_STEPS = 100
HESSIANS = 6  # matrices of the Hessian's size, at the peak
LAST_BARRIER = 1e-13
LEAST_FALL = 0.2  # the next barrier over this one; a faster fall leaves the iterates too near the boundary
LEAST_PRODUCT = 0.3  # the least eigenvalue of R (S + G) at which the barrier may fall
SHARE_OF_ROOM = 0.9  # of the way to the boundary
SHORTEST_STEP = 1e-4  # a shorter one shows that rounding has taken over, or that there is no solution
RIDGES = (0, 1e-14, 1e-12, 1e-10)  # shares of the Hessian's diagonal to add, until it can be factorised


def _fastest_fall(value: np.ndarray, step: np.ndarray) -> float:
    """The largest share of itself that a positive vector, or a definite matrix, loses in any direction by the step."""
    if value.ndim == 1:
        return -(step / value).min()
    return -eigh(step, value, eigvals_only=True, check_finite=False)[0]


class _State(NamedTuple):
    """An iterate, or a change of one. The vectors have an entry for each pair above the diagonal."""

    w: np.ndarray  # S + G
    r: np.ndarray
    z: np.ndarray  # G + diag(mu)
    low_rank: np.ndarray
    room_above: np.ndarray  # bound - G
    upper: np.ndarray
    room_below: np.ndarray  # bound + G
    lower: np.ndarray

    def moved(self, change: "_State", length: float) -> "_State":
        return _State(*(value + length * step for value, step in zip(self, change)))

    def barrier(self) -> float:
        """The mean of the products that vanish at the solution."""
        total = np.vdot(self.z, self.low_rank) + self.room_above @ self.upper + self.room_below @ self.lower
        return float(total / (len(self.z) + 2 * len(self.upper)))

    def is_centered(self) -> bool:
        """Whether R has kept up with the inverse of S + G. If the barrier falls before it has, the steps jam."""
        return cholesky_or_none(self.r - LEAST_PRODUCT * symmetric_inverse(self.w)) is not None

    def step_length(self, change: "_State") -> float:
        """The share of the change, at most 1, that keeps every part clearly positive."""
        fastest_fall = max(map(_fastest_fall, self, change))
        return SHARE_OF_ROOM / max(fastest_fall, SHARE_OF_ROOM)


def _symmetric_part(matrix: np.ndarray) -> np.ndarray:
    return (matrix + matrix.T) / 2


class _Linearization:
    """The equations near one iterate, factorised. Raises LinAlgError where rounding has made them singular."""

    def __init__(self, state: _State, lift: float, pairs: tuple[np.ndarray, ...]) -> None:
        self._state = state
        self._lift = lift
        self._pairs = pairs
        self._w_inverse = symmetric_inverse(state.w)
        self._z_inverse = symmetric_inverse(state.z)
        hessian = kronecker_on_pairs(state.r, self._w_inverse, *pairs)
        hessian += kronecker_on_pairs(state.low_rank, self._z_inverse, *pairs)
        diagonal = hessian.diagonal() + state.upper / state.room_above + state.lower / state.room_below
        for ridge in RIDGES:
            np.fill_diagonal(hessian, (1 + ridge) * diagonal)
            factor = cholesky_or_none(hessian)
            if factor is not None:
                self._factor = factor.T  # LAPACK reads this order without a copy
                return
        raise np.linalg.LinAlgError("the Hessian is not positive definite")

    def _change_for(self, g: np.ndarray, barrier: float, predicted: _State) -> _State:
        """The change of everything else that goes with this change of G's pairs."""
        state = self._state
        identity = np.eye(len(state.w))
        matrix = np.zeros_like(state.w)
        matrix[self._pairs] = g
        matrix = matrix + matrix.T - self._lift * identity
        r = (identity - predicted.r @ predicted.w - state.r @ matrix) @ self._w_inverse
        low_rank = (barrier * identity - predicted.low_rank @ predicted.z - state.low_rank @ matrix) @ self._z_inverse
        upper = (barrier - predicted.upper * predicted.room_above + state.upper * g) / state.room_above
        lower = (barrier - predicted.lower * predicted.room_below - state.lower * g) / state.room_below
        return _State(
            w=matrix,
            r=_symmetric_part(r) - state.r,
            z=matrix,
            low_rank=_symmetric_part(low_rank) - state.low_rank,
            room_above=-g,
            upper=upper - state.upper,
            room_below=g,
            lower=lower - state.lower,
        )

    def solve(self, barrier: float, predicted: _State) -> _State:
        """Newton's step towards this barrier, with the second-order terms of the `predicted` step."""
        g = np.zeros_like(self._state.upper)
        end = self._state.moved(self._change_for(g, barrier, predicted), 1)
        imbalance = (end.r + end.low_rank)[self._pairs] - (end.upper - end.lower)
        g = cho_solve((self._factor, False), imbalance, check_finite=False)
        return self._change_for(g, barrier, predicted)


def _start(s: np.ndarray, bound: np.ndarray, mu: np.ndarray, lift: float) -> _State:
    """G is zero but for the lift, and all four products are 1."""
    w = s + lift * np.eye(len(s))
    return _State(
        w=w,
        r=symmetric_inverse(w),
        z=np.diag(mu + lift),
        low_rank=np.diag(1 / (mu + lift)),
        room_above=bound,
        upper=1 / bound,
        room_below=bound,
        lower=1 / bound,
    )


def solve_from_interior(s: np.ndarray, bound: np.ndarray, mu: np.ndarray, most_steps: int) -> tuple[np.ndarray, int]:
    """A T near the solution, with exact zeros, and the number of steps taken. The caller must check that T.

    `s` has a unit diagonal. `bound` holds each pair's penalty, which is positive, and `mu` each variable's rank penalty
    on the same scale.
    """
    pairs = np.triu_indices(len(s), 1)
    require_memory(8.0 * HESSIANS * len(pairs[0]) ** 2, f"a Newton step on {len(pairs[0]):,} entries")
    lift = 1 + max(0.0, -np.linalg.eigvalsh(s)[0])
    # A definite S + G has entries below 1, so a wider bound is never reached and would only slow the steps.
    state = _start(s, np.minimum(bound, 2 + np.abs(s))[pairs], mu, lift)
    no_change = _State(*map(np.zeros_like, state))

    steps = 0
    while steps < min(most_steps, MOST_STEPS) and state.barrier() > LAST_BARRIER:
        steps += 1
        try:
            equations = _Linearization(state, lift, pairs)
            predicted = equations.solve(0, no_change)
            reach = state.step_length(predicted)
            fall = state.moved(predicted, reach).barrier() / state.barrier()
            barrier = state.barrier()
            if state.is_centered():
                barrier *= np.clip(fall**2, LEAST_FALL, 1)
            # The second-order terms of a step that cannot be taken would swamp the rest.
            change = equations.solve(barrier, no_change.moved(predicted, reach))
            length = state.step_length(change)
        except np.linalg.LinAlgError:
            break
        if not length > SHORTEST_STEP:
            break
        state = state.moved(change, length)
        lift *= 1 - length

    # At the solution, each pair has either no value or no room. The smaller of the two is taken for the zero.
    t = np.triu(state.r + state.low_rank)
    room = np.minimum(state.room_above, state.room_below)
    t[pairs] = np.where(np.abs(t[pairs]) > room, t[pairs], 0)
    return t + np.triu(t, 1).T, steps
