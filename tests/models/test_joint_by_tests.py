"""The joint model's default: each group's graph by tests that borrow from the others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso.cli import main
from tests.audit import correlation, dense

pytestmark = pytest.mark.filterwarnings("ignore:.*(chose|empty|no edge)")
P = 30
BAND = hg.simulate(2000, P, "band", seed=0)
IS_EDGE = dense(BAND.adjacency) != 0


def chosen(tables):
    return hg.select(hg.joint_glasso_path(tables, n_lambdas=2)).best


def counts(fit, truth=IS_EDGE):
    """Of the true edges and of the false."""
    found = dense(fit.adjacency) != 0
    return np.array([(found & truth).sum(), (found & ~truth).sum()]) // 2


def test_each_group_gets_the_maximum_likelihood_fit_of_the_right_graph():
    tables = np.split(BAND.data, 2)
    fit = chosen(tables)
    assert fit.lam == 0 and fit.converged and len(fit.edges()["z"]) == fit.n_edges
    for table, part in zip(tables, fit.parts.values()):
        true, false = counts(part)
        assert true == P - 1 and false <= 3
        is_free = dense(part.precision) != 0
        assert_allclose(part.covariance()[is_free], correlation(table)[is_free], atol=1e-4)


@pytest.mark.parametrize("sizes", [(35, 1000), (35,) * 6])
def test_a_small_group_borrows_strength(sizes):
    tables = np.split(BAND.data, np.cumsum(sizes))[:-1]
    true, false = counts(chosen(tables)[0])
    assert true >= counts(hg.find_graph(tables[0]))[0] + 5
    assert false <= 0.15 * true


def test_an_unrelated_group_does_not_get_the_others_edges():
    order = np.random.default_rng(0).permutation(P)
    total = np.zeros(2)
    for rows in np.split(BAND.data[1000:1500], 5):
        total += counts(chosen([rows[:, order], BAND.data[:1000]])[0], IS_EDGE[np.ix_(order, order)])
    assert total[1] <= 0.15 * total.sum()


def test_noise_has_next_to_no_edges_even_beside_a_real_graph():
    noise = np.random.default_rng(0).standard_normal((40, 2, 60, P))
    assert sum(chosen(list(tables)).n_edges for tables in noise) <= 20
    assert sum(chosen([tables[0], BAND.data])[0].n_edges for tables in noise[:20]) <= 8


def test_the_order_of_columns_and_groups_plays_no_part():
    tables = np.split(BAND.data[:180], 3)
    fit = chosen(tables)
    turned = chosen([table[:, ::-1] for table in tables[::-1]])
    assert_array_equal(dense(turned[2].adjacency)[::-1, ::-1], dense(fit[0].adjacency))


def test_covariances_are_enough():
    s = [np.cov(table.T) for table in np.split(BAND.data, 2)]
    assert counts(hg.select(hg.joint_glasso_path(cov=s, n_samples=1000)).best[0])[0] == P - 1


def test_several_similarities_fall_back_on_ebic(tmp_path):
    frame = pd.DataFrame(BAND.data[:300, :5], columns=list("abcde")).assign(g=["x", "y"] * 150)
    assert hg.select(hg.joint_glasso_path(frame, "g"), similarity=[0.1, 1]).criterion == "ebic"
    frame.to_csv(tmp_path / "a.csv", index=False)
    command = ["fit", str(tmp_path / "a.csv"), "--method", "joint", "--groups", "g"]
    assert main([*command, "--out", str(tmp_path / "searched"), "--similarity", "0.1", "1"]) == 0
    assert "ebic" in pd.read_csv(tmp_path / "searched" / "path.csv")
    assert main([*command, "--out", str(tmp_path / "tested"), "--bootstrap", "3", "--report"]) == 0


def test_the_choice_is_saved(tmp_path):
    selection = hg.select(hg.joint_glasso_path(np.split(BAND.data[:200], 2), n_lambdas=2))
    selection.save(tmp_path / "a.npz")
    assert hg.load(tmp_path / "a.npz").best.edges().equals(selection.best.edges())
