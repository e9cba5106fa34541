"""Seeded inputs, from benign to hostile."""

from dataclasses import dataclass

import numpy as np
from hdglasso.r_compat._random import RStream

from tests.audit import correlation

KINDS = ("chain", "factors", "wide", "collinear", "duplicated", "blocks", "discrete", "indefinite")


def ar_matrix(p, r):
    return r ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))


def var_series(coefficients, shocks):
    """The series that these shocks drive, which are by time, subject and variable. Coefficients are by lag from 1."""
    series = shocks.copy()
    for t in range(len(series)):
        for lag, matrix in enumerate(coefficients[:t], 1):
            series[t] += series[t - lag] @ matrix
    return series


def chain_data(n, p, r=0.6, seed=0):
    data = np.random.default_rng(seed).standard_normal((n, p))
    for j in range(1, p):
        data[:, j] = r * data[:, j - 1] + np.sqrt(1 - r * r) * data[:, j]
    return data


def factor_data(n, p, factors=3, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, factors)) @ rng.standard_normal((factors, p)) + noise * rng.standard_normal((n, p))


def pairwise_correlation(data):
    p = data.shape[1]
    r = np.eye(p)
    for j in range(p):
        for k in range(j):
            both = ~np.isnan(data[:, j] + data[:, k])
            r[j, k] = r[k, j] = np.corrcoef(data[both, j], data[both, k])[0, 1]
    return r


def random_data(kind, p, rng):
    n = int(rng.integers(3, max(p, 4))) if kind == "wide" else int(rng.integers(max(p // 2, 5), 3 * p + 10))
    if kind == "chain":
        return chain_data(n, p, rng.choice([0.3, 0.6, 0.9, 0.99]), rng)
    if kind == "blocks":
        return rng.standard_normal((n, p // 4 + 1))[:, rng.integers(p // 4 + 1, size=p)] + rng.standard_normal((n, p))
    data = factor_data(n, p, rng.integers(1, 5), rng.choice([0.05, 0.3, 1, 3]), rng)
    if kind == "collinear" and p > 2:
        data[:, -1] = data[:, 0] - 2 * data[:, 1] + rng.choice([0, 1e-6]) * rng.standard_normal(n)
    if kind == "duplicated":
        data[:, rng.integers(p, size=3)] = data[:, rng.integers(p, size=3)]
    if kind == "discrete":
        data = (data > 0.5).astype(float)
        data[0], data[1] = 0, 1
    return data


@dataclass
class GlassoProblem:
    s: np.ndarray
    lambdas: np.ndarray
    weights: np.ndarray | None
    zeros: np.ndarray | None
    penalize_diagonal: bool

    def penalty(self, lam):
        penalty = lam * (np.ones_like(self.s) if self.weights is None else self.weights)
        if self.zeros is not None:
            penalty[self.zeros] = np.inf
        if not self.penalize_diagonal:
            np.fill_diagonal(penalty, 0)
        return penalty


def random_glasso_problem(seed, largest=40):
    rng = np.random.default_rng(seed)
    kind, p = KINDS[rng.integers(len(KINDS))], int(rng.integers(2, largest + 1))
    s = correlation(random_data(kind, p, rng))
    if kind == "indefinite":
        noise = np.triu(rng.normal(0, rng.choice([0.03, 0.1, 0.3]), (p, p)), 1)
        s = np.clip(s + noise + noise.T, -1, 1)
    if rng.random() < 0.3:
        units = 10.0 ** (rng.uniform(-1, 1, p) * rng.choice([0.5, 2, 6]) + rng.uniform(-10, 10))
        s = s * np.outer(units, units)
    weights = zeros = None
    if rng.random() < 0.25:
        weights = np.triu(rng.uniform(0.2, 3, (p, p)) * (rng.random((p, p)) > rng.choice([0, 0.1])))
        weights = weights + np.triu(weights, 1).T
    if rng.random() < 0.2:
        zeros = np.triu(rng.random((p, p)) < rng.uniform(0.1, 0.9), 1)
        zeros = zeros | zeros.T
    top = np.abs(np.triu(s, 1)).max()
    lambdas = top * rng.choice([0.3, 0.1, 1e-2, 1e-3, 1e-4]) ** np.linspace(1, 0, rng.choice([1, 3, 10]))[::-1]
    if rng.random() < 0.08:
        lambdas = np.append(lambdas, 0)
    return GlassoProblem(s, lambdas, weights, zeros, bool(rng.random() < 0.5))


def r_design(n, p, r, seed=1):
    """In R: set.seed(seed); matrix(rnorm(n * p), n) %*% chol(AR(p, r))."""
    stream = RStream()
    stream.seed(seed)
    return stream.normals(n * p).reshape(p, n).T @ np.linalg.cholesky(ar_matrix(p, r)).T


def indefinite_correlation():
    """By pairwise deletion; a minimiser exists at lambda = 0.18, and none at 0.01."""
    rng = np.random.default_rng(7)
    data = factor_data(60, 25, 2, 0.7, rng)
    return pairwise_correlation(np.where(rng.random(data.shape) > 0.45, data, np.nan))


FRUSTRATED = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])  # has a minimiser only above 4 / 15


def strong_traits(n=5000, seed=0):
    """Four traits in 20 items. With so many rows, every criterion's optimum lies below the default grid."""
    rng = np.random.default_rng(seed)
    loadings = np.kron(np.eye(4), np.ones((5, 1))) + 0.2 * rng.standard_normal((20, 4))
    return rng.standard_normal((n, 4)) @ loadings.T + 0.7 * rng.standard_normal((n, 20))


def gappy_answers(seed):
    """100 x 15 Likert items on three traits, which makes 30 true pairs, with 30% missing."""
    rng = np.random.default_rng(seed)
    traits = rng.standard_normal((100, 3))[:, np.arange(15) % 3]
    answers = np.clip(np.round(3 + 1.2 * (0.8 * traits + 0.6 * rng.standard_normal((100, 15)))), 1, 5)
    return with_gaps(answers, 0.3, rng)


def with_gaps(data, share, seed=0):
    return np.where(np.random.default_rng(seed).random(data.shape) < share, np.nan, data)


def noise(n, p, seed=0):
    return np.random.default_rng(seed).standard_normal((n, p))
