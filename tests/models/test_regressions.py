import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoLars

import hdglasso as hg
from hdglasso import _ext
from tests.audit import correlation, dense, lasso_residual
from tests.problems import chain_data, factor_data, r_design


def test_a_wide_problem_at_a_tiny_penalty_is_the_exact_lasso():
    data = np.random.default_rng(4).standard_normal((10, 100))
    coef = dense(hg.neighborhood_path(data, lambdas=1e-4)[0].coef)
    assert lasso_residual(correlation(data), coef, 1e-4) <= 1e-6
    assert np.count_nonzero(coef, axis=0).max() <= 9
    scaled = (data - data.mean(axis=0)) / data.std(axis=0)
    exact = LassoLars(1e-4, fit_intercept=False).fit(scaled[:, 1:], scaled[:, 0]).coef_
    assert_allclose(coef[1:, 0], exact, atol=1e-6)


@pytest.mark.parametrize("function", [hg.neighborhood_path, hg.tiger_path])
def test_rules_and_covariance_input(function):
    data = factor_data(80, 30)
    either, both = (function(data, rule=rule)[5] for rule in ("or", "and"))
    chosen = dense(either.coef) != 0
    assert_array_equal(dense(either.adjacency), chosen | chosen.T)
    assert_array_equal(dense(both.adjacency), chosen & chosen.T)
    assert len(both.edges()) == both.n_edges < either.n_edges
    assert_allclose(dense(function(cov=np.cov(data, rowvar=False))[5].coef), dense(either.coef), atol=1e-4)


@pytest.mark.parametrize("function", [hg.neighborhood_path, hg.tiger_path])
def test_weights_and_zeros(function):
    data, weights = chain_data(100, 12), np.random.default_rng(0).uniform(0.5, 2, (12, 12))
    path = function(data, weights=weights, zeros=[(0, 1)])
    weights[0, 1] = weights[1, 0] = np.inf
    assert path[0].n_edges == 0 < path[1].n_edges
    for fit in path:
        assert lasso_residual(correlation(data), fit.coef, fit.lam * weights, function is hg.tiger_path) <= 1e-5


def test_screening_solves_the_restricted_problem():
    data = factor_data(50, 20)
    r = correlation(data)
    allowed = np.argsort(np.argsort(-np.abs(r - np.eye(20)), axis=0), axis=0) < 3
    for fit in hg.neighborhood_path(data, screen=3):
        assert lasso_residual(r, fit.coef, np.where(allowed, fit.lam, np.inf)) <= 1e-5


def test_tiger_and_its_precision():
    data = r_design(100, 30, 0.95)
    r, path = correlation(data), hg.tiger_path(data)
    assert len(path) == 10
    for fit in path:
        assert lasso_residual(r, fit.coef, fit.lam, square_root=True) <= fit.residual + 1e-12 <= 1e-5
        columns = np.eye(30) - dense(fit.coef)
        columns = columns / np.einsum("kj,kl,lj->j", columns, r, columns)
        assert_allclose(dense(fit.precision), (columns + columns.T) / 2, rtol=1e-9)


def test_tiger_ends_where_a_variable_is_fitted_exactly():
    data = r_design(20, 50, 0.6)
    with pytest.warns(UserWarning, match="path ends.*exactly"):
        assert 2 < len(hg.tiger_path(data)) < 10
    with pytest.raises(hg.NoSolutionError, match="exactly") as caught:
        hg.tiger_path(data, lambdas=[0.6, 0.01])
    assert caught.value.path.lambdas.tolist() == [0.6]


def test_thresholding_is_strict():
    r = correlation(factor_data(40, 10))
    for fit in hg.threshold_path(cov=r, lambdas=[abs(r[0, 1]), 0.2, 0]):
        assert_array_equal(dense(fit.weights), np.where(np.abs(r) > fit.lam, r - np.eye(10), 0))
    with pytest.raises(ValueError, match="needs a precision"):
        fit.covariance()


def test_no_correlation_exceeds_one():
    assert hg.threshold_path(np.tile(chain_data(100, 20), 2), lambdas=1)[0].n_edges == 0


