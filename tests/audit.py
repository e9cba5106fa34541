"""Optimality conditions in plain NumPy. Nothing here is shared with the solvers."""

import numpy as np


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def correlation(data):
    r = np.atleast_2d(np.corrcoef(np.asarray(data, dtype=float), rowvar=False))
    r = (r + r.T) / 2
    np.fill_diagonal(r, 1)
    return r


def subgradient_gap(gradient, penalty, solution):
    """How far `gradient` is from the subdifferential of penalty * |solution|, entry by entry."""
    return np.where(solution != 0, np.abs(gradient - np.copysign(penalty, solution)), np.abs(gradient) - penalty)


def glasso_residual(s, precision, penalty, penalize_diagonal=True):
    """Relative to sqrt(W_jj W_kk), with W the true inverse. Infinite unless symmetric and definite."""
    s, precision = np.asarray(s, dtype=float), dense(precision)
    penalty = np.array(np.broadcast_to(penalty, s.shape), dtype=float)
    if not penalize_diagonal:
        np.fill_diagonal(penalty, 0)
    spread = np.sqrt(s.diagonal() + penalty.diagonal())
    units = np.outer(spread, spread)
    scaled = precision * units
    if not np.isfinite(scaled).all() or (precision != precision.T).any() or np.linalg.eigvalsh(scaled)[0] <= 0:
        return np.inf
    return float(subgradient_gap(np.linalg.inv(scaled) - s / units, penalty / units, precision).max())


def lasso_residual(r, coef, penalty, square_root=False):
    """For each variable's regression on the others; column = response."""
    coef = dense(coef)
    assert not coef.diagonal().any()
    gradient = r - r @ coef
    if square_root:
        gradient /= np.sqrt(gradient.diagonal() - (coef * gradient).sum(axis=0))
    gaps = subgradient_gap(gradient, np.broadcast_to(penalty, r.shape), coef)
    np.fill_diagonal(gaps, 0)
    return float(gaps.max())


def logistic_residual(x, coef, intercepts, penalty):
    """glmnet's binomial conditions on 0/1 data, with standardised predictors."""
    coef = dense(coef)
    errors = x - 0.5 * (1 + np.tanh((x @ coef + intercepts) / 2))
    gradient = ((x - x.mean(axis=0)) / x.std(axis=0)).T @ errors / len(x)
    gaps = subgradient_gap(gradient, np.broadcast_to(penalty, coef.shape), coef)
    np.fill_diagonal(gaps, np.abs(errors.mean(axis=0)))
    return float(gaps.max())


def best_least_eigenvalue(s, penalty):
    """The largest least eigenvalue of any feasible W, by cvxpy. A minimiser exists if it is positive."""
    import cvxpy as cp

    spread = np.sqrt(s.diagonal() + penalty.diagonal())
    units = np.outer(spread, spread)
    w = cp.Variable(s.shape, symmetric=True)
    box = cp.abs(w - s / units) <= np.minimum(penalty / units, 2 + np.abs(s / units))
    return cp.Problem(cp.Maximize(cp.lambda_min(w)), [box]).solve(solver="CLARABEL")


def has_obvious_minimizer(s, penalty):
    """Whether shrinking S towards its diagonal, as far as the box allows, makes it clearly definite."""
    spread = np.sqrt(s.diagonal() + penalty.diagonal())
    units = np.outer(spread, spread)
    pairs = ~np.eye(len(s), dtype=bool) & (s != 0)
    shrunk = s / units * (1 - (penalty[pairs] / np.abs(s[pairs])).min(initial=1))
    np.fill_diagonal(shrunk, 1)
    return np.linalg.eigvalsh(shrunk)[0] > 1e-8
