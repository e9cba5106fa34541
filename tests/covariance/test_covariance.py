import cvxpy as cp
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
    result, risks = threshold_covariance(data, method=method, n_splits=3, repair=False, seed=seed), []
    for split in np.random.default_rng(seed).integers(2**63, size=3):
        first, second = map(covariance, np.split(np.random.default_rng(split).permutation(data), [11]))
        risks.append([((thresholded(first, level, method) - second) ** 2).sum() for level in result.thresholds])
    assert_allclose(result.risk, np.mean(risks, axis=0))
    assert_allclose(dense(result.covariance), thresholded(covariance(data), result.threshold, method), atol=1e-12)


@pytest.mark.parametrize("method", ["hard", "soft"])
@pytest.mark.parametrize("unevenness", [0, 0.5, 5])
def test_the_default_is_valid_with_the_same_variances_and_zeros(method, unevenness):
    data = chain_data(40, 60, 0.9) * np.exp(unevenness * np.random.default_rng(0).standard_normal(60))
    data[:, 7] = 1
    spreads = np.where(np.arange(60) == 7, 1, data.std(axis=0))
    for level in (None, np.median(np.abs(covariance(data)))):
        options = {"threshold": level, "method": method, "seed": 0}
        raw = dense(threshold_covariance(data, repair=False, **options).covariance)
        valid = dense(threshold_covariance(data, **options).covariance)
        assert np.linalg.eigvalsh(valid / np.outer(spreads, spreads))[0] > -1e-12
        assert_array_equal(valid.diagonal(), raw.diagonal())
        assert_array_equal(valid != 0, raw != 0)
        assert_array_equal(valid, valid.T)
        assert_array_equal(valid, dense(threshold_covariance(data, repair=True, **options).covariance))


@pytest.mark.parametrize("unevenness", [0, 0.5])
def test_the_repair_costs_little_accuracy(unevenness):
    spreads = np.exp(unevenness * np.random.default_rng(0).standard_normal(200))
    data = chain_data(100, 200, 0.9) * spreads
    raw, valid = (
        dense(threshold_covariance(data, repair=repair, seed=0).covariance) / np.outer(spreads, spreads)
        for repair in (False, True)
    )
    assert np.linalg.eigvalsh(raw)[0] < -0.5
    assert np.linalg.eigvalsh(valid)[0] > 0
    assert np.linalg.norm(valid - ar_matrix(200, 0.9)) < 1.1 * np.linalg.norm(raw - ar_matrix(200, 0.9))


def test_the_repair_is_close_to_the_nearest_valid_matrix():
    data = chain_data(40, 20, 0.9)
    data /= data.std(axis=0)
    raw = dense(threshold_covariance(data, threshold=0.6, repair=False).covariance)
    nearest = cp.Variable((20, 20), symmetric=True)
    constraints = [nearest >> 0.01 * np.eye(20), cp.diag(nearest) == 1, cp.multiply(raw == 0, nearest) == 0]
    least = cp.Problem(cp.Minimize(cp.norm(nearest - raw, "fro")), constraints).solve(solver="SCS")
    valid = dense(threshold_covariance(data, threshold=0.6).covariance)
    assert np.linalg.norm(valid - raw) == pytest.approx(least, rel=0.03)


def test_a_singular_but_valid_estimate_is_left_alone():
    data = chain_data(10, 30)
    assert_allclose(dense(threshold_covariance(data, threshold=0).covariance), covariance(data), atol=1e-14)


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
