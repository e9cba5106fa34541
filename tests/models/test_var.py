"""The graphical VAR: its pairs of rows, its two penalties, its tests, and the analyses of it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.patches import FancyArrowPatch
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import _ext
from hdglasso._models.var.solver import contemporaneous_grid
from hdglasso._study.exchanging import exchange_of
from tests import audit
from tests.audit import dense
from tests.problems import chain_data, noise, var_series

ITEMS = list("abcd")
EFFECTS = 0.4 * np.eye(4) + np.diag([0.3, -0.3, 0.3], 1)
CHAIN = {("a", "b"), ("b", "c"), ("c", "d")}
LOOPS = {(item, item) for item in ITEMS}
NAMED = {"subjects": "person", "days": "day", "times": "beep"}
FIXED = {"lambdas": 0.05, "tol": 1e-9}
BURN_IN = 20


def panel(n_subjects, n_rows, coefficients=(EFFECTS,), seed=0):
    """One subject after another. The shocks form a chain."""
    shocks = chain_data((BURN_IN + n_rows) * n_subjects, 4, 0.5, np.random.default_rng(seed))
    series = var_series(coefficients, shocks.reshape(-1, n_subjects, 4))[BURN_IN:]
    return pd.DataFrame(series.transpose(1, 0, 2).reshape(-1, 4), columns=ITEMS)


def diary():
    """30 persons answer 6 prompts on each of 5 days. Their means of a and d go together."""
    row = np.arange(900)
    means = 2 * noise(30, 4, 1)
    means[:, 3] += 2 * means[:, 0]
    return (panel(30, 30) + means[row // 30]).assign(person=row // 30, day=row // 6 % 5, beep=row % 6)


DIARY = diary()
SERIES = panel(1, 400)
PATH = hg.var_path(DIARY, **NAMED)
CHOSEN = hg.select(PATH)


def pairs(estimate):
    edges = estimate.edges()
    return set(zip(edges["source"], edges["target"]))


def assert_same_fit(one, other, tolerance=1e-7):
    assert_allclose(one.coefficients(), other.coefficients(), atol=tolerance)
    assert_allclose(dense(one.contemporaneous.precision), dense(other.contemporaneous.precision), atol=tolerance)


# The pairs.


@settings(max_examples=25)
@given(st.integers(0, 2**31))
def test_no_lag_crosses_a_subject_a_day_or_a_gap_however_the_table_says_so(seed):
    rng = np.random.default_rng(seed)
    table = DIARY[:120].copy()
    is_missed = rng.random(120) < 0.15
    table.loc[is_missed, rng.choice(ITEMS)] = np.nan
    lags = [[1], [2], [1, 2]][rng.integers(3)]
    times = (100 * table["day"] + table["beep"]).to_numpy()
    y, x = audit.lagged_pairs(table[ITEMS].to_numpy(), table["person"].to_numpy(), times, lags)

    interleaved = table.sort_values(["day", "beep", "person"]).drop(columns="beep")
    shuffled = table[~is_missed].sample(frac=1, random_state=seed)
    for data, stated in ((interleaved, {"subjects": "person", "days": "day"}), (shuffled, NAMED)):
        fit = hg.var_path(data, lags=lags, **stated, **FIXED)[0]
        coefficients = np.vstack([fit.coefficients(lag) for lag in lags])
        assert audit.var_residual(y, x, coefficients, fit.contemporaneous.precision, 0.05, 0.05) < 1e-8


def test_a_row_without_a_subject_is_a_gap():
    subjects = np.where(np.arange(400) == 100, np.nan, 1)
    assert hg.var_path(SERIES, subjects=subjects, **FIXED).n_samples == 397


def test_a_subject_with_one_row_adds_no_pair():
    lone = pd.concat([DIARY, DIARY[:1].assign(person=99)], ignore_index=True)
    path = hg.var_path(lone, **NAMED)
    assert path.n_samples == PATH.n_samples
    assert_allclose(hg.select(path).best.coefficients(), CHOSEN.best.coefficients(), atol=1e-9)


def test_adjusting_equals_fitting_the_residuals():
    trend = np.column_stack([np.ones(400), np.arange(400)])
    data = SERIES + trend[:, 1:] / 50
    residuals = data - trend @ np.linalg.lstsq(trend, data, rcond=None)[0]
    adjusted = hg.var_path(data.assign(t=np.arange(400)), times="t", covariates="t", **FIXED)
    assert_same_fit(adjusted[0], hg.var_path(residuals, **FIXED)[0])


def test_whole_weights_equal_repeated_subjects():
    repeated = pd.concat([DIARY, DIARY[:300].assign(person=DIARY["person"] + 100)], ignore_index=True)
    weighted = hg.var_path(DIARY, sample_weight=1 + (DIARY["person"] < 10), **NAMED, **FIXED)
    assert_same_fit(weighted[0], hg.var_path(repeated, **NAMED, **FIXED)[0])


def test_units_change_only_the_coefficients_in_data_units():
    units = np.array([1e-100, 1, 10, 1e100])
    fit, rescaled = (hg.var_path(data, **FIXED)[0] for data in (SERIES, SERIES * units))
    assert_same_fit(fit, rescaled)
    expected = fit.in_data_units().coefficients() * units / units[:, None]
    assert_allclose(rescaled.in_data_units().coefficients(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DIARY.drop(columns="day"), {"subjects": "person", "times": "beep"}, "times is 0 in both row 0 and row 6"),
        (SERIES, {"times": np.arange(400) / 2}, "whole numbers, such as 1, 2, 3, but is 0.5 in row 1"),
        (SERIES, {"times": pd.date_range("2020", periods=400, freq="h")}, "holds times of day"),
        (SERIES, {"times": 5 * np.arange(400)}, "0 of the 400 complete rows have an earlier row"),
        (SERIES, {"days": np.where(np.arange(400) == 7, np.nan, 1)}, "days is missing in row 7"),
        (SERIES, {"days": "date"}, "days is 'date', but data has no such column"),
        (SERIES, {"subjects": np.arange(400) // 2}, "leave them worth 0"),
        (SERIES, {"subjects": np.arange(400)}, "each of the 400 subjects has one row"),
        (SERIES, {"lags": 400}, "lags reaches back 400 rows"),
        (SERIES, {"lags": [1, 1]}, "a list of different lags"),
        (SERIES, {"sample_weight": -np.ones(400)}, "sample_weight must be finite and not negative"),
        (SERIES.assign(hour=np.arange(400)), {}, "determine data exactly.* in column 'hour'"),
        (DIARY.assign(age=DIARY["person"] + 20), NAMED, "does not vary within subjects in column 'age'"),
        (SERIES.mask(SERIES > 3), {"missing": "error"}, 'missing="complete"'),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        hg.var_path(data, **options)


# The penalties.


def test_without_penalties_it_is_least_squares():
    y, x = audit.lagged_pairs(SERIES.to_numpy(), np.zeros(400), np.arange(400), [1, 2])
    expected = np.linalg.lstsq(x, y, rcond=None)[0]
    covariance = np.cov(y - x @ expected, rowvar=False, bias=True)
    fit = hg.var_path(SERIES, lags=2, lambdas=0, tol=1e-10)[0]
    assert_allclose(np.vstack([fit.coefficients(1), fit.coefficients(2)]), expected, atol=1e-8)
    assert_allclose(fit.contemporaneous.covariance(), covariance, atol=1e-8)
    b = expected[4, 1]  # of a on b, at lag 2
    pdc = b / np.sqrt(covariance[1, 1] * np.linalg.inv(covariance)[0, 0] + b**2)
    assert_allclose(fit.pdc(2).loc["a", "b"], pdc, atol=1e-8)
    assert_allclose(fit.effects().set_index(["source", "target", "lag"]).loc["a", "b", 2], [b, pdc], atol=1e-8)


@pytest.mark.parametrize("criterion", ["ebic", "aic"])
def test_information_criteria_choose_both_penalties(criterion):
    path = hg.var_path(SERIES, lambdas=[0.5, 0.1, 0.05, 0.01, 0.001], n_lambdas=6, tol=1e-8)
    chosen = hg.select(path, criterion)
    grid = contemporaneous_grid(path.sample.pairs.moments, 6)
    one_by_one = hg.select(path, criterion, contemporaneous_lambda=grid)
    assert chosen.best.contemporaneous.lam == one_by_one.details["searched"]["chosen"] != chosen.best.lam
    assert_same_fit(chosen.best, one_by_one.best, 1e-6)


@pytest.mark.filterwarnings("ignore:.*in noise of the same shape")
@pytest.mark.parametrize("criterion", ["ebic", "cv", "stars"])
def test_every_criterion_finds_both_graphs(criterion):
    best = hg.select(PATH, criterion, seed=0, n_jobs=1).best
    assert pairs(best.temporal) >= LOOPS and pairs(best.contemporaneous) >= CHAIN
    assert best.temporal.n_edges < 16 or criterion == "cv"


def test_a_fit_that_misses_tol_says_so():
    with pytest.warns(hg.ConvergenceWarning, match="Allow more iterations"):
        hg.var_path(SERIES, lambdas=0.01, max_iter=1)


def test_with_fewer_pairs_than_variables_the_path_ends_and_the_tests_work():
    data = noise(25, 30)
    data[1:, 1] += 3 * data[:-1, 0]
    with pytest.warns(UserWarning, match="the path ends after"):
        path = hg.var_path(data)
    assert (0, 1) in pairs(hg.select(path).best.temporal)
    with pytest.raises(hg.NoSolutionError, match="determines some variable exactly"):
        hg.var_path(data, lambdas=0.01)


def test_the_kernel_gives_the_same_bits_on_any_threads_and_checks_its_sizes():
    moments = PATH.sample.pairs.moments
    results = []
    for n_threads in (1, 3):
        starts = np.zeros((8, 4, 4)), np.tile(np.eye(4), (8, 1, 1))
        with _ext.Team(n_threads) as team:
            _ext.solve_var(*moments, 0.02, np.geomspace(0.5, 0.01, 8), *starts, 1e-8, 1000, team)
            with pytest.raises(ValueError, match="starts of other sizes"):
                _ext.solve_var(*moments, 0.02, np.ones(9), *starts, 1e-8, 1000, team)
        results.append(starts)
    assert_array_equal(*results)


# The tests.


def test_the_default_finds_all_three_graphs():
    best = hg.select(PATH, fdr=0.01).best
    assert pairs(best.temporal) == CHAIN | LOOPS and best.temporal.is_directed
    assert pairs(best.contemporaneous) == CHAIN and pairs(best.between) == {("a", "d")}
    assert_array_equal(dense(best.temporal.weights), best.coefficients())
    assert hg.select(hg.var_path(SERIES)).best.between is None


def test_an_edge_shows_its_strongest_lag():
    second = np.zeros((4, 4))
    second[3, 0] = 0.3
    best = hg.select(hg.var_path(panel(1, 600, (EFFECTS, second)), lags=2), fdr=0.01).best
    lags = best.temporal.edges().set_index(["source", "target"])["lag"]
    assert lags.to_dict() == dict.fromkeys(CHAIN | LOOPS, 1) | {("d", "a"): 2}


@pytest.mark.filterwarnings("ignore:.*in noise of the same shape")
def test_centring_few_rows_biases_no_loop():
    subjects = np.arange(6000) // 6
    data = panel(1000, 6).mask(np.random.default_rng(0).random((6000, 4)) < 0.02)
    best = hg.select(hg.var_path(data, subjects=subjects), fdr=0.01).best
    assert_allclose(best.in_data_units().coefficients(), EFFECTS, atol=0.05)
    with pytest.warns(UserWarning, match="biases the penalised loops"):
        hg.select(hg.var_path(data, subjects=subjects, lambdas=0.01), "ebic")


def test_edges_within_subjects_do_not_leak_into_the_graph_between_them():
    subjects = np.arange(6000) // 6
    levels = noise(1000, 4, 1)
    levels[:, 3] += 0.5 * levels[:, 0]
    data = panel(1000, 6) + levels[subjects]
    assert pairs(hg.find_graph(data, subjects=subjects, variation="between", fdr=0.01)) & CHAIN  # the plain means
    assert pairs(hg.select(hg.var_path(data, subjects=subjects, n_lambdas=1), fdr=0.01).best.between) == {("a", "d")}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["plain", "few rows", "changing volatility"])
def test_noise_gives_hardly_an_edge(kind):
    counts = []
    for seed in range(10):
        data = noise(600, 6, seed)
        if kind == "changing volatility":
            data *= np.exp(noise(30, 1, seed + 100)).repeat(20, axis=0) ** 0.7
        path = hg.var_path(data, subjects=np.arange(600) // 5 if kind == "few rows" else None, n_lambdas=1)
        counts.append(sum(part.n_edges for part in hg.select(path).best.parts.values()))
    assert np.mean(counts) <= 1


# The analyses.


def test_noise_has_neither_lags_nor_edges():
    assert CHOSEN.noise_edges <= 1


@pytest.mark.parametrize("stated", [NAMED, {}])
def test_resamples_keep_their_lags(stated):
    chosen = CHOSEN if stated else hg.select(hg.var_path(SERIES))
    resampled = hg.bootstrap(chosen, n_resamples=8, seed=0, n_jobs=1)
    assert list(resampled.parts) == list(chosen.best.parts)
    loops = resampled.parts["temporal"].edges().query("source == target")
    assert_allclose(loops["mean"], loops["weight"], atol=0.05)


def test_a_resample_does_not_take_its_copies_for_a_series():
    path = hg.var_path(SERIES, lambdas=0.1)
    resample = path.input.take(np.random.default_rng(0).integers(400, size=400))
    assert not resample.series.is_series


@pytest.mark.parametrize(
    ("focus", "changed"), [("temporal", EFFECTS * np.where(np.eye(4), 1, -1)), ("contemporaneous", EFFECTS)]
)
def test_a_comparison_is_of_the_graph_in_focus(focus, changed):
    other = panel(10, 40, (changed,), seed=1)
    if focus == "contemporaneous":
        other["d"] *= -1
    data = pd.concat([panel(10, 40), 5 + 3 * other], ignore_index=True)
    path = hg.var_path(data, subjects=np.arange(800) // 40, focus=focus, lambdas=0.05)
    test = hg.compare_networks(path, np.arange(800) // 400, None, n_permutations=19, seed=0, n_jobs=1)
    assert test.p_structure == 0.05 and test.estimates[0].is_directed == (focus == "temporal")


def test_saving(tmp_path):
    for with_data in (False, True):
        CHOSEN.save(tmp_path / "fit.npz", data=with_data)
        loaded = hg.load(tmp_path / "fit.npz")
        pd.testing.assert_frame_equal(loaded.best.effects(), CHOSEN.best.effects())
        assert pairs(loaded.best.between) == pairs(CHOSEN.best.between)
    assert_same_fit(hg.select(loaded.path).best, CHOSEN.best, 0)


def test_the_study_tells_of_every_graph():
    study = hg.run_study(CHOSEN, bootstrap=4, case_dropping=10, seed=0, n_jobs=1)
    assert {"temporal_edges", "contemporaneous_edges", "between_edges", "lagged_effects"} <= set(study.tables)
    for words in ("vector autoregression", "bias of centring", "of 16 temporal", "those of the temporal graph"):
        assert words in study.methods()
    arrows = [sum(isinstance(each, FancyArrowPatch) for each in ax.get_children()) for ax in study.best.plot().axes]
    assert arrows == [study.best.temporal.n_edges, 0, 0]
    assert "a → b" in [label.get_text() for label in study.bootstrap.plot().axes[0].get_yticklabels()]


@pytest.mark.parametrize("subjects", [None, np.arange(600) // 60])
def test_a_shared_trend_gives_no_edges(subjects):
    time = np.arange(600) % (600 if subjects is None else 60)
    drifting = noise(600, 6) + 2 * (time / time.max())[:, None]
    fit = hg.select(hg.var_path(drifting + noise(1, 6, 1), subjects=subjects), fdr=0.3).best
    assert fit.n_chosen_edges <= 3


def test_a_covariate_for_each_day_is_refused():
    days = np.arange(600) // 6
    with pytest.raises(ValueError, match="pass those as subjects"):
        hg.var_path(noise(600, 3), days=days, covariates=pd.Categorical(days))
    assert hg.var_path(noise(600, 3), days=days, covariates=pd.Categorical(days % 7)).n_samples == 494


def test_dates_count_as_times():
    dates = pd.date_range("2024-03-01", periods=101, tz="Europe/Amsterdam").delete(50)
    assert hg.var_path(noise(100, 3), times=dates).n_samples == 98


def test_strength_by_direction():
    data = noise(500, 3)
    data[1:, 2] -= data[:-1, 0]
    fit = hg.select(hg.var_path(data), fdr=0.001).best
    weight = fit.weights[0, 2]
    nodes = fit.nodes()
    assert nodes["out_strength"].tolist() == [-weight, 0, 0]
    assert nodes["in_expected_influence"].tolist() == [0, 0, weight]


def test_groups_with_records_of_unlike_lengths():
    subjects = np.repeat(np.arange(80), [24] * 20 + [6] * 60)
    path = hg.var_path(noise(len(subjects), 3), subjects=subjects, lambdas=0.03)
    with pytest.raises(ValueError, match="about 5 rows in one group and 23 in another"):
        hg.compare_networks(path, subjects < 20, criterion=None)
    first, _ = exchange_of(path.input, None, (subjects < 20).astype(int), False, path.input.series, [0]).plan.draws(0)
    assert path.input.take(first.rows).pairs.size == pytest.approx(60 * 4, rel=0.1)
