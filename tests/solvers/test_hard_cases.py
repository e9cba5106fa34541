"""Inputs on which other graphical lassos hang, crash or answer wrongly, through each interface."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso.r_compat import glasso
from tests.audit import correlation, dense, glasso_residual
from tests.problems import factor_data, indefinite_correlation


def library(s, rho, diagonal, zero=None):
    lam, weights = (1, rho) if np.ndim(rho) else (rho, None)
    return dense(
        hg.glasso_path(cov=s, lambdas=lam, weights=weights, zeros=zero, penalize_diagonal=diagonal)[0].precision
    )


def r_style(s, rho, diagonal, zero=None):
    return glasso(s, rho, zero=zero, penalize_diagonal=diagonal).wi


@pytest.fixture(
    params=[(f, d) for f in (library, r_style) for d in (True, False)], ids=lambda p: f"{p[0].__name__}-{p[1]}"
)
def solve(request):
    """Solves, and insists on a certified optimum."""
    function, diagonal = request.param

    def certified(s, rho, zero=None):
        precision = function(s, rho, diagonal, zero)
        penalty = np.array(np.broadcast_to(rho, np.shape(s)), dtype=float)
        if zero is not None:
            penalty[zero] = np.inf
        assert glasso_residual((s + s.T) / 2, precision, penalty, diagonal) <= 1e-5
        return precision

    certified.diagonal = diagonal
    return certified


def test_strong_common_factors(solve):
    solve(correlation(factor_data(200, 40, 3, 0.2, seed=1)), 0.02)


@pytest.mark.parametrize("unit", [1e-4, 1e-10, 1e-26, 1e10])
def test_units_do_not_matter(solve, unit):
    s = correlation(factor_data(250, 30, 1))
    expected, precision = solve(s, 0.1), solve(unit * s, unit * 0.1)
    assert_allclose(precision * unit, expected, atol=1e-5)
    assert_array_equal(precision != 0, expected != 0)


@pytest.mark.parametrize("rho", [1e-6, 1e-2, 1e3])
def test_columns_in_very_different_units(solve, rho):
    solve(np.cov(factor_data(100, 25) * np.logspace(-6, 6, 25), rowvar=False), rho)


@pytest.mark.parametrize("rho", [1e-2, 1e-3, 1e-5])
def test_far_more_variables_than_samples(solve, rho):
    solve(correlation(np.random.default_rng(4).standard_normal((8, 50))), rho)


@pytest.mark.parametrize("rho", [0.3, 1e-3])
def test_duplicated_and_collinear_columns(solve, rho):
    data = factor_data(60, 15)
    solve(correlation(np.column_stack([data, data[:, :2], -3 * data[:, 0], data[:, 3:6].sum(axis=1)])), rho)


def test_an_indefinite_matrix_is_solved_where_it_can_be(solve):
    s = indefinite_correlation()
    assert np.linalg.eigvalsh(s)[0] < -0.18
    solve(s, 0.18)
    with pytest.raises(hg.NoSolutionError, match=r"not positive semidefinite.*unbounded"):
        solve(s, 0.01)


def test_a_path_keeps_the_lambdas_that_have_a_solution():
    s = indefinite_correlation()
    with pytest.raises(hg.NoSolutionError, match=r"lambda = 0\.01") as caught:
        hg.glasso_path(cov=s, lambdas=[0.3, 0.01, 0.5])
    assert caught.value.path.lambdas.tolist() == [0.3, 0.5]
    with pytest.warns(UserWarning, match="path ends"):
        path = hg.glasso_path(cov=s, lambda_min_ratio=0.001)
    assert 2 < len(path) < 10
    assert all(glasso_residual(s, fit.precision, fit.lam) <= 1e-5 for fit in path)


def test_a_singular_matrix_needs_a_penalty(solve):
    with pytest.raises(hg.NoSolutionError, match=r"singular \(rank 9 of 15\)"):
        solve(correlation(np.random.default_rng(9).standard_normal((10, 15))), 0)


def test_no_penalty_gives_the_inverse(solve):
    s = correlation(factor_data(50, 10))
    assert_allclose(solve(s, 0), np.linalg.inv(s), atol=1e-9)


@pytest.mark.parametrize("diagonal", [True, False])
def test_a_warm_start_is_never_trusted(diagonal):
    s = np.cov(np.random.default_rng(8).standard_normal((3, 8)), rowvar=False)
    top = np.abs(np.triu(s, 1)).max()
    far = glasso(s, 0.9 * top, penalize_diagonal=diagonal)
    for w, wi in [(far.w, far.wi), (-far.w, -far.wi), (np.ones((8, 8)), 1e9 * np.ones((8, 8))), (0 * s, 0 * s)]:
        fit = glasso(s, 0.009 * top, penalize_diagonal=diagonal, start="warm", w_init=w, wi_init=wi)
        assert glasso_residual(s, fit.wi, 0.009 * top, diagonal) <= 1e-5


def test_a_constant_column(solve):
    data = factor_data(50, 8)
    data[:, 3] = 0.1
    with pytest.raises(ValueError, match="constant in column 3"):
        hg.glasso_path(data)
    s = np.cov(data - data[0], rowvar=False)
    if solve.diagonal:
        assert_allclose(solve(s, 0.1)[3], 10 * np.eye(8)[3])
    else:
        with pytest.raises(ValueError, match="column 3 has zero variance"):
            solve(s, 0.1)


@pytest.mark.parametrize("p", [1, 2])
def test_one_or_two_variables_have_a_closed_form(solve, p):
    s = np.array([[4, 1.5], [1.5, 1.2]])[:p, :p]
    w = s - 0.1 + (0.2 if solve.diagonal else 0.1) * np.eye(p)
    assert_allclose(solve(s, 0.1), np.linalg.inv(w), rtol=1e-9)


@pytest.mark.parametrize("unit", [1, 1e12])
def test_a_band_has_an_mle_although_s_is_singular(solve, unit):
    off_band = np.abs(np.subtract.outer(range(20), range(20))) > 2
    assert not solve(unit * correlation(factor_data(15, 20, 1)), 0, off_band)[off_band].any()


def test_a_penalty_that_grows_with_distance(solve):
    solve(
        correlation(factor_data(15, 20, 1)), 0.01 * np.maximum(np.abs(np.subtract.outer(range(20), range(20))) - 1, 0)
    )


def test_the_top_of_the_path_has_no_edge(solve):
    for seed in range(30):
        s = correlation(factor_data(60, 10, 1, seed=seed))
        assert np.count_nonzero(solve(s, np.abs(np.triu(s, 1)).max())) == 10


def test_rounding_asymmetry_is_averaged(solve):
    solve(
        correlation(factor_data(100, 12)) + np.triu(1e-9 * np.random.default_rng(0).standard_normal((12, 12)), 1), 0.1
    )


def read_only_fortran(matrix):
    matrix = np.asfortranarray(matrix)
    matrix.setflags(write=False)
    return matrix


@pytest.mark.parametrize(
    "contain",
    [
        lambda m: m.astype(np.float32),
        lambda m: m.astype(np.int16),
        lambda m: m.astype(">f8"),
        lambda m: m.repeat(2, axis=1)[:, ::2],
        lambda m: m.tolist(),
        read_only_fortran,
    ],
)
@pytest.mark.parametrize("argument", ["data", "cov"])
def test_containers_do_not_matter_and_stay_unchanged(contain, argument):
    values = np.rint(30 * factor_data(80, 10))
    values = np.rint(np.cov(values, rowvar=False)) if argument == "cov" else values
    given = contain(values.copy())
    fits = [hg.glasso_path(**{argument: matrix})[-1] for matrix in (given, values)]
    assert_array_equal(*(dense(fit.precision) for fit in fits))
    assert_array_equal(given, values)
