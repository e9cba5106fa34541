"""Gaps in the data give the right graph."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hdglasso as hg
from hdglasso.r_compat import EBICglasso
from tests.audit import dense, glasso_residual
from tests.problems import chain_data, factor_data, gappy_answers, noise, strong_traits, with_gaps

LONG_GRID = {"n_lambdas": 100, "lambda_min_ratio": 0.01}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:the path ends")
def test_an_indefinite_matrix_does_not_win_by_its_unbounded_likelihood(seed):
    answers = gappy_answers(seed)
    assert 30 <= hg.select(hg.glasso_path(answers, missing="pairwise", **LONG_GRID), "ebic").best.n_edges <= 50
    s = pd.DataFrame(answers).corr()
    chosen = hg.select(hg.glasso_path(cov=s, n_samples=70, **LONG_GRID), "ebic")
    assert 30 <= chosen.best.n_edges <= 70 and chosen.index < len(chosen.path) - 10


@given(st.integers(0, 10_000), st.sampled_from([0.2, 0.5, 0.8]))
def test_incomplete_rows_are_scored_by_their_marginal_likelihood(seed, share):
    data = factor_data(60, 7, seed=seed) * np.arange(1, 8) + 3
    fit, rows = hg.glasso_path(data[:40], lambdas=0.1)[0], with_gaps(data[40:], share, seed)
    covariance, total = fit.in_data_units().covariance(), 0
    for row in rows:
        if (seen := ~np.isnan(row)).any():
            total += stats.multivariate_normal(fit.means[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])
    assert fit.score(rows) == pytest.approx(total / len(rows))


def with_rare_noise(seed):
    item = np.full(5000, np.nan)
    item[:30] = noise(30, 1, seed).ravel()
    return np.column_stack([strong_traits(seed=seed), item])


@pytest.mark.parametrize(
    ("function", "criterion"),
    [
        *((hg.glasso_path, criterion) for criterion in ("ebic", "cv", "stars", "ric")),
        (hg.neighborhood_path, "cv"),
        (hg.tiger_path, "ric"),
        (hg.threshold_path, "stars"),
    ],
)
def test_a_rarely_answered_noise_item_is_the_weakest_node(function, criterion):
    with pytest.warns(UserWarning, match="20 pairs share few rows, most of them in column 20"):
        path = function(with_rare_noise(0), missing="pairwise", lambda_min_ratio=0.01)
        strengths = abs(hg.select(path, criterion, seed=0).best.weights).sum(axis=0)
    assert strengths[-1] < 0.2 * strengths[:-1].min()


@pytest.mark.filterwarnings("ignore:.*share few rows")
def test_rare_pairs_pay_in_proportion():
    data = chain_data(900, 6)
    data[:420, 0] = data[480:, 1] = np.nan  # two forms of a questionnaire, which few people both got
    counts = ~np.isnan(data.T) @ (~np.isnan(data)).astype(float)
    penalty = 0.02 * np.where(np.eye(6), 1, 900 / counts)
    fit = hg.glasso_path(data, missing="pairwise", lambdas=0.02)[0]
    assert glasso_residual(pd.DataFrame(data).corr(), fit.precision, penalty) <= 1e-5


@given(st.integers(0, 10_000), st.sampled_from([0.05, 0.2, 0.35]), st.sampled_from([80, 1000]))
def test_gaps_at_random_leave_the_penalty_alone(seed, share, n):
    data = with_gaps(chain_data(n, 20, seed=seed), share, seed)
    fit = hg.glasso_path(data, missing="pairwise", lambdas=0.3)[0]
    assert glasso_residual(pd.DataFrame(data).corr(), fit.precision, 0.3) <= 1e-5


@pytest.mark.filterwarnings("ignore:EBIC chose a dense")
def test_light_missingness_gives_ebicglassos_network():
    data = with_gaps(strong_traits(800), 0.02)
    path = hg.glasso_path(data, missing="pairwise", penalize_diagonal=False, **LONG_GRID)
    expected = EBICglasso(pd.DataFrame(data).corr(), path.n_samples)
    assert_allclose(dense(hg.select(path, "ebic").best.weights), expected, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"transform": "spearman"}])
@pytest.mark.filterwarnings("ignore:ric chose the empty")
def test_ric_knows_the_noise_of_incomplete_pairs(options):
    paths = (hg.glasso_path(with_gaps(noise(400, 50, k), 0.5, k + 9), missing="pairwise", **options) for k in range(8))
    assert 0.3 < np.mean([hg.select(path, "ric", seed=0).best.n_edges for path in paths]) < 4


def test_results_say_which_rows_were_used(frame):
    frame.iloc[:30, 0] = np.nan
    complete, pairwise = (hg.glasso_path(frame, missing=how) for how in ("complete", "pairwise"))
    assert (complete.n_samples, complete.n_dropped, pairwise.n_dropped) == (170, 30, 0)
    assert "170 samples after dropping 30 incomplete rows" in repr(hg.select(complete, "ebic"))
    assert "192 samples a pair on average, of 200 rows" in repr(pairwise)
    assert hg.ising_path(np.sign(frame), missing="complete").n_dropped == 30
    frame.iloc[:150, 0] = np.nan
    with pytest.warns(UserWarning, match="only 50 of the 200 rows"):
        hg.glasso_path(frame, missing="complete")


def test_groups_may_cover_the_dropped_rows(frame):
    frame.iloc[::7, 0], groups = np.nan, np.arange(200) // 20
    path = hg.glasso_path(frame, missing="complete")
    scores = [hg.select(path, "cv", groups=some).scores for some in (groups, groups[frame["a"].notna()])]
    assert_array_equal(*scores)
    with pytest.raises(ValueError, match="171 rows"):
        hg.select(path, "cv", cv=[(np.arange(100), np.arange(100, 200))])
