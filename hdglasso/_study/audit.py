"""Objectives and optimality residuals of anyone's answer, in plain NumPy and apart from the solvers."""

import numpy as np


def _violations(gradient: np.ndarray, penalty: np.ndarray, solution: np.ndarray) -> np.ndarray:
    """How far each entry is from the lasso's optimality conditions.

    The gradient must equal the signed penalty where the solution is not zero, and lie within the penalty elsewhere.
    """
    return np.where(solution != 0, np.abs(gradient - np.copysign(penalty, solution)), np.abs(gradient) - penalty)


def _penalty_paid(penalty: np.ndarray, solution: np.ndarray) -> float:
    nonzero = solution != 0  # an infinite penalty on a zero costs nothing
    return float(penalty[nonzero] @ np.abs(solution[nonzero]))


def audit_precision(s: np.ndarray, penalty: np.ndarray, precision: np.ndarray) -> tuple[float, float]:
    """The graphical lasso's objective and its largest optimality residual, at the symmetric part of `precision`.

    The residual is on the scale of correlations. Both are infinite unless that part is positive definite.
    """
    spread = np.sqrt(s.diagonal() + penalty.diagonal())
    units = np.outer(spread, spread)
    if not (np.isfinite(precision).all() and spread.all()):
        return np.inf, np.inf
    precision = (precision + precision.T) / 2
    eigenvalues = np.linalg.eigvalsh(precision * units)
    if eigenvalues[0] <= 0:
        return np.inf, np.inf
    log_determinant = np.log(eigenvalues).sum() - 2 * np.log(spread).sum()
    gradient = np.linalg.inv(precision * units) - s / units
    residual = _violations(gradient, penalty / units, precision).max()
    objective = np.vdot(s, precision) + _penalty_paid(penalty, precision) - log_determinant
    return float(objective), float(residual)


def audit_regressions(s: np.ndarray, penalty: np.ndarray, coef: np.ndarray, square_root: bool) -> tuple[float, float]:
    """The summed objective and the largest optimality residual of the lassos of each variable on the others.

    Each column of `coef` is one regression. Both are infinite if a variable predicts itself.
    """
    if not np.isfinite(coef).all() or coef.diagonal().any():
        return np.inf, np.inf
    gradient = s - s @ coef
    variances = np.maximum(gradient.diagonal() - (coef * gradient).sum(axis=0), 1e-300)
    spread = np.sqrt(np.where(s.diagonal() > 0, s.diagonal(), 1))
    if square_root:
        gradient = gradient / np.sqrt(variances)
        loss = np.sqrt(variances).sum()
    else:
        loss = variances.sum() / 2
    violations = _violations(gradient, penalty, coef)
    np.fill_diagonal(violations, 0)
    objective = loss + _penalty_paid(penalty, coef)
    residual = (violations / np.outer(spread, spread)).max()
    return float(objective), float(residual)
