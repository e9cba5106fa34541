"""Objectives and optimality residuals of anyone's answer, in plain NumPy and apart from the solvers."""

import numpy as np


def _violations(gradient: np.ndarray, penalty: np.ndarray, solution: np.ndarray) -> np.ndarray:
    return np.where(solution != 0, np.abs(gradient - np.copysign(penalty, solution)), np.abs(gradient) - penalty)


def _penalty_paid(penalty: np.ndarray, solution: np.ndarray) -> float:
    return float(penalty[solution != 0] @ np.abs(solution[solution != 0]))


def audit_precision(s: np.ndarray, penalty: np.ndarray, precision: np.ndarray) -> tuple[float, float]:
    """Of the symmetric part. Both are infinite unless that is positive definite."""
    spread = np.sqrt(s.diagonal() + penalty.diagonal())
    units = np.outer(spread, spread)
    if not (np.isfinite(precision).all() and spread.all()):
        return np.inf, np.inf
    precision = (precision + precision.T) / 2
    eigenvalues = np.linalg.eigvalsh(precision * units)
    if eigenvalues[0] <= 0:
        return np.inf, np.inf
    log_determinant = np.log(eigenvalues).sum() - 2 * np.log(spread).sum()
    residual = _violations(np.linalg.inv(precision * units) - s / units, penalty / units, precision).max()
    return float(np.vdot(s, precision) + _penalty_paid(penalty, precision) - log_determinant), float(residual)


def audit_regressions(s: np.ndarray, penalty: np.ndarray, coef: np.ndarray, square_root: bool) -> tuple[float, float]:
    """Summed over the responses, which are the columns. A variable that predicts itself fails."""
    if not np.isfinite(coef).all() or coef.diagonal().any():
        return np.inf, np.inf
    gradient = s - s @ coef
    variances = np.maximum(gradient.diagonal() - (coef * gradient).sum(axis=0), 1e-300)
    spread = np.sqrt(np.where(s.diagonal() > 0, s.diagonal(), 1))
    violations = _violations(gradient / np.sqrt(variances) if square_root else gradient, penalty, coef)
    np.fill_diagonal(violations, 0)
    loss = np.sqrt(variances).sum() if square_root else variances.sum() / 2
    return float(loss + _penalty_paid(penalty, coef)), float((violations / np.outer(spread, spread)).max())
