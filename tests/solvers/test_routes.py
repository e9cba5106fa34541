"""A fast route that failed would only fall back to a slow one, so each is asserted, with a ceiling on its sweeps."""

import numpy as np
import pytest

import hdglasso as hg
from hdglasso import _ext
from hdglasso._base.compressed import compress
from hdglasso._data.screen import Screen
from hdglasso._solvers import routes
from tests import audit
from tests.problems import chain_data, factor_data, indefinite_correlation, noise, with_gaps
from tests.properties import CHECKS, assert_certified, instructions

CASES = {
    "a questionnaire": ({"data": factor_data(500, 25), "n_lambdas": 100, "lambda_min_ratio": 0.01}, {"lanes"}, 8),
    "a tiny fit": ({"data": factor_data(50, 10), "lambdas": 0.1}, {"float64"}, 8),
    "factors": ({"data": factor_data(200, 300, noise=3), "lambda_min_ratio": 0.3}, {"float32"}, 10),
    "a tight tol": ({"data": factor_data(200, 100, noise=2), "lambdas": 0.2, "tol": 1e-9}, {"float64"}, 14),
    "a stored chain": ({"data": chain_data(400, 2000), "lambdas": [0.48, 0.45]}, {"sparse"}, 8),
    "an implied chain": ({"data": chain_data(400, 6000), "lambdas": [0.45, 0.35]}, {"factor"}, 15),
    "a short one": ({"data": np.c_[chain_data(400, 3000), noise(400, 1500, 1)], "lambdas": 0.35}, {"sparse"}, 9),
    "no penalty": ({"data": factor_data(100, 20), "lambdas": 0}, {"rescue"}, 0),
    "an indefinite S": ({"cov": indefinite_correlation(), "lambdas": 0.3}, {"float32"}, 10),
}


@pytest.mark.parametrize("name", CASES)
def test_the_route_and_its_sweeps(name):
    options, route, most_sweeps = CASES[name]
    path = hg.glasso_path(**options)
    assert all(set(fit.route) == route and fit.n_iter <= most_sweeps for fit in path[len(path) // 2 :])


@pytest.mark.parametrize("rank", [1, 2])
def test_every_instruction_set_is_certified(rank):
    with instructions(rank):
        for seed in range(3 * len(CHECKS)):
            CHECKS[seed % len(CHECKS)](seed, 30)


def test_a_large_component_stays_in_single_precision_beside_a_hard_small_one():
    data = factor_data(100, 1300, noise=1.2)
    data[:, :20] = np.random.default_rng(0).standard_normal((100, 1)) + 1e-3 * data[:, :20]
    path, again = (hg.glasso_path(data, lambdas=[0.7, 0.6], n_threads=threads) for threads in (1, 3))
    assert "float32" in path[1].route and "rescue" not in path[1].route
    assert (path[1].precision != again[1].precision).nnz == 0
    assert_certified(path[1], audit.glasso_residual(audit.correlation(data), path[1].precision, 0.6))


def test_an_indefinite_matrix_is_approached_in_short_steps_and_needs_no_rescue():
    data = with_gaps(factor_data(40, 120), 0.3)
    path = hg.glasso_path(data, missing="pairwise", lambdas=[0.6, 0.3, 0.16])
    assert "rescue" not in path[-1].route
    assert_certified(path[-1], audit.glasso_residual(path.problem.sample.screen.matrix, path[-1].precision, 0.16))


def test_components_that_will_merge_are_not_moved_to_dense_storage_early():
    implied = Screen(np.ones(5000), None, np.zeros((5000, 2)))
    assert routes.sparse_budget(implied, 0.5, [500] * 10, 0) == routes.sparse_budget(implied, 0.5, [5000], 0)


def source(p=4):
    return _ext.Source(np.ones(p), np.eye(p))


def indices(*values):
    return np.array(values, np.intc)


def regress(responses, start=None):
    return _ext.regression_paths(source(), responses, np.ones(1), False, 1e-5, 9, start, None, _ext.Team())


@pytest.mark.parametrize(
    "call",
    [
        lambda: _ext.Source(np.ones(5), np.eye(4)),
        lambda: _ext.Source(np.ones(4), np.eye(4), None, np.eye(3)),
        lambda: _ext.ComponentSolver(source(), np.ones(3), 1, _ext.Team()),
        lambda: _ext.ComponentSolver(source(), np.ones(4), 1, _ext.Team()).connect(indices(0), indices(4)),
        lambda: _ext.ComponentSolver(source(), np.ones(4), 1, _ext.Team()).split(1, compress(np.eye(5)), 16),
        lambda: _ext.SparseSolver(3, _ext.Team()).solve(source(), 1, indices(0), np.ones(4), None, 1e-5, 9, 9),
        lambda: _ext.solve_in_lanes(source(), np.ones(3), np.ones(8), 1, 1e-5, 9, True, _ext.Team()),
        lambda: _ext.sweep_carefully(np.eye(8), np.eye(8), np.eye(7), None, 1e-5, 9, _ext.Team()),
        lambda: _ext.entries_at(source(), indices(0), indices(-1), _ext.Team()),
        lambda: _ext.average_triangles(np.ones((4, 3))),
        lambda: _ext.small_gaussian_fits(source(), [compress(np.ones((9, 4)))]),
        lambda: _ext.encode(source(), np.ones((2, 4)), np.ones((2, 3)), 1, np.ones(4), False, 1e-5, _ext.Team()),
        lambda: regress(indices(4)),
        lambda: regress(indices(0, 1), compress(np.ones((4, 1)))),
    ],
)
def test_a_kernel_refuses_sizes_that_do_not_match(call):
    with pytest.raises(ValueError, match="internal error"):
        call()
