"""Sparse, memory-mapped and chunked rows give what dense ones do, without becoming dense."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import hdglasso as hg

pytestmark = pytest.mark.filterwarnings("ignore:.*lambda")
VALUES = np.floor(np.exp(hg.simulate(1500, 12, "band", seed=0).data))


@pytest.fixture(params=["csr", "csc", "coo", "memmap", "dask"])
def held(request, tmp_path):
    if request.param == "memmap":
        np.save(tmp_path / "rows.npy", VALUES)
        return np.load(tmp_path / "rows.npy", mmap_mode="r")
    if request.param == "dask":
        return da.from_array(VALUES, (400, 5))
    return sparse.coo_array(VALUES).asformat(request.param)


@pytest.mark.parametrize("options", [{}, {"standardize": False}])
@pytest.mark.parametrize("criterion", ["ebic", "cv", "stars"])
def test_selection_is_that_of_dense_rows(held, criterion, options):
    found, dense = (
        hg.select(hg.glasso_path(each, n_lambdas=5, tol=1e-9, **options), criterion, seed=0) for each in (held, VALUES)
    )
    assert found.index == dense.index
    assert_allclose(found.scores, dense.scores, rtol=1e-6)
    assert_allclose(found.best.weights.toarray(), dense.best.weights.toarray(), atol=1e-7)


def test_the_bootstrap_is_that_of_dense_rows(held):
    found, dense = (
        hg.bootstrap(hg.glasso_path(each, lambdas=[0.1], tol=1e-9), None, n_resamples=5, seed=0)
        for each in (held, VALUES)
    )
    assert_allclose(found.edges().to_numpy(float), dense.edges().to_numpy(float), atol=1e-7)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0, 1e4, 1e9]), st.floats(0.05, 1))
def test_centring_is_accurate_beside_a_large_mean(seed, mean, density):
    rng = np.random.default_rng(seed)
    small = rng.integers(1, 9, (200, 4)) * (rng.random((200, 4)) < density)
    small[:2] = [[1], [2]]
    path = hg.threshold_path(sparse.csr_array(small + np.array([mean, mean, 0, 0])), lambdas=[1e-12])
    assert_allclose(path[0].weights.toarray() + np.eye(4), np.corrcoef(small.T), atol=1e-10)


def test_a_sparse_matrix_never_becomes_dense():
    values = sparse.random_array((100_000, 500), density=0.004, rng=0, format="csr")
    tracemalloc.start()
    hg.select(hg.glasso_path(values, n_lambdas=3), "cv", seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(values.shape) / 4


def test_a_dask_array_of_unknown_length():
    rows = da.from_array(VALUES, (400, 5))
    assert hg.glasso_path(rows[rows[:, 0] > 0]).n_samples == (VALUES[:, 0] > 0).sum()
