"""pyhuge shares the compiled core of huge 2.0.1."""

import numpy as np
import pyhuge
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat
from tests.audit import correlation, dense, lasso_residual
from tests.problems import r_design
from validation.benchmarks import workloads
from validation.test_huge import DESIGNS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:the path ends")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", ["mb", "glasso", "ct", "tiger"])
def test_paths(design, method):
    ours, theirs = (package.huge(DESIGNS[design], method=method, verbose=False) for package in (r_compat, pyhuge))
    count = len(theirs.path)
    assert len(ours.path) >= count
    assert_allclose(ours.lambda_[:count], theirs.lambda_path, rtol=1e-13)
    assert sum((dense(a) != dense(b)).sum() for a, b in zip(ours.path, theirs.path)) <= (0 if method == "ct" else 6)
    if method in ("glasso", "tiger"):
        assert_allclose(list(ours.icov[:count]), theirs.icov, atol=2e-3)
    if method == "glasso":
        assert_allclose(ours.loglik, theirs.loglik, atol=1e-3)
        assert r_compat.huge_select(ours).opt_lambda == pytest.approx(pyhuge.huge_select(theirs).opt_lambda)


@pytest.mark.parametrize("function", ["shrinkage", "truncation", "skeptic"])
def test_npn_with_ties(function):
    x = np.round(DESIGNS["A"], 1)
    assert_allclose(r_compat.huge_npn(x, function), pyhuge.huge_npn(x, function), atol=1e-13)


def test_roc(x0):
    path, truth = r_compat.huge(x0).path[::-1], np.eye(20, k=1) + np.eye(20, k=-1)
    ours, theirs = r_compat.huge_roc(path, truth), pyhuge.huge_roc(path, truth)
    assert_allclose([ours.F1, ours.tp, ours.fp], [theirs.f1, theirs.tp, theirs.fp])
    assert pytest.approx(theirs.auc) == ours.AUC


@pytest.mark.parametrize("test", [("Gaussian", "score"), ("Nonparanormal", "score"), ("Nonparanormal", "wald")])
def test_inference(x0, test):
    arguments = x0, r_compat.glasso(correlation(x0), 0.1).wi, np.eye(20, k=1) + np.eye(20, k=-1), 0.05, *test
    ours, theirs = r_compat.huge_inference(*arguments), pyhuge.huge_inference(*arguments)
    assert_allclose(ours.p, theirs.p, atol=1e-12)
    assert ours.error == theirs.error


def test_h7_h8_are_still_in_huge_2():
    data = r_design(100, 30, 0.95)
    assert (len(pyhuge.huge_tiger(data).path), len(r_compat.huge_tiger(data).path)) == (1, 10)
    s = 0.01 * correlation(data)
    assert_array_equal(pyhuge.huge_glasso(s).sparsity, 0)
    assert r_compat.huge_glasso(s).sparsity[1] > 0


@pytest.mark.parametrize("make", [workloads.stock452, workloads.genes1500])
def test_tiger_where_pyhuge_gives_up(make):
    workload = make()
    path = hg.tiger_path(workload.data, lambdas=workload.lambdas)
    assert max(lasso_residual(workload.correlation, fit.coef, fit.lam, True) for fit in path) <= 1e-5
