import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hdglasso as hg
from hdglasso import _ext
from hdglasso._data.transforms.kendall import kendall_tau
from hdglasso._data.transforms.levels import Levels
from tests.audit import correlation, dense, glasso_residual
from tests.problems import chain_data, factor_data, pairwise_correlation


@pytest.fixture
def gappy(frame):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)


def test_pairwise_and_complete_rows(gappy):
    pairwise, complete = (hg.glasso_path(gappy + 1e4, missing=how) for how in ("pairwise", "complete"))
    assert glasso_residual(gappy.corr(), pairwise[-1].precision, pairwise[-1].lam) <= 1e-5
    assert glasso_residual(gappy.dropna().corr(), complete[-1].precision, complete[-1].lam) <= 1e-5
    seen = gappy.notna().to_numpy(float)
    assert pairwise.n_samples == round((seen.T @ seen)[np.triu_indices(8, 1)].mean())
    assert complete.n_samples == len(gappy.dropna())


def test_pairwise_covariances(gappy):
    seen = gappy.notna().to_numpy(float)
    (fit,) = hg.glasso_path(gappy * 3, missing="pairwise", standardize=False, lambdas=1)
    assert glasso_residual((gappy * 3).cov() * (1 - 1 / (seen.T @ seen)), fit.precision, 1) <= 1e-5


def test_indefinite_pairwise_correlations_are_solved():
    data = factor_data(60, 25, 2, 0.7)
    data[np.random.default_rng(0).random(data.shape) < 0.4] = np.nan
    r = pairwise_correlation(data)
    assert np.linalg.eigvalsh(r)[0] < -0.2
    assert glasso_residual(r, hg.glasso_path(data, missing="pairwise", lambdas=0.2)[0].precision, 0.2) <= 1e-5


def test_a_pair_never_seen_together_is_named(frame):
    frame.loc[:100, "a"] = frame.loc[100:, "c"] = np.nan
    with pytest.warns(UserWarning, match="columns 'a', 'c' are never observed together"):
        assert "c" not in hg.find_graph(frame, missing="pairwise").neighbors("a")
    with pytest.raises(ValueError, match="columns 'a', 'c' are observed together"):
        hg.nonparanormal(frame, "spearman")


def test_normal_scores():
    column = np.arange(1.0, 6)[:, None]
    assert_allclose(
        hg.nonparanormal(column, "truncation").ravel(), [-0.938992, -0.282658, 0.282658, 0.938992, 1.611210], atol=1e-6
    )
    scores = stats.norm.ppf(column / 6)
    assert_allclose(hg.nonparanormal(np.exp(column)), scores / scores.std(ddof=1))


@pytest.mark.parametrize("n", [60, 4100])
def test_rank_correlations_with_ties_and_gaps(n):
    frame = pd.DataFrame(np.round(chain_data(n, 4), 1), columns=list("wxyz"))
    assert_allclose(hg.nonparanormal(frame, "spearman"), 2 * np.sin(np.pi / 6 * frame.corr("spearman")), atol=1e-12)
    gaps, untied = (
        np.random.default_rng(0).random(frame.shape) < 0.1,
        pd.DataFrame(chain_data(n, 4), columns=frame.columns),
    )
    for table in (frame, frame.mask(gaps)):
        assert_allclose(kendall_tau(Levels(table.to_numpy()), None, _ext.Team()), table.corr("kendall"), atol=1e-12)
    for table in (untied, untied.mask(gaps)):
        pd.testing.assert_frame_equal(
            hg.nonparanormal(table, "kendall"), np.sin(np.pi / 2 * table.corr("kendall")), atol=1e-12
        )


@pytest.mark.parametrize("transform", ["shrinkage", "truncation", "spearman", "kendall"])
def test_a_transform_undoes_any_increasing_distortion(frame, transform):
    expected = hg.nonparanormal(frame, transform)
    s = expected if len(expected) == 8 else correlation(expected)
    (fit,) = hg.glasso_path(np.exp(3 * frame), transform=transform, lambdas=0.1)
    assert glasso_residual(s, fit.precision, 0.1) <= 1e-5


@pytest.mark.parametrize("graph", ["random", "hub", "cluster", "band", "scale-free", np.eye(20, k=3)])
def test_simulated_data_have_the_stated_model(graph):
    truth = hg.simulate(20_000, 20, graph, seed=0)
    assert_allclose(dense(truth.precision) @ truth.covariance, np.eye(20), atol=1e-12)
    assert_array_equal(dense(truth.precision) != 0, dense(truth.adjacency) + np.eye(20))
    assert_allclose(np.cov(truth.data, rowvar=False), truth.covariance, atol=0.05)
    assert_array_equal(truth.data, hg.simulate(20_000, 20, graph, seed=0).data)
