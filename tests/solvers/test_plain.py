"""The quick routes for small problems: the ordinary way's results, and its errors."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat
from hdglasso._solvers.plain import solve_plain
from tests.audit import dense, glasso_residual
from tests.problems import chain_data


def problem(seed, p, n=None):
    """A covariance in uneven units, and penalty weights with some free pairs."""
    rng = np.random.default_rng(seed)
    rows = (chain_data(n or 3 * p + 5, p, seed=seed) + rng.normal(size=(n or 3 * p + 5, 1))) * rng.uniform(0.5, 2, p)
    weights = rng.choice([0.3, 1, 2], (p, p))
    return np.atleast_2d(np.cov(rows.T)), (weights + weights.T) / 2


@settings(max_examples=40)
@given(
    st.integers(0, 999), st.sampled_from([1, 2, 5, 17, 40]), st.sampled_from([0, 0.02, 0.4, 50]), *[st.booleans()] * 3
)
def test_one_fit_is_that_of_the_ordinary_way(seed, p, lam, is_weighted, has_zeros, diagonal):
    s, weights = problem(seed, p)
    rho = lam * weights if is_weighted else float(lam)
    zero = [(0, p - 1)] if has_zeros and p > 1 else None
    assert solve_plain(s, rho, zero, diagonal, 1e-5, 100) is not None
    quick = r_compat.glasso(s, rho, 30, zero, penalize_diagonal=diagonal)
    ordinary = r_compat.glasso(pd.DataFrame(s), rho, 30, zero, penalize_diagonal=diagonal)
    penalty = rho * np.ones((p, p))
    if zero:
        penalty[0, -1] = penalty[-1, 0] = np.inf
    assert glasso_residual(s, quick.wi, penalty, diagonal) <= max(quick.del_, 1e-13) <= 1e-5
    assert_array_equal(quick.wi, quick.wi.T)
    assert_allclose(quick.w @ quick.wi, np.eye(p), atol=1e-10)
    assert_allclose(quick.wi, ordinary.wi, atol=1e-9)
    assert quick.loglik == pytest.approx(ordinary.loglik, rel=1e-10)


S, WEIGHTS = problem(0, 4)


def changed(matrix, value, both=True):
    matrix = matrix.copy()
    matrix[0, 1] = value
    if both:
        matrix[1, 0] = value
    return matrix


@pytest.mark.parametrize(
    ("s", "rho", "zero", "message"),
    [
        (changed(S, np.nan), 0.1, None, "missing values"),
        (changed(S, 0.0, both=False), 0.1, None, "not symmetric"),
        (-S, 0.1, None, "negative variance"),
        (S, -0.1, None, "not negative"),
        (S, np.inf, None, "finite"),
        (S, changed(WEIGHTS, -1), None, "negative"),
        (S, changed(WEIGHTS, np.inf), None, "infinite"),
        (S, WEIGHTS[:3, :3], None, "must be 4 x 4"),
        (S, 0.1, [(0, 4)], "0-based"),
        (S, 0.1, [(1, 1)], "diagonal"),
        (np.ones((4, 4)), 0.0, None, "no minimiser"),
    ],
)
def test_what_is_not_plain_gets_the_ordinary_error(s, rho, zero, message):
    with pytest.raises(ValueError, match=message):
        r_compat.glasso(s, rho, zero=zero)


def test_threads_and_earlier_fits_leave_no_trace():
    covs = [problem(seed, p, 30)[0] for seed, p in enumerate([40, 3, 25, 60, 25, 8] * 3)]
    alone = [r_compat.glasso(s, 0.05).wi for s in covs]
    with ThreadPoolExecutor(3) as pool:
        for expected, fit in zip(alone[::-1], pool.map(lambda s: r_compat.glasso(s, 0.05), covs[::-1])):
            assert_array_equal(fit.wi, expected)
    for n_threads in (1, 3):
        for expected, path in zip(alone, hg.glasso_batch(covs, 0.05, n_threads=n_threads)):
            assert_array_equal(dense(path[0].precision), expected)


@settings(max_examples=15)
@given(st.integers(0, 999), st.lists(st.sampled_from([1, 2, 7, 30, 140]), min_size=1, max_size=4), *[st.booleans()] * 2)
def test_a_batch_has_each_problems_own_path(seed, sizes, is_weighted, diagonal):
    covs, weights = zip(*(problem(seed + i, p) for i, p in enumerate(sizes)))
    weights = [changed(each, np.inf) if len(each) > 1 else each for each in weights] if is_weighted else None
    lambdas = [0.3, 2.0, 0.0, 0.1]
    batch = hg.glasso_batch(covs, lambdas, weights=weights, penalize_diagonal=diagonal, n_samples=500)
    assert len(batch) == len(sizes)
    for i, path in enumerate(batch):
        own = np.ones_like(covs[i]) if weights is None else weights[i]
        assert path.lambdas.tolist() == lambdas and path.n_samples == 500
        for fit in path:
            penalty = np.where(np.isinf(own), np.inf, fit.lam * np.where(np.isinf(own), 0, own))
            assert glasso_residual(covs[i], fit.precision, penalty, diagonal) <= max(fit.residual, 1e-12) <= 1e-5


def test_a_batch_takes_tables_hard_problems_and_lambdas_of_each(tmp_path):
    indefinite = np.array([[1, 0.9, -0.5], [0.9, 1, 0.9], [-0.5, 0.9, 1]])
    covs = [pd.DataFrame(S, list("abcd"), list("abcd")), indefinite, S.astype(np.float32), 1e-80 * S, S.tolist()]
    lambdas = [[0.2, 0.1], [0.2], [0.1], [1e-81], [0.3]]
    batch = hg.glasso_batch(covs, lambdas, n_samples=40)
    for cov, own, path in zip(covs, lambdas, pickle.loads(pickle.dumps(batch))):
        expected = hg.glasso_path(cov=cov, lambdas=own)
        assert path.labels == expected.labels
        assert_allclose(dense(path[-1].weights), dense(expected[-1].weights), atol=1e-4)
    with warnings.catch_warnings(action="ignore"):
        hg.select(batch[-1], "ebic").save(tmp_path / "fit.npz")
    assert hg.load(tmp_path / "fit.npz").best.n_edges == batch[4][0].n_edges


def test_a_batch_keeps_its_own_copies():
    covs = np.array([S, 2 * S])
    batch = hg.glasso_batch(covs, 0.1, weights=WEIGHTS)
    covs[:] = 0
    assert_allclose(batch[1].input.cov, 2 * S)


@pytest.mark.parametrize(
    ("covs", "options", "message"),
    [
        (S, {}, "for a single one"),
        ([], {}, "at least one"),
        ([S, changed(S, np.nan)], {}, r"covs\[1\] has missing values"),
        ([S, S[:3, :3]], {"weights": WEIGHTS}, r"the weights of covs\[1\] must be 3 x 3"),
        ([S, S], {"weights": [WEIGHTS]}, "weights has 1 matrices, but covs has 2"),
        ([S, S], {"lambdas": [[0.1], [-1]]}, r"lambdas\[1\] must be finite"),
        ([S, np.ones((3, 3))], {"lambdas": 0}, r"in covs\[1\], at lambda = 0"),
    ],
)
def test_what_a_batch_refuses(covs, options, message):
    with pytest.raises(ValueError, match=message):
        hg.glasso_batch(covs, **{"lambdas": 0.1} | options)


def test_a_batchs_weights_are_matrices():
    with pytest.raises(ValueError, match="weights must be a matrix"):
        hg.glasso_batch([S], 0.1, weights=2.0)
