from unittest import mock

import numpy as np
import pytest

import hdglasso as hg
from hdglasso._selection import stars
from tests.problems import chain_data, factor_data, noise


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.threshold_path])
@pytest.mark.parametrize("data", [chain_data(100, 40), factor_data(60, 50), noise(80, 30), chain_data(300, 5)])
@pytest.mark.filterwarnings("ignore:stars chose")
def test_stopping_early_chooses_the_same_graph(function, data):
    path = function(data, lambdas=np.random.default_rng(0).permutation(np.geomspace(0.9, 0.01, 25)))
    early, whole_way = hg.select(path, "stars", threshold=0.05, seed=0), stars.stars_on
    with mock.patch.object(stars, "stars_on", lambda *arguments, stop_early: whole_way(*arguments)):
        whole = hg.select(path, "stars", threshold=0.05, seed=0)
    scored = ~np.isnan(early.scores)
    assert early.index == whole.index and not np.isnan(whole.scores).any()
    assert data.shape[1] == 5 or not scored[path.lambdas.argmin()]
    np.testing.assert_allclose(early.scores[scored], whole.scores[scored], atol=1e-3)
    assert [shares is not None for shares in early.details["frequencies"]] == scored.tolist()
