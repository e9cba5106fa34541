import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso.r_compat import glasso
from tests.audit import correlation, dense, glasso_residual
from tests.problems import ar_matrix, chain_data, factor_data

LECTURE_S = np.array([[10, 1, 5, 4], [1, 10, 2, 6], [5, 2, 10, 3], [4, 6, 3, 10]])
LECTURE_GRAPH = np.array([[0, 1, 0, 1], [1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]])


@pytest.mark.parametrize("p", [5, 30, 100, 300, 700])
@pytest.mark.parametrize("make", [chain_data, factor_data])
@pytest.mark.parametrize("diagonal", [True, False])
def test_every_fit_is_certified(p, make, diagonal):
    data = make(80, p)
    for fit in hg.glasso_path(data, lambda_min_ratio=0.25, penalize_diagonal=diagonal):
        assert glasso_residual(correlation(data), fit.precision, fit.lam, diagonal) <= fit.residual + 1e-12
        assert fit.converged and fit.residual <= 1e-5


@pytest.mark.parametrize("p", [20, 200])
def test_a_tight_tolerance_is_met(p):
    data = factor_data(100, p)
    for fit in hg.glasso_path(data, tol=1e-11):
        assert glasso_residual(correlation(data), fit.precision, fit.lam) <= 1e-11


def test_default_grid_starts_at_the_empty_graph(frame):
    path = hg.glasso_path(frame)
    top = np.abs(np.triu(correlation(frame), 1)).max()
    assert_allclose(path.lambdas, np.geomspace(top, top / 10, 10))
    assert path[0].n_edges == 0 < path[1].n_edges


def test_lambdas_keep_the_callers_order(frame):
    path = hg.glasso_path(frame, lambdas=[0.1, 0.5, 0.1, 0.3])
    assert path.lambdas.tolist() == [0.1, 0.5, 0.1, 0.3]
    for fit in path:
        assert glasso_residual(correlation(frame), fit.precision, fit.lam) <= 1e-5


def test_unstandardised_data_give_the_covariance_with_divisor_n(frame):
    data = frame * np.arange(1, 9) + 1e6
    fit = hg.glasso_path(data, lambdas=2, standardize=False)[0]
    assert glasso_residual(np.cov(data, rowvar=False, bias=True), fit.precision, 2) <= 1e-5


@pytest.mark.parametrize("p", [12, 150])
def test_weights_and_zeros_hold_along_a_path(p):
    data, rng = factor_data(100, p), np.random.default_rng(0)
    weights = rng.uniform(0.2, 1, (p, p))
    weights += weights.T
    weights[2, 3] = weights[3, 2] = 0
    path = hg.glasso_path(data, weights=weights, zeros=[(0, 1), (5, 4)])
    weights[[0, 1, 4, 5], [1, 0, 5, 4]] = np.inf
    for fit in path:
        assert fit.precision[0, 1] == fit.precision[4, 5] == 0 != fit.precision[2, 3]
        assert glasso_residual(correlation(data), fit.precision, fit.lam * weights) <= 1e-5


def test_zeros_and_weights_follow_labels(frame):
    weights = pd.DataFrame(1 + ar_matrix(8, 0.3) * np.outer(range(8), range(8)), frame.columns, frame.columns)
    mask = np.zeros((8, 8), bool)
    mask[0, 1] = True
    by_label = hg.glasso_path(frame, weights=weights.iloc[::-1, ::-1], zeros=[("b", "a")])
    by_position = hg.glasso_path(frame, weights=weights.to_numpy(), zeros=mask)
    assert_array_equal(dense(by_label[-1].precision), dense(by_position[-1].precision))


def test_components_are_solved_as_if_alone():
    blocks = [correlation(factor_data(60, size, seed=size)) for size in (3, 40, 150)]
    s, order = np.zeros((193, 193)), np.random.default_rng(0).permutation(193)
    places = np.split(order, [3, 43])
    for block, members in zip(blocks, places):
        s[np.ix_(members, members)] = block
    whole = dense(hg.glasso_path(cov=s, lambdas=[0.5, 0.2], tol=1e-9)[1].precision)
    assert not whole[s == 0].any()
    for block, members in zip(blocks, places):
        alone = dense(hg.glasso_path(cov=block, lambdas=0.2, tol=1e-9)[0].precision)
        assert_allclose(whole[np.ix_(members, members)], alone, atol=1e-7)


