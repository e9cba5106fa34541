"""The default graph: right on known truths, empty on noise, and a certified fit."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse, stats

import hdglasso as hg
from hdglasso import r_compat
from hdglasso._data import sample
from hdglasso._data.tails import as_gaussian, skewed_score
from hdglasso.cli import main
from tests.audit import dense
from tests.problems import chain_data, noise


def scores(cases, **options):
    """The mean F1 and the mean share of false edges."""
    found = []
    for rows, truth in cases:
        edges = dense(hg.find_graph(rows, **options).adjacency) != 0
        n_true = (edges & truth).sum()
        found.append([2 * n_true / (edges.sum() + truth.sum()), 1 - n_true / max(edges.sum(), 1)])
    return np.mean(found, axis=0)


def simulated(n, p, graph, change=lambda rows, rng: rows, seeds=5):
    for seed in range(seeds):
        truth = hg.simulate(n, p, graph, seed=100 + seed)
        yield change(truth.data, np.random.default_rng(seed)), dense(truth.adjacency) != 0


def likelihood_gap(fit, s):
    """How far the fitted covariance is from S on the edges and the diagonal, where a maximum has them equal."""
    precision = dense(fit.precision)
    assert np.linalg.eigvalsh(precision)[0] > 0 and (precision == precision.T).all()
    return np.abs((np.linalg.inv(precision) - s) / np.sqrt(np.outer(s.diagonal(), s.diagonal())))[precision != 0].max()


@pytest.mark.parametrize(
    ("n", "p", "graph", "least_f1"),
    [(400, 40, "random", 0.9), (3000, 40, "cluster", 0.9), (100, 40, "band", 0.85), (128, 200, "hub", 0.8)],
)
def test_known_truths(n, p, graph, least_f1):
    f1, false_share = scores(simulated(n, p, graph))
    assert f1 > least_f1 and false_share < 0.15


def as_counts(rows, rng):
    abundances = np.exp(rows + rng.normal(size=rows.shape[1]))
    return np.array([rng.multinomial(50_000, row / row.sum()) for row in abundances])


CHANGES = {
    "a series": (lambda rows, rng: signal.lfilter([1], [1, -0.7], rows, axis=0), {}),
    "heavy tails": (lambda rows, rng: rows / np.sqrt(rng.chisquare(5, (len(rows), 1))), {}),
    "sorted": (lambda rows, rng: rows[np.argsort(rows.sum(axis=1))], {}),
    "ordinal": (lambda rows, rng: np.digitize(rows, [-0.8, 0, 0.8]), {"transform": "polychoric"}),
    "skewed": (lambda rows, rng: np.exp(rows), {"transform": "spearman"}),
    "gaps": (lambda rows, rng: np.where(rng.random(rows.shape) < 0.2, np.nan, rows), {"missing": "pairwise"}),
    "counts": (as_counts, {"transform": "clr"}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_data_that_are_no_gaussian_sample(name):
    change, options = CHANGES[name]
    f1, false_share = scores(simulated(1500, 60, "hub", change), **options)
    assert f1 > 0.88 and false_share < 0.17
    noises = [change(noise(300, 30, seed), np.random.default_rng(seed)) for seed in range(10)]
    assert sum(hg.find_graph(rows, **options).n_edges for rows in noises) <= 5


def test_the_effective_n():
    rows = chain_data(1000, 12)
    assert hg.find_graph(rows).effective_n == 1000
    expected = 1000 * (1 - 0.7**2) / (1 + 0.7**2)  # Bartlett's, for two such series
    assert hg.find_graph(signal.lfilter([1], [1, -0.7], rows, axis=0)).effective_n == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("n", [12, 50, 1000])
def test_a_lone_pair_gets_students_test(n):
    fit = hg.find_graph(cov=[[4, -1.6], [-1.6, 1]], n_samples=n)
    t = stats.t(n - 2)
    assert fit.edges().loc[0, "weight"] == pytest.approx(-0.8)
    assert stats.norm.logcdf(fit.edges().loc[0, "z"]) == pytest.approx(t.logsf(0.8 / 0.6 * np.sqrt(n - 2)), rel=0.01)
    least = t.isf(0.1 / 2) / np.sqrt(n - 2 + t.isf(0.1 / 2) ** 2)
    assert [hg.find_graph(cov=[[1, r], [r, 1]], n_samples=n).n_edges for r in least * np.array([0.99, 1.01])] == [0, 1]


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([6, 30, 300]), st.sampled_from([1, 2, 8, 25, 120]))
def test_it_is_a_maximum_in_any_order_and_units(seed, n, p):
    rng = np.random.default_rng(seed)
    rows = chain_data(n, p, 0.7, seed) + rng.normal(size=(n, 1)) * rng.random(p)
    fit = hg.find_graph(rows)
    assert fit.converged and likelihood_gap(fit, np.atleast_2d(np.corrcoef(rows.T))) <= 1e-5
    order = rng.permutation(p)
    other = hg.find_graph((rows * 10.0 ** rng.integers(-6, 6, p))[:, order], standardize=False, n_threads=2)
    assert_array_equal(dense(other.adjacency), dense(fit.adjacency)[np.ix_(order, order)])
    assert_allclose(dense(other.weights), dense(fit.weights)[np.ix_(order, order)], atol=1e-3)


def test_every_source_gives_the_same_graph(monkeypatch):
    rows = chain_data(300, 150)
    expected = hg.find_graph(rows).edges()
    found = [hg.find_graph(sparse.csr_array(rows)), hg.find_graph(cov=np.cov(rows.T), n_samples=300)]
    found += [hg.select(path(rows, lambdas=0.9)).best for path in (hg.glasso_path, hg.neighborhood_path, hg.tiger_path)]
    for fit in found:
        assert_allclose(
            fit.edges().sort_values(["source", "target"]), expected.sort_values(["source", "target"]), atol=1e-4
        )
    stored = hg.find_graph(rows[:100])
    monkeypatch.setattr(sample, "MOST_STORED_VARIABLES", 0)
    assert_array_equal(dense(hg.find_graph(rows[:100], n_threads=2).adjacency), dense(stored.adjacency))


def test_forced_zeros_and_unpenalised_pairs():
    rows = chain_data(500, 6)
    assert 1 not in hg.find_graph(rows, zeros=[(0, 1)]).neighbors(0)
    weights = np.ones((6, 6))
    weights[0, 5] = weights[5, 0] = 0
    assert 5 in hg.select(hg.glasso_path(rows, weights=weights)).best.neighbors(0)


@pytest.mark.parametrize("n", [20, 500])
def test_a_repeated_column_is_joined_to_its_twin(n):
    rows = chain_data(n, 30)
    with pytest.warns(UserWarning, match="singular or indefinite"):
        fit = hg.find_graph(np.column_stack([rows, rows[:, 3]]))
    assert fit.converged and fit.neighbors(30)[0] == 3


def test_an_indefinite_matrix():
    s = np.array([[1, 0.9, -0.5], [0.9, 1, 0.9], [-0.5, 0.9, 1]])
    with pytest.warns(UserWarning, match="singular or indefinite"):
        fit = hg.find_graph(cov=s, n_samples=500)
    assert fit.converged and np.linalg.eigvalsh(dense(fit.precision))[0] > 0


def test_an_option_of_ebic_names_it():
    assert hg.select(hg.glasso_path(chain_data(100, 6)), gamma=0.25).criterion == "ebic"


def test_what_is_refused():
    with pytest.raises(ValueError, match="pass n_samples"):
        hg.find_graph(cov=np.eye(3))
    with pytest.raises(ValueError, match="fdr"):
        hg.find_graph(noise(20, 3), fdr=0.9)
    with pytest.raises(TypeError, match="no data to resample"):
        hg.bootstrap(hg.glasso_path(noise(20, 3))[0])


def test_the_analyses_repeat_it(tmp_path):
    rows = chain_data(300, 8)
    fit = hg.find_graph(rows, fdr=0.02)
    expected = hg.bootstrap(hg.glasso_path(rows), fdr=0.02, n_resamples=10, seed=0)
    assert_allclose(hg.bootstrap(fit, n_resamples=10, seed=0).draws(), expected.draws(), atol=1e-6)
    study = hg.run_study(fit, case_dropping=10, compare=np.arange(300) % 2, n_permutations=5, seed=0)
    study.report(tmp_path / "report.html")
    assert "stepwise covariance selection (Dempster, 1972)" in study.methods() and study.selection.noise_edges == 0
    fit.save(tmp_path / "fit.npz")
    pd.testing.assert_frame_equal(hg.load(tmp_path / "fit.npz").edges(), fit.edges())


def test_a_threshold_path_gets_the_correlations_that_pass():
    rows = chain_data(200, 12)
    r = np.corrcoef(rows.T)[np.triu_indices(12, 1)]
    passing = stats.false_discovery_control(2 * stats.t.sf(np.abs(r) * np.sqrt(198 / (1 - r**2)), 198)) <= 0.1
    assert_allclose(hg.select(hg.threshold_path(rows)).best.graph.weights, r[passing])


def test_a_skewed_score_is_as_unlikely_as_its_gaussian_one():
    skews = np.array([0.1, 1, 5, 30])
    expected = stats.pearson3.isf(stats.norm.sf(4), skews)
    assert_allclose(as_gaussian(expected, skews), 4)
    assert_allclose(skewed_score(4.0, skews), expected, rtol=0.01)
    assert skewed_score(4.0, np.zeros(1)) == as_gaussian(np.full(1, 4.0), np.zeros(1)) == 4


def test_a_named_criterion_warns_of_false_edges():
    with pytest.warns(UserWarning, match=r"stars chose \d+ edges, and chooses \d+ in noise.*criterion=\"fdr\""):
        hg.select(hg.glasso_path(noise(60, 150)), "stars", seed=0)
    with pytest.warns(UserWarning, match="ebic chose a dense network"):
        hg.select(hg.glasso_path(chain_data(5000, 10)), "ebic")
    with warnings.catch_warnings(action="error"):
        assert hg.select(hg.glasso_path(chain_data(5000, 10))).criterion == "fdr"


@pytest.mark.parametrize("is_ordinal", [True, False])
def test_the_preset_gives_qgraphs_network(tmp_path, is_ordinal):
    rows = chain_data(300, 6)
    table = pd.DataFrame(np.digitize(rows, [-1, 0, 1]) if is_ordinal else rows, columns=list("abcdef"))
    table.to_csv(tmp_path / "x.csv", index=False)
    assert main(["fit", str(tmp_path / "x.csv"), "-o", str(tmp_path), "--preset", "qgraph"]) == 0
    with warnings.catch_warnings(action="ignore"):
        expected = r_compat.EBICglasso(r_compat.cor_auto(table), 300, verbose=False)
    assert_allclose(pd.read_csv(tmp_path / "weights.csv", index_col=0), expected, atol=1e-4)


def strong_chain(n, p, correlation, seed):
    lags = np.abs(np.subtract.outer(range(p), range(p)))
    return np.random.default_rng(seed).standard_normal((n, p)) @ np.linalg.cholesky(correlation**lags).T


def on_and_off_the_chain(graph, p):
    joined = graph.adjacency.toarray()[:p, :p] != 0
    return np.diagonal(joined, 1).sum(), np.triu(joined, 2).sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_gaps", [1, 100])
def test_gaps_do_not_cost_heavy_tailed_rows_their_edges(seed, n_gaps):
    rng = np.random.default_rng(seed + 1)
    rows = strong_chain(300, 20, 0.5, seed) / np.sqrt(rng.chisquare(4, (300, 1)) / 4)
    rows.flat[rng.choice(rows.size, n_gaps, replace=False)] = np.nan
    n_true, n_false = on_and_off_the_chain(hg.find_graph(rows, missing="pairwise"), 20)
    assert n_true >= 18
    assert n_false <= 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_repeated_column_adds_no_edges_among_the_others(seed):
    rows = strong_chain(200, 20, 0.95, seed)
    n_false_before = on_and_off_the_chain(hg.find_graph(rows), 20)[1]
    n_true, n_false = on_and_off_the_chain(hg.find_graph(np.c_[rows, rows[:, 0]]), 20)
    assert n_true >= 18
    assert n_false <= n_false_before + 2


def slow_minority(rng):
    rows = rng.standard_normal((600, 60))
    rows[:, :8] = signal.lfilter([1], [1, -0.95], rows[:, :8], axis=0)
    return rows


def rare_events(rng):
    rows = rng.random((1000, 200)) < 0.005
    return rows[:, rows.any(axis=0)]


def drop_out(rows, rng):
    """Half of the rows have only the first third of the columns."""
    is_lost = (rng.random((len(rows), 1)) < 0.5) & (np.arange(rows.shape[1]) >= rows.shape[1] // 3)
    return np.where(is_lost, np.nan, rows)


HARD_NOISE = {
    "six rows": (lambda rng: rng.standard_normal((6, 500)), {}),
    "a slow minority": (slow_minority, {}),
    "rare events": (rare_events, {}),
    "drop-out": (lambda rng: drop_out(rng.standard_normal((200, 30)), rng), {"missing": "pairwise"}),
    "few taxa": (lambda rng: rng.poisson(np.exp(2 + rng.standard_normal((800, 8)))), {"transform": "mclr"}),
}


@pytest.mark.parametrize("name", HARD_NOISE)
def test_hard_noise(name):
    make, options = HARD_NOISE[name]
    assert sum(hg.find_graph(make(np.random.default_rng(seed)), **options).n_edges for seed in range(4)) <= 4


def test_a_repeated_taxon_is_joined_to_its_twin_alone():
    counts = np.random.default_rng(0).poisson(np.exp(3 + noise(2000, 12)))
    with pytest.warns(UserWarning, match="singular or indefinite"):
        fit = hg.find_graph(np.c_[counts, counts[:, 0]], transform="clr")
    assert fit.neighbors(12) == [0] and fit.n_edges <= 2


def test_the_repeated_rows_of_a_resample_count_once():
    resamples = hg.bootstrap(hg.find_graph(noise(40, 100)), n_resamples=10, seed=0)
    assert resamples.edges()["frequency"].sum() <= 1


@pytest.mark.parametrize(("n", "correlation", "share"), [(1000, 0.95, 0.2), (200, 0.95, 0.05)])
def test_gaps_do_not_hide_strong_edges(n, correlation, share):
    rows = strong_chain(n, 20, correlation, 0)
    rows[np.random.default_rng(1).random(rows.shape) < share] = np.nan
    n_true, n_false = on_and_off_the_chain(hg.find_graph(rows, missing="pairwise"), 20)
    assert n_true >= 18
    assert n_false <= 3


def test_a_gross_outlier_is_named_and_does_not_decide_the_weights():
    table = pd.DataFrame(strong_chain(300, 20, 0.5, 0)).rename(index="p{}".format)
    table.iloc[7] = 100 * (-1) ** np.arange(20)
    table.iloc[2, 2] = np.nan
    with pytest.warns(UserWarning, match="row 'p7' is a gross outlier"):
        fit = hg.find_graph(table, missing="complete")
    assert_allclose(np.diagonal(dense(fit.weights), 1), 0.4, atol=0.15)


def test_a_constant_column_that_a_path_allows_gets_no_edge():
    path = hg.glasso_path(np.c_[chain_data(300, 6), np.ones(300)], standardize=False)
    with pytest.warns(UserWarning, match="a column is constant"):
        fit = hg.select(path).best
    assert fit.converged and fit.neighbors(6) == [] and fit.n_edges >= 5


def test_a_series_that_was_saved_without_its_rows_keeps_its_effective_n(tmp_path):
    series = signal.lfilter([1], [1, -0.8], noise(600, 30), axis=0)
    hg.glasso_path(series, lambdas=0.5).save(tmp_path / "path.npz")
    with warnings.catch_warnings(action="ignore"):
        assert hg.select(hg.load(tmp_path / "path.npz")).best.n_edges <= 2


def test_strongly_correlated_binary_items_keep_their_edges():
    answers = strong_chain(1000, 20, 0.95, 0) > 0.5
    n_true, n_false = on_and_off_the_chain(hg.find_graph(answers, transform="polychoric"), 20)
    assert n_true >= 17
    assert n_false <= 3


def test_a_list_of_response_patterns_is_no_series():
    answers = 1.0 * (strong_chain(1000, 8, 0.6, 0) > 0)
    listed = answers[np.lexsort(answers.T)]
    pd.testing.assert_frame_equal(hg.find_graph(listed).edges(), hg.find_graph(answers).edges(), atol=1e-4)
    pd.testing.assert_frame_equal(hg.edge_tests(listed), hg.edge_tests(answers))
