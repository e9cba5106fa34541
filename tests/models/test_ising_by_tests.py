"""The Ising model's default: stepwise tests in logistic regressions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from scipy.special import expit

import hdglasso as hg
from tests.audit import dense

pytestmark = pytest.mark.filterwarnings("ignore:.*(chose|empty|no edge)")
TRUTH = hg.simulate(1500, 10, "band", model="ising", strength=0.5, seed=0)
X = (TRUTH.data > 0).astype(float)


def selected(data):
    return hg.select(hg.ising_path(data, n_lambdas=2))


def test_it_is_the_maximum_likelihood_fit_of_the_right_graph():
    selection = selected(X)
    fit = selection.best
    assert selection.criterion == "fdr" and selection.details["separated"] == []
    assert fit.lam == 0 and fit.converged
    assert fit.adjacency.diagonal(1).sum() == 9 >= fit.n_edges - 2
    assert (np.sign(fit.edges()["z"]) == np.sign(fit.edges()["weight"])).all()
    errors = X - expit(X @ dense(fit.coef) + fit.intercepts)
    assert_allclose(errors.mean(axis=0), 0, atol=1e-9)
    assert_allclose((X.T @ errors)[dense(fit.adjacency) != 0], 0, atol=1e-6)


@pytest.mark.parametrize("share", [0.5, 0.06])
def test_noise_has_next_to_no_edges(share):
    noise = np.random.default_rng(0).random((10, 200, 15)) < share
    assert sum(selected(data).best.n_edges for data in noise) <= 3


def test_a_diary_counts_for_fewer_rows():
    moods = signal.lfilter([1], [1, -0.95], np.random.default_rng(0).standard_normal((1000, 12)), axis=0)
    selection = selected(moods > 0)
    assert selection.best.n_edges <= 1 and selection.details["effective_n"] < 200


def test_a_list_of_response_patterns_is_no_series():
    selection = selected(X[np.lexsort(X.T)])
    assert selection.details["effective_n"] == len(X) and not selection.path.input.series.is_series
    assert_allclose(dense(selection.best.weights), dense(selected(X).best.weights), atol=1e-6)


def test_separation_leaves_the_weights_finite():
    only_with_first = X[:, 0] * (np.random.default_rng(0).random(len(X)) < 0.3)
    selection = selected(np.column_stack([X, only_with_first]))
    assert {0, 10} <= set(selection.details["separated"])
    assert selection.best.converged and 3 < selection.best.weights[0, 10] < 10


def test_the_order_and_the_coding_of_columns_play_no_part_even_with_a_copy():
    data = np.column_stack([X[:300], X[:300, 4]])
    weights = dense(selected(data).best.weights)
    assert weights[4, 10] > 0
    assert_allclose(dense(selected(1 - data[:, ::-1]).best.weights)[::-1, ::-1], weights, atol=1e-6)


def test_a_resample_may_have_a_constant_column():
    data = np.column_stack([X[:200, :4], np.arange(200) == 0])
    assert len(hg.bootstrap(selected(data), n_resamples=10, seed=0).edges()) >= 3


def test_the_choice_is_saved(tmp_path):
    selection = selected(X)
    selection.save(tmp_path / "a.npz")
    assert hg.load(tmp_path / "a.npz").best.edges().equals(selection.best.edges())
