"""Resamples that are fitted together give what they would by themselves."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso._resample.engine import Resample, Resampler
from tests.problems import chain_data, factor_data, noise, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DATA = factor_data(300, 8)
ANSWERS = np.digitize(DATA, [-1.5, -0.5, 0.5, 1.5]).astype(float)
RARE = np.column_stack([DATA, np.arange(300) == 0])
FITS = {
    "default grid": (DATA, {}),
    "fine grid": (DATA, {"n_lambdas": 50, "lambda_min_ratio": 0.01, "penalize_diagonal": False}),
    "own lambdas": (DATA, {"lambdas": [0.1, 0.3, 0.2]}),
    "down to no penalty": (DATA, {"lambdas": [0.3, 0.1, 0]}),
    "covariances": (DATA * np.arange(1, 9), {"standardize": False}),
    "zeros": (DATA, {"zeros": [(0, 1), (2, 5)], "weights": 1 + np.eye(8)}),
    "noise": (noise(100, 5), {}),
    "sparse": (sparse.csr_array(np.maximum(DATA, 0)), {}),
    "polychoric": (with_gaps(ANSWERS, 0.02), {"transform": "polychoric", "missing": "pairwise"}),
    "binary": (DATA > 1, {"transform": "polychoric"}),
    "covariates": (DATA[:, 1:], {"covariates": DATA[:, 0], "transform": "spearman"}),
    "gaps": (with_gaps(DATA, 0.2), {"missing": "pairwise"}),
    "a rare item": (RARE, {"penalize_diagonal": False}),
    "beyond the lanes": (chain_data(200, 50), {"n_lambdas": 4}),
}


def by_themselves():
    return mock.patch.object(Resampler, "_can_stack", False)


def weights_of(result):
    return result.table.weights.toarray()


@pytest.mark.parametrize(("data", "options"), FITS.values(), ids=FITS)
def test_stacks_choose_as_single_fits_do(data, options):
    path = hg.glasso_path(data, tol=1e-8, **options)

    def results():
        return (
            weights_of(hg.bootstrap(path, "ebic", n_resamples=6, seed=0)),
            hg.select(path, "stars", n_subsamples=6, seed=0).scores,
            hg.select(path, "cv", cv=3, seed=0).scores,
        )

    stacked = results()
    with by_themselves():
        for found, expected in zip(stacked, results()):
            assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["default grid", "fine grid", "polychoric"])
def test_plain_resamples_need_no_fit_of_their_own(name):
    data, options = FITS[name]
    path = hg.glasso_path(data, **options)
    with mock.patch.object(Resample, "fit", side_effect=AssertionError):
        one, several = (hg.bootstrap(path, "bic", n_resamples=25, seed=0, n_jobs=jobs) for jobs in (1, 3))
        hg.compare_networks(path[3:4], np.arange(300) % 2, None, n_permutations=5, seed=0)
    assert_array_equal(weights_of(one), weights_of(several))


def test_choices_at_an_end_are_counted():
    with pytest.warns(UserWarning, match="10 resamples chose an end of the path"):
        hg.bootstrap(hg.glasso_path(DATA, lambdas=[0.6, 0.5]), "aic", n_resamples=10, seed=0)
