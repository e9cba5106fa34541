"""The installed scikit-learn's own tests of the graphical lasso, with its names bound to hdglasso's."""

import pytest
from sklearn import covariance
from sklearn.covariance.tests import test_graphical_lasso as suite

from hdglasso import estimators

globals().update({name: test for name, test in vars(suite).items() if name.startswith("test_")})

pytestmark = pytest.mark.usefixtures("redirect")


@pytest.fixture
def redirect(monkeypatch):
    for name in ("GraphicalLasso", "GraphicalLassoCV", "graphical_lasso"):
        monkeypatch.setattr(suite, name, getattr(estimators, name))


@pytest.fixture(params=[42, 0, 1])
def global_random_seed(request):
    return request.param


def test_none_of_scikit_learns_solvers_is_left_in_its_suite():
    solvers = {name for name in covariance.__all__ if "lasso" in name.lower()} & vars(suite).keys()
    assert solvers and all(getattr(suite, name) is getattr(estimators, name) for name in solvers)
