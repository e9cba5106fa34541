"""The latent model's default: the graph whose edges pass their tests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import hdglasso as hg
from tests.audit import correlation, dense

pytestmark = pytest.mark.filterwarnings("ignore:.*chose")


def with_factors(rows, n_factors, seed=0):
    rng = np.random.default_rng([seed, 1])
    return rows + rng.standard_normal((len(rows), n_factors)) @ rng.normal(0, 0.6, (n_factors, rows.shape[1]))


def chosen(data=None, **options):
    return hg.select(hg.latent_glasso_path(data, lambdas=2.0, **options)).best


def assert_near(fit, truth):
    found = dense(fit.adjacency) != 0
    is_true = dense(truth.adjacency) != 0
    assert (found & is_true).sum() >= 0.9 * is_true.sum()
    assert (found & ~is_true).sum() <= 0.2 * found.sum()


BAND = hg.simulate(600, 24, "band", seed=0)
DATA = with_factors(BAND.data, 2)


@pytest.mark.parametrize(
    "options", [{"rank": 2}, {"rank": 5}, {"rank_penalty": 0.3}, {"rank": 2, "transform": "spearman"}]
)
def test_it_finds_the_graph_and_the_rank(options):
    fit = chosen(DATA, **options)
    assert fit.rank == 2 and fit.lam == 0 and fit.converged
    assert_near(fit, BAND)
    assert_array_equal(fit.statistics.codes, fit.graph.codes)
    assert_array_equal(np.sign(fit.statistics.weights), np.sign(fit.graph.weights))


def test_hubs_are_not_taken_for_factors():
    truth = hg.simulate(2000, 40, "hub", seed=1)
    fit = chosen(with_factors(truth.data, 1, seed=1), rank=4)
    assert fit.rank == 1
    assert_near(fit, truth)


def test_hubs_are_not_taken_for_factors_with_few_rows():
    truth = hg.simulate(300, 40, "hub", seed=0)
    fit = chosen(truth.data, rank=2)
    assert fit.rank == 0
    assert_near(fit, truth)


def test_a_questionnaires_scales_are_factors_and_not_cliques():
    rng = np.random.default_rng(0)
    items = np.repeat(rng.standard_normal((200, 3)), 5, axis=1) + rng.standard_normal((200, 15))
    fit = chosen(items, rank=3)
    assert fit.rank == 3 and fit.n_edges <= 1


@pytest.mark.parametrize("n_factors", [0, 3])
def test_factors_and_noise_give_no_edges(n_factors):
    fit = chosen(with_factors(np.random.default_rng(0).standard_normal((300, 30)), n_factors), rank=4)
    assert fit.rank == n_factors and fit.n_edges <= 1


def test_a_series_counts_for_fewer_rows():
    noise = with_factors(np.random.default_rng(0).standard_normal((600, 30)), 2)
    selection = hg.select(hg.latent_glasso_path(signal.lfilter([1], [1, -0.7], noise, axis=0), rank=2, lambdas=2.0))
    assert selection.details["effective_n"] < 300 and selection.best.n_edges <= 1


def test_the_fit_is_stationary_on_its_graph():
    fit = chosen(DATA, rank=2, tol=1e-8)
    slack = np.linalg.inv(dense(fit.observed_precision)) - correlation(DATA)
    assert np.abs(slack[dense(fit.precision) != 0]).max() <= fit.residual <= 1e-8
    assert_allclose(slack @ fit.loadings, -fit.rank_penalty * fit.loadings, atol=1e-7)


def test_order_units_and_a_covariance_change_nothing():
    weights = dense(chosen(DATA, rank=2).weights)
    order = np.random.default_rng(0).permutation(24)
    assert_allclose(dense(chosen(DATA[:, order], rank=2).weights), weights[np.ix_(order, order)], atol=1e-3)
    in_units = DATA * np.linspace(0.1, 30, 24)
    from_covariance = chosen(cov=np.cov(in_units.T), n_samples=600, rank=2, standardize=False)
    assert_allclose(dense(from_covariance.weights), weights, atol=1e-3)
    assert_allclose(from_covariance.covariance().diagonal(), in_units.var(axis=0, ddof=1), rtol=1e-3)


@pytest.mark.parametrize(
    "data", [DATA[:5], DATA[:, :2], np.column_stack([DATA, DATA[:, 0]]), np.column_stack([DATA, DATA.sum(axis=1)])]
)
def test_awkward_tables_get_a_fit(data):
    assert chosen(data, rank=1).converged
