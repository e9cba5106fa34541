"""Solves a component on which the fast sweeps failed, or shows that it has no minimiser.

A minimiser exists exactly when the box S +- penalty holds a positive definite W. From such a W, exact
sweeps cannot fail. Everything here is scaled so that W has a unit diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, to_dense
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._base.resources import interruptible
from hdglasso._solvers.newton import newton_steps, residual_of

SINGULAR = 1e-11  # an eigenvalue of W below this cannot be told from rounding
SWEEPS_BETWEEN_NEWTON_STEPS = 30
MOST_SHIFTS = 200
SAFE_SHARE = 0.8  # of the step that would make W singular


@dataclass
class _Iterate:
    w: np.ndarray
    precision: np.ndarray | None = None
    residual: float = np.inf
    sweeps: int = 0


def _is_definite(matrix: np.ndarray) -> bool:
    return cholesky_or_none(matrix - SINGULAR * np.eye(len(matrix))) is not None


def _least_eigenvalue(matrix: np.ndarray) -> float:
    return float(interruptible(np.linalg.eigvalsh, matrix)[0])


def _into_box(w: np.ndarray, s: np.ndarray, bound: np.ndarray) -> np.ndarray:
    return np.clip(w, s - bound, s + bound)


def _sweep(
    s: np.ndarray, bound: np.ndarray, state: _Iterate, tol: float, count: int, team: _ext.Team
) -> tuple[np.ndarray, np.ndarray, _ext.Status]:
    """W and the precision after exact sweeps."""
    size = len(s)
    padded = np.zeros((3, size, -(-size // 8) * 8))
    padded[:, :, :size] = s, bound, state.w
    start: Compressed | None = None if state.precision is None else compress(state.precision)
    swept = _ext.sweep_carefully(padded[0], padded[1], padded[2], start, tol, count, team)
    state.sweeps += swept.n_sweeps
    return padded[2, :, :size], to_dense(swept.precision), swept.status


def _keep_if_better(s: np.ndarray, bound: np.ndarray, state: _Iterate, precision: np.ndarray) -> None:
    residual = residual_of(s, bound, precision)
    if state.precision is None or residual < state.residual or state.residual == np.inf:
        state.precision, state.residual = precision, residual


def _improve(s: np.ndarray, bound: np.ndarray, state: _Iterate, tol: float, max_iter: int, team: _ext.Team) -> None:
    """Exact sweeps, with Newton steps where they crawl. W stays feasible and its determinant never falls."""
    last_sweep, idle_rounds, gained = state.sweeps + max_iter, 0, -np.inf
    while state.sweeps < last_sweep and idle_rounds < 3:
        before, count = state.residual, min(SWEEPS_BETWEEN_NEWTON_STEPS, last_sweep - state.sweeps)
        w, precision, status = _sweep(s, bound, state, tol, count, team)
        if cholesky_or_none(w) is not None:
            state.w = w
        _keep_if_better(s, bound, state, precision)
        if status == _ext.Status.SOLVED or state.sweeps >= last_sweep:
            return
        if (polished := newton_steps(s, bound, precision, tol)) is not None:
            _keep_if_better(s, bound, state, polished)
            if state.residual <= min(tol, 1e-3 / polished.diagonal().max()):
                w = _into_box(symmetric_inverse(polished), s, bound)
                state.w = w if _is_definite(w) else state.w
                return
        volume, gained = gained, np.linalg.slogdet(state.w)[1]
        progressed = state.residual < 0.9 * before or gained > volume + 1e-9
        idle_rounds = 0 if progressed else idle_rounds + 1


def _ceiling_on_eigenvalue(s: np.ndarray, bound: np.ndarray, direction: np.ndarray) -> float:
    """No W in the box has a least eigenvalue above this, if the direction is positive semidefinite."""
    used = direction != 0
    return float((np.vdot(s, direction) + np.vdot(bound[used], np.abs(direction[used]))) / np.trace(direction))


def _no_solution(eigenvalues: np.ndarray) -> NoSolutionError:
    size = len(eigenvalues)
    if eigenvalues[0] < -size * SINGULAR:
        cause = f"S is not positive semidefinite (its correlations have the eigenvalue {eigenvalues[0]:.3g})"
    else:
        cause = f"S is singular (rank {np.count_nonzero(eigenvalues > 10 * SINGULAR)} of {size})"
    return NoSolutionError(
        f"no minimiser exists: {cause}, and the objective is unbounded at this penalty. "
        "It needs a larger, positive penalty, or fewer unpenalised edges"
    )


def _find_definite_start(s: np.ndarray, bound: np.ndarray, team: _ext.Team) -> np.ndarray | None:
    """Add to the diagonal until S is definite, then take it away as fast as sweeps can make room."""
    eigenvalues, vectors = interruptible(np.linalg.eigh, s)
    if _ceiling_on_eigenvalue(s, bound, np.outer(vectors[:, 0], vectors[:, 0])) < 2 * SINGULAR:
        return None
    identity = np.eye(len(s))
    shift = 0.1 - eigenvalues[0]
    feasible, precision = s, None
    for _ in range(MOST_SHIFTS):
        shifted, box = (s + shift * identity) / (1 + shift), bound / (1 + shift)
        state = _Iterate((feasible + shift * identity) / (1 + shift), precision)
        _improve(shifted, box, state, 0.03 * shift, 4 * SWEEPS_BETWEEN_NEWTON_STEPS, team)
        feasible, precision = _into_box(state.w * (1 + shift) - shift * identity, s, bound), state.precision
        least = _least_eigenvalue(feasible)
        if least > max(SINGULAR, 0.01 * shift):
            return feasible
        assert precision is not None
        direction = precision - _least_eigenvalue(precision) * identity
        if direction.any() and _ceiling_on_eigenvalue(s, bound, direction) < 2 * SINGULAR:
            return None
        room = least + shift
        if room < SINGULAR:
            break
        shift -= 0.9 * room
    return feasible if _is_definite(feasible) else None


def shortest_safe_ratio(s: np.ndarray, precision: np.ndarray) -> float:
    """An r for which S + r * (inv(precision) - S) is still definite, with room to spare; 0 if S is semidefinite."""
    if (factor := cholesky_or_none(precision)) is None:
        return 1.0
    lower = np.tril(factor)
    deficit = max(0.0, -_least_eigenvalue(lower.T @ s @ lower))
    return 1 - SAFE_SHARE / (1 + deficit) if deficit > SINGULAR else 0.0


def _starting_point(
    s: np.ndarray, bound: np.ndarray, nearby: np.ndarray | None, ratio: float, team: _ext.Team
) -> np.ndarray | None:
    if nearby is not None:
        warm = _into_box(s + ratio * (symmetric_inverse(nearby) - s), s, bound)
        if _is_definite(warm):
            return warm
    towards_identity = np.eye(len(s)) - s
    moving = (towards_identity != 0) & (bound > 0)
    share = (bound[moving] / np.abs(towards_identity[moving])).min(initial=1)
    cold = _into_box(s + share * towards_identity, s, bound)
    if _is_definite(cold):
        return cold
    return _find_definite_start(s, bound, team) if bound.any() else None


def rescue(
    cov: np.ndarray,
    penalty: np.ndarray,
    last_precision: sparse.csc_array | None,
    ratio: float,
    tol: float,
    max_iter: int,
    team: _ext.Team,
) -> tuple[np.ndarray, float, int]:
    """The precision matrix, its residual, and the sweeps. `ratio` is lambda over that of the last one."""
    scale = 1 / np.sqrt(cov.diagonal() + penalty.diagonal())
    scale = np.outer(scale, scale)
    s, bound = cov * scale, penalty * scale
    np.fill_diagonal(s, 1)
    np.fill_diagonal(bound, 0)
    nearby = None if last_precision is None else last_precision.toarray() / scale
    w = _starting_point(s, bound, nearby, ratio, team)
    if w is None:
        spread = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
        raise _no_solution(interruptible(np.linalg.eigvalsh, cov / np.outer(spread, spread)))
    state = _Iterate(w, nearby)
    if bound.any():
        _improve(s, bound, state, tol, max_iter, team)
    else:
        _keep_if_better(s, bound, state, symmetric_inverse(s))
    precision = state.precision
    assert precision is not None
    if state.residual == np.inf:  # stopped early, and the sweeps' asymmetry cost it its definiteness
        precision = np.nan_to_num(precision, posinf=0, neginf=0)
        precision += (1 / len(s) - _least_eigenvalue(precision)) * np.eye(len(s))
    return precision * scale, residual_of(s, bound, precision), state.sweeps
