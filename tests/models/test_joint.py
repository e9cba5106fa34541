import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso.estimators import JointGraphicalLasso
from tests.audit import correlation, dense, joint_residual
from tests.problems import chain_data, factor_data

pytestmark = pytest.mark.filterwarnings("ignore:.*chose")
COUPLINGS = pytest.mark.parametrize("coupling", ["group", "fused", "sequence"])
NAMES = np.repeat(["a", "b", "c"], [300, 250, 200])
FRAME = pd.DataFrame(chain_data(750, 8), columns=list("stuvwxyz"))
FRAME.loc[NAMES == "c", "z"] += FRAME["s"]  # an edge that only this group has
TABLES = {name: FRAME[name == NAMES] for name in "abc"}
S = np.array([correlation(table) for table in TABLES.values()])


def precisions(fit):
    return np.array([dense(fit[group].precision) for group in fit])


@COUPLINGS
def test_it_is_cvxpys_minimiser(coupling):
    import cvxpy as cp  # only here, since it has no free-threaded build

    weights, s, lam, coupled = [1, 0.5, 2], S[:, :5, :5] * np.array([1, 2, 0.7])[:, None, None], 0.05, 0.04
    t, off = [cp.Variable((5, 5), PSD=True) for _ in s], 1 - np.eye(5)
    couplings = {
        "group": cp.sum(cp.norm(cp.vstack([cp.vec(cp.multiply(off, each), "C") for each in t]), axis=0)),
        "fused": sum(cp.sum(cp.abs(t[a] - t[b])) for a, b in [(0, 1), (1, 2), (0, 2)]),
        "sequence": sum(cp.sum(cp.abs(cp.multiply(off, t[a] - t[a + 1]))) for a in (0, 1)),
    }
    fits = sum(w * (cp.trace(m @ each) - cp.log_det(each)) for w, m, each in zip(weights, s, t))
    lasso = sum(cp.sum(cp.abs(cp.multiply(off, each))) for each in t)
    cp.Problem(cp.Minimize(fits + lam * lasso + coupled * couplings[coupling])).solve("SCS", eps=1e-9)
    options = {"coupling": coupling, "similarity": coupled / lam, "group_weights": weights, "tol": 1e-9}
    assert_allclose(precisions(hg.joint_glasso_path(cov=s, lambdas=lam, **options)[0]), [x.value for x in t], atol=1e-6)


@COUPLINGS
def test_without_coupling_each_group_has_its_graphical_lasso(coupling):
    options = {"coupling": coupling, "similarity": 0, "group_weights": "equal", "tol": 1e-9}
    for fit in hg.joint_glasso_path(FRAME, NAMES, lambdas=[0.2, 0.02, 0], **options):
        for name, table in TABLES.items():
            alone = hg.glasso_path(table, lambdas=fit.lam, penalize_diagonal=False, tol=1e-9)[0]
            assert_allclose(dense(fit[name].precision), dense(alone.precision), atol=1e-7)
            assert fit[name].score(table) == pytest.approx(alone.score(table))


@COUPLINGS
def test_the_grid_starts_at_the_last_empty_graph(coupling):
    top = hg.joint_glasso_path(FRAME, NAMES, coupling=coupling)[0]
    assert top.n_edges == 0 < hg.joint_glasso_path(FRAME, NAMES, coupling=coupling, lambdas=0.9999 * top.lam)[0].n_edges


def test_ties_are_exact_and_strong_fusion_pools_the_groups():
    options = {"coupling": "fused", "similarity": 20, "group_weights": "equal", "tol": 1e-9}
    found = precisions(hg.joint_glasso_path(FRAME, NAMES, lambdas=0.1, **options)[0])
    assert (found == found[0]).all()
    pooled = hg.glasso_path(cov=S.mean(axis=0), lambdas=0.1, penalize_diagonal=False, tol=1e-9)[0]
    assert_allclose(found[0], dense(pooled.precision), atol=1e-7)


@COUPLINGS
def test_components_that_merge_along_a_path_are_solved_exactly_on_any_threads(coupling):
    rng = np.random.default_rng(0)
    data = np.hstack(
        [factor_data(180, size, 1, 1, rng) for size in (270, 60, 7, 5, 3, 2)] + [rng.normal(size=(180, 30))]
    )
    groups, options = np.arange(180) % 2, {"coupling": coupling, "lambdas": [0.6, 0.45, 0.3]}
    serial, threaded = (hg.joint_glasso_path(data, groups, n_threads=count, **options) for count in (1, 3))
    s = [correlation(data[groups == k]) for k in (0, 1)]
    for one, other in zip(serial, threaded):
        assert_array_equal(precisions(one), precisions(other))
        assert joint_residual(s, precisions(one), one.lam, one.lam / 2, coupling) <= 1e-5


