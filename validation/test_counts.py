"""Counts, beside scikit-bio, latentcor and huge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat
from validation.benchmarks.workloads import soil_counts


def test_log_ratios_are_scikit_bios():
    from skbio.stats.composition import clr

    assert_allclose(hg.log_ratios(soil_counts()), clr(soil_counts() + 1), atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_latent_correlations_are_latentcors():
    from latentcor import latentcor

    counts = np.maximum(np.exp(hg.simulate(200, 5, "band", seed=0).data) - 0.6, 0)
    counts = np.column_stack([counts, np.random.default_rng(0).lognormal(size=(200, 2))])
    expected = latentcor(hg.log_ratios(counts, "mclr"), ["tru"] * 5 + ["con"] * 2, method="original", tol=1e-6)
    path = hg.threshold_path(counts, lambdas=1e-9, transform="mclr", adjust_depth=False)
    found = path[0].weights.toarray() + np.eye(7)
    assert_allclose(found, expected["Rpointwise"], atol=2e-3)


@pytest.mark.parametrize(
    ("method", "fit_path", "taxa"), [("mb", hg.neighborhood_path, 400), ("glasso", hg.glasso_path, 150)]
)
def test_the_chosen_microbiome_graph_is_huges(session, method, fit_path, taxa):
    counts = soil_counts()[:, :taxa]
    lam, graph = session.run(
        """set.seed(1); fit <- huge::huge(x, nlambda = 20, lambda.min.ratio = 0.3, method = method, verbose = FALSE)
        chosen <- huge::huge.select(fit, "stars", stars.thresh = 0.05, verbose = FALSE)
        list(chosen$opt.lambda, as.matrix(chosen$refit))""",
        x=hg.log_ratios(counts),
        method=method,
    )
    r_compat.set_seed(1)
    fit = r_compat.huge(hg.log_ratios(counts), nlambda=20, lambda_min_ratio=0.3, method=method, verbose=False)
    assert r_compat.huge_select(fit, "stars", stars_thresh=0.05, verbose=False).opt_lambda == pytest.approx(lam)
    native = fit_path(counts, n_lambdas=20, lambda_min_ratio=0.3, transform="clr", adjust_depth=False)
    assert_array_equal(hg.select(native, "stars", threshold=0.05, seed=0).best.adjacency.toarray(), graph)
