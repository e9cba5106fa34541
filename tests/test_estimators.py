import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import covariance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hdglasso.estimators import GraphicalLasso, GraphicalLassoCV
from tests.audit import correlation, glasso_residual
from tests.problems import chain_data, factor_data

DATA = 2 * chain_data(120, 10) + 1
TIGHT = {"tol": 1e-9, "enet_tol": 1e-11, "max_iter": 2000}


@parametrize_with_checks([GraphicalLasso(), GraphicalLassoCV(cv=3, n_refinements=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [GraphicalLasso, GraphicalLassoCV])
def test_the_parameters_are_scikit_learns(ours):
    assert ours().get_params().keys() == getattr(covariance, ours.__name__)().get_params().keys()


@pytest.mark.parametrize("options", [{}, {"assume_centered": True}, {"covariance": "precomputed"}, {"alpha": 0}])
def test_the_fit_is_scikit_learns(options):
    x, options = (np.cov(DATA, rowvar=False) if "covariance" in options else DATA, {"alpha": 0.3} | TIGHT | options)
    ours, theirs = GraphicalLasso(**options).fit(x), covariance.GraphicalLasso(**options).fit(x)
    for name in ("location_", "covariance_", "precision_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    assert ours.score(DATA) == pytest.approx(theirs.score(DATA))
    assert_allclose(ours.mahalanobis(DATA), theirs.mahalanobis(DATA), rtol=1e-6)
    if options["alpha"]:
        assert_allclose(ours.costs_[-1], theirs.costs_[-1], atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"alphas": [0.5, 0.02, 0.2], "cv": 3}, {"alphas": 6, "n_refinements": 2}])
def test_cross_validation_is_scikit_learns(options):
    ours, theirs = (kind(**options, **TIGHT).fit(DATA) for kind in (GraphicalLassoCV, covariance.GraphicalLassoCV))
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for name, values in theirs.cv_results_.items():
        assert_allclose(ours.cv_results_[name], values, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_input_that_scikit_learn_rejects():
    data = StandardScaler().fit_transform(factor_data(30, 60, 3, 0.2))
    with pytest.raises(FloatingPointError):
        covariance.GraphicalLasso(0.02).fit(data)
    assert glasso_residual(correlation(data), GraphicalLasso(0.02).fit(data).precision_, 0.02, False) <= 1e-5


def test_in_a_pipeline_and_a_grid_search(frame):
    search = GridSearchCV(make_pipeline(StandardScaler(), GraphicalLasso()), {"graphicallasso__alpha": [0.9, 0.05]})
    assert search.fit(frame).best_params_ == {"graphicallasso__alpha": 0.05}
    assert GraphicalLasso(0.4).fit(frame).estimate_.neighbors("a") == ["b"]