@pytest.mark.parametrize(
    "given",
    [
        {"data": FRAME.assign(kind=NAMES).sample(frac=1, random_state=0), "groups": "kind"},
        {"data": TABLES | {"b": TABLES["b"].iloc[:, ::-1]}},
        {"data": [table.to_numpy() * 1e100 + 1e101 for table in TABLES.values()], "groups": list("abc")},
        {"data": sparse.csr_array(FRAME), "groups": NAMES},
        {
            "cov": {name: table.corr() for name, table in TABLES.items()},
            "n_samples": pd.Series(NAMES[::-1]).value_counts(sort=False),
        },
    ],
)
def test_every_form_of_input_gives_the_same_choice(given):
    found, expected = (hg.select(hg.joint_glasso_path(**each)) for each in (given, {"data": FRAME, "groups": NAMES}))
    assert found.path.problem.input.sizes == [300, 250, 200]
    assert found.best.groups == list("abc") and found.noise_edges < found.best.n_edges
    assert_allclose(precisions(found.best), precisions(expected.best), atol=1e-4)


def test_the_order_of_a_sequence():
    def order(groups):
        return hg.joint_glasso_path(FRAME, groups, coupling="sequence", lambdas=0.5)[0].groups

    stages = ["early", "middle", "late"]
    assert order(np.repeat(stages, 250)) == order(pd.Categorical(stages[::-1] * 250, stages)) == stages
    assert order([10, 9, 1] * 250) == [1, 9, 10]
    assert order(["week 10", "week 9", "week 1"] * 250) == ["week 1", "week 9", "week 10"]
    for no_order in (stages * 250, np.repeat(sorted(stages), 250), pd.Categorical(stages * 250)):
        with pytest.raises(ValueError, match=r"a sequence needs an order.*ordered=True"):
            order(no_order)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": TABLES | {"b": TABLES["b"].drop(columns="t")}}, "group 'b' lacks column 't', which group 'a' has"),
        ({"data": TABLES | {"c": TABLES["c"].assign(more=1.0)}}, "group 'a' lacks column 'more', which group 'c' has"),
        ({"data": [FRAME.to_numpy(), FRAME.to_numpy()[:, 1:]]}, "group 1 has 7 columns, but group 0 has 8"),
        ({"data": TABLES | {"b": TABLES["b"][:1]}}, "group 'b' has 1 row,"),
        ({"data": FRAME[:302], "groups": NAMES[:302]}, "group 'b' has 2 rows"),
        ({"data": TABLES | {"c": TABLES["c"].assign(u=1.0)}}, "in group 'c', data is constant in column 'u'"),
        ({"data": TABLES | {"c": TABLES["c"].assign(u=np.nan)}}, "in group 'c', data has missing"),
        (
            {"data": FRAME.where(FRAME.index.to_series() < 550, axis=0), "groups": NAMES, "missing": "complete"},
            "'c' has 0",
        ),
        ({"data": FRAME}, "pass groups"),
        ({"data": FRAME, "groups": "kind"}, "no such column"),
        ({"data": TABLES, "group_weights": {"a": 1, "b": 1}}, "no entry for group 'c'"),
        ({"cov": [S[0], np.triu(S[1])]}, "in group 1, cov"),
        ({"cov": [np.eye(2), np.ones((2, 2))], "lambdas": 0}, "in group 1, S is singular"),
        ({"cov": [np.eye(2), [[1, 2], [2, 1]]], "lambdas": 0.1}, "indefinite, most of all in group 1"),
    ],
)
def test_errors_name_the_group(given, message):
    with pytest.raises(ValueError, match=message):
        hg.joint_glasso_path(**given)


@pytest.mark.parametrize("criterion", ["ebic", "cv", "stars"])
@pytest.mark.parametrize("options", [{}, {"transform": "kendall"}, {"missing": "pairwise"}, {"standardize": False}])
def test_selection_finds_what_is_shared_and_what_differs(criterion, options):
    data = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.05 * ("missing" in options))
    path = hg.joint_glasso_path(data, NAMES, **options)
    best = hg.select(path, criterion, seed=0, **({"threshold": 0.2} if criterion == "stars" else {})).best
    assert set(zip("stuvwx", "tuvwxy")) <= set(best.shared_edges()[["source", "target"]].itertuples(False, None))
    own = best.edges().set_index(["source", "target"]).loc["s", "z"]
    assert own["weight_c"] > 0.3 and max(abs(own["weight_a"]), abs(own["weight_b"])) < 0.1
    assert len(best.shared_edges()) + len(best.differing_edges()) == best.n_edges
    assert best.to_networkx().edges["s", "z"]["weight_c"] == own["weight_c"]


@pytest.mark.parametrize("criterion", ["ebic", "cv"])
def test_selection_fuses_like_groups_and_parts_unlike_ones(criterion):
    like = chain_data(600, 15)
    unlike = like * np.where((np.arange(600) % 2 * np.arange(15)[:, None]).T % 2, -1, 1)
    for data, expected in ((like, 4), (unlike, 0)):
        path = hg.joint_glasso_path(data, np.arange(600) % 2, coupling="fused")
        chosen = hg.select(path, criterion, similarity=[0, 4], seed=0)
        assert chosen.best.similarity == chosen.details["searched"]["chosen"] == expected
    with pytest.raises(ValueError, match="a criterion that can compare"):
        hg.select(path, "stars", similarity=[0, 4])


