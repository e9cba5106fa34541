"""Solves a component on which the fast sweeps failed, or shows that it has no minimiser.

A minimiser exists exactly when the box S +- penalty holds a positive definite W. From such a W, exact sweeps cannot
fail: each keeps W in the box, and none lowers its determinant. The steps:

1. Look for a definite W in the box. Try the last solution's, shrunk towards S; then S, shrunk towards its diagonal.
2. If neither is definite, add to the diagonal of S until it is, and take that away again as sweeps make room. This ends
   in a definite W, or in a direction in which no W in the box is positive, and then there is no minimiser.
3. From that W, alternate exact sweeps, which are safe, with Newton steps, which are quick near the solution.

Everything here is scaled so that W has a unit diagonal. `bound` is the scaled penalty, with zeros on its diagonal.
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
HOPELESS = 2 * SINGULAR  # a ceiling on W's least eigenvalue below this leaves no room to find a definite one
COUNTS_IN_RANK = 10 * SINGULAR  # an eigenvalue of S, for the rank that an error reports
ACCURACY_OF_T = 1e-3  # as in the kernels' certificates: the residual must also be below this over T's diagonal
ROW_PADDING = 8  # the kernel takes rows of whole cache lines
SAFE_SHARE = 0.8  # of the step in lambda that would make W singular

# Step 3 goes in rounds of sweeps and Newton steps.
SWEEPS_BETWEEN_NEWTON_STEPS = 30  # fewer try the dear Newton steps too early, and more crawl for longer
MOST_IDLE_ROUNDS = 3  # in a row. A round is idle unless it makes one of these gains:
RESIDUAL_PROGRESS = 0.9  # the residual falls below this share
LOG_DET_PROGRESS = 1e-9  # or log det W rises by more than this, which is clear of rounding

# Step 2. Its solves only make room, so they can be rough.
FIRST_ROOM = 0.1  # the least eigenvalue of the first shifted S
SHARE_OF_ROOM_TAKEN = 0.9  # by each cut in the shift; more needs fewer cuts, but leaves W nearer to singular
TOL_OVER_SHIFT = 0.03
SWEEPS_PER_SHIFT = 4 * SWEEPS_BETWEEN_NEWTON_STEPS
CLEARLY_DEFINITE = 0.01  # of the shift: a W whose least eigenvalue is above this is a good enough start
MOST_SHIFTS = 200  # bounds the time spent on a problem at the very edge of having a minimiser


@dataclass
class _Iterate:
    """A definite W in the box, and the best precision matrix so far."""

    w: np.ndarray
    precision: np.ndarray | None = None
    residual: float = np.inf  # of that precision matrix; infinite if it is not definite, or not yet measured
    sweeps: int = 0


def wanted_residual(tol: float, precision: np.ndarray) -> float:
    """The residual at which to stop: tol, or less if the entries of the scaled precision matrix are large."""
    return min(tol, ACCURACY_OF_T / precision.max())


def _is_definite(matrix: np.ndarray) -> bool:
    return cholesky_or_none(matrix - SINGULAR * np.eye(len(matrix))) is not None


def _least_eigenvalue(matrix: np.ndarray) -> float:
    return float(interruptible(np.linalg.eigvalsh, matrix)[0])


def _into_box(w: np.ndarray, s: np.ndarray, bound: np.ndarray) -> np.ndarray:
    return np.clip(w, s - bound, s + bound)


def _sweep(
    s: np.ndarray, bound: np.ndarray, state: _Iterate, tol: float, count: int, team: _ext.Team
) -> tuple[np.ndarray, np.ndarray, _ext.Status]:
    """W, the precision matrix and the status after at most `count` exact sweeps. `state` only counts them."""
    size = len(s)
    width = size + (-size) % ROW_PADDING
    padded = np.zeros((3, size, width))
    padded[:, :, :size] = s, bound, state.w
    start: Compressed | None = None
    if state.precision is not None:
        start = compress(state.precision)
    swept = _ext.sweep_carefully(padded[0], padded[1], padded[2], start, tol, count, team)
    state.sweeps += swept.n_sweeps
    return padded[2, :, :size], to_dense(swept.precision), swept.status


def _keep_if_better(s: np.ndarray, bound: np.ndarray, state: _Iterate, precision: np.ndarray) -> None:
    residual = residual_of(s, bound, precision)
    if state.precision is None or residual < state.residual or state.residual == np.inf:
        state.precision = precision
        state.residual = residual


def _improve(s: np.ndarray, bound: np.ndarray, state: _Iterate, tol: float, max_iter: int, team: _ext.Team) -> None:
    """Improve `state` by exact sweeps, and by Newton steps where they crawl. Stops at tol, or once idle."""
    last_sweep = state.sweeps + max_iter
    idle_rounds = 0
    log_det = -np.inf
    while state.sweeps < last_sweep and idle_rounds < MOST_IDLE_ROUNDS:
        last_residual = state.residual
        last_log_det = log_det

        count = min(SWEEPS_BETWEEN_NEWTON_STEPS, last_sweep - state.sweeps)
        w, precision, status = _sweep(s, bound, state, tol, count, team)
        if cholesky_or_none(w) is not None:
            state.w = w
        _keep_if_better(s, bound, state, precision)
        if status == _ext.Status.SOLVED or state.sweeps >= last_sweep:
            return

        polished = newton_steps(s, bound, precision, tol)
        if polished is not None:
            _keep_if_better(s, bound, state, polished)
            if state.residual <= wanted_residual(tol, polished.diagonal()):
                w = _into_box(symmetric_inverse(polished), s, bound)
                if _is_definite(w):
                    state.w = w
                return

        log_det = np.linalg.slogdet(state.w)[1]
        if state.residual < RESIDUAL_PROGRESS * last_residual or log_det > last_log_det + LOG_DET_PROGRESS:
            idle_rounds = 0
        else:
            idle_rounds += 1


def _ceiling_on_eigenvalue(s: np.ndarray, bound: np.ndarray, direction: np.ndarray) -> float:
    """A number that the least eigenvalue of no W in the box exceeds, given any positive semidefinite direction D.

    That eigenvalue is at most tr(W D) / tr(D), and the box limits tr(W D).
    """
    used = direction != 0  # the bound of a forced zero is infinite
    largest_product = np.vdot(s, direction) + np.vdot(bound[used], np.abs(direction[used]))
    return float(largest_product / np.trace(direction))


def no_solution(eigenvalues: np.ndarray) -> NoSolutionError:
    """The error that says why, from the rising eigenvalues of S as correlations."""
    size = len(eigenvalues)
    if eigenvalues[0] < -size * SINGULAR:
        cause = f"S is not positive semidefinite (its correlations have the eigenvalue {eigenvalues[0]:.3g})"
    else:
        cause = f"S is singular (rank {np.count_nonzero(eigenvalues > COUNTS_IN_RANK)} of {size})"
    return NoSolutionError(
        f"no minimiser exists: {cause}, and the objective is unbounded at this penalty. "
        "It needs a larger, positive penalty, or fewer unpenalised edges"
    )


def _find_definite_start(s: np.ndarray, bound: np.ndarray, team: _ext.Team) -> np.ndarray | None:
    """Step 2: a definite W in the box, or None if there is none.

    Throughout, `feasible` lies in the box, and `feasible + shift * I` is definite.
    """
    eigenvalues, vectors = interruptible(np.linalg.eigh, s)
    if _ceiling_on_eigenvalue(s, bound, np.outer(vectors[:, 0], vectors[:, 0])) < HOPELESS:
        return None
    identity = np.eye(len(s))
    shift = FIRST_ROOM - eigenvalues[0]
    feasible = s
    precision = None
    for _ in range(MOST_SHIFTS):
        # Solve for S + shift * I, scaled back to a unit diagonal. Raising log det W lifts its least eigenvalues.
        diagonal = 1 + shift
        shifted = (s + shift * identity) / diagonal
        state = _Iterate((feasible + shift * identity) / diagonal, precision)
        _improve(shifted, bound / diagonal, state, TOL_OVER_SHIFT * shift, SWEEPS_PER_SHIFT, team)
        feasible = _into_box(state.w * diagonal - shift * identity, s, bound)
        precision = state.precision
        least = _least_eigenvalue(feasible)
        if least > max(SINGULAR, CLEARLY_DEFINITE * shift):
            return feasible

        # The precision matrix is largest where W cannot be lifted, which makes it a good witness of that.
        assert precision is not None
        direction = precision - _least_eigenvalue(precision) * identity
        if direction.any() and _ceiling_on_eigenvalue(s, bound, direction) < HOPELESS:
            return None

        room = least + shift
        if room < SINGULAR:
            break
        shift -= SHARE_OF_ROOM_TAKEN * room
    return feasible if _is_definite(feasible) else None


def shortest_safe_ratio(s: np.ndarray, precision: np.ndarray) -> float:
    """An r for which S + r * (inv(precision) - S) is still definite, with room to spare; 0 if S is semidefinite."""
    if (factor := cholesky_or_none(precision)) is None:
        return 1.0
    lower = np.tril(factor)
    # With T = L L', that matrix is congruent to (1 - r) L' S L + r I, whose least eigenvalue is r - (1 - r) * deficit.
    deficit = -_least_eigenvalue(lower.T @ s @ lower)
    if deficit > SINGULAR:
        return 1 - SAFE_SHARE / (1 + deficit)
    return 0.0


def _starting_point(
    s: np.ndarray, bound: np.ndarray, nearby: np.ndarray | None, ratio: float, team: _ext.Team
) -> np.ndarray | None:
    """Steps 1 and 2: a definite W in the box, or None if there is none."""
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
    if not bound.any():  # the box holds only S
        return None
    return _find_definite_start(s, bound, team)


def rescue(
    cov: np.ndarray,
    penalty: np.ndarray,
    last_precision: sparse.csc_array | None,
    ratio: float,
    tol: float,
    max_iter: int,
    team: _ext.Team,
) -> tuple[np.ndarray, float, int]:
    """The precision matrix, its residual, and the number of sweeps. Raises NoSolutionError if there is no minimiser.

    `last_precision` is the solution at the last lambda, if there is one, and `ratio` is this lambda over that.
    """
    scale = 1 / np.sqrt(cov.diagonal() + penalty.diagonal())
    scale = np.outer(scale, scale)
    s, bound = cov * scale, penalty * scale
    np.fill_diagonal(s, 1)
    np.fill_diagonal(bound, 0)
    nearby = None if last_precision is None else last_precision.toarray() / scale
    w = _starting_point(s, bound, nearby, ratio, team)
    if w is None:
        spread = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
        raise no_solution(interruptible(np.linalg.eigvalsh, cov / np.outer(spread, spread)))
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
