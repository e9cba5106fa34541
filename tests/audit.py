"""Optimality conditions in plain NumPy. Nothing here is shared with the solvers."""

import numpy as np
from scipy.optimize import isotonic_regression, lsq_linear
from scipy.special import expit, softmax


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


def _best_intercepts(eta, x, weights):
    """For these rows, the one for each column at which its errors balance, by bisection."""
    high = np.abs(eta).max(axis=0) + 50
    low = -high
    for _ in range(70):
        middle = (low + high) / 2
        is_too_low = weights @ (x - 0.5 * (1 + np.tanh((eta + middle) / 2))) > 0
        low = np.where(is_too_low, middle, low)
        high = np.where(is_too_low, high, middle)
    return (low + high) / 2


def designed_logistic_residual(x, fit, covariates=None, subjects=None, sample_weight=None):
    """The same conditions with weights, unpenalised covariates, and the best intercepts for each subject."""
    n, p = x.shape
    weights = np.ones(n) if sample_weight is None else sample_weight
    weights = weights / weights.sum()
    columns = x if covariates is None else np.column_stack([x, covariates])
    coef = dense(fit.coef)
    eta = x @ coef
    if covariates is not None:
        eta += (covariates - weights @ covariates) @ fit.covariate_coef.T
    if subjects is None:
        eta += fit.intercepts
        columns = columns - weights @ columns
    else:
        columns = columns.copy()
        for subject in np.unique(subjects):
            own = subjects == subject
            eta[own] += _best_intercepts(eta[own], x[own], weights[own])
            columns[own] -= np.average(columns[own], axis=0, weights=weights[own])
    errors = weights[:, None] * (x - 0.5 * (1 + np.tanh(eta / 2)))
    spreads = np.sqrt(weights @ columns**2)
    gradient = columns.T @ errors / np.where(spreads > 1e-9, spreads, np.inf)[:, None]
    gaps = subgradient_gap(gradient[:p], np.broadcast_to(fit.node_lambdas, coef.shape), coef)
    np.fill_diagonal(gaps, np.abs(errors.sum(axis=0)))
    return float(max(gaps.max(), np.abs(gradient[p:]).max(initial=0)))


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


def _soft(values, level):
    return np.sign(values) * np.maximum(np.abs(values) - level, 0)


def _fuse_all_pairs(values, level):
    order, count = np.argsort(values), len(values)
    fused = np.empty(count)
    fused[order] = isotonic_regression(values[order] - level * (2 * np.arange(count) + 1 - count)).x
    return fused


def _fuse_neighbors(values, level):
    """By its dual, a bounded least-squares problem."""
    differences = np.diff(np.eye(len(values)), axis=0).T
    if level == 0 or len(values) == 1:
        return values
    # A gap above 4 * level never closes, so narrowing it changes nothing, and keeps small gaps from drowning in it.
    narrowed = np.append(0, np.cumsum(np.clip(np.diff(values) / level, -5, 5)))
    return values - level * differences @ lsq_linear(differences, narrowed - narrowed.mean(), (-1, 1), "bvls", 1e-15).x


def joint_residual(s, precisions, lam, coupled, coupling, weights=1):
    """How far the precisions are from the penalty's proximal map at T + G, on the scale of correlations.

    Each variable's unit is its largest standard deviation in any group.
    """
    s = np.asarray(s, dtype=float)
    spread = np.sqrt(np.einsum("kii->ki", s).max(axis=0))
    units = np.outer(spread, spread)
    t = np.array([dense(each) for each in precisions]) * units
    if (t != t.transpose(0, 2, 1)).any() or np.linalg.eigvalsh(t).min() <= 0:
        return np.inf
    moved = t + np.reshape(weights, (-1, 1, 1)) * (np.linalg.inv(t) - s / units)
    off_diagonal = 1 - np.eye(s.shape[1])
    lasso = lam * off_diagonal / units
    coupled = coupled / units
    if coupling == "group":
        moved = _soft(moved, lasso)
        moved *= np.maximum(1 - coupled * off_diagonal / np.maximum(np.linalg.norm(moved, axis=0), 1e-200), 0)
        return float(np.abs(moved - t).max())
    fuse = _fuse_all_pairs if coupling == "fused" else _fuse_neighbors
    rows, columns = np.triu_indices(s.shape[1], int(coupling == "sequence"))
    live = np.abs(moved[:, rows, columns]).max(axis=0) > lasso[rows, columns]  # the others end at zero
    for j, k in zip(rows[live], columns[live]):
        level = min(coupled[j, k], len(s) * np.ptp(moved[:, j, k]))  # this ties them all; more only adds rounding
        moved[:, j, k] = moved[:, k, j] = fuse(moved[:, j, k], level)
    return float(np.abs(_soft(moved, lasso) - t).max())


