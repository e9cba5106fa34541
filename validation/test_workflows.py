"""The workflows that glasso's and huge's help pages demonstrate, run end to end in Python and in R."""

import numpy as np
import pytest
from hdglasso.r_compat._random import stream
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso import r_compat
from tests.audit import dense

pytestmark = pytest.mark.filterwarnings("ignore:StARS stopped")


def test_glasso_cold_then_warm_then_a_path(r):
    r_compat.set_seed(100)
    s = np.cov(stream.get().normals(1000).reshape(20, 50))
    cold = r_compat.glasso(s, rho=0.01)
    warm = r_compat.glasso(s, rho=0.02, start="warm", w_init=cold.w, wi_init=cold.wi)
    theirs = r(
        "set.seed(100); s <- var(matrix(rnorm(1000), 50));"
        "list(glasso(s, 0.01)$wi, glasso(s, 0.02)$wi, glassopath(s)$wi)"
    )
    for here, there in zip((cold.wi, warm.wi, r_compat.glassopath(s).wi), theirs):
        assert_allclose(here, there, atol=2e-3)


def test_glasso_with_structural_zeros(r):
    s = np.array([[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]])
    ours = r_compat.glasso(s, 0, zero=[[0, 2], [1, 3]])
    assert_allclose(ours.w, r("glasso(s, 0, zero = rbind(c(1, 3), c(2, 4)))$w", s=s), atol=1e-4)


@pytest.mark.parametrize("method", ["mb", "ct", "glasso"])
def test_generate_transform_fit_select_and_score(r, method):
    r_compat.set_seed(1)
    sim = r_compat.huge_generator(n=200, d=20, graph="hub", g=4, vis=True)
    lambdas = np.geomspace(0.6, 0.04, 10)
    fit = r_compat.huge(r_compat.huge_npn(sim.data**5, "truncation"), lambdas, method=method)
    chosen, roc = (
        r_compat.huge_select(fit, "stars", stars_thresh=0.05, rep_num=10),
        r_compat.huge_roc(fit.path, sim.theta),
    )
    theirs = r(
        """
        set.seed(1); sim <- huge.generator(n = 200, d = 20, graph = "hub", g = 4); pdf(NULL)
        fit <- huge(huge.npn(x^5, "truncation"), lambdas, method = method)
        list(chosen = huge.select(fit, "stars", stars.thresh = 0.05, rep.num = 10)$refit,
             auc = huge.roc(fit$path, sim$theta)$AUC)
        """,
        x=sim.data,
        lambdas=lambdas,
        method=method,
    )
    assert_array_equal(dense(chosen.refit), theirs["chosen"])
    assert pytest.approx(theirs["auc"], abs=1e-9) == roc.AUC
    assert [len(result.plot().axes) for result in (fit, chosen, roc)] == [4, 2, 1]


def test_fit_then_test_each_edge(r):
    r_compat.set_seed(1)
    sim = r_compat.huge_generator(n=50, d=12, graph="hub", g=4)
    precision = r_compat.huge(sim.data, method="glasso").icov[-1]
    ours = r_compat.huge_inference(sim.data, precision, sim.theta)
    theirs = r("huge.inference(x, huge(x, method = 'glasso')$icov[[10]], theta)", x=sim.data, theta=dense(sim.theta))
    assert_allclose(ours.p, theirs["p"], atol=2e-3)
    assert ours.error == pytest.approx(theirs["error"])
