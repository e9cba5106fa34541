import numpy as np
import pandas as pd
import pytest

import hdglasso as hg
from hdglasso.estimators import GraphicalLasso, GraphicalLassoCV
from tests.problems import factor_data

DATA = pd.DataFrame(factor_data(301, 60) * np.arange(1, 61)).add_prefix("v")


@pytest.fixture(scope="module")
def earlier():
    return hg.glasso_path(DATA[:-1], lambdas=[0.3, 0.05, 0.01])


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_start_saves_sweeps_and_changes_no_result(earlier, order):
    window = DATA.iloc[1:, order]
    cold, warm = (hg.glasso_path(window, lambdas=0.05, start=start) for start in (None, earlier))
    assert warm[0].converged and warm[0].n_iter < cold[0].n_iter
    np.testing.assert_allclose(warm[0].precision.toarray(), cold[0].precision.toarray(), atol=1e-3)
    assert warm.problem.method.start is None


def test_a_start_in_other_units_or_from_other_data_does_no_harm(earlier):
    other = np.random.default_rng(1).standard_normal((30, 60)) * 1e4
    cold, warm = (hg.glasso_path(other, standardize=False, lambdas=1e7, start=each)[0] for each in (None, earlier[2]))
    np.testing.assert_allclose(warm.weights.toarray(), cold.weights.toarray(), atol=1e-4)


def test_a_start_that_cannot_be_one_is_refused(earlier):
    with pytest.raises(ValueError, match="start has 60 variables, but the data have 59"):
        hg.glasso_path(DATA.iloc[:, 1:], start=earlier)
    with pytest.raises(ValueError, match=r"start lacks.*other"):
        hg.glasso_path(DATA.rename(columns={"v3": "other"}), start=earlier)
    with pytest.raises(ValueError, match="start needs a precision matrix"):
        hg.glasso_path(DATA, start=hg.neighborhood_path(DATA))
    with pytest.raises(TypeError, match="start must be an Estimate"):
        hg.glasso_path(DATA, start=np.eye(60))


@pytest.mark.parametrize(
    "model", [GraphicalLasso(0.05, warm_start=True), GraphicalLassoCV(alphas=[0.05], warm_start=True)]
)
def test_an_estimator_starts_from_its_last_fit(model):
    data = (DATA / DATA.std()).to_numpy()
    sweeps, precision = model.fit(data).n_iter_, model.precision_
    assert model.fit(data).n_iter_ < sweeps / 2
    np.testing.assert_allclose(model.precision_, precision, atol=1e-3)
