import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hdglasso as hg
from tests import properties
from tests.audit import dense
from tests.mixed import check_mixed
from tests.problems import factor_data

seeds = st.integers(0, 2**31)
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@settings(max_examples=200)
@given(seeds)
def test_the_graphical_lasso_is_certified_or_has_no_minimiser(seed):
    properties.check_glasso(seed, 30)


@pytest.mark.parametrize(
    ("check", "seed"),
    [
        (properties.check_glasso, 108370),  # sweeps crawl, and Newton's step leaves its orthant
        (properties.check_regressions, 111078),  # a column is still dependent after one exchange
        (properties.check_regressions, 114218),
    ],
)
def test_rare_corners(check, seed):
    check(seed, 25)


@pytest.mark.parametrize("seed", range(6))
def test_latent_models_of_several_panels_are_certified(seed):
    properties.check_latent_in_panels(seed)


@settings(max_examples=40)
@given(seeds)
def test_found_graphs_are_certified(seed):
    properties.check_found_graph(seed)


def test_tigers_certificate_allows_for_rounding_in_a_tiny_variance():
    properties.check_regressions(204788, 30)


@settings(max_examples=100)
@given(seeds)
def test_sparse_storage_is_certified(seed):
    properties.check_glasso_in_sparse_storage(seed)


@settings(max_examples=60)
@given(seeds)
@example(5559)  # a square-root lasso whose residual has almost vanished
def test_regressions_are_certified_in_both_storages(seed):
    properties.check_regressions(seed)


@given(seeds)
def test_ising_fits_are_certified(seed):
    properties.check_ising(seed)


@settings(max_examples=30)
@given(seeds)
def test_fine_ising_paths_are_certified(seed):
    properties.check_fine_ising_paths(seed, 20)


@given(seeds)
def test_ising_fits_are_certified_under_designs(seed):
    properties.check_ising_under_designs(seed, 16)


@settings(max_examples=40)
@given(seeds)
def test_mixed_fits_are_certified_under_designs(seed):
    with properties.instructions(seed % 3):
        check_mixed(seed, 20)


@given(seeds, st.floats(0.05, 0.6), st.sampled_from([hg.glasso_path, hg.neighborhood_path, hg.tiger_path]))
def test_reordering_rescaling_and_shifting_columns_changes_no_weight(seed, lam, function):
    rng = np.random.default_rng(seed)
    data, order = factor_data(40, 12, seed=rng), rng.permutation(12)
    moved = (data[:, order] + rng.normal(0, 100, 12)) * 10.0 ** rng.uniform(-150, 150, 12)
    original, other = (dense(function(x, lambdas=lam, tol=1e-9)[0].weights) for x in (data, moved))
    assert_allclose(other, original[np.ix_(order, order)], atol=1e-6)


@settings(max_examples=120)
@given(seeds)
def test_joint_fits_are_certified_or_have_no_minimiser(seed):
    properties.check_joint(seed, 30)


@settings(max_examples=80)
@given(seeds)
def test_latent_fits_are_certified_or_have_no_minimiser(seed):
    properties.check_latent(seed, 20)


@settings(max_examples=40)
@given(seeds)
def test_var_fits_are_certified_in_both_blocks(seed):
    properties.check_var(seed, 20)


@settings(max_examples=30)
@given(seeds)
@pytest.mark.parametrize(
    "check",
    [properties.check_plain_routes, properties.check_lanes, properties.check_stretches, properties.check_stacks],
)
def test_the_routes_for_small_problems(check, seed):
    with properties.instructions(seed % 3):
        check(seed, 20)