def latent_residual(s, precision, low_rank, lam, mu):
    """The lasso's conditions on T, G + mu I semidefinite, and (G + mu I) L = 0, on the scale of correlations."""
    variances = np.diagonal(s)
    units = np.sqrt(np.outer(variances, variances))
    t = dense(precision) * units
    low_rank = low_rank * units
    if (t != t.T).any() or np.linalg.eigvalsh(t - low_rank)[0] <= 0 or np.linalg.eigvalsh(low_rank)[0] < -1e-9:
        return np.inf
    slack = np.linalg.inv(t - low_rank) - s / units
    lasso = subgradient_gap(slack, lam * (1 - np.eye(len(s))) / units, t)
    shifted = slack + np.diag(mu / variances)
    # A huge diagonal entry would bury the least eigenvalue in rounding. Scaling it down changes no eigenvalue's sign.
    damping = np.sqrt(np.minimum(1, 1e3 * variances / mu))
    least = np.linalg.eigvalsh(shifted * np.outer(damping, damping))[0]
    return float(max(lasso.max(), -least, np.abs(shifted @ low_rank).max()))


def lagged_pairs(data, subjects, times, lags):
    """A VAR's current rows and their earlier ones, standardised and centred within subjects. A NaN makes a gap."""
    is_complete = ~np.isnan(data).any(axis=1)
    data, subjects, times = data[is_complete], subjects[is_complete], times[is_complete]

    def centred(values, owners):
        return values - np.array([values[owners == owner].mean(axis=0) for owner in owners])

    data = data / centred(data, subjects).std(axis=0)
    row_at = dict(zip(zip(subjects, times), data))
    paired = [(who, when) for who, when in row_at if all((who, when - lag) in row_at for lag in lags)]
    values = np.array([np.concatenate([row_at[who, when - lag] for lag in (0, *lags)]) for who, when in paired])
    return np.split(centred(values, np.array([who for who, _ in paired])), [data.shape[1]], axis=1)


def var_residual(y, x, coefficients, precision, temporal, contemporaneous):
    """The graphical lasso's conditions on the residuals, and the lasso's on the coefficients, in standard units."""
    precision = dense(precision)
    errors = y - x @ coefficients
    gaps = subgradient_gap(x.T @ errors @ precision / len(y), temporal, coefficients)
    of_coefficients = (gaps / np.outer(x.std(axis=0), np.sqrt(precision.diagonal()))).max()
    return max(glasso_residual(errors.T @ errors / len(y), precision, contemporaneous, False), float(of_coefficients))


def best_dual_eigenvalue(s, lam, coupled=0, coupling="group", mu=None):
    """The largest least eigenvalue of any feasible W, by cvxpy; for the latent model, of one S and with `mu`."""
    import cvxpy as cp

    count, p = len(s), len(s[0])
    pairs = [(k, other) for k in range(count) for other in range(k) if coupling == "fused" or other == k - 1]
    own, shared = (
        [cp.Variable((p, p), symmetric=True) for _ in each] for each in (s, s if coupling == "group" else pairs)
    )
    off_diagonal = 1 - np.eye(p)
    limits = [cp.abs(each) <= lam * off_diagonal for each in own]
    if coupling == "group":
        lengths = cp.norm(cp.vstack([cp.vec(each, "C") for each in shared]), axis=0)
        slack, limits = [a + b for a, b in zip(own, shared)], [*limits, lengths <= coupled * off_diagonal.ravel()]
    else:
        slack = [
            own[k] + sum(each * ((k == a) - (k == b)) for each, (a, b) in zip(shared, pairs)) for k in range(count)
        ]
        limits += [cp.abs(each) <= coupled * (1 if coupling == "fused" else off_diagonal) for each in shared]
    limits += [] if mu is None else [slack[0] + mu * np.eye(p) >> 0]
    least = cp.Variable()
    limits += [matrix + each - least * np.eye(p) >> 0 for matrix, each in zip(s, slack)]
    return cp.Problem(cp.Maximize(least), limits).solve(solver="CLARABEL")