def test_the_bootstrap_follows_each_group_and_keeps_a_small_one():
    resampled = hg.bootstrap(hg.joint_glasso_path(FRAME, NAMES, lambdas=0.15), None, n_resamples=20, seed=0)
    shares = {
        name: each.edges().set_index(["source", "target"])["frequency"] for name, each in resampled.groups.items()
    }
    assert shares["c"]["s", "z"] == 1 and shares["a"].get(("s", "z"), 0) < 0.3
    assert resampled.estimate["c"].edges()["stability"].max() == 1
    small = hg.joint_glasso_path(FRAME[:305], NAMES[:305], group_weights=[1, 1], n_lambdas=3)
    assert hg.bootstrap(small, n_resamples=30, seed=0, similarity=[0.2, 1]).n_failed == 0


def test_the_figure_has_each_group_and_the_shared_edges():
    fit = hg.joint_glasso_path(FRAME, NAMES, lambdas=0.15)[0]
    titles = [ax.get_title() for ax in fit.plot(groups="community").axes]
    assert [title.split(":")[0] for title in titles] == ["a", "b", "c", "shared edges", "the others, by their range"]
    assert f"{len(fit.shared_edges())} edges" in titles[3] and f"{len(fit.differing_edges())} edge" in titles[4]
    with pytest.raises(ValueError, match=r"as in fit\['a'\]"):
        fit.covariance()


@pytest.mark.parametrize("coupling", ["group", "fused"])
def test_small_groups_with_one_graph_recover_it_better_together(coupling):
    truth = hg.simulate(240, 40, "random", seed=0)

    def f1(estimate):
        return estimate.adjacency.multiply(truth.adjacency).sum() / (estimate.n_edges + truth.adjacency.sum() / 2)

    together = hg.select(hg.joint_glasso_path(np.split(truth.data, 4), coupling=coupling), "bic").best
    alone = [hg.select(hg.glasso_path(rows), "bic").best for rows in np.split(truth.data, 4)]
    assert np.mean([f1(together[k]) for k in together]) > np.mean([f1(each) for each in alone]) + 0.05


def test_a_fit_that_is_cut_short_warns():
    with pytest.warns(hg.ConvergenceWarning, match="Allow more iterations"):
        hg.joint_glasso_path(FRAME, NAMES, lambdas=0.01, max_iter=1)


def test_a_small_group_beside_a_large_one():
    data, groups = hg.simulate(2000, 30, "band", seed=0).data, np.arange(2000) < 40
    path = hg.joint_glasso_path(data, groups)
    assert path.estimator.weighting == "sqrt"
    assert hg.joint_glasso_path(data, [0, 1] * 1000, lambdas=0.5).estimator.weighting == "equal"
    small = hg.select(path, "ebic").best[True]
    assert 20 <= small.adjacency.diagonal(1).sum() >= 0.7 * small.n_edges


@pytest.mark.parametrize(
    "groups",
    [
        pd.cut(np.arange(750), 2),
        pd.date_range("2020-07-01", periods=750).to_period("Y"),
        pd.to_timedelta(np.arange(750) % 2, "D"),
        pd.to_datetime(np.arange(750) % 2, unit="D"),
        [("f", 1), ("m", 2)] * 375,
    ],
)
def test_bands_periods_and_tuples_name_groups(groups, tmp_path):
    (path := hg.joint_glasso_path(FRAME, groups, lambdas=0.3, group_weights="sqrt")).save(tmp_path / "fit")
    assert hg.load(tmp_path / "fit")[0].groups == path[0].groups == sorted(set(groups))
    y = pd.Series(groups)
    expected = np.mean([path[0][name].score(FRAME.loc[[k]]) for k, name in y[:9].items()])
    assert JointGraphicalLasso(0.3, group_weights="sqrt").fit(FRAME, y).score(FRAME[:9], y[:9]) == pytest.approx(
        expected
    )


def test_a_lambda_far_above_the_top_does_not_harm_the_next():
    upper = np.triu(np.random.default_rng(0).uniform(-1, 1, (20, 20)), 1)
    s = [upper + upper.T + np.eye(20)] * 2
    fit = hg.joint_glasso_path(cov=s, lambdas=[1000, 0.4])[1]
    assert joint_residual(s, precisions(fit), 0.4, 0.2, "group") <= 1e-5


def test_columns_that_are_cut_short_never_pass_for_an_indefinite_matrix():
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(2, 8, 10)) + 5 * rng.normal(size=(2, 8, 1))) * np.exp(1.5 * rng.normal(size=(2, 1, 10)))
    with pytest.warns(hg.ConvergenceWarning, match="Allow more iterations"):
        assert len(hg.joint_glasso_path(data, standardize=False, lambdas=[0.5, 1e-4], max_iter=2)) == 2
