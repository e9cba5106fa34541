"""Newton's method on the precision matrix, for components too ill-conditioned for sweeps.

It minimises -log det T + tr(s T) + sum(bound * |T|). Matrices are scaled as in rescue.py: `s` has a unit diagonal and
`bound` a zero one. Each step does this:

1. Free the non-zero entries, and the zeros that violate their conditions most. Fix a sign for each.
2. Solve for Newton's direction on those, and drop any zero that it would move against its sign.
3. Shorten the step until the objective does not rise, setting to zero the entries that change sign.

T is definite and symmetric between steps.
"""

import numpy as np
from scipy.linalg import cho_solve

from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._solvers.kronecker import MOST_UNKNOWNS, kronecker_on_pairs

MOST_STEPS = 60
MOST_HALVINGS = 30  # of one step
RIDGE = 1e-14  # share of the Hessian's diagonal that is added, lest rounding make it singular
ENTERING_SHARE = 0.3  # of the worst violation, which a zero must exceed to be freed
TOL_MARGIN = 0.1  # the steps aim at this share of the tolerance
RELATIVE_ERROR = 1e-3  # of T; a violation moves a large T by about this much over its size
OBJECTIVE_ROUNDING = 1e-15  # relative to the sum of |T|
PAST_ZERO = 1 + 1e-12  # lengthens a step just enough that rounding cannot leave it short of a zero


def violations(gradient: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """How far each entry is from the lasso's optimality condition. `gradient` is inv(precision) - s."""
    on_support = np.abs(gradient - np.copysign(bound, precision))
    return np.where(precision != 0, on_support, np.abs(gradient) - bound)


def residual_of(s: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> float:
    """The optimality residual with an allowance for rounding; infinite unless the matrix is definite."""
    if not np.isfinite(precision).all() or cholesky_or_none(precision) is None:
        return np.inf
    rounding = 4 * np.finfo(float).eps * np.abs(precision).sum(axis=0).max()
    return float(violations(symmetric_inverse(precision) - s, bound, precision).max() + rounding)


def _objective(s: np.ndarray, bound: np.ndarray, precision: np.ndarray) -> float:
    factor = cholesky_or_none(precision)
    used = precision != 0
    if factor is None:
        return np.inf
    linear = np.vdot(s, precision) + np.vdot(bound[used], np.abs(precision[used]))
    return float(linear - 2 * np.log(factor.diagonal()).sum())


def _solve_kronecker(matrix: np.ndarray, pairs: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """The symmetric X, zero off `pairs`, for which matrix X matrix equals `right` on them."""
    rows, columns = np.nonzero(np.triu(pairs))
    hessian = kronecker_on_pairs(matrix, matrix, rows, columns)
    hessian[np.diag_indices_from(hessian)] *= 1 + RIDGE
    factor = cholesky_or_none(hessian)
    if factor is None:
        return None
    solution = np.zeros_like(matrix)
    if len(rows):
        solution[rows, columns] = cho_solve((factor, True), right[rows, columns], check_finite=False)
    return solution + solution.T


def _direction(w: np.ndarray, precision: np.ndarray, free: np.ndarray, downhill: np.ndarray) -> np.ndarray | None:
    """The Newton step on the free entries, solved for them or, if they are fewer, for the others."""
    n_free = np.count_nonzero(free) // 2
    n_fixed = np.count_nonzero(~free) // 2
    if min(n_free, n_fixed) > MOST_UNKNOWNS:
        return None
    if n_free < n_fixed:
        return _solve_kronecker(w, free, downhill)
    multipliers = _solve_kronecker(precision, ~free, precision @ downhill @ precision)
    if multipliers is None:
        return None
    step = precision @ (downhill - multipliers) @ precision
    return np.where(free, (step + step.T) / 2, 0)


def newton_steps(s: np.ndarray, bound: np.ndarray, precision: np.ndarray, tol: float) -> np.ndarray | None:
    """Improves `precision` by damped Newton steps, each within an orthant. None if the start is not definite."""
    if not np.isfinite(precision).all():
        return None
    value = _objective(s, bound, precision)
    if value == np.inf:
        return None
    for _ in range(MOST_STEPS):
        w = symmetric_inverse(precision)
        found = violations(w - s, bound, precision)
        support = precision != 0
        if found.max() <= TOL_MARGIN * min(tol, RELATIVE_ERROR / precision.diagonal().max()):
            break
        signs = np.sign(np.where(support, precision, w - s))
        free = support | (found > max(found[support].max(), ENTERING_SHARE * found.max()))
        downhill = np.where(free, w - s - np.copysign(bound, signs), 0)
        step = _direction(w, precision, free, downhill)
        while step is not None:  # each round frees fewer entries
            backwards = ~support & (step * signs < 0) & (bound > 0)
            if not backwards.any():
                break
            free &= ~backwards
            step = _direction(w, precision, free, np.where(free, downhill, 0))
        if step is None:
            break
        # Clipping can spoil every longer step, so the one that stops at the first zero is tried too.
        shrinking = (step * signs < 0) & (bound > 0)
        first_zero = PAST_ZERO * np.abs(precision[shrinking] / step[shrinking]).min(initial=1)
        rounding = OBJECTIVE_ROUNDING * np.abs(precision).sum()
        for length in np.unique([*0.5 ** np.arange(MOST_HALVINGS), min(first_zero, 1)])[::-1]:
            trial = precision + length * step
            trial[(trial * signs < 0) & (bound > 0)] = 0
            trial_value = _objective(s, bound, trial)
            if trial_value <= value + rounding:
                break
        else:
            break
        if trial_value > value - rounding and residual_of(s, bound, trial) >= found.max():
            break
        precision = trial
        value = trial_value
    return precision
