"""Newton's method on the precision matrix, for components too ill-conditioned for sweeps.

Matrices are scaled as in _rescue: `s` has a unit diagonal and `bound` a zero one.
"""

import numpy as np
from scipy.linalg import cho_solve

from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse

MOST_UNKNOWNS = 2500  # the Hessian is dense
MOST_STEPS = 60


def violations(gradient: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """`gradient` is inv(precision) - s."""
    on_support = np.abs(gradient - np.copysign(bound, precision))
    return np.where(precision != 0, on_support, np.abs(gradient) - bound)


def residual_of(s: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> float:
    """The optimality residual with an allowance for rounding; infinite unless the matrix is definite."""
    if not np.isfinite(precision).all() or cholesky_or_none(precision) is None:
        return np.inf
    rounding = 4 * np.finfo(float).eps * np.abs(precision).sum(axis=0).max()
    return float(violations(symmetric_inverse(precision) - s, bound, precision).max() + rounding)


def _objective(s: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> float:
    factor, used = cholesky_or_none(precision), precision != 0
    if factor is None:
        return np.inf
    linear = np.vdot(s, precision) + np.vdot(bound[used], np.abs(precision[used]))
    return float(linear - 2 * np.log(factor.diagonal()).sum())


def _solve_kronecker(matrix: np.ndarray, pairs: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """The symmetric X, zero off `pairs`, for which matrix X matrix equals `right` on them."""
    rows, columns = np.nonzero(np.triu(pairs))
    by_row, by_column = matrix[rows], matrix[columns]
    hessian = by_row[:, rows] * by_column[:, columns] + by_row[:, columns] * by_column[:, rows]
    hessian[np.diag_indices_from(hessian)] *= 1 + 1e-14
    if (factor := cholesky_or_none(hessian)) is None:
        return None
    solution = np.zeros_like(matrix)
    if len(rows):
        solution[rows, columns] = cho_solve((factor, True), right[rows, columns], check_finite=False)
    return solution + solution.T


def _direction(w: np.ndarray, precision: np.ndarray, free: np.ndarray, downhill: np.ndarray) -> np.ndarray | None:
    """The Newton step on the free entries, solved for them or, if they are fewer, for the others."""
    unknowns = np.count_nonzero(free) // 2, np.count_nonzero(~free) // 2
    if min(unknowns) > MOST_UNKNOWNS:
        return None
    if unknowns[0] < unknowns[1]:
        return _solve_kronecker(w, free, downhill)
    multipliers = _solve_kronecker(precision, ~free, precision @ downhill @ precision)
    if multipliers is None:
        return None
    step = precision @ (downhill - multipliers) @ precision
    return np.where(free, (step + step.T) / 2, 0)


def newton_steps(s: np.ndarray, bound: np.ndarray, precision: np.ndarray, tol: float) -> np.ndarray | None:
    """Damped steps within an orthant. None if the start is not definite."""
    if not np.isfinite(precision).all() or (value := _objective(s, bound, precision)) == np.inf:
        return None
    for _ in range(MOST_STEPS):
        w = symmetric_inverse(precision)
        found = violations(w - s, bound, precision)
        support = precision != 0
        if found.max() <= 0.1 * min(tol, 1e-3 / precision.diagonal().max()):
            break
        signs = np.sign(np.where(support, precision, w - s))
        free = support | (found > max(found[support].max(), 0.3 * found.max()))
        downhill = np.where(free, w - s - np.copysign(bound, signs), 0)
        step = _direction(w, precision, free, downhill)
        while step is not None and (backwards := ~support & (step * signs < 0) & (bound > 0)).any():
            free &= ~backwards
            step = _direction(w, precision, free, np.where(free, downhill, 0))
        if step is None:
            break
        # Clipping can spoil every longer step, so the one that stops at the first zero is tried too.
        shrinking = (step * signs < 0) & (bound > 0)
        first_zero = (1 + 1e-12) * np.abs(precision[shrinking] / step[shrinking]).min(initial=1)
        for length in np.unique([*0.5 ** np.arange(30), min(first_zero, 1)])[::-1]:
            trial = precision + length * step
            trial[(trial * signs < 0) & (bound > 0)] = 0
            rounding = 1e-15 * np.abs(precision).sum()
            if (trial_value := _objective(s, bound, trial)) <= value + rounding:
                break
        else:
            break
        if trial_value > value - rounding and residual_of(s, bound, trial) >= found.max():
            break
        precision, value = trial, trial_value
    return precision
