"""Several groups and hidden factors, beside GGLasso and nilearn at tight tolerances."""

import numpy as np
import pytest
from nilearn import connectome
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.estimators import GroupSparseCovariance
from tests.audit import correlation, dense
from validation.benchmarks.joint import gglasso_joint, gglasso_latent
from validation.benchmarks.workloads import related_groups, with_factors

TIGHT = {"tol": 1e-12, "rtol": 1e-11, "max_iter": 20_000}


@pytest.mark.parametrize("coupling", ["group", "sequence"])
def test_the_joint_fit_is_gglassos(coupling):
    tables = related_groups(4, 60, 40)
    fit = hg.joint_glasso_path(tables, coupling=coupling, lambdas=0.1, tol=1e-9)[0]
    expected = gglasso_joint(np.array([correlation(table) for table in tables]), 0.1, 0.05, coupling, **TIGHT)
    assert_allclose([dense(fit[k].precision) for k in fit], expected, atol=1e-6)


def test_the_latent_fit_is_gglassos():
    data = with_factors(300, 50)
    fit = hg.latent_glasso_path(data, rank_penalty=0.7, lambdas=0.08, tol=1e-9)[0]
    precision, low_rank = gglasso_latent(correlation(data), 0.08, 0.7, **TIGHT)
    assert fit.rank == np.linalg.matrix_rank(low_rank, 1e-6) > 0
    assert_allclose(dense(fit.precision), precision, atol=1e-6)
    assert_allclose(fit.loadings @ fit.loadings.T, low_rank, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_group_sparse_covariance_is_nilearns():
    subjects = [3 * table[: 40 + 10 * k] + k for k, table in enumerate(related_groups(3, 60, 12))]
    theirs = connectome.GroupSparseCovariance(0.8, tol=1e-10, max_iter=300).fit(subjects)
    ours = GroupSparseCovariance(0.8, tol=1e-7).fit(subjects)
    assert list(ours.get_params()) == list(theirs.get_params())
    assert_allclose(ours.covariances_, theirs.covariances_)
    assert_allclose(ours.precisions_, theirs.precisions_, atol=1e-6)
