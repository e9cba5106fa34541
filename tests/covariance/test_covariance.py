import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import FactorAnalysis

from hdglasso.covariance import factor_covariance, latent_factor_covariance, threshold_covariance
from tests.audit import dense
from tests.problems import ar_matrix, chain_data, factor_data


def covariance(data):
    return np.cov(data, rowvar=False, bias=True)


def thresholded(s, level, method):
    shrunk = np.where(np.abs(s) >= level, s - (level * np.sign(s) if method == "soft" else 0), 0)
    np.fill_diagonal(shrunk, s.diagonal())
    return shrunk


def test_the_lectures_example():
    truth, errors = ar_matrix(200, 0.2), []
    for seed in range(20):
        data = chain_data(100, 200, 0.2, seed)
        estimates = covariance(data), dense(threshold_covariance(data, seed=seed, n_splits=10).covariance)
        errors.append(
            [figure for e in estimates for figure in (((e - truth) ** 2).sum(), np.linalg.norm(e - truth, 2))]
        )
    errors = np.array(errors)
    assert ((errors[:, :3] > [360, 4.1, 19]) & (errors[:, :3] < [445, 5.6, 24])).all()
    assert 0.58 < np.median(errors[:, 3]) < 0.72


@pytest.mark.parametrize("method", ["hard", "soft"])
def test_strong_correlation_beats_the_sample_and_its_diagonal(method):
    data, truth = chain_data(100, 200, 0.6), ar_matrix(200, 0.6)
    s, estimate = covariance(data), dense(threshold_covariance(data, method=method, seed=0).covariance)
    error, *rivals = (((matrix - truth) ** 2).sum() for matrix in (estimate, s, np.diag(s.diagonal())))
    assert error < 0.6 * min(rivals)


@given(st.integers(0, 1000), st.sampled_from(["hard", "soft"]))
def test_the_risk_curve_against_a_plain_loop(seed, method):
    data = factor_data(21, 6, seed=seed)
    result, risks = threshold_covariance(data, method=method, n_splits=3, seed=seed), []
    for split in np.random.default_rng(seed).integers(2**63, size=3):
        first, second = map(covariance, np.split(np.random.default_rng(split).permutation(data), [11]))
        risks.append([((thresholded(first, level, method) - second) ** 2).sum() for level in result.thresholds])
    assert_allclose(result.risk, np.mean(risks, axis=0))
    assert_allclose(dense(result.covariance), thresholded(covariance(data), result.threshold, method), atol=1e-12)


def test_repair_clips_negative_eigenvalues():
    data = chain_data(40, 50, 0.8)
    values, vectors = np.linalg.eigh(dense(threshold_covariance(data, threshold=0.4).covariance))
    assert values[0] < -0.1
    repaired = dense(threshold_covariance(data, threshold=0.4, repair=True).covariance)
    assert_allclose(repaired, vectors * np.maximum(values, 0) @ vectors.T, atol=1e-12)
    assert_array_equal(repaired, repaired.T)


def test_observed_factors(frame):
    data, factors = frame.iloc[:, 2:], frame.iloc[:, :2] * [1e6, 1e-6]
    result, design = factor_covariance(data, factors), np.column_stack([np.ones(200), frame.iloc[:, :2]])
    fitted = design @ np.linalg.lstsq(design, data)[0]
    assert_allclose(result.covariance, covariance(fitted) + np.diag((data - fitted).var(ddof=0)))
    assert list(result.covariance) == result.labels == list("cdefgh") and result.factor_labels == ["a", "b"]
    assert_allclose(result.solve(result.covariance), np.eye(6), atol=1e-12)
    assert factor_covariance(data, frame["a"]).loadings.shape == (6, 1)


@pytest.mark.parametrize("shape", [(300, 12), (30, 60)])
def test_latent_factors_agree_with_scikit_learn(shape):
    data = factor_data(*shape, 3) * np.linspace(1, 5, shape[1])
    expected = FactorAnalysis(3, tol=1e-12, svd_method="lapack", max_iter=50_000).fit(data).get_covariance()
    for result in (latent_factor_covariance(data, 3), latent_factor_covariance(cov=covariance(data), n_factors=3)):
        assert_allclose(result.covariance, expected, atol=1e-3)
        assert result.loadings.shape == (shape[1], 3)


def test_a_duplicated_column_rests_on_the_lower_bound():
    data = factor_data(100, 8, 2)
    assert_allclose(
        latent_factor_covariance(np.column_stack([data, data[:, 0]]), 2).uniquenesses[[0, 8]], 0.005, rtol=0.01
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: threshold_covariance(f[:3]), "at least 4 rows"),
        (lambda f: threshold_covariance(f, threshold=-1), "threshold must be"),
        (lambda f: factor_covariance(f, f[:50]), "factors has 50"),
        (lambda f: factor_covariance(f, f["a"][::-1]), "row labels"),
        (lambda f: factor_covariance(f, pd.DataFrame({"x": f["a"], "y": 2 * f["a"]})), "collinear"),
        (lambda f: factor_covariance(f, f["a"]).solve(np.ones(8)), "column 'a' has no variance"),
        (lambda f: latent_factor_covariance(f, 8), "at most 7"),
    ],
)
def test_causes_are_named(frame, call, message):
    with pytest.raises(ValueError, match=message):
        call(frame)
