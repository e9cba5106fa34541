"""A path that goes on from its last solution is certified, keeps its route, and is no dearer than a cold one."""

import numpy as np
import pytest

from hdglasso import _ext
from hdglasso._data.screen import Screen
from hdglasso._solvers.glasso import solve_glasso
from hdglasso._solvers.problem import GlassoProblem, Resumption
from tests import audit
from tests.problems import chain_data, factor_data, pairwise_correlation, with_gaps

TOL = 1e-4


def problem_of(s, weights=None):
    return GlassoProblem(Screen(s.diagonal().copy(), s, None), weights, np.ones(len(s)), TOL, 1000)


def solve(problem, lambdas, after=None, start=None):
    return list(solve_glasso(problem, np.array(lambdas, float), _ext.Team(), start, None, after))


def interrupted(problem, lambdas):
    return Resumption(lambdas[-1], solve(problem, lambdas)[-1].precision)


def dense(solution):
    data, rows, indptr = solution.precision
    p = len(indptr) - 1
    matrix = np.zeros((p, p))
    matrix[rows, np.arange(p).repeat(np.diff(indptr))] = data
    return matrix


def assert_optimal(s, solutions, penalties):
    for solution, penalty in zip(solutions, penalties, strict=True):
        assert audit.glasso_residual(s, dense(solution), penalty) <= solution.residual <= TOL


@pytest.mark.parametrize(
    "data, last, lambdas, route",
    [
        (factor_data(200, 45), 0.2, 0.2 * 0.995 ** np.arange(1, 9), "lanes"),
        (factor_data(200, 150, noise=1.5), 0.1, [0.09, 0.08], "float32"),
        (factor_data(200, 400, noise=1.5), 0.1, [0.09], "float32"),
    ],
    ids=["lanes", "from W", "from the regressions alone"],
)
def test_it_takes_fewer_sweeps_than_a_cold_solve(data, last, lambdas, route):
    s = audit.correlation(data)
    problem = problem_of(s)
    resumed = solve(problem, lambdas, interrupted(problem, [last]))
    assert_optimal(s, resumed, lambdas)
    assert resumed[0].route == (route,)
    assert resumed[0].sweeps < solve(problem, lambdas)[0].sweeps


def test_lanes_on_a_coarse_grid_save_sweeps_on_the_whole():
    """A group sweeps until its farthest lane is done, which here is a third of lambda away. So it saves one at most."""
    lambdas = 0.2 * 0.95 ** np.arange(1, 9)
    saved = []
    for seed in range(6):
        s = audit.correlation(factor_data(200, 45, seed=seed))
        problem = problem_of(s)
        resumed = solve(problem, lambdas, interrupted(problem, [0.2]))
        assert_optimal(s, resumed, lambdas)
        assert resumed[0].route == ("lanes",)
        saved.append(solve(problem, lambdas)[0].sweeps - resumed[0].sweeps)
    assert min(saved) >= 0 and sum(saved) > 0


@pytest.mark.parametrize("is_stored", [True, False])
def test_sparse_storage_stays_open(is_stored):
    data = chain_data(400, 900)
    s = audit.correlation(data)
    problem = problem_of(s)
    if not is_stored:
        rows = np.ascontiguousarray((data - data.mean(axis=0)).T)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        problem = GlassoProblem(Screen(np.ones(900), None, rows), None, np.ones(900), TOL, 1000)
    resumed = solve(problem, [0.45], interrupted(problem, [0.48]))
    assert_optimal(s, resumed, [0.45])
    assert resumed[0].route == ("sparse",)
    assert resumed[0].sweeps <= solve(problem, [0.45])[0].sweeps


def test_an_indefinite_matrix_is_approached_from_the_last_lambda():
    s = pairwise_correlation(with_gaps(factor_data(40, 120), 0.3))
    problem = problem_of(s)
    resumed = solve(problem, [0.16], interrupted(problem, [0.6, 0.3]))
    assert_optimal(s, resumed, [0.16])
    assert "rescue" not in resumed[0].route


@pytest.mark.parametrize("p", [12, 40, 90])
@pytest.mark.parametrize("lambdas", [[0.1], [0.07, 0], np.geomspace(0.09, 0.02, 9)], ids=["again", "to zero", "long"])
def test_weights_forced_zeros_and_units(p, lambdas):
    rng = np.random.default_rng(p)
    units = rng.uniform(0.5, 2, p)
    s = audit.correlation(factor_data(300, p)) * np.outer(units, units)
    weights = rng.uniform(0.25, 1, (p, p))
    weights += weights.T
    np.fill_diagonal(weights, 1)
    weights[0, 1] = weights[1, 0] = np.inf
    problem = problem_of(s, weights)
    resumed = solve(problem, lambdas, interrupted(problem, [0.1]))
    is_forced = np.isinf(weights)
    assert_optimal(s, resumed, [np.where(is_forced, np.inf, lam * np.where(is_forced, 0, weights)) for lam in lambdas])


def test_the_start_of_the_path_is_ignored():
    problem = problem_of(audit.correlation(factor_data(200, 60)))
    after = interrupted(problem, [0.3])
    (plain,) = solve(problem, [0.25], after)
    (started,) = solve(problem, [0.25], after, start=interrupted(problem, [0.9]).precision)
    assert (dense(plain) == dense(started)).all()


def test_it_cannot_go_back_up():
    problem = problem_of(audit.correlation(factor_data(50, 5)))
    with pytest.raises(ValueError, match="smaller lambdas"):
        solve(problem, [0.5], interrupted(problem, [0.3]))
