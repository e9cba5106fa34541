import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import hdglasso as hg
from tests.problems import chain_data


def test_tall_data_get_fishers_test_and_benjamini_and_hochbergs_rates():
    data = hg.simulate(200, 8, "band", seed=0).data
    found, precision = hg.edge_tests(data, fdr=1), np.linalg.inv(np.cov(data.T))
    partial = (-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())))[found.source, found.target]
    assert len(found) == 28
    assert_allclose(found["weight"], partial, atol=1e-9)
    assert_allclose(found["p"], 2 * stats.norm.sf(np.abs(np.arctanh(partial)) * np.sqrt(200 - 6 - 3)), rtol=1e-6)
    assert_allclose(found["q"], stats.false_discovery_control(found["p"]), rtol=1e-9)


def test_wide_data_give_a_chain_with_few_false_edges():
    runs = [hg.edge_tests(hg.simulate(200, 250, "band", seed=seed).data, fdr=0.1) for seed in range(5)]
    is_true = [(run["target"] - run["source"]) == 1 for run in runs]
    assert 1 - np.mean([each.mean() for each in is_true]) <= 0.13
    assert min(each.sum() for each in is_true) > 200


@pytest.mark.parametrize("p", [10, 300])
def test_a_planted_difference_is_found(p):
    data = np.random.default_rng(0).normal(size=(400, p))
    data[200:, 1] += data[200:, 0]
    found = hg.edge_tests(data, groups=np.repeat(["a", "b"], 200), fdr=0.01)
    assert found[["source", "target"]].to_numpy().tolist() == [[0, 1]]
    assert found["lower"][0] < 0.5**0.5 < found["upper"][0]


def test_a_duplicate_is_named():
    data = np.random.default_rng(0).normal(size=(100, 4))
    with pytest.raises(hg.NoSolutionError, match=r"determine column [04]"):
        hg.edge_tests(data[:, [0, 1, 2, 3, 0]])


def test_a_hub_with_more_neighbours_than_rows_is_no_duplicate():
    data = np.random.default_rng(0).normal(size=(100, 200))
    data[:, 1:] += 1.5 * data[:, :1]
    assert (hg.edge_tests(data)["source"] != 0).sum() <= 1


def test_a_near_duplicate_among_wide_data_has_a_weight_below_one_and_an_interval_that_covers():
    data = np.random.default_rng(0).normal(size=(100, 200))
    data[:, 1] = 0.99 * data[:, 0] + np.sqrt(1 - 0.99**2) * data[:, 1]
    best = hg.edge_tests(data).iloc[0]
    assert 0.98 < best["lower"] < 0.99 < best["upper"] < 0.995


@pytest.mark.parametrize(("mean", "n", "p"), [(0.02, 2000, 200), (0.1, 300, 300), (None, 300, 300)])
@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_independent_rare_counts_and_heavy_tails_give_next_to_no_edges(mean, n, p, held):
    rng = np.random.default_rng(0)
    samples = [np.log1p(rng.poisson(mean, (n, p))) if mean else rng.standard_t(3, (n, p)) for _ in range(5)]
    assert sum(len(hg.edge_tests(held(sample))) for sample in samples) <= 2


def test_rare_counts_that_occur_together_are_found():
    counts = np.random.default_rng(0).poisson(0.02, (2000, 50))
    counts[:1000, 1] = counts[:1000, 0]
    assert hg.edge_tests(counts)[["source", "target"]].to_numpy().tolist() == [[0, 1]]


def test_log_ratios_are_tested_as_the_abundances_behind_them():
    counts = np.random.default_rng(0).poisson(np.exp(5 + chain_data(1500, 12)))
    by_transform = [hg.edge_tests(counts, transform=name, adjust_depth=False) for name in ("clr", "mclr")]
    for found in (hg.edge_tests(hg.log_ratios(counts)), *by_transform):
        gaps = (found["target"] - found["source"]).tolist()
        assert gaps.count(1) == 11 and len(gaps) <= 13