@given(st.integers(0, 10_000), st.sampled_from([1e-8, 0.1, 10, 1e4, 1e9]), st.sampled_from([0, 1, 3]))
def test_tiger_is_certified_under_any_weights(seed, size, decades):
    data = factor_data(80, 15, seed=seed)
    weights = size * 10 ** np.random.default_rng(seed).uniform(0, decades, (15, 15))
    for fit in hg.tiger_path(data, weights=weights, lambda_min_ratio=1e-3):
        assert fit.converged and lasso_residual(correlation(data), fit.coef, fit.lam * weights, True) <= 1e-5


@pytest.mark.parametrize("factor", [1, -2.5])
def test_tiger_names_duplicated_columns(frame, factor):
    with pytest.raises(hg.NoSolutionError, match="columns 'c', 'copy' are duplicates"):
        hg.tiger_path(frame.assign(copy=3 + factor * frame["c"]))
    with pytest.raises(hg.NoSolutionError, match="'total' is fitted exactly by columns 'a', 'e'"):
        hg.tiger_path(frame.assign(total=frame["a"] + frame["e"]))


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path])
def test_a_default_path_makes_no_graph_until_one_is_asked_for(function):
    path = function(factor_data(400, 150))
    assert not any("graph" in vars(fit) for fit in path)
    assert len(path[-1].edges()) > 0
    assert "graph" in vars(path[-1])


def _tiger_until_it_fails(data, lambdas, **options):
    with pytest.raises(hg.NoSolutionError) as caught:
        hg.tiger_path(data, lambdas=lambdas, **options)
    return caught.value


@pytest.mark.parametrize("duplicate", [None, 1, 100, 199])
def test_tiger_ends_at_the_same_exact_fit_however_the_work_is_shared(duplicate):
    data = np.random.default_rng(0).standard_normal((40, 200))
    if duplicate:
        data[:, duplicate] = data[:, duplicate - 1]
    lambdas = np.geomspace(1.5, 0.03, 12)
    with mock.patch("hdglasso._solvers.regression.RESPONSES_PER_THREAD", 200):
        at_once = _tiger_until_it_fails(data, lambdas)
    assert len(at_once.path) > 0
    for way in {"n_threads": 1}, {"n_threads": 2}, {"n_jobs": 2}:
        error = _tiger_until_it_fails(data, lambdas, **way)
        assert str(error) == str(at_once)
        for fit, same in zip(error.path, at_once.path, strict=True):
            assert_array_equal(dense(fit.coef), dense(same.coef))
            assert lasso_residual(correlation(data), fit.coef, fit.lam, True) <= 1e-5


@pytest.mark.parametrize("first", [0, 60])
@pytest.mark.filterwarnings("ignore")
def test_tiger_gives_one_error_for_an_indefinite_matrix_with_a_duplicate(first):
    rng = np.random.default_rng(0)
    data = np.where(rng.random((30, 130)) < 0.3, np.nan, rng.standard_normal((30, 130)))
    data[:, first : first + 2] = rng.standard_normal((30, 1))
    ways = {"n_threads": 1}, {"n_threads": 2}, {"n_jobs": 2}
    assert len({str(_tiger_until_it_fails(data, [0.7], missing="pairwise", **way)) for way in ways}) == 1


@pytest.mark.parametrize(("p", "way"), [(400, {"n_threads": 1}), (800, {"n_jobs": 2})])
def test_tiger_spends_little_on_a_lambda_that_it_cannot_return(p, way):
    data = np.random.default_rng(0).standard_normal((40, p))
    with mock.patch.object(_ext, "regression_paths", wraps=_ext.regression_paths) as kernel:
        error = _tiger_until_it_fails(data, [0.5, 0.03], **way)
    assert len(error.path) == 1
    calls = [call.args[1:3] for call in kernel.call_args_list]
    assert 0 < sum(len(responses) for responses, lambdas in calls if 0.03 in lambdas) < p / 10


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path])
def test_the_advice_on_convergence_works(function):
    data = factor_data(100, 60)
    with pytest.warns(hg.ConvergenceWarning, match="Allow more iterations"):
        function(data, lambdas=0.05, max_iter=1)
    with pytest.warns(hg.ConvergenceWarning, match="Rounding") as caught:
        function(data, lambdas=0.05, tol=1e-18)
    factor = float(re.search(r"tolerance (\S+) times", str(caught[0].message))[1])
    assert function(data, lambdas=0.05, tol=1e-18 * factor)[0].converged