def test_the_lectures_known_graph():
    fit = hg.graph_mle(LECTURE_S, LECTURE_GRAPH)
    assert_allclose(fit.covariance()[[0, 1], [2, 3]], [1.3142061402, 0.8704715679], atol=1e-8)
    assert_array_equal(dense(fit.adjacency), LECTURE_GRAPH)


def test_complete_and_empty_graphs_have_closed_forms():
    assert_allclose(dense(hg.graph_mle(LECTURE_S, np.ones((4, 4))).precision), np.linalg.inv(LECTURE_S), atol=1e-9)
    assert_allclose(dense(hg.graph_mle(LECTURE_S, np.zeros((4, 4))).precision), np.eye(4) / 10)


def test_a_clique_larger_than_the_sample_has_no_mle():
    graph = np.eye(12, k=1)
    graph[:7, :7] = 1
    with pytest.raises(hg.NoSolutionError, match="singular"):
        hg.graph_mle(correlation(factor_data(6, 12)), graph)


def test_a_missed_tolerance_warns_with_the_true_residual():
    s = correlation(factor_data(50, 30, noise=0.3))
    with pytest.warns(hg.ConvergenceWarning, match=r"residual is \d.*against tol = 1.00e-05"):
        (fit,) = hg.glasso_path(cov=s, lambdas=0.01, max_iter=1)
    assert not fit.converged
    assert fit.residual == pytest.approx(glasso_residual(s, fit.precision, 0.01))


def test_results_keep_labels(frame):
    path = hg.glasso_path(frame, lambdas=[0.9, 0.4])
    fit, precision = path[1], dense(path[1].precision)
    assert path.labels == fit.labels == list("abcdefgh")
    assert sorted(fit.neighbors("c")) == ["b", "d"] and fit.neighbors(2) == fit.neighbors("c")
    assert path.summary()["edges"].tolist() == [0, len(fit.edges())]
    assert list(path[0].edges()) == ["source", "target", "weight"]
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())) + 2 * np.eye(8)
    assert_allclose(fit.partial_correlations(), partial)
    for source, target, weight in fit.edges().itertuples(index=False):
        assert weight == fit.partial_correlations().loc[source, target] == fit.to_networkx()[source][target]["weight"]
    assert_allclose(fit.covariance().to_numpy() @ precision, np.eye(8), atol=1e-12)
    assert_allclose(dense(fit.coef), np.eye(8) - precision / precision.diagonal())
    with pytest.raises(KeyError, match="zebra"):
        fit.neighbors("zebra")


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path])
def test_editing_a_returned_matrix_changes_no_other(frame, function):
    edited, untouched = function(frame), function(frame)
    for name in ("precision", "coef", "adjacency"):
        if (matrix := getattr(edited[8], name)) is not None:
            assert_array_equal(dense(matrix), dense(getattr(untouched[8], name)))
            matrix.data[::2] = 0
            matrix.eliminate_zeros()
    assert edited[8].edges().equals(untouched[8].edges())
    if function is hg.glasso_path:
        assert_array_equal(hg.select(edited, "ebic").scores, hg.select(untouched, "ebic").scores)


def test_every_way_to_give_zeros(frame):
    mask = np.eye(8, k=6, dtype=bool)
    numbered = frame.set_axis(range(1, 9), axis=1)
    nested = frame.set_axis(pd.MultiIndex.from_product([list("xy"), list("abcd")]), axis=1)
    for data, zeros in [
        (frame, mask),
        (frame, mask.astype(int)),
        (frame, np.nonzero(mask)),
        (frame, np.argwhere(mask)),
        (frame, {("a", "g"), ("h", "b")}),
        (numbered, [(1, 7), (2, 8)]),
        (nested, [(("x", "a"), ("y", "c")), (("x", "b"), ("y", "d"))]),
    ]:
        assert_array_equal(dense(hg.glasso_path(data, lambdas=0, zeros=zeros)[0].precision) == 0, mask | mask.T)
    assert glasso(numbered.corr(), 0, zero=(1, 7)).wi[1, 7] == 0
    with pytest.raises(ValueError, match="no label"):
        hg.glasso_path(numbered, zeros=[(0, 3)])
