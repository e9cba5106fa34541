import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_wine

import hdglasso as hg
from tests.audit import correlation, dense, latent_residual

pytestmark = pytest.mark.filterwarnings("ignore:.*chose")
RNG = np.random.default_rng(0)
FACTORS, PULLS = RNG.normal(size=(1500, 2)), RNG.normal(size=(2, 40)) * [[1], [0.6]]
DATA = (hg.simulate(1500, 40, "band", seed=0).data + FACTORS @ PULLS) * RNG.uniform(0.5, 2, 40) + 3


def test_it_is_cvxpys_minimiser():
    import cvxpy as cp  # only here, since it has no free-threaded build

    s, t, low = correlation(DATA[:, :8]), cp.Variable((8, 8), symmetric=True), cp.Variable((8, 8), PSD=True)
    penalty = 0.05 * cp.sum(cp.abs(cp.multiply(1 - np.eye(8), t))) + 0.12 * cp.trace(low)
    cp.Problem(cp.Minimize(cp.trace(s @ (t - low)) - cp.log_det(t - low) + penalty)).solve("SCS", eps=1e-9)
    fit = hg.latent_glasso_path(cov=s, rank_penalty=0.12, lambdas=0.05, tol=1e-9)[0]
    assert fit.converged and fit.rank > 0 and fit.n_edges > 0
    assert_allclose(dense(fit.precision), t.value, atol=1e-5)
    assert_allclose(fit.loadings @ fit.loadings.T, low.value, atol=1e-5)


@pytest.mark.parametrize("penalty", [{"rank_penalty": 50}, {"rank_penalty": 1e12}, {"rank": 0}])
def test_without_factors_it_is_the_graphical_lasso(penalty):
    options = {"lambdas": [0.3, 0.05, 0], "tol": 1e-9}
    plain = hg.glasso_path(DATA, penalize_diagonal=False, **options)
    for fit, expected in zip(hg.latent_glasso_path(DATA, **penalty, **options), plain):
        assert fit.loadings.shape == (40, 0) and fit.converged
        assert_allclose(dense(fit.precision), dense(expected.precision), atol=1e-6)


def test_a_rank_is_met_by_nearly_the_least_penalty():
    path = hg.latent_glasso_path(DATA, rank=2)
    assert path[0].n_edges == 0 < path[1].n_edges and path.summary()["rank"].tolist() == [2] * 10
    fit = path[5]
    assert hg.latent_glasso_path(DATA, rank_penalty=0.9 * fit.rank_penalty, lambdas=fit.lam)[0].rank > 2


def test_the_covariance_the_factors_and_the_score_are_in_the_datas_units():
    fit = hg.latent_glasso_path(pd.DataFrame(DATA), rank=2, lambdas=0.03)[0].in_data_units()
    t, factors, covariance = dense(fit.precision), fit.factors().to_numpy(), np.asarray(fit.covariance())
    assert_allclose(covariance, np.linalg.inv(t - fit.loadings @ fit.loadings.T), atol=1e-9)
    assert_allclose(covariance, np.linalg.inv(t) + factors @ factors.T, atol=1e-9)
    assert fit.score(DATA[:9]) == pytest.approx(
        stats.multivariate_normal(fit.means, covariance).logpdf(DATA[:9]).mean()
    )


@pytest.mark.parametrize("options", [{}, {"transform": "spearman"}, {"missing": "pairwise"}])
def test_selection_finds_the_factors_and_the_chain_that_they_hide(options):
    data = np.where(np.random.default_rng(1).random(DATA.shape) < 0.05 * ("missing" in options), np.nan, DATA)
    best = hg.select(hg.latent_glasso_path(data, rank=0, **options), "ebic", rank=[0, 1, 2, 6]).best
    assert best.rank == 2 and dense(best.adjacency).diagonal(1).mean() > 0.9
    assert best.n_edges < hg.select(hg.glasso_path(data, **options), "ebic").best.n_edges / 2


def test_resampling():
    path = hg.latent_glasso_path(DATA, rank_penalty=0.3, lambdas=[0.2, 0.05, 0.02])
    searched = hg.select(path, "cv", cv=3, rank_penalty=[100, 0.3], seed=0).details["searched"]
    assert searched["chosen"] == 0.3 and searched["scores"][1] == hg.select(path, "cv", cv=3, seed=0).scores.min()
    stable = hg.select(hg.latent_glasso_path(DATA, rank=2), "stars", n_subsamples=5, seed=0).best
    assert stable.rank == 2 and stable.edges()["stability"].max() == 1
    edges = hg.bootstrap_edges(path, n_resamples=5, seed=0)
    assert edges["frequency"][edges["target"] - edges["source"] == 1].mean() > 0.9


@pytest.mark.parametrize("p", [150, 260])  # the larger also inverts T on a thread of its own
def test_threads_change_no_bit(p):
    data = hg.simulate(100, p, "band", seed=0).data + FACTORS[:100, :1]
    one, other = (hg.latent_glasso_path(data, rank_penalty=3, lambdas=0.1, n_threads=n)[0] for n in (1, 3))
    assert_array_equal(one.loadings, other.loadings)
    assert latent_residual(correlation(data), one.precision, one.loadings @ one.loadings.T, 0.1, 3) <= 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": DATA}, "pass either rank"),
        ({"data": DATA, "rank": 1, "rank_penalty": 1}, "pass either rank"),
        ({"data": DATA, "rank": 40}, "below the number of variables"),
        ({"data": DATA, "rank_penalty": 0}, "above 0"),
        ({"cov": np.diag([1, 0.0]), "rank": 1}, "column 1 has zero variance"),
        ({"cov": [[1, 2], [2, 1]], "rank_penalty": 1, "lambdas": 0.1}, "S is indefinite"),
        ({"cov": np.diag([1, 1e11]), "rank": 1}, "variances of columns 0, 1 differ"),
        ({"cov": [[1, 2], [2, 1]], "rank": 1, "lambdas": 0.1}, "S is indefinite"),
        ({"data": DATA[:10], "rank_penalty": 1, "lambdas": 0}, "S is singular"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        hg.latent_glasso_path(**options)


def test_a_fit_that_is_cut_short_warns():
    with pytest.warns(hg.ConvergenceWarning, match="Allow more iterations"):
        hg.latent_glasso_path(DATA, rank_penalty=1, lambdas=0.05, max_iter=1)


@pytest.mark.parametrize("penalty", [{"rank": 2}, {"rank_penalty": 1}])
def test_very_unequal_units(penalty):
    path = hg.latent_glasso_path(load_wine().data, standardize=False, **penalty)
    assert all(fit.converged and fit.rank == penalty.get("rank", fit.rank) for fit in path)
