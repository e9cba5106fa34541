"""The way back to the data's units, and numbers at the limits of float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import hdglasso as hg
from hdglasso import coding, covariance, plots, r_compat
from tests.audit import correlation, dense, glasso_residual
from tests.problems import chain_data

UNITS = np.array([1, 20, 0.003, 5, 1e4])
X = chain_data(300, 5)
DATA = X * UNITS + 7
S = correlation(X)


def test_without_a_penalty_the_datas_own_covariance_comes_back():
    fit = hg.glasso_path(DATA, lambdas=0)[0]
    assert_allclose([fit.means, fit.scales], [DATA.mean(axis=0), DATA.std(axis=0)])
    raw, s = fit.in_data_units(), np.cov(DATA, rowvar=False, bias=True)
    assert_allclose(raw.covariance(), s)
    assert_allclose(dense(raw.precision), np.linalg.inv(s), rtol=1e-8)
    assert_array_equal(dense(raw.precision), dense(raw.precision).T)
    assert_array_equal(dense(raw.in_data_units().precision), dense(raw.precision))
    assert_array_equal(dense(raw.weights), dense(fit.weights))
    assert (raw.scales == 1).all()


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path])
@pytest.mark.parametrize("given", [{"data": DATA}, {"cov": np.cov(DATA, rowvar=False)}])
def test_coefficients_in_the_datas_units_are_those_of_least_squares(function, given):
    centered = DATA - DATA.mean(axis=0)
    coef = dense(function(**given, lambdas=0)[0].in_data_units().coef)
    assert_allclose(coef[1:, 0], np.linalg.lstsq(centered[:, 1:], centered[:, 0])[0], rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"standardize": False}])
def test_the_score_is_the_density_in_the_datas_units(frame, options):
    frame = frame * np.arange(1, 9) - 4
    fit = hg.select(hg.glasso_path(frame[:150], **options), "ebic", refit=True).best
    expected = (
        stats.multivariate_normal(frame[:150].mean(), fit.in_data_units().covariance()).logpdf(frame[150:]).mean()
    )
    for model in (fit, fit.in_data_units()):
        assert model.score(frame[150:].iloc[:, ::-1]) == pytest.approx(expected)


def test_what_has_no_units_or_no_likelihood_says_so():
    with pytest.raises(ValueError, match="without a transform"):
        hg.glasso_path(DATA, transform="spearman")[3].in_data_units()
    with pytest.raises(ValueError, match="needs a precision"):
        hg.neighborhood_path(DATA)[3].score(DATA)
    fit = hg.glasso_path(cov=S, lambdas=0)[0]
    with pytest.raises(ValueError, match="does not know the means"):
        fit.score(X)
    assert fit.score(X, means=0) == pytest.approx(stats.multivariate_normal(cov=S).logpdf(X).mean())


EXPONENTS = st.sampled_from([-1060, -1020, -1000, -900, -540, -500, -300, 0, 300, 500, 540, 900, 1000, 1020])


@given(st.lists(EXPONENTS, min_size=5, max_size=5))
def test_the_graph_of_data_does_not_depend_on_their_size(exponents):
    whole = np.round(X * 100) / 128  # few bits, so that even the subnormal numbers are exact
    one, other = (hg.glasso_path(x, lambdas=0.1)[0] for x in (whole, np.ldexp(whole, exponents)))
    assert_allclose(dense(other.weights), dense(one.weights), atol=1e-12)


@given(EXPONENTS, st.sampled_from([0, -400, 400]), st.sampled_from([1, 10]), st.booleans())
def test_a_covariance_of_any_size_is_solved_or_refused(exponent, shift, n_lambdas, diagonal):
    lambdas = np.ldexp(np.geomspace(0.5, 0.1, n_lambdas), np.clip(exponent + shift, -1060, 1020))
    try:
        path = hg.glasso_path(cov=np.ldexp(S, exponent), lambdas=lambdas, penalize_diagonal=diagonal)
    except ValueError as error:
        assert "units" in str(error) and max(abs(exponent), abs(exponent + shift)) > 960
        return
    for fit in path:
        precision, lam = np.ldexp(dense(fit.precision), exponent), np.ldexp(fit.lam, -exponent)
        assert fit.converged and glasso_residual(S, precision, lam, diagonal) <= 1e-5


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: hg.glasso_path(x, standardize=False),
        lambda x: hg.glasso_path(x)[3].in_data_units(),
        lambda x: covariance.threshold_covariance(x),
        lambda x: covariance.latent_factor_covariance(x),
        lambda x: covariance.factor_covariance(x, X[:, 0]),
        lambda x: covariance.factor_covariance(X, x[:, 0]),
        lambda x: coding.sparse_coding(x, 2, 0.1),
        lambda x: coding.conditional_sparse_coding([x], [X], 2, 0.1),
        lambda x: coding.covariance_sparse_coding([x], 2, 0.1),
    ],
)
def test_squares_beyond_float64_are_refused(call, size):
    with pytest.raises(ValueError, match="other units"):
        call(X * size)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("data", hg.glasso_path),
        ("data", hg.ising_path),
        ("cov", lambda m: hg.tiger_path(cov=m)),
        ("zeros", lambda m: hg.glasso_path(X, zeros=m)),
        ("adjacency", lambda m: hg.graph_mle(S, m)),
        ("graph", lambda m: hg.simulate(10, 5, m)),
        ("graph", plots.plot_network),
        ("positions", lambda m: plots.plot_network(S, positions=m[:, :2])),
        ("rho", lambda m: r_compat.glasso(S, m)),
        ("w_init", lambda m: r_compat.glasso(S, 0.1, start="warm", w_init=m, wi_init=S)),
        ("theta", lambda m: r_compat.huge_roc([S], m)),
        ("each graph", lambda m: r_compat.huge_roc([m], np.eye(5, k=1))),
        ("adj", lambda m: r_compat.huge_inference(X, S, m)),
        ("right", lambda m: covariance.latent_factor_covariance(X).solve(m)),
        ("dictionary", lambda m: coding.sparse_coding(X, 5, 0.1, dictionary=m)),
    ],
)
def test_nan_and_infinity_are_named_in_every_matrix(name, call, form, bad):
    matrix = np.eye(5, k=2) + np.eye(5, k=-2)
    matrix[0, 1] = matrix[1, 0] = bad
    with pytest.raises(ValueError, match=f"^{name}.* (NaN|.NaN.|infinite)"):
        call(form(matrix))


def test_means_are_matched_by_name(frame):
    frame += np.arange(8)
    fit = hg.glasso_path(cov=frame.cov(), lambdas=0.1)[0]
    assert fit.score(frame, means=frame.mean()[::-1]) == pytest.approx(fit.score(frame, means=frame.mean().to_numpy()))
