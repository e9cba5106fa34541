import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, false_discovery_control, zscore

import hdglasso as hg
from hdglasso._resample.plans import Permutations
from hdglasso._study.exchanging import exchange_of
from tests.audit import dense
from tests.problems import chain_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def planted(n, groups=2, seed=0):
    """The last group lacks the edge between 0 and 1."""
    data, labels = chain_data(n * groups, 6, seed=seed), np.repeat(list("abc")[:groups], n)
    data[-n:, 0] = np.random.default_rng(seed + 1).standard_normal(n)
    return data, labels


def test_against_a_plain_loop():
    (data, labels), upper = planted(60, 3), np.triu_indices(6, 1)
    result = hg.compare_networks(hg.glasso_path(data, tol=1e-12), labels, "ebic", n_permutations=39, seed=1)
    data = zscore(data.reshape(3, 60, 6), axis=1).reshape(180, 6)
    numbers, everyone = pd.factorize(labels)[0], np.zeros(180, int)
    plan = Permutations(np.random.default_rng(1).integers(2**63, size=39), numbers, everyone)
    splits = [[draw.rows for draw in plan.draws(k)] for k in range(39)]
    splits.insert(0, [np.flatnonzero(numbers == k) for k in range(3)])
    weights = np.array(
        [
            [dense(hg.select(hg.glasso_path(data[rows], tol=1e-12), "ebic").best.weights)[upper] for rows in s]
            for s in splits
        ]
    )
    spreads, totals = np.ptp(weights, axis=1), np.ptp(np.abs(weights).sum(axis=2), axis=1)
    assert (result.structure, result.strength) == pytest.approx((spreads[0].max(), totals[0]))
    assert result.p_structure == pytest.approx((spreads.max(axis=1) >= spreads[0].max()).mean())
    assert result.p_strength == pytest.approx((totals >= totals[0]).mean())
    order = np.argsort(-spreads[0], kind="stable")
    p, listed = (spreads >= spreads[0]).mean(axis=0)[order], len(result.edges())
    stepped = [(spreads[:, order[k:]].max(axis=1) >= spreads[0, order[k]]).mean() for k in range(15)]
    holm = [min(1, max(each * (p >= each).sum() for each in p[p <= own])) for own in p]
    assert_allclose(result.edges()[["weight_a", "weight_b", "weight_c"]], weights[0][:, order[:listed]].T)
    for correction, adjusted in (
        ("max", np.maximum.accumulate(stepped)),
        ("holm", holm),
        ("fdr", false_discovery_control(p)),
    ):
        assert_allclose(result.edges(correction)[["p", "p_adjusted"]], np.column_stack([p, adjusted])[:listed])


@pytest.mark.parametrize("paired", [False, True])
def test_p_values_are_valid_under_the_null(paired):
    found = []
    for seed in range(80):
        data, labels = chain_data(100, 4, seed=seed), [0] * 30 + [1] * 70
        if paired:
            data, labels = data + 2 * np.tile(chain_data(50, 4, seed=seed + 100), (2, 1)), [0] * 50 + [1] * 50
        test = hg.compare_networks(
            hg.glasso_path(data, lambdas=0.1), labels, None, n_permutations=19, paired=paired, seed=seed, n_jobs=1
        )
        found.append([test.p_structure, test.p_strength, test.edges()["p_adjusted"].min()])
    for level in (0.05, 0.2, 0.5):
        rejections = (np.array(found) <= level + 1e-12).sum(axis=0)
        assert (binom.ppf(0.002, 80, level) <= rejections).all() and (rejections <= binom.isf(0.002, 80, level)).all()


@pytest.mark.parametrize(
    ("fit", "criterion"),
    [
        (hg.glasso_path, "ebic"),
        (
            lambda x: hg.glasso_path(
                np.where(np.eye(*x.shape), np.nan, x.round()), transform="polychoric", missing="pairwise"
            ),
            "ebic",
        ),
        (hg.neighborhood_path, "cv"),
        (hg.tiger_path, "ric"),
        (lambda x: hg.threshold_path(x, lambdas=0.1), None),
        (lambda x: hg.ising_path(np.where(np.eye(*x.shape), np.nan, x > 0), missing="complete"), "ebic"),
    ],
)
def test_a_planted_difference_is_found(fit, criterion):
    data, labels = planted(500)
    result = hg.compare_networks(fit(data), labels, criterion, n_permutations=39, seed=0)
    assert result.p_structure == pytest.approx(1 / 40) and list(result.estimates) == ["a", "b"]
    assert result.edges().loc[0, ["source", "target"]].tolist() == [0, 1]
    assert result.nodes().loc[0, "p_adjusted"] <= 0.05


def test_pairs_exchange_only_with_each_other_also_around_dropped_rows():
    data, labels = np.tile(chain_data(60, 4), (2, 1)), ["before"] * 60 + ["after"] * 60
    data[[3, 70], 0] = data[[63, 10], 1] = np.nan
    path = hg.glasso_path(data, missing="complete", lambdas=0.05)
    for paired in (True, np.tile(np.arange(60), 2)):  # everyone answers twice alike, so no exchange changes anything
        result = hg.compare_networks(path, labels, None, n_permutations=20, paired=paired, seed=0)
        assert result.permutations.max(axis=None) < 1e-6 and result.sizes == {"after": 58, "before": 58}
    assert hg.compare_networks(path, labels, None, n_permutations=20, seed=0).permutations.min(axis=None) > 1e-4


