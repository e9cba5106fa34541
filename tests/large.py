"""What must hold on the routes of very many variables, which small problems are made to take."""

from contextlib import contextmanager, nullcontext
from unittest import mock

import numpy as np
from scipy import sparse

import hdglasso as hg
from hdglasso import _ext
from hdglasso._base import sparse_factor
from hdglasso._base.compressed import compress, to_dense
from hdglasso._data import sample
from hdglasso._data.screen import Screen
from hdglasso._data.strong_pairs import Pass
from hdglasso._solvers import routes
from tests import audit
from tests.certified import assert_certified, solved_part
from tests.problems import KINDS, random_data


@contextmanager
def sparse_storage():
    """Makes small problems take the route of very large ones."""
    with (
        mock.patch.object(sample, "MOST_STORED_VARIABLES", 0),
        mock.patch.object(Screen, "can_store", lambda *_: False),
        mock.patch.object(routes, "LARGE_COMPONENT", 2),
        mock.patch.object(routes, "SPARSE_FILL", 1),
    ):
        yield


@contextmanager
def by_factor():
    """Makes the steps on the Cholesky factor seem quicker than any sweeps."""
    costs = {"SMALLEST_FOR_FACTOR": 2, "SPARSE_SECONDS_PER_WALK": 1, "DENSE_SECONDS_PER_ENTRY": 1}
    with (
        sparse_storage(),
        mock.patch.multiple(routes, **costs),
        mock.patch.multiple(sparse_factor, LARGEST_UNORDERED=0, FEWEST_TRIED_CYCLES=5),
    ):
        yield


@contextmanager
def dense_components():
    with sparse_storage(), mock.patch.object(routes, "LARGE_COMPONENT", 10**6):
        yield


def hub_data(n, p, seed=0, cancelling=0.0, strongest=1.1):
    """A tree by preferential attachment. With `cancelling`, some pairs need an edge although they are uncorrelated."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((n, p))
    data = noise.copy()
    ends = [0]
    for child in range(1, p):
        parent = ends[rng.integers(len(ends))]
        ends += [child, parent]
        source = noise if rng.random() < cancelling else data
        data[:, child] = rng.choice([-1, 1]) * rng.uniform(0.4, strongest) * source[:, parent] + 0.8 * noise[:, child]
        data[:, child] /= data[:, child].std()
    return data


def _wide_data(rng, largest):
    p = int(rng.integers(8, 3 * largest))
    if rng.random() < 0.25:
        return random_data(KINDS[rng.integers(len(KINDS))], p, rng)[: p - 1]
    return hub_data(p - 1, p, rng.integers(2**31), rng.choice([0, 0.5, 1]))


def _listed_weights(rng, s, symmetric):
    """The options that give some strong pairs and some random ones weights of their own, and the same as a matrix."""
    p = len(s)
    common = rng.choice([1, 1, 0.7, 2, np.inf])
    is_listed = rng.random((p, p)) < np.where(np.abs(s) > np.quantile(np.abs(s), 1 - 4 / p), 0.4, 1 / p)
    rows, columns = np.nonzero((np.triu(is_listed, 1) if symmetric else is_listed) & ~np.eye(p, dtype=bool))
    values = rng.choice([0.3, 0.9, 1.5, np.inf], len(rows))
    zeros = [tuple(rng.choice(p, 2, replace=False)) for _ in range(3)]
    matrix = np.full((p, p), common)
    np.fill_diagonal(matrix, 1 if common == np.inf else common)
    matrix[rows, columns] = values
    if symmetric:
        matrix[columns, rows] = values
    for j, k in zeros:
        matrix[j, k] = matrix[k, j] = np.inf
    weights = sparse.coo_array((values, (rows, columns)), (p, p))
    return {"weights": weights, "common_weight": common, "zeros": zeros}, matrix


def _check_glasso(seed, largest, route, is_weighted):
    rng = np.random.default_rng(seed)
    data = _wide_data(rng, largest)
    standardize, penalize_diagonal = (bool(flag) for flag in rng.random(2) < 0.7)
    data = data * 10.0 ** (rng.uniform(-0.3, 0.3, data.shape[1]) + rng.uniform(-10, 10))
    s = audit.correlation(data) if standardize else np.cov(data, rowvar=False, bias=True)
    options, weights = _listed_weights(rng, s, symmetric=True) if is_weighted else ({}, 1)
    options |= {"standardize": standardize} if rng.random() < 0.8 else {"cov": s}
    with route():
        path = solved_part(
            hg.glasso_path,
            None if "cov" in options else data,
            n_lambdas=rng.choice([2, 5]),
            lambda_min_ratio=rng.choice([0.6, 0.3, 0.15]),
            penalize_diagonal=penalize_diagonal,
            progress=False,
            **options,
        )
    assert np.abs(audit.dense(path[0].weights)).max() < 1e-12
    for estimate in path:
        penalty = estimate.lam * weights
        assert_certified(estimate, audit.glasso_residual(s, estimate.precision, penalty, penalize_diagonal))
    return path


def check_glasso_by_factor(seed, largest=40):
    return _check_glasso(seed, largest, by_factor, is_weighted=False)


def check_listed_weights(seed, largest=40):
    route = (by_factor, sparse_storage, dense_components)[seed // 3 % 3]
    return _check_glasso(seed, largest, route, is_weighted=True)


def check_regressions_with_listed_weights(seed, largest=40):
    rng = np.random.default_rng(seed)
    data = _wide_data(rng, largest)
    r = audit.correlation(data)
    options, weights = _listed_weights(rng, r, symmetric=False)
    function = (hg.neighborhood_path, hg.tiger_path)[seed % 2]
    with sparse_storage() if rng.random() < 0.8 else nullcontext():
        path = solved_part(function, data, lambdas=[0.7, 0.4, 0.2], progress=False, **options)
    for estimate in path:
        audited = audit.lasso_residual(r, estimate.coef, estimate.lam * weights, function is hg.tiger_path)
        assert_certified(estimate, audited)


def check_sparse_factor(seed, largest=40):
    """A random definite matrix, against its dense inverse. The largest have panels of several strips."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(1, 4 * largest))
    popularity = rng.pareto(rng.choice([1, 5]), p) + 0.1
    chances = np.outer(popularity, popularity) / popularity.mean() ** 2 * rng.choice([1, 3, 10, 60]) / p
    upper = np.triu(rng.random((p, p)) < chances, 1) * rng.normal(size=(p, p))
    least = np.linalg.eigvalsh(upper + upper.T)[0]
    matrix = (upper + upper.T) / (1 - 1.1 * least) + np.eye(p)
    heads, tails = np.nonzero(upper)
    entries = np.r_[np.arange(p), heads], np.r_[np.arange(p), tails]
    vectors = rng.normal(size=(p, rng.integers(1, 20)))
    inverse = np.linalg.inv(matrix)
    with _ext.Team(1 + seed % 2) as team, mock.patch.object(sparse_factor, "LARGEST_UNORDERED", seed % 5 * 10):
        factor = sparse_factor.SparseFactor(p, heads, tails, team)
        assert abs(factor.log_determinant(matrix[entries]) - np.linalg.slogdet(matrix)[1]) < 1e-12 * p
        for dtype, accuracy in (np.float64, 1e-12), (np.float32, 2e-4):
            assert np.abs(factor.invert(matrix[entries], dtype) - inverse[entries]).max() < accuracy
            assert np.abs(factor.inverse_times(vectors) - inverse @ vectors).max() < accuracy
        shift = np.linalg.eigvalsh(matrix)[0] + 1e-6
        assert factor.invert((matrix - shift * np.eye(p))[entries]) is None