def _mixed_terms(table, fit):
    """From the caller's own table: a column for each of the fit's terms, and each one's kind and variable."""
    kinds = fit.variables()["kind"]
    columns = [
        table[label].astype(object) == level if level is not None else table[label] for label, level in fit.terms
    ]
    owners = np.array([fit.labels.index(label) for label, _ in fit.terms])
    return np.column_stack(columns).astype(float), kinds.to_numpy()[owners], owners


def _mixed_means(eta, kinds, owners):
    means = np.where(kinds == "continuous", eta, np.exp(np.minimum(eta, 600)))
    for j in set(owners[(kinds == "binary") | (kinds == "categorical")]):
        own = owners == j
        means[:, own] = expit(eta[:, own]) if own.sum() == 1 else softmax(eta[:, own], axis=1)
    return means


def mixed_residual(table, fit, covariates=None, subjects=None, sample_weight=None):
    """The worst violation of any regression's lasso conditions. Each subject's intercepts are found here."""
    raw, kinds, owners = _mixed_terms(table, fit)
    n = len(raw)
    weights = np.ones(n) if sample_weight is None else sample_weight / sample_weight.mean()
    strata = np.ones((n, 1)) if subjects is None else subjects[:, None] == np.unique(subjects)
    covariates = np.empty((n, 0)) if covariates is None else covariates - weights @ covariates / n

    def spreads_beyond(design):
        roots = np.sqrt(weights)[:, None]
        left = raw - design @ np.linalg.lstsq(design * roots, raw * roots, rcond=None)[0]
        return np.sqrt(weights @ left**2 / n)

    within = spreads_beyond(strata * 1.0)
    adjusted = spreads_beyond(np.hstack([strata, covariates]))
    is_gaussian = kinds == "continuous"
    units = np.where(is_gaussian | (kinds == "count"), adjusted, 1)
    x = (raw - np.where(is_gaussian | (kinds == "count"), weights @ raw / n, 0)) / units
    y = np.where(is_gaussian, x, raw)
    coef = dense(fit.coef)
    eta = x @ coef
    if covariates.size:
        eta += covariates @ fit.covariate_coef.T
    if subjects is None:
        eta += fit.intercepts
    else:
        eta = _with_best_mixed_intercepts(eta, y, weights, strata.T, kinds, owners)

    errors = (y - _mixed_means(eta, kinds, owners)) * weights[:, None] / n
    errors /= np.where(kinds == "count", spreads_beyond(np.ones((n, 1))), 1)
    varies = within > 1e-9
    deviations = raw - strata @ ((strata.T * weights) @ raw / (weights @ strata)[:, None])
    gradients = (deviations / np.where(varies, within, np.inf)).T @ errors
    factors = np.where(is_gaussian, (adjusted / np.where(varies, within, 1))[:, None], 1)
    gaps = subgradient_gap(gradients, fit.node_lambdas[owners] * factors, coef)
    gaps[owners[:, None] == owners] = 0
    free = np.hstack([np.ones((n, 1)), covariates / np.sqrt(weights @ covariates**2 / n)])
    return max(gaps.max(), np.abs(free.T @ errors).max())


def _with_best_mixed_intercepts(eta, y, weights, strata, kinds, owners):
    """By Newton steps of at most 1."""
    eta = eta.copy()
    is_level = (kinds == "binary") | (kinds == "categorical")
    are_rivals = (owners[:, None] == owners) & is_level
    for rows in strata:
        for _ in range(5000):
            means = _mixed_means(eta[rows], kinds, owners)
            gradient = weights[rows] @ (y[rows] - means)
            if (np.abs(gradient) < 1e-13 * (weights[rows] @ (1 + np.abs(y[rows])))).all():
                break
            hessian = np.diag(weights[rows] @ np.where(kinds == "continuous", 1, means))
            hessian -= are_rivals * ((means.T * weights[rows]) @ means)
            eta[rows] += np.linalg.solve(hessian + np.diag(np.abs(gradient) + 1e-13), gradient)
    return eta
