"""Problems on which the joint and latent solvers need more than their first method."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._base.linalg import ZERO_EIGENVALUE, eigenvalues_exceed
from hdglasso._models.joint import solver as joint
from hdglasso._models.latent.interior import solve_from_interior
from hdglasso._solvers.kronecker import kronecker_on_pairs
from tests import audit, properties
from tests.problems import FRUSTRATED, factor_data, noise

pytestmark = pytest.mark.filterwarnings("error")


def random_walks(count, n, p, seed):
    return list(np.random.default_rng(seed).standard_normal((count, n, p)).cumsum(axis=2))


def joint_precisions(fit):
    return np.array([fit[k].precision.toarray() for k in fit])


def assert_jointly_optimal(tables, fit):
    s = [audit.correlation(table) for table in tables]
    audited = audit.joint_residual(s, joint_precisions(fit), fit.lam, fit.similarity * fit.lam, fit.coupling)
    properties.assert_certified(fit, audited)


@pytest.mark.parametrize("coupling", ["group", "fused", "sequence"])
def test_a_long_step_ends_where_short_ones_do(coupling):
    tables = random_walks(3, 6, 20, seed=1)
    options = {"coupling": coupling, "similarity": 50, "tol": 1e-7}
    long = hg.joint_glasso_path(tables, lambdas=[0.3, 0.001], **options)[-1]
    short = hg.joint_glasso_path(tables, lambdas=np.geomspace(0.3, 0.001, 8), **options)[-1]
    assert_jointly_optimal(tables, long)
    assert_allclose(joint_precisions(long), joint_precisions(short), rtol=1e-3, atol=1e-2)


def test_sweeps_that_break_down_start_again():
    tables = random_walks(2, 6, 20, seed=0)
    start_again = mock.patch.object(joint._Block, "_start_again", autospec=True, side_effect=joint._Block._start_again)
    with start_again as spy, mock.patch.object(joint, "INNER_SHARE", 1e3):  # columns far too rough
        fit = hg.joint_glasso_path(tables, coupling="fused", similarity=50, lambdas=1e-3)[0]
    assert spy.called
    assert_jointly_optimal(tables, fit)


@pytest.mark.parametrize("coupling", ["group", "fused", "sequence"])
def test_a_singular_matrix_at_a_tiny_lambda_takes_few_sweeps(coupling):
    tables = np.split(noise(16, 15), 2)
    assert_jointly_optimal(tables, hg.joint_glasso_path(tables, coupling=coupling, lambdas=1e-6, max_iter=200)[0])


def test_groups_without_similarity_get_their_own_graphical_lassos_at_a_small_lambda():
    tables = random_walks(2, 8, 15, seed=2)
    fit = hg.joint_glasso_path(tables, similarity=0, lambdas=1e-4, tol=1e-8)[0]
    for table, found in zip(tables, joint_precisions(fit)):
        alone = hg.glasso_path(table, lambdas=1e-4, penalize_diagonal=False, tol=1e-8)[0]
        assert_allclose(found, alone.precision.toarray(), rtol=1e-3, atol=0.1)


def test_newton_steps_in_columns_do_not_depend_on_the_threads():
    tables = random_walks(2, 40, 140, seed=3)
    one, two = (hg.joint_glasso_path(tables, coupling="fused", lambdas=0.03, n_threads=n)[0] for n in (1, 2))
    assert_array_equal(joint_precisions(one), joint_precisions(two))


@pytest.mark.parametrize(
    ("check", "seed"),
    [
        (properties.check_awkward_joint, 9),  # coordinate descent crawls within the columns
        (properties.check_awkward_joint, 14),  # a strong sequence, and long steps
        (properties.check_awkward_joint, 32),  # the sweeps crawl
        (properties.check_awkward_joint, 57),  # uneven units
        (properties.check_awkward_latent, 5),  # both quick methods stop
        (properties.check_awkward_latent, 44),  # two variables, whose steps show no curvature
        (properties.check_awkward_latent, 147),  # Newton's steps crawl while the rank changes
        (properties.check_awkward_latent, 222),  # fits of two ranks meet tol at one penalty
    ],
)
def test_awkward_problems_are_certified(check, seed):
    check(seed)


@pytest.mark.parametrize("seed", range(12))
def test_a_factor_between_two_variables_has_its_closed_form(seed):
    """A factor costs 2 mu for each unit of the off-diagonal entry, and an edge 2 lambda: the cheaper one is used."""
    data = noise(200, 2, seed) * [1, 0.3, 0.1][seed % 3] + noise(200, 1, seed + 100)
    r = audit.correlation(data)[0, 1]
    for fit in [*hg.latent_glasso_path(data, rank=1), *hg.latent_glasso_path(data, rank_penalty=0.04)]:
        covariance = np.linalg.inv(fit.precision.toarray() - fit.loadings @ fit.loadings.T)
        assert covariance[0, 1] == pytest.approx(r - min(fit.lam, fit.rank_penalty), abs=2e-5)


def test_the_interior_point_method_agrees_with_the_fixed_point():
    s = audit.correlation(factor_data(100, 10, 1))
    fit = hg.latent_glasso_path(cov=s, lambdas=0.05, rank_penalty=0.15, tol=1e-9)[0]
    t, _ = solve_from_interior(s, 0.05 * (1 - np.eye(10)), np.full(10, 0.15), 100)
    assert fit.rank > 0 and fit.n_edges > 0
    assert_allclose(t, fit.precision.toarray(), atol=1e-6)
    assert_array_equal(t != 0, fit.precision.toarray() != 0)


def test_the_kronecker_matrix_applies_its_map():
    first, second, change = (each + each.T for each in np.split(noise(12, 4), 3))
    rows, columns = np.triu_indices(4)
    values = change[rows, columns] / np.where(rows == columns, 2, 1)
    for other in (first, second):
        expected = (first @ change @ other + other @ change @ first) / 2
        assert_allclose(kronecker_on_pairs(first, other, rows, columns) @ values, expected[rows, columns])


def test_semidefiniteness_does_not_depend_on_units():
    units = np.outer([1e-6, 1, 1e6], [1e-6, 1, 1e6])
    assert eigenvalues_exceed(units, -ZERO_EIGENVALUE)
    assert not eigenvalues_exceed(units, ZERO_EIGENVALUE)
    assert not eigenvalues_exceed(FRUSTRATED * units, -ZERO_EIGENVALUE)