def check_pass_in_bytes(seed, largest=40):
    """Spikes, flat signs, copies, zeros and uneven sizes: the list is still exactly that of S."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, 12 * largest))
    n = int(rng.choice([1, 2, 3, 57, 127, 128, 129, 200, 515]))
    rows = rng.standard_t(rng.choice([1, 3, 50]), (p, n)) + rng.choice([0, 1]) * rng.normal(size=n)
    rows[::7] = np.sign(rows[::7])
    rows[1::9] = -rows[0]
    rows[2::11] *= rng.random(n) < 0.05
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    rows *= 10.0 ** (rng.uniform(-rng.choice([0, 1, 8]), 0, (p, 1)) + rng.uniform(-100, 100))
    s = rows @ rows.T
    unit = s.diagonal().max()
    np.fill_diagonal(s, 0)
    floor = np.quantile(np.abs(s), rng.choice([0.5, 0.9, 0.999]))
    with _ext.Team(1 + seed % 2) as team:
        found = to_dense(Pass(rows, unit, floor, in_bytes=True).run(team).entries)
    is_clear = np.abs(np.abs(s) - floor) > 1e-13 * unit
    assert np.abs(found - s * (np.abs(s) > floor))[is_clear].max(initial=0) <= 1e-13 * unit


def check_sparse_gram(seed, largest=40):
    """Rows that are drawn several times, and empty ones."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(1, 3 * largest))
    rows = rng.normal(size=(50, p)) * (rng.random((50, p)) < rng.choice([0.02, 0.3]))
    rows = rows[np.sort(rng.integers(50, size=80))]
    products = np.ones((p, p))
    with _ext.Team(1 + seed % 2) as team:
        _ext.add_sparse_gram(products, compress(rows.T), team)
    assert np.abs(products - 1 - np.tril(rows.T @ rows)).max() < 1e-12


CHECKS = (
    *[check_glasso_by_factor] * 2,
    *[check_listed_weights] * 2,
    check_regressions_with_listed_weights,
    check_sparse_factor,
    check_pass_in_bytes,
    check_sparse_gram,
)
