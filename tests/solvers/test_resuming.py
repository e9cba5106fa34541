"""A solve that resumes from the last lambda's solution is certified as ever, and has less to do than a cold one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso._base.compressed import expand, to_dense
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.design import SIMPLE
from hdglasso._data.screen import Screen
from hdglasso._models.ising.solver import Scale, solve_logistic
from hdglasso._models.joint.solver import JointProblem, solve_joint
from hdglasso._models.latent.rank import largest_remaining_covariance, solve_latent
from hdglasso._models.latent.solver import LatentSolution
from hdglasso._models.nodewise.terms import Terms
from hdglasso._solvers import regression
from hdglasso._solvers.regression import RegressionSolver, strongest_candidates
from tests import audit
from tests.problems import chain_data, factor_data, pairwise_correlation

pytestmark = pytest.mark.filterwarnings("error")

TOL = 1e-6
MAX_ITER = 2000


@pytest.fixture
def team():
    with working_team(1, 1) as team:
        yield team


def silent():
    return Progress(1, "", show=False)


def unit_rows(data):
    """The transposed data, with each row centred and of unit length. A constant variable gets zeros."""
    rows = np.ascontiguousarray((data - data.mean(axis=0)).T)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def assert_certified(residual, audited):
    assert residual <= TOL
    assert audited <= residual * 1.001 + 1e-11


def regression_solver(data, team, *, is_stored=True, square_root=False):
    p = data.shape[1]
    screen = Screen(np.ones(p), None, unit_rows(data))
    if is_stored:
        screen.stored(team)
    return RegressionSolver(screen, square_root, TOL, MAX_ITER, None, None, team, may_store=False)


@pytest.mark.parametrize("square_root", [False, True])
@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize("p", [40, regression.RESPONSES_PER_CALL + 20])
def test_resumed_regressions_are_certified(team, p, is_stored, square_root):
    data = factor_data(150, p, noise=2)
    lambdas = np.array([0.2, 0.15, 0.12])
    options = {"is_stored": is_stored, "square_root": square_root}
    (last,) = regression_solver(data, team, **options).solve(np.array([0.25]), silent())
    steps = regression_solver(data, team, **options).solve(lambdas, silent(), last.coefficients)
    for lam, step in zip(lambdas, steps, strict=True):
        audited = audit.lasso_residual(audit.correlation(data), to_dense(step.coefficients), lam, square_root)
        assert_certified(step.outcomes["residual"].max(), audited)


def test_resumed_regressions_keep_their_weights(team):
    data = factor_data(100, 30)
    weights = np.random.default_rng(0).uniform(0.5, 2, (30, 30))
    solver = replace(regression_solver(data, team), weights=weights)
    (last,) = solver.solve(np.array([0.05]), silent())
    (step,) = solver.solve(np.array([0.03]), silent(), last.coefficients)
    audited = audit.lasso_residual(audit.correlation(data), to_dense(step.coefficients), 0.03 * weights)
    assert_certified(step.outcomes["residual"].max(), audited)


@pytest.mark.parametrize("is_stored", [True, False])
def test_resumed_regressions_keep_to_their_candidates(team, is_stored):
    solver = regression_solver(factor_data(100, 30), team, is_stored=is_stored)
    solver.candidates = strongest_candidates(solver.correlation, 5)
    last, unbroken = solver.solve(np.array([0.05, 0.03]), silent())
    (resumed,) = solver.solve(np.array([0.03]), silent(), last.coefficients)
    assert_allclose(to_dense(resumed.coefficients), to_dense(unbroken.coefficients), atol=100 * TOL)


@pytest.mark.parametrize("square_root", [False, True])
@pytest.mark.parametrize("is_stored", [True, False])
def test_resumed_regressions_need_fewer_rounds(team, is_stored, square_root):
    solver = regression_solver(factor_data(200, 60), team, is_stored=is_stored, square_root=square_root)
    (last,) = solver.solve(np.array([0.0101]), silent())
    hurried = replace(solver, max_iter=3)
    (cold,) = hurried.solve(np.array([0.01]), silent())
    (resumed,) = hurried.solve(np.array([0.01]), silent(), last.coefficients)
    assert resumed.outcomes["residual"].max() <= TOL < cold.outcomes["residual"].max()


def logistic_fits(outcomes, lambdas, team, after=None, max_iter=MAX_ITER):
    """Each response has its own multiple of the lambdas. Returns these penalties, and the solutions."""
    penalties = np.outer(lambdas, np.linspace(1, 1.5, outcomes.shape[1]))
    solutions = solve_logistic(
        Scale(outcomes, Terms(SIMPLE, len(outcomes))), penalties, TOL, max_iter, team, silent(), after
    )
    return penalties, list(solutions)


@pytest.mark.parametrize("constant", [[], [0, 7, 39]])
def test_resumed_logistic_regressions_are_certified(team, constant):
    outcomes = (factor_data(300, 40) > 0.5).astype(float)
    outcomes[:, constant] = 1
    varying = np.setdiff1d(np.arange(40), constant)
    _, (last,) = logistic_fits(outcomes, [0.03], team)
    penalties, fits = logistic_fits(outcomes, [0.02, 0.01], team, last)
    for lambdas, fit in zip(penalties, fits, strict=True):
        coef = to_dense(fit.coefficients)
        audited = audit.logistic_residual(
            outcomes[:, varying], coef[np.ix_(varying, varying)], fit.intercepts[varying], lambdas[varying]
        )
        assert_certified(fit.residual, audited)
        assert expand(fit.coefficients).has_sorted_indices
        assert np.isnan(fit.intercepts[constant]).all()
        assert not coef[constant].any() and not coef[:, constant].any()


def test_logistic_regressions_resume_exactly_where_they_were(team):
    outcomes = (factor_data(300, 80, noise=3) > 0.5).astype(float)
    outcomes[:, 3] = 0
    _, (last,) = logistic_fits(outcomes, [0.003], team)
    _, (cold,) = logistic_fits(outcomes, [0.003], team, max_iter=1)
    _, (resumed,) = logistic_fits(outcomes, [0.003], team, last, max_iter=1)
    assert cold.out_of_iterations and not resumed.out_of_iterations
    assert_allclose(to_dense(resumed.coefficients), to_dense(last.coefficients), rtol=1e-12)
    assert_allclose(resumed.intercepts, last.intercepts, atol=1e-12)


def test_constant_binary_data_can_be_resumed(team):
    _, (last,) = logistic_fits(np.ones((10, 3)), [0.2], team)
    _, (fit,) = logistic_fits(np.ones((10, 3)), [0.1], team, last)
    assert_array_equal(to_dense(fit.coefficients), np.zeros((3, 3)))


def joint_problem(s, coupling):
    return JointProblem(
        s=np.array(s),
        names=range(len(s)),
        weights=np.linspace(0.7, 1, len(s)),
        pair_weights=None,
        coupling=coupling,
        sparsity=1.0,
        similarity=0.5,
        is_semidefinite=False,
        tol=TOL,
        max_iter=MAX_ITER,
    )


def assert_jointly_certified(problem, lam, fit):
    precisions = [expand(precision) for precision in fit.precisions]
    assert all(precision.has_sorted_indices for precision in precisions)
    coupled = problem.similarity * lam
    audited = audit.joint_residual(problem.s, precisions, lam, coupled, problem.coupling, problem.weights)
    assert_certified(fit.residual, audited)


@pytest.mark.parametrize("coupling", ["group", "fused", "sequence"])
@pytest.mark.parametrize("last_lam", [5, 0.7, 0.11])  # above the top, sparse, and dense enough to recover W
def test_resumed_joint_fits_are_certified(team, coupling, last_lam):
    problem = joint_problem([audit.correlation(chain_data(40, 70, seed=seed)) for seed in range(3)], coupling)
    (last,) = solve_joint(problem, np.array([last_lam]), team)
    lambdas = np.array([0.1, 0.08])
    for lam, fit in zip(lambdas, solve_joint(problem, lambdas, team, (last_lam, last.precisions)), strict=True):
        assert_jointly_certified(problem, lam, fit)


@pytest.mark.parametrize("coupling", ["group", "fused", "sequence"])
def test_a_resumed_joint_fit_takes_fewer_sweeps(team, coupling):
    problem = joint_problem([audit.correlation(factor_data(40, 30, seed=seed)) for seed in range(3)], coupling)
    (last,) = solve_joint(problem, np.array([0.0505]), team)
    (cold,) = solve_joint(problem, np.array([0.05]), team)
    (resumed,) = solve_joint(problem, np.array([0.05]), team, (0.0505, last.precisions))
    assert resumed.sweeps < cold.sweeps


@pytest.mark.parametrize("spoil", [lambda t: -t, lambda t: t * np.nan, lambda t: 50 * t])
def test_a_joint_fit_recovers_from_precisions_that_are_no_solution(team, spoil):
    problem = joint_problem([audit.correlation(factor_data(10, 20, seed=seed)) for seed in range(2)], "group")
    (last,) = solve_joint(problem, np.array([0.1]), team)
    spoilt = [(spoil(values), indices, indptr) for values, indices, indptr in last.precisions]
    (fit,) = solve_joint(problem, np.array([0.08]), team, (0.1, spoilt))
    assert_jointly_certified(problem, 0.08, fit)


def test_a_joint_fit_of_indefinite_matrices_can_be_resumed(team):
    data = factor_data(60, 15)
    data[np.random.default_rng(0).random(data.shape) < 0.3] = np.nan
    problem = joint_problem([pairwise_correlation(half) for half in np.split(data, 2)], "fused")
    assert np.linalg.eigvalsh(problem.s).min() < -0.1
    (last,) = solve_joint(problem, np.array([0.3]), team)
    (fit,) = solve_joint(problem, np.array([0.2]), team, (0.3, last.precisions))
    assert_jointly_certified(problem, 0.2, fit)
    (cold,) = solve_joint(problem, np.array([0.2]), team)
    assert fit.sweeps < cold.sweeps


def latent_fits(s, lambdas, team, after=None, rank_penalty=None, rank=None):
    settings = {"rank_penalty": rank_penalty, "rank": rank, "tol": TOL, "max_iter": MAX_ITER, "team": team}
    return list(solve_latent(s, None, np.array(lambdas), after=after, **settings))


def as_an_estimate_holds(fit):
    return LatentSolution(precision=fit.precision, loadings=fit.loadings, rank_penalty=fit.rank_penalty)


def chain_with_factors():
    return audit.correlation(chain_data(300, 30) + factor_data(300, 30, factors=2, noise=0.1, seed=1))


@pytest.mark.parametrize("penalty", [{"rank_penalty": 0.5}, {"rank": 2}, {"rank": 0}])
@pytest.mark.parametrize("last_lam", [2, 0.06])
def test_resumed_latent_fits_are_certified(team, penalty, last_lam):
    s = chain_with_factors()
    (last,) = latent_fits(s, [last_lam], team, **penalty)
    lambdas = [0.05, 0.04, 0]
    fits = latent_fits(s, lambdas, team, (last_lam, as_an_estimate_holds(last)), **penalty)
    for lam, fit in zip(lambdas, fits, strict=True):
        low_rank = fit.loadings @ fit.loadings.T
        audited = audit.latent_residual(s, to_dense(fit.precision), low_rank, lam, fit.rank_penalty)
        assert_certified(fit.residual, audited)
    if "rank" in penalty:
        assert fits[0].loadings.shape[1] == penalty["rank"]


def test_a_resumed_latent_fit_takes_fewer_steps(team):
    s = chain_with_factors()
    (last,) = latent_fits(s, [0.055], team, rank_penalty=0.5)
    (cold,) = latent_fits(s, [0.05], team, rank_penalty=0.5)
    (resumed,) = latent_fits(s, [0.05], team, (0.055, as_an_estimate_holds(last)), rank_penalty=0.5)
    assert resumed.steps < cold.steps


def test_the_first_edge_enters_at_the_largest_remaining_covariance(team):
    s = chain_with_factors()
    top = largest_remaining_covariance(s, None, rank_penalty=0.5, rank=None, tol=TOL, max_iter=MAX_ITER, team=team)
    above, below = latent_fits(s, [1.01 * top, 0.99 * top], team, rank_penalty=0.5)
    assert np.count_nonzero(to_dense(above.precision)) == len(s) < np.count_nonzero(to_dense(below.precision))