def test_a_categoricals_order_is_kept(frame):
    groups = pd.Series(["low", "high"] * 100, dtype=pd.CategoricalDtype(["low", "unseen", "high"]))
    assert list(hg.compare_networks(hg.glasso_path(frame), groups, "ebic", n_permutations=2).estimates) == [
        "low",
        "high",
    ]


@pytest.mark.parametrize(
    ("groups", "paired", "message"),
    [
        (["x"] * 199 + ["y"], False, "group 'y' has 1 row,"),
        (["x"] * 200, False, "only the one value 'x'"),
        (["x", "y"] * 50, False, "100 entries"),
        (["x", None] * 100, False, "missing values"),
        (["x"] * 190 + ["y"] * 10, False, "in group 'y', data is constant in column 'h'"),
        (["x"] * 120 + ["y"] * 80, True, "of one size"),
        (["x", "y"] * 100, np.arange(200) // 4, "person 0 more than once in group 'x'"),
        (["x", "y"] * 100, np.arange(200), "nobody in more than one"),
    ],
)
def test_what_is_refused(frame, groups, paired, message):
    frame.loc[190:, "h"] = 1
    with pytest.raises(ValueError, match=message):
        hg.compare_networks(hg.glasso_path(frame), groups, "ebic", paired=paired)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"transform": "spearman"}], ids=str)
def test_the_groups_means_play_no_part(frame, options):
    groups = np.arange(200) % 2
    tests = [
        hg.compare_networks(hg.glasso_path(data, **options), groups, "ebic", n_permutations=10, seed=0)
        for data in (frame, frame.add(3 * groups, axis=0))
    ]
    assert_allclose(tests[0].permutations, tests[1].permutations, atol=1e-4)


def test_mclr_groups_on_different_levels_get_a_warning():
    groups = np.arange(200) % 2
    for shift, count in ((0, 0), (2, 1)):
        counts = np.random.default_rng(0).poisson(np.exp(2 + chain_data(200, 4) / 2 + shift * groups[:, None]))
        with warnings.catch_warnings(record=True, action="always") as said:
            hg.compare_networks(hg.find_graph(counts, transform="mclr"), groups, n_permutations=2, seed=0)
        assert sum("differ in the level" in str(each.message) for each in said) == count


def test_groups_in_another_order_than_the_rows(frame):
    groups, shuffled = pd.DataFrame({"arm": np.arange(200) % 2}), frame.sort_values("a")
    with pytest.raises(ValueError, match="in another order"):
        hg.compare_networks(hg.glasso_path(shuffled), groups["arm"], "ebic")
    tests = [
        hg.compare_networks(hg.glasso_path(x), groups.loc[x.index], "ebic", n_permutations=1) for x in (frame, shuffled)
    ]
    assert tests[0].structure == pytest.approx(tests[1].structure, abs=1e-6)


def diaries(seed, groups, persons=12):
    """One chain for all, around means that share a strong factor."""
    rng = np.random.default_rng(seed)
    subjects = np.arange(len(groups)) * persons // len(groups)
    return chain_data(len(groups), 4, seed=seed) + 2 * rng.normal(size=(persons, 1))[subjects] + groups[
        :, None
    ], subjects


@pytest.mark.parametrize("groups", [np.arange(240) // 120, np.arange(240) // 10 % 2, np.arange(240) // 30 % 2])
def test_subjects_change_groups_as_a_whole_or_within_themselves(groups):
    rows, subjects = diaries(0, groups)
    fit = hg.glasso_path(rows, subjects=subjects, lambdas=0.05)
    is_shared = pd.Series(groups).groupby(subjects).transform("nunique").to_numpy() > 1
    plan, _ = exchange_of(fit.input, groups, groups, False, fit.input.series, range(5))
    for number in range(5):
        permuted = np.isin(np.arange(240), plan.draws(number)[1].rows)
        in_second = np.bincount(subjects, permuted)[subjects]
        assert np.isin(in_second[~is_shared], [0, 20]).all()
        assert (in_second == np.bincount(subjects, groups)[subjects])[is_shared].all()
        assert (permuted != groups).any()
    assert hg.compare_networks(fit, groups, None, n_permutations=39, seed=0).p_structure > 0.05
    rows[groups == 1, 0] *= -1
    planted = hg.glasso_path(rows, subjects=subjects, lambdas=0.05)
    assert hg.compare_networks(planted, groups, None, n_permutations=39, seed=0).p_structure <= 0.05


def test_one_row_in_each_group_is_not_centred():
    groups = np.arange(200) % 2
    rows, subjects = diaries(0, groups, 100)
    by_design = hg.compare_networks(
        hg.glasso_path(rows, subjects=subjects, lambdas=0.05), groups, None, n_permutations=5
    )
    assert_allclose(
        by_design.estimates[1].weights.toarray(), hg.glasso_path(rows[1::2], lambdas=0.05)[0].weights.toarray()
    )


def test_ordinal_groups_on_different_levels_have_the_same_network():
    groups = np.arange(600) // 300
    p_values = []
    for seed in range(8):
        answers = np.digitize(chain_data(600, 5, seed=seed) + 1.5 * groups[:, None], [0, 1])
        fit = hg.glasso_path(answers, transform="polychoric", lambdas=0.05)
        test = hg.compare_networks(fit, groups, None, n_permutations=19, seed=seed)
        p_values += [test.p_structure, test.p_strength]
    assert np.mean(p_values) > 0.3
