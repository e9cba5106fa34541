"""Selection goes on below a default grid, and says so where it cannot."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso.r_compat import EBICglasso, huge, huge_select
from tests.audit import correlation, glasso_residual
from tests.problems import chain_data, factor_data, noise, strong_traits

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*may be false")

TRAITS = strong_traits()


@pytest.mark.parametrize("criterion", ["ebic", "bic", "aic", "cv"])
@pytest.mark.parametrize("grid", [{}, {"n_lambdas": 1}, {"n_lambdas": 40, "lambda_min_ratio": 0.5}])
def test_the_choice_lies_inside_the_path_that_was_searched(criterion, grid):
    path = hg.glasso_path(TRAITS, **grid)
    given_lambdas = path.lambdas
    chosen = hg.select(path, criterion, seed=0)
    assert_array_equal(path.lambdas, given_lambdas)
    assert list(chosen.path)[: len(path)] == list(path) and (np.diff(chosen.path.lambdas) < 0).all()
    assert len(path) <= chosen.index == chosen.scores.argmin() < len(chosen.path) - 1
    assert chosen.best is chosen.path[chosen.index]
    assert glasso_residual(correlation(TRAITS), chosen.best.precision, chosen.best.lam) <= 1e-5
    in_one_go = hg.select(hg.glasso_path(TRAITS, lambdas=chosen.path.lambdas), criterion, seed=0)
    assert_allclose(chosen.scores[: chosen.index + 1], in_one_go.scores[: chosen.index + 1], rtol=1e-3)


@given(st.integers(0, 10_000), st.sampled_from([100, 1000, 10_000]), st.integers(3, 12))
def test_ebic_never_ends_on_a_falling_score(seed, n, p):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "ebic chose the empty")
        chosen = hg.select(hg.glasso_path(factor_data(n, p, seed=seed)), "ebic")
    assert chosen.index < len(chosen.path) - 1 or chosen.best.n_edges == p * (p - 1) // 2


def test_a_score_that_rises_and_then_falls_is_followed():
    data = 1.5 * noise(300, 1, seed=1) + noise(300, 60)
    path = hg.glasso_path(data, lambda_min_ratio=0.3)
    with pytest.warns(UserWarning, match="empty graph"):
        assert hg.select(path[:], "ebic").index == 0
    assert hg.select(path, "ebic").best.n_edges > 500


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path, hg.threshold_path])
def test_stars_goes_on_until_the_threshold(function):
    data = chain_data(400, 40)
    chosen = hg.select(function(data, n_lambdas=3, lambda_min_ratio=0.7), "stars", seed=0, threshold=0.2)
    assert chosen.index > 2 and chosen.scores[chosen.index] < 0.2 <= chosen.scores[chosen.index + 1]
    assert len(chosen.details["frequencies"]) == len(chosen.path)


def test_each_ising_regression_gets_its_own_optimum():
    chosen = hg.select(hg.ising_path(strong_traits(3000) > 0, lambda_min_ratio=0.5), "ebic")
    assert chosen.index.min() > 9 and chosen.index.max() < len(chosen.path) - 1


def test_the_bootstrap_searches_as_select_does():
    path = hg.glasso_path(TRAITS)
    edges = hg.bootstrap_edges(path, "ebic", n_resamples=10, seed=0)
    assert np.count_nonzero(edges["weight"]) == hg.select(path, "ebic").best.n_edges
    assert edges["frequency"].sum() > path[-1].n_edges + 30


def test_a_graph_that_cannot_grow_ends_the_search():
    chosen = hg.select(hg.glasso_path(TRAITS[:, :4], zeros=[(0, 1)]), "ebic")
    assert chosen.best.n_edges == 5 and len(chosen.path) == 10


def test_an_unbounded_likelihood_ends_the_search_with_a_warning():
    with pytest.warns(UserWarning, match="more parameters than 12 samples"):
        chosen = hg.select(hg.glasso_path(factor_data(12, 40)), "aic")
    assert len(chosen.path) < 30


@pytest.mark.parametrize("criterion", ["ebic", "aic", "cv"])
def test_the_callers_lambdas_are_kept_and_their_ends_warn(criterion):
    for path in (hg.glasso_path(TRAITS, lambdas=[0.2, 0.5]), hg.glasso_path(TRAITS)[:5]):
        with pytest.warns(UserWarning, match="smallest lambda"):
            assert hg.select(path, criterion, seed=0).path is path
    with pytest.warns(UserWarning, match="largest lambda"):
        hg.select(hg.glasso_path(noise(100, 30), lambdas=[0.15, 0.01]), criterion, seed=0)


def test_an_empty_choice_says_so():
    with pytest.warns(UserWarning, match="empty graph"):
        assert hg.select(hg.glasso_path(noise(100, 20), penalize_diagonal=False), "ebic").best.n_edges == 0


def test_r_compat_keeps_its_grids_and_warns_as_qgraph_does():
    fit = huge(TRAITS, method="glasso", verbose=False)
    assert huge_select(fit, "ebic", verbose=False).opt_index == 9
    with pytest.warns(UserWarning, match="smallest lambda"):
        assert len(huge_select(huge(TRAITS, nlambda=2, lambda_min_ratio=0.99), "stars").variability) == 2
    with pytest.warns(UserWarning, match="dense network"):
        EBICglasso(correlation(TRAITS), 1000, verbose=False)
    with pytest.warns(UserWarning, match="empty network"):
        EBICglasso(correlation(noise(100, 20)), 100, verbose=False)


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path, hg.threshold_path])
def test_on_very_many_variables_the_grid_ends_at_the_noise(function):
    data = chain_data(150, 4200, 0.7)
    assert function(data, n_lambdas=3).lambdas[-1] == pytest.approx(2 * np.sqrt(np.log(4200) / 150))
    lambdas = function(data, n_lambdas=2, lambda_min_ratio=0.8).lambdas
    assert lambdas[1] == pytest.approx(0.8 * lambdas[0])


def test_stars_does_not_search_the_noise_of_very_many_variables():
    with pytest.warns(UserWarning, match="level of noise"):
        chosen = hg.select(hg.threshold_path(chain_data(150, 4200), n_lambdas=2), "stars", seed=0, n_subsamples=2)
    assert len(chosen.path) == 2


def test_ric_follows_weights_and_zeros():
    data = noise(400, 50)

    def ric(**options):
        return hg.select(hg.glasso_path(data, **options), "ric", seed=0).best

    plain, weighted = ric(), ric(weights=np.full((50, 50), 0.1))
    assert weighted.lam == pytest.approx(10 * plain.lam) and (plain.adjacency != weighted.adjacency).nnz == 0
    few_pairs = np.abs(np.subtract.outer(range(50), range(50))) > 1
    with pytest.warns(UserWarning, match="empty"):
        assert hg.select(hg.glasso_path(data, zeros=~np.eye(50, dtype=bool)), "ric").best.n_edges == 0
    assert ric(zeros=few_pairs).lam < 0.8 * plain.lam


def test_screening_is_redone_in_each_fold():
    """Candidates found on all the rows would predict held-out noise."""
    path = hg.neighborhood_path(noise(50, 300), lambdas=[0.9, 0.1], screen=5)
    with pytest.warns(UserWarning, match="empty"):
        assert hg.select(path, "cv", seed=0).index == 0


@pytest.mark.parametrize("seed", range(4))
def test_stars_finds_a_small_graph_and_nothing_in_small_noise(seed):
    truth = hg.simulate(2000, 6, "band", seed=seed)
    best = hg.select(hg.glasso_path(truth.data), "stars", seed=0).best
    assert best.adjacency.multiply(truth.adjacency).nnz == 10 and best.n_edges < 8
    with pytest.warns(UserWarning, match="empty"):
        hg.select(hg.glasso_path(noise(2000, 6, seed)), "stars", seed=0)


def test_a_sum_of_other_columns_does_not_win_by_its_unbounded_likelihood():
    data = chain_data(300, 12)
    path = hg.glasso_path(np.column_stack([data, data[:, 0] + data[:, 5]]))
    assert hg.select(path, "ebic").best.n_edges < hg.select(hg.glasso_path(data), "ebic").best.n_edges + 15


def test_a_nearly_free_pair_does_not_set_rics_lambda():
    weights = np.ones((12, 12))
    weights[0, 1] = weights[1, 0] = 0.01
    best = hg.select(hg.glasso_path(chain_data(300, 12), weights=weights), "ric", seed=0).best
    assert best.adjacency.diagonal(1).all()


def test_a_refit_that_does_not_exist_is_named():
    path = hg.glasso_path(factor_data(6, 20), lambdas=0.01)
    with pytest.raises(hg.NoSolutionError, match="leave out refit"):
        hg.select(path, "ebic", refit=True)
