"""The kernels behind Kendall's tau and its latent correlations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hdglasso as hg
from hdglasso import _ext
from hdglasso._data.transforms import ties
from hdglasso._data.transforms.kendall import kendall_tau
from hdglasso._data.transforms.levels import Levels
from tests.problems import factor_data
from tests.properties import check_kendall, check_series, instructions


@pytest.mark.parametrize("rank", range(3))
@pytest.mark.parametrize("check", [check_kendall, check_series])
def test_random_problems_with_each_instruction_set(check, rank):
    with instructions(rank):
        for seed in range(12):
            check(seed)


@pytest.mark.parametrize(("n", "scale"), [(32_767, 3), (32_768, 3), (16_000, 1e9), (40_000, 1e9)])
def test_tall_data_at_the_limits_of_short_integers(n, scale):
    data = np.round(scale * factor_data(n, 3))
    data[:, 2] = -data[:, 0]
    tau = kendall_tau(Levels(data), None, _ext.Team())
    assert_allclose(tau[0], [1, stats.kendalltau(data[:, 0], data[:, 1]).statistic, -1], atol=1e-14)


@pytest.mark.parametrize("transform", ["kendall", "mclr"])
def test_neither_threads_nor_blocks_change_s(transform, monkeypatch):
    counts = np.random.default_rng(0).poisson(np.exp(factor_data(30, 140) / 2))

    def s_of(n_threads):
        options = {"adjust_depth": False} if transform == "mclr" else {}
        return hg.glasso_path(counts, transform=transform, lambdas=1, n_threads=n_threads, **options).sample.matrix

    expected = s_of(1)
    assert_array_equal(s_of(3), expected)
    monkeypatch.setattr(ties, "SERIES_PER_BLOCK", 50)
    monkeypatch.setattr(ties, "LEVELS_PER_BLOCK", 1)
    assert_allclose(s_of(1), expected, atol=1e-12)
