import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from tests.audit import dense

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def statistics(fit):
    nodes = fit.nodes().drop(columns=["degree", "community", "predictability"])
    return [dense(fit.weights)[np.triu_indices(fit.n_variables, 1)], *nodes.to_numpy().T]


def test_against_a_plain_loop(frame):
    result, full = (
        hg.case_dropping(hg.glasso_path(frame, tol=1e-12), "ebic", n_resamples=40, seed=1),
        hg.select(hg.glasso_path(frame, tol=1e-12), "ebic").best,
    )
    table = result.correlations
    assert_allclose(table["dropped"], np.tile(np.linspace(0.05, 0.75, 10), 4))
    for seed, (dropped, *found) in zip(np.random.default_rng(1).integers(2**63, size=40), table.to_numpy()):
        rows = np.sort(np.random.default_rng(seed).choice(200, round(200 * (1 - dropped)), replace=False))
        pairs = zip(statistics(full), statistics(hg.select(hg.glasso_path(frame.iloc[rows], tol=1e-12), "ebic").best))
        assert_allclose(found, [np.corrcoef(a, b)[0, 1] if np.ptp(b) else 0 for a, b in pairs], atol=1e-9)
    for name, coefficient in result.coefficients.items():
        stable = [share for share, some in table.groupby("dropped") if (some[name] > 0.7).mean() > 0.95]
        assert coefficient == max(stable, default=0)
    assert result.coefficients["edge"] > 0.5


def test_noise_is_unstable_and_hubs_are_not():
    noise, hubs = np.random.default_rng(0).standard_normal((300, 10)), hg.simulate(3000, 10, "hub", seed=0).data
    found = [hg.case_dropping(hg.glasso_path(x), "ebic", n_resamples=100, seed=0).coefficients for x in (noise, hubs)]
    assert found[0].eq(0).all() and found[1][["edge", "strength"]].eq(0.75).all()
