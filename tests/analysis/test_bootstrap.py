import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from tests.audit import dense


def test_the_bootstrap_against_a_plain_loop(frame):
    path = hg.glasso_path(frame, lambdas=np.geomspace(0.6, 0.006, 15))
    table = hg.bootstrap_edges(path, n_resamples=30, seed=1, level=0.9).set_index(["source", "target"])
    networks = []
    for seed in np.random.default_rng(1).integers(2**63, size=30):
        resample = frame.iloc[np.random.default_rng(seed).integers(200, size=200)]
        networks.append(dense(hg.select(hg.glasso_path(resample, lambdas=path.lambdas)).best.weights))
    networks, original = np.array(networks), dense(hg.select(path).best.weights)
    assert len(table) == np.count_nonzero(np.triu(networks.any(axis=0) | (original != 0)))
    for (source, target), row in table.iterrows():
        j, k = frame.columns.get_indexer([source, target])
        values = networks[:, j, k]
        assert_allclose(
            row, [original[j, k], (values != 0).mean(), values.mean(), *np.quantile(values, [0.05, 0.95])], atol=1e-12
        )


@pytest.mark.parametrize("criterion", ["cv", "ric"])
def test_the_bootstrap_with_a_resampling_criterion(frame, criterion):
    path = hg.neighborhood_path(frame)
    tables = [hg.bootstrap_edges(path, criterion, n_resamples=6, seed=0, n_jobs=jobs) for jobs in (1, 2)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert (tables[0]["frequency"][:7] == 1).all()
