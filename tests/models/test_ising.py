import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from tests.audit import dense, logistic_residual
from tests.properties import instructions

TRUTH = hg.simulate(1500, 10, "band", model="ising", strength=0.5, seed=0)
X = TRUTH.data


def test_the_path_is_certified_and_starts_empty():
    path = hg.ising_path(X, lambda_min_ratio=0.001, rule="or")
    assert path[0].n_edges == 0 < hg.ising_path(X, lambdas=0.999 * path[0].lam, rule="or")[0].n_edges
    for fit in path:
        assert logistic_residual(X, fit.coef, fit.intercepts, fit.lam) <= fit.residual + 1e-12 <= 1e-5


@pytest.mark.parametrize("rank", range(3))
def test_log_likelihoods_are_exact_with_repeated_rows_and_large_log_odds(rank):
    x = np.column_stack([X, X[:, 0], X[:, 1] * X[:, 2]])[:1499]
    with instructions(rank):
        path = hg.ising_path(x, n_lambdas=12, lambda_min_ratio=1e-7)
    for fit in path:
        margins = (2 * x - 1) * (x @ dense(fit.coef) + fit.intercepts)
        assert_allclose(fit.log_likelihoods, -np.logaddexp(0, -margins).sum(axis=0), rtol=1e-12)


def test_a_fine_path_of_few_variables_is_the_same_on_any_threads():
    x = np.vstack([X, X[:900]])
    alone, shared = (hg.ising_path(x, n_lambdas=60, n_threads=count) for count in (1, 3))
    for first, second in zip(alone, shared, strict=True):
        assert_array_equal(dense(first.coef), dense(second.coef))
        assert logistic_residual(x, first.coef, first.intercepts, first.lam) <= first.residual + 1e-12 <= 1e-5


@pytest.mark.parametrize(
    "coded",
    [
        2 * X - 1,
        X > 0,
        np.where(X, "yes", "no"),
        pd.DataFrame(np.where(X, "up", "down")),
        pd.DataFrame(np.where(X, "high", "low")).astype(pd.CategoricalDtype(["low", "high"])),
    ],
)
def test_any_two_levels_will_do(coded):
    assert_array_equal(dense(hg.ising_path(coded)[-1].coef), dense(hg.ising_path(X)[-1].coef))


def test_the_sampler_draws_from_the_model():
    truth = hg.simulate(40_000, 4, "random", probability=0.7, model="ising", strength=-0.4, sweeps=30, seed=1)
    states = np.array(list(itertools.product([-1, 1], repeat=4)))
    weights = np.exp(np.einsum("sj,jk,sk->s", states, dense(truth.couplings), states) / 2)
    assert_allclose(np.bincount(truth.data @ [8, 4, 2, 1]) / 40_000, weights / weights.sum(), atol=0.01)


def test_spin_parameters_recover_fields_and_couplings():
    states = np.array(list(itertools.product([-1, 1], repeat=3)))
    fields, couplings = np.array([0.3, -0.2, 0]), np.array([[0, 0.5, 0], [0.5, 0, -0.3], [0, -0.3, 0]])
    weights = np.exp(states @ fields + np.einsum("sj,jk,sk->s", states, couplings, states) / 2)
    data = states.repeat(np.rint(2000 * weights).astype(int), axis=0)
    found = hg.ising_path(data, lambdas=1e-6, rule="or")[0].spin_parameters()
    assert_allclose(found[0], fields, atol=1e-3)
    assert_allclose(dense(found[1]), couplings, atol=1e-3)


def test_ebic_chooses_node_by_node():
    path = hg.ising_path(X, n_lambdas=20, lambda_min_ratio=0.01)
    chosen = hg.select(path, "ebic")
    etas = [X @ fit.coef + fit.intercepts for fit in path]
    price = np.log(1500) + 2 * 0.25 * np.log(9)
    scores = [
        2 * (np.logaddexp(0, eta) - X * eta).sum(axis=0) + price * (dense(fit.coef) != 0).sum(axis=0)
        for eta, fit in zip(etas, path)
    ]
    assert_allclose(chosen.scores, scores)
    assert_array_equal(chosen.index, np.argmin(scores, axis=0))
    assert logistic_residual(X, chosen.best.coef, chosen.best.intercepts, chosen.best.node_lambdas) <= 1e-5
    assert_array_equal(dense(chosen.best.adjacency), dense(TRUTH.adjacency))


@pytest.mark.parametrize("criterion", ["cv", "stars"])
def test_resampling_finds_the_band_despite_a_rare_variable(criterion):
    data = np.column_stack([X[:500], np.arange(500) == 0])
    path = hg.ising_path(data, n_lambdas=15, lambda_min_ratio=0.01)
    chosen = hg.select(path, criterion, seed=0)
    assert dense(chosen.best.adjacency).diagonal(1)[:9].all() and 0 < chosen.index < 14


def test_perfect_separation_has_a_finite_answer():
    data = np.column_stack([X[:100], X[:100, 0], 1 - X[:100, 1], X[:100, 2] & X[:100, 3]])
    for fit in hg.ising_path(data, lambdas=[0.1, 1e-3, 1e-6]):
        assert logistic_residual(data, fit.coef, fit.intercepts, fit.lam) <= 1e-5


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (1, {}, "constant in column 'odd'"),
        (np.arange(1500) % 3, {}, "two values in column 'odd'"),
        ([None] + ["a"] * 1499, {}, "NaN.*'odd'"),
        (X[:, 0], {"lambdas": 0}, "separation"),
    ],
)
def test_causes_are_named(column, options, message):
    with pytest.raises(ValueError, match=message):
        hg.ising_path(pd.DataFrame(X).assign(odd=column), **options)
