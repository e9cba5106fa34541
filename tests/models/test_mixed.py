"""Mixed graphs: how columns are read, what the graph does not depend on, and whether it is right."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax

import hdglasso as hg
from tests import audit
from tests.audit import dense
from tests.mixed import clinical_tree, markov_field, recovery
from tests.problems import chain_data

pytestmark = pytest.mark.filterwarnings("ignore:.*chose the empty graph")

TABLE, KINDS, ADJACENCY = markov_field(600, 9, seed=1)
PATH = hg.mixed_path(TABLE, kinds=KINDS)
BEST = hg.select(PATH).best


def chosen(truth, **design):
    return hg.select(hg.mixed_path(truth.table, kinds=truth.kinds, n_lambdas=1, **design)).best


def mean_recovery(truths, **design):
    return np.mean([recovery(chosen(truth, **design), truth.adjacency) for truth in truths], axis=0)


def test_how_columns_are_read():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "score": rng.normal(size=90),
            "smokes": rng.choice(["Yes", "No"], 90),
            "sex": rng.choice(["f", "m"], 90, p=[0.3, 0.7]),
            "flag": rng.random(90) < 0.5,
            "coded": rng.choice([1, 2], 90),
            "stage": pd.Categorical(rng.choice(["low", "mid", "high"], 90), ["low", "mid", "high"], ordered=True),
            "ward": pd.Categorical(np.repeat([7, 3, 5], [20, 40, 30]), [9, 7, 5, 3]),
            "site": np.tile([1, 2, 2], 30) + (np.arange(90) == 0) * 5,
            "visits": rng.poisson(2, 90),
        }
    )
    read = hg.mixed_path(table, kinds={"site": "categorical", "visits": "count"}).variables()
    assert list(read.itertuples(index=False, name=None)) == [
        ("continuous", None),
        ("binary", ("No", "Yes")),
        ("categorical", ("m", "f")),
        ("binary", (0, 1)),
        ("binary", (1, 2)),
        ("continuous", ("low", "mid", "high")),
        ("categorical", (3, 5, 7)),
        ("categorical", (2, 1, 6)),
        ("count", None),
    ]


@pytest.mark.parametrize(
    ("column", "kind", "message"),
    [
        ([1, 2, 3, 4, 5, "n/a"] * 100, None, "column 'odd' holds 'n/a' among its numbers"),
        (["1", "2", "3"] * 200, None, "column 'odd' holds numbers as text"),
        (["AA", "Aa", "aa"] * 200, None, "if they differ, pass kinds={'odd': 'categorical'}"),
        ([f"felt unwell {k} times" for k in range(600)], None, "column 'odd' has 600 different values.*free text"),
        (np.arange(600) % 60, "categorical", "column 'odd' has 60 different values"),
        (["same"] * 600, None, "column 'odd' has a single level, 'same'"),
        (np.ones(600), "count", "column 'odd' has a single level"),
        (np.arange(600) % 7 - 1, "count", "column 'odd' is a count, but has -1, which is negative"),
        (np.arange(600) % 7 / 2, "count", "column 'odd' is a count, but has 0.5, which is no whole number"),
        (["a", "b", "A "] * 200, None, "column 'odd' has 'a' beside 'A '"),
        (["a", "b"] * 300, "gaussian", "kinds calls column 'odd' 'gaussian', but it holds text"),
        (["a", "b"] * 300, "nominal", "the kind of column 'odd' must be"),
        (["a", "b", " "] * 200, None, "missing values .* in column 'odd'"),
        (pd.date_range("2020", periods=600), None, "column 'odd' is not"),
    ],
)
def test_a_bad_column_is_named(column, kind, message):
    with pytest.raises(ValueError, match=message):
        hg.mixed_path(TABLE.assign(odd=column), kinds={"odd": kind})


def test_other_mistakes():
    with pytest.raises(ValueError, match="kinds names 'v99'"):
        hg.mixed_path(TABLE, kinds={"v99": "count"})
    with pytest.raises(ValueError, match="kinds has 2 entries for 9 variables"):
        hg.mixed_path(TABLE, kinds=["count", "count"])
    with pytest.raises(ValueError, match="lambdas must be positive"):
        hg.mixed_path(TABLE, lambdas=0)
    with pytest.raises(ValueError, match=r"columns 'v4', 'v7' is not.*fit mixed_path"):
        hg.find_graph(TABLE)


@pytest.mark.parametrize("criterion", ["fdr", "ebic", "cv"])
def test_the_names_and_the_order_of_levels_play_no_part(criterion):
    table = TABLE.assign(v1=TABLE["v1"].map({True: "left", False: "right"}))
    other = table.assign(
        v1=pd.Categorical(table["v1"].map({"left": "z", "right": "y"}), ["y", "z", "unused"]),
        v4=table["v4"].map({"a": 30, "b": 10, "c": 20}),
        v7=pd.Categorical(table["v7"], list("dcab"), ordered=True),
    )
    kinds = KINDS | {"v4": "categorical", "v7": "categorical"}
    first, second = (hg.select(hg.mixed_path(each, kinds=kinds), criterion, seed=0).best for each in (table, other))
    pd.testing.assert_frame_equal(first.edges(), second.edges(), check_exact=True)


def test_nor_do_units_the_order_of_columns_or_threads():
    moved = TABLE.assign(v0=TABLE["v0"] * 1e150 + 3e151, v3=TABLE["v3"] * 1e-150).iloc[:, ::-1]
    found = hg.select(hg.mixed_path(moved, kinds=KINDS)).best
    assert_allclose(dense(found.weights)[::-1, ::-1], dense(BEST.weights), atol=1e-5)
    table, kinds, _ = markov_field(2500, 9)
    one, two = (hg.mixed_path(table, kinds=kinds, n_threads=threads) for threads in (1, 2))
    assert_array_equal(dense(one[-1].coef), dense(two[-1].coef))
    assert_array_equal(hg.select(one).best.edges(), hg.select(two).best.edges())


DESIGNS = {
    "plain": {},
    "covariates": {"covariates": np.sin(np.arange(300))[:, None] + chain_data(300, 8)[:, :1]},
    "subjects": {"subjects": np.arange(300) % 30},
    "weights": {"sample_weight": 1.0 + np.arange(300) % 4},
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_table_of_one_kind_gets_that_model(design, is_binary):
    data = (chain_data(300, 8) > 0.3).astype(int) if is_binary else chain_data(300, 8)
    ours = hg.mixed_path(data, tol=1e-9, **DESIGNS[design])
    theirs = (hg.ising_path if is_binary else hg.neighborhood_path)(data, tol=1e-9, **DESIGNS[design])
    assert_allclose(ours.lambdas, theirs.lambdas, rtol=1e-6)
    for mixed, own in zip(ours, theirs):
        assert_allclose(dense(mixed.weights), dense(own.weights), atol=1e-5)
    assert_allclose(ours[-1].predictability(), theirs[-1].predictability(), atol=1e-6)
    mixed, own = hg.select(ours).best, hg.select(theirs).best
    assert_array_equal(dense(mixed.adjacency), dense(own.adjacency))
    if is_binary:
        assert_allclose(dense(mixed.weights), dense(own.weights), atol=1e-4)
        assert_array_equal(hg.select(ours, "ebic").index, hg.select(theirs, "ebic").index)


def test_the_default_fit_is_each_variables_maximum_likelihood():
    assert BEST.lam == 0 and BEST.converged
    owners = np.array([label for label, _ in BEST.terms])
    raw, kinds, _ = audit._mixed_terms(TABLE, BEST)
    is_used = np.isin(owners, BEST.neighbors("v7"))
    x = np.column_stack([np.ones(600), raw[:, is_used]])
    y = raw[:, owners == "v7"]
    best = minimize(lambda b: -np.sum(y * log_softmax(x @ b.reshape(-1, 4), axis=1)), np.zeros(4 * x.shape[1]))
    assert BEST.log_likelihoods[7] == pytest.approx(-best.fun, abs=1e-4)
    assert set(kinds) == {"continuous", "binary", "count", "categorical"}


def test_the_graph_is_right_under_the_model_and_on_noise():
    f1, false_share, _ = mean_recovery(markov_field(1000, 12, seed) for seed in range(12))
    assert f1 >= 0.9 and false_share <= 0.15
    assert mean_recovery(markov_field(1000, 12, seed, degree=0) for seed in range(12))[2] <= 0.5


def test_and_with_overdispersion_skew_and_rare_levels():
    f1, false_share, _ = mean_recovery(clinical_tree(1000, 12, seed) for seed in range(20))
    assert f1 >= 0.9 and false_share <= 0.15
    assert mean_recovery(clinical_tree(300, 12, seed, strength=0) for seed in range(20))[2] <= 0.5


@pytest.mark.parametrize("name", ["covariates", "subjects"])
def test_a_design_removes_what_it_explains(name):
    groups = np.arange(1200) % (12 if name == "covariates" else 200)
    shifts = np.random.default_rng(0).normal(0, 0.7, groups.max() + 1)[groups, None]
    truths = [clinical_tree(1200, 9, seed, strength=0, shifts=shifts) for seed in range(6)]
    assert mean_recovery(truths[:2])[2] > 5
    assert mean_recovery(truths, **{name: groups.astype(str)})[2] <= 1


def test_edges_without_a_sign_are_marked():
    edges = BEST.edges()
    has_classes = edges["source"].isin(["v4", "v7"]) | edges["target"].isin(["v4", "v7"])
    assert_array_equal(edges["signed"], ~has_classes)
    assert (edges["weight"][has_classes] > 0).all() and (edges["weight"] < 0).any()
    assert_array_equal(np.sign(edges["z"]), np.sign(edges["weight"]))
    signed = edges[edges["signed"]]
    expected = pd.concat([signed.set_index(end)["weight"] for end in ("source", "target")]).groupby(level=0).sum()
    influence = BEST.nodes()["expected_influence"]
    assert_allclose(influence[expected.index], expected)
    assert influence[["v4", "v7"]].isna().all()
    assert {signed for *_, signed in BEST.to_networkx().edges(data="signed")} == {True, False}


def test_a_weight_is_the_typical_contrast_between_levels():
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=200_000)
    table = pd.DataFrame({"level": np.array(list("abc"))[levels], "x": 0.1 * levels + rng.normal(size=len(levels))})
    best = hg.select(hg.mixed_path(table, n_lambdas=1)).best
    assert best.edges()["weight"][0] == pytest.approx(0.1 * np.sqrt((1 + 1 + 4) / 3), rel=0.06)
    of_x = best.coefficients().query("response == 'x'").set_index("predictor_level")["coefficient"]
    assert_allclose(of_x[list("abc")], [-0.1, 0, 0.1], atol=0.01)


@pytest.mark.parametrize("criterion", ["fdr", "ebic"])
def test_rare_levels_do_not_stop_the_resamples(criterion):
    table = TABLE.assign(once=np.arange(600) == 5, few=np.arange(600) == 7)
    table.loc[:1, "v4"] = "rare", "rarer"
    path = hg.mixed_path(table, kinds=KINDS | {"few": "count"})
    resampled = hg.bootstrap(path, criterion, n_resamples=12, seed=0)
    assert resampled.n_failed == 0 and np.isfinite(resampled.draws("predictability")).all(axis=None)
    assert set(resampled.edges()["signed"]) == {True, False}
    assert resampled.edges()["upper"].abs().max() < 30


@pytest.mark.parametrize("criterion", ["ebic", "cv"])
def test_the_other_criteria_find_the_strong_edges(criterion):
    table, kinds, adjacency = markov_field(1500, 9, seed=2, degree=1.5)
    table.loc[0, "v4"] = "alone"
    found = dense(hg.select(hg.mixed_path(table, kinds=kinds), criterion, seed=0).best.adjacency) > 0
    assert found[adjacency].mean() > 0.8


def test_stars_keeps_only_true_edges():
    best = hg.select(PATH, "stars", seed=0).best
    assert best.n_edges > 0 and recovery(best, ADJACENCY)[1] == 0


def test_a_level_that_never_meets_another_gets_the_prior():
    table = TABLE.assign(nested=(TABLE["v4"] == "a") & TABLE["v1"])
    selection = hg.select(hg.mixed_path(table, kinds=KINDS))
    assert "nested" in selection.details["separated"] and "v0" not in selection.details["separated"]
    assert selection.best.converged and np.abs(selection.best.coef).max() < 15


def test_groups_are_compared_by_their_edges_and_not_by_their_levels():
    halves = [markov_field(500, 6, shift=shift).table for shift in (0, 0.4)]
    groups = np.repeat(["a", "b"], 500)
    kinds = {"v2": "count", "v5": "count"}
    alike = hg.compare_networks(hg.mixed_path(pd.concat(halves), kinds=kinds), groups, n_permutations=39, seed=0)
    assert alike.p_structure > 0.05 and "signed" in alike.edges()
    halves[1]["v0"] *= -1
    unlike = hg.compare_networks(hg.mixed_path(pd.concat(halves), kinds=kinds), groups, n_permutations=39, seed=0)
    flipped = unlike.edges().query("source == 'v0' and signed")
    assert len(flipped) == 3 and (flipped["p"] == 0.025).all()


def test_predictability_is_that_of_the_coefficients():
    raw, kinds, owners = audit._mixed_terms(TABLE, BEST)
    x = (raw - BEST.means[owners]) / BEST.scales[owners]
    means = audit._mixed_means(x @ dense(BEST.coef) + BEST.intercepts, kinds, owners)
    found = BEST.predictability()
    assert found["v2"] == pytest.approx(1 - np.mean((raw - means)[:, owners == 2] ** 2) / TABLE["v2"].var(ddof=0))
    right = np.mean(means[:, owners == 4].argmax(axis=1) == raw[:, owners == 4].argmax(axis=1))
    commonest = TABLE["v4"].value_counts(normalize=True).max()
    assert found["v4"] == pytest.approx((right - commonest) / (1 - commonest))
    assert_allclose(BEST.predictability(TABLE.iloc[::-1, ::-1].assign(note="text")), found)
    with pytest.raises(ValueError, match="rows has 'new' in column 'v4'"):
        BEST.predictability(TABLE.assign(v4="new"))


def test_incomplete_rows():
    gappy = TABLE.astype({"v1": object})
    gappy.loc[3, "v4"] = gappy.loc[4, "v1"] = None
    found = hg.mixed_path(gappy, kinds=KINDS, missing="complete")
    expected = hg.mixed_path(TABLE.drop([3, 4]), kinds=KINDS)
    assert found.n_dropped == 2
    assert_array_equal(dense(found[-1].weights), dense(expected[-1].weights))


def test_other_containers():
    import polars

    by_position = [KINDS.get(name) for name in TABLE]
    for other in (polars.from_pandas(TABLE), TABLE.to_numpy()):
        assert_array_equal(dense(hg.mixed_path(other, kinds=by_position)[-1].weights), dense(PATH[-1].weights))


def test_declared_levels_may_differ_in_case_alone():
    with pytest.warns(UserWarning, match="count as different levels"):
        path = hg.mixed_path(TABLE.assign(gene=["AA", "Aa", "aa"] * 200), kinds={"gene": "categorical"}, n_lambdas=2)
    assert path.variables().loc["gene", "levels"] == ("AA", "Aa", "aa")


@pytest.mark.parametrize("fit", [hg.mixed_path, hg.ising_path])
def test_a_pickled_estimate_holds_no_rows(fit):
    best = hg.select(fit(chain_data(5000, 6) > 0)).best
    pickled = pickle.dumps(best)
    assert len(pickled) < 5000 and pickle.loads(pickled).predictability().equals(best.predictability())


@pytest.mark.parametrize("criterion", ["fdr", "ebic"])
@pytest.mark.parametrize("fit", [hg.mixed_path, hg.ising_path])
def test_a_group_may_lack_a_rare_symptom(fit, criterion):
    data = chain_data(600, 5) > [0, 0, 0, 0, 1.5]
    data[:300, 4] = False
    with pytest.warns(UserWarning, match="group 'a'.*constant in column 4") as caught:
        test = hg.compare_networks(fit(data), ["a"] * 300 + ["b"] * 300, criterion, n_permutations=19, seed=0)
    assert not test.estimates["a"].neighbors(4) and test.estimates["a"].n_edges >= 3
    assert not [each for each in caught if "smallest lambda" in str(each.message)]
