"""Many variables, with no p x p array."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._base import resources
from hdglasso._data import screen
from tests.audit import correlation, dense, glasso_residual, lasso_residual
from tests.problems import chain_data, factor_data
from tests.properties import sparse_storage

FUNCTIONS = [hg.glasso_path, hg.neighborhood_path, hg.tiger_path, hg.threshold_path]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("data", [chain_data(100, 500), factor_data(120, 200, noise=2)], ids=["chain", "factors"])
def test_both_storages_agree(function, data):
    options = {"n_lambdas": 4, "lambda_min_ratio": 0.35} | ({} if function is hg.threshold_path else {"tol": 1e-8})
    stored = function(data, **options)
    with sparse_storage():
        implied = function(data, **options)
    assert implied.problem.sample.screen.matrix is None
    assert_allclose(implied.lambdas, stored.lambdas, rtol=1e-14)
    for one, other in zip(stored, implied):
        assert_array_equal(dense(one.adjacency), dense(other.adjacency))
        assert_allclose(dense(one.weights), dense(other.weights), atol=1e-6)


def test_the_certificate_covers_pairs_that_were_never_listed():
    """Neighbours two apart are uncorrelated, yet need an edge."""
    noise = np.random.default_rng(0).standard_normal((390, 401))
    data = noise[:, 1:] + noise[:, :-1]
    r = correlation(data)
    with sparse_storage():
        precision, coef = hg.glasso_path(data, lambdas=0.08)[0], hg.neighborhood_path(data, lambdas=0.12)[0]
    assert dense(coef.adjacency)[np.abs(r) < 0.05].any()
    assert glasso_residual(r, precision.precision, 0.08) <= precision.residual <= 1e-5
    assert lasso_residual(r, coef.coef, 0.12) <= 1e-5


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.threshold_path])
def test_a_giant_component_and_its_selection_need_no_square_array(function):
    p = 12_000
    data = chain_data(200, p)
    tracemalloc.start()
    path = function(data, lambdas=[0.8, 0.6, 0.4], progress=False)
    criterion, options = (
        ("ebic", {}) if function is hg.glasso_path else ("stars", {"n_subsamples": 2, "threshold": 1e-4, "n_jobs": 1})
    )
    best = hg.select(path, criterion, seed=0, **options).best
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * p * p
    edges = path[-1].edges()
    assert (edges["target"] - edges["source"] == 1).sum() > 0.995 * p and best.n_edges > 0


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.threshold_path])
def test_a_graph_too_large_ends_the_path(function, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 2**27)
    monkeypatch.setattr(screen, "total_memory", lambda: 2**27)
    with pytest.raises(hg.MemoryLimitError, match=r"at lambda = 0\.01, .* needs .* GiB") as caught:
        function(chain_data(300, 6000), lambdas=[0.6, 0.01])
    assert caught.value.path.lambdas.tolist() == [0.6] and caught.value.path[0].n_edges > 1000


def test_log_determinants_of_large_sparse_matrices():
    for data, lam in [(chain_data(100, 600), 0.5), (factor_data(100, 300, noise=2), 0.4)]:
        path = hg.glasso_path(data, lambdas=lam)
        precision = dense(path[0].precision)
        deviance = -100 * (np.linalg.slogdet(precision)[1] - np.vdot(correlation(data), precision))
        assert hg.select(path, "aic").scores[0] == pytest.approx(deviance + 2 * path[0].n_edges, rel=1e-12)
        assert_allclose(path[0].covariance(), np.linalg.inv(precision), atol=1e-12)
