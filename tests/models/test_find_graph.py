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


def test_the_statistic_of_a_lone_pair_is_fishers():
    fit = hg.find_graph(cov=[[4, -1], [-1, 1]], n_samples=50)
    assert_allclose(fit.edges().loc[0, ["weight", "z"]], [-0.5, np.arctanh(-0.5) * np.sqrt(47)])
    least = np.tanh(stats.norm.isf(0.1 / 2) / np.sqrt(47))
    assert [hg.find_graph(cov=[[1, r], [r, 1]], n_samples=50).n_edges for r in least * np.array([0.99, 1.01])] == [0, 1]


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
    with pytest.raises(TypeError, match="pass a Selection"):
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
    passing = stats.false_discovery_control(2 * stats.norm.sf(np.arctanh(np.abs(r)) * np.sqrt(197))) <= 0.1
    assert_allclose(hg.select(hg.threshold_path(rows)).best.graph.weights, r[passing])


def test_a_skewed_score_is_as_unlikely_as_its_gaussian_one():
    skews = np.array([0, 0.1, 1, 5])
    assert_allclose(as_gaussian(skewed_score(4.0, skews), skews), 4)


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
