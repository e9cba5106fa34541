"""The right value for each defect of R's glasso (G) and huge (H). validation/ shows R's wrong ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat as r
from tests.audit import best_least_eigenvalue, correlation, dense, glasso_residual, lasso_residual
from tests.problems import FRUSTRATED, ar_matrix, r_design


def edges(graph):
    return graph.nnz // 2


def seeded_select(fit, *args, seed=1, **options):
    r.set_seed(seed)
    return r.huge_select(fit, *args, **options)


def graph_of(*pairs):
    graph = np.zeros((5, 5))
    for j, k in pairs:
        graph[j, k] = graph[k, j] = 1
    return graph


def test_g1_symmetry():
    s = correlation(r_design(50, 20, 0.6))
    for matrix in (r.glasso(s, 0.1).wi, r.glasso(s, 0.1).w, r.huge(s, 0.1, method="glasso").icov[0]):
        assert_array_equal(matrix, matrix.T)


def test_g2_g3_h13_starts_from_a_distant_fit():
    s = ar_matrix(5, 0.95)
    first = r.glasso(s, 0.5)
    warm = r.glasso(s, 0.01, start="warm", w_init=first.w, wi_init=first.wi).wi
    for wi in (warm, r.glassopath(s, [0.01, 0.5]).wi[:, :, 0], r.huge(s, [0.01, 0.5], method="glasso").icov[0]):
        assert_allclose(wi[0, :2], [7.53024, -6.07467], atol=1e-3)


def test_g4_existence_is_decided_at_the_boundary():
    for rho in (0.1, 4 / 15 - 1e-4):
        with pytest.raises(hg.NoSolutionError):
            r.glasso(FRUSTRATED, rho)
    assert glasso_residual(FRUSTRATED, r.glasso(FRUSTRATED, 4 / 15 + 1e-4).wi, 4 / 15 + 1e-4) <= 1e-5


def test_g4b_an_indefinite_rank_correlation():
    s = r.huge_npn(r_design(10, 30, 0.6), "skeptic")
    assert best_least_eigenvalue(s, np.full((30, 30), 0.01)) < -1e-5
    with pytest.raises(hg.NoSolutionError):
        r.glasso(s, 0.01)
    assert glasso_residual(s, r.glasso(s, 0.0101).wi, 0.0101) <= 1e-5


def test_g4c_a_singular_matrix_without_a_penalty():
    with pytest.raises(hg.NoSolutionError, match="rank 4 of 10"):
        r.glasso(correlation(r_design(5, 10, 0.5)), 0)


def test_g5_h2_determinants_do_not_overflow():
    assert r.glasso(1e6 * np.eye(60), 1, nobs=10).loglik == pytest.approx(-4444.65, abs=0.01)
    assert r.glasso(1e-6 * np.eye(60), 1e-7, nobs=10).loglik == pytest.approx(3816.06, abs=0.01)
    assert r.huge(1e6 * ar_matrix(60, 0.5), 1e5, method="glasso").loglik[0] == pytest.approx(-874.687, abs=1e-3)


def test_g6_approx():
    fit = r.glasso(np.eye(2), 0.1, nobs=10, approx=True)
    assert not fit.wi.any() and np.isnan(fit.loglik)
    assert_allclose(r.glasso([[1, 0.8], [0.8, 4]], 0.1, approx=True).wi, [[0, 0.7], [0.175, 0]])


def test_g7_zeros_are_constraints():
    assert r.glasso(1e12 * ar_matrix(3, 0.5), 1e9, zero=(0, 1)).wi[0, 1] == 0
    with pytest.raises(ValueError, match="diagonal"):
        r.glasso(np.eye(3), 0.1, zero=(0, 0))


def test_g8_nothing_fails_in_silence():
    with pytest.warns(hg.ConvergenceWarning):
        r.glasso(correlation(r_design(50, 20, 0.6)), 0.01, maxit=1)
    with pytest.raises(ValueError, match="not symmetric"):
        r.glasso([[1, 0.5], [0.1, 1]], 0.1)
    with pytest.raises(ValueError, match="zero variance"):
        r.glasso(np.diag([1, 0]), 0.1, penalize_diagonal=False)


@pytest.mark.parametrize("rho", [0.3, [0.3, 0.3], np.full((2, 2), 0.3)])
def test_g9_no_false_edge_at_the_boundary(rho):
    assert r.glasso([[1, 0.3], [0.3, 1]], rho).wi[0, 1] == 0


def test_h1_lone_variables(x0):
    assert r.huge(np.eye(2), 0.5, method="glasso").loglik[0] == pytest.approx(-2.14426, abs=1e-5)
    chosen = r.huge_select(r.huge(x0, method="glasso"))
    assert (chosen.opt_index, edges(chosen.refit)) == (4, 25)
    assert chosen.loglik[0] == pytest.approx(-22.3012, abs=1e-4)


def test_h2b_a_small_variance_keeps_its_edge():
    assert r.huge([[0.25, 0.6], [0.6, 4]], 0.3, method="glasso").icov[0][0, 1] == pytest.approx(-0.131868, abs=1e-6)


def test_h3_ric_ignores_units_and_column_order(x0):
    choices = [seeded_select(r.huge(x)) for x in (x0, 10 * x0, x0 / 10, x0 + 5, x0[:, ::-1])]
    assert_allclose([choice.opt_lambda for choice in choices], 0.248643, atol=1e-6)
    assert len({edges(choice.refit) for choice in choices}) == 1


def test_h3c_a_rotation_moves_the_rows(x0):
    chosen = seeded_select(r.huge(x0), rep_num=1, seed=426)
    assert chosen.opt_lambda < 0.4 and edges(chosen.refit) >= 19


def test_h4_h5_h6_tiger(x0):
    assert edges(r.huge_tiger(x0, 0.4).path[0]) == 19
    from_data, from_matrix = (r.huge_tiger(x, 0.2).icov[0] for x in (x0, correlation(x0)))
    assert_allclose(from_matrix, from_data, atol=1e-6)
    assert_array_equal(from_data, from_data.T)


def test_h7_tiger_returns_every_lambda():
    data = r_design(100, 30, 0.95)
    fit = r.huge(data, method="tiger")
    assert len(fit.path) == 10
    assert max(lasso_residual(correlation(data), b, lam, True) for b, lam in zip(fit.beta, fit.lambda_)) <= 1e-5


@pytest.mark.parametrize("criterion", ["ric", "stars"])
def test_h7b_selection_with_tiger(x0, criterion):
    chosen = seeded_select(r.huge(x0, method="tiger"), criterion)
    assert_allclose(chosen.opt_icov, r.huge_tiger(x0, chosen.opt_lambda).icov[0], atol=1e-4)
    assert chosen.opt_sparsity == edges(chosen.refit) / 190 > 0


@pytest.mark.parametrize("unit", [0.01, 10])
def test_h8_the_grid_for_a_covariance(unit):
    assert r.huge(unit * ar_matrix(4, 0.5), method="glasso").lambda_[0] == pytest.approx(unit / 2)


def test_h9_a_covariance_is_recognised(x0):
    s, names = correlation(x0), [f"v{j}" for j in range(20)]
    assert r.huge(pd.DataFrame(s, columns=names)).cov_input and r.huge(s + 1e-9 * np.eye(20, k=1)).cov_input
    assert not r.huge(s, input_type="data").cov_input
    skeptic = r.huge_npn(pd.DataFrame(x0, columns=names, index=[f"row{i}" for i in range(100)]), "skeptic")
    assert edges(r.huge(skeptic, 0.3, method="glasso").path[0]) == 22


def test_h10_thresholds_reproduce_their_graphs(x0):
    fit = r.huge_ct(x0)
    assert [edges(graph) for graph in fit.path] == np.ceil(np.linspace(1, 9.5, 20)).tolist()
    assert_array_equal(r.huge_ct(x0, lambda_=fit.lambda_).sparsity, fit.sparsity)
    assert not r.huge_ct(0.5 + 0.5 * np.eye(4), 2, 0.3).sparsity.any()


@pytest.mark.parametrize("count", [1, 2])
def test_h11_a_variable_is_not_its_own_candidate(x0, count):
    data = x0[:, [0, 0, 2, 3, 4]]
    fit = r.huge_mb(data, 0.1, scr=True, scr_num=count)
    assert not dense(fit.beta[0]).diagonal().any() and fit.idx_mat[0, :2].tolist() == [1, 0]


def test_h11b_h11c_wide_and_unbounded_regressions():
    assert r.huge_mb(r_design(4, 30, 0.3), 1e-4).df.max() == 3
    s = np.block([[FRUSTRATED, np.array([[0.5], [-0.5], [-0.5]])], [np.array([0.5, -0.5, -0.5, 1])]])
    with pytest.raises(hg.NoSolutionError, match="unbounded"):
        r.huge_mb(s, 0.1)


def test_h12_stars(x0):
    with pytest.warns(UserWarning, match="too short"):
        chosen = seeded_select(r.huge(x0, method="ct"))
    assert (chosen.opt_index, edges(chosen.refit)) == (19, 10)
    screened = seeded_select(r.huge(x0, scr=True, scr_num=2), "stars", rep_num=4)
    assert edges(sum(screened.merge)) == 21


def test_h14_npn():
    scores = r.huge_npn(np.array([[7, 7, 7, 7, 7], [0, 0, 0, 0, 1], [1, 2, 3, 4, 5], [1, np.nan, 3, 4, 5]]).T)
    assert_allclose(np.nanstd(scores, axis=0, ddof=1), [0, 1, 1, 1])
    assert np.argwhere(np.isnan(scores)).tolist() == [[1, 3]]


def test_h15_roc():
    truth = graph_of((0, 1), (1, 2))
    assert r.huge_roc([graph_of((0, 1), (3, 4))], truth).F1[0] == 0.5
    assert r.huge_roc([truth], truth + np.eye(5)).tp[0] == 1
    assert r.huge_roc([1 - np.eye(5), truth, 0 * truth], truth).AUC == 1


def test_h16_the_nonparanormal_score_test():
    data = r_design(30, 4, 0.5)
    result = r.huge_inference(data, r.glasso(correlation(data), 0.1).wi, np.eye(4), type="Nonparanormal")
    assert result.p[1, 2] == pytest.approx(0.03724, abs=1e-5)


@pytest.mark.parametrize("method", ["mb", "glasso", "ct", "tiger"])
@pytest.mark.parametrize("lambda_", [None, 0.3])
def test_h17_missing_and_constant_columns(x0, method, lambda_):
    for value, rows in ((np.nan, 5), (1, slice(None))):
        x0[rows, 2] = value
        with pytest.raises(ValueError, match="column 2"):
            r.huge(x0, lambda_, method=method)


def test_h18_unknown_choices(x0):
    for function, option in ((r.huge, "method"), (r.huge, "sym"), (r.huge_npn, "npn_func")):
        with pytest.raises(ValueError, match=f"{option} must be one of"):
            function(x0, **{option: "nonsense"})
    with pytest.raises(ValueError, match="graph must be one of"):
        r.huge_generator(graph="nonsense")


@pytest.mark.parametrize("method", ["mb", "glasso", "ct", "tiger"])
def test_h19_extreme_sizes(x0, method):
    assert r.huge_generator(10, 5, "band", g=4).sparsity == 1
    assert not r.huge(x0[:, :1], method=method).sparsity.any()
