"""Steps on the Cholesky factor, the pass in bytes, listed weights, and work that is shared through joblib."""

import tracemalloc

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso import _ext
from hdglasso._base import resources, sparse_factor
from hdglasso._base.compressed import compress
from hdglasso._base.linalg import log_determinant
from hdglasso._base.resources import working_team
from hdglasso._data import screen
from hdglasso._data.listed_weights import ListedWeights
from hdglasso._data.screen import Screen
from tests import large
from tests.audit import correlation, dense, glasso_residual
from tests.large import by_factor, hub_data, sparse_storage
from tests.problems import chain_data
from tests.properties import instructions

WEIGHTED = [hg.glasso_path, hg.neighborhood_path, hg.tiger_path]


@pytest.mark.parametrize("check", dict.fromkeys(large.CHECKS))
@settings(max_examples=20)
@given(seed=st.integers(0, 2**31))
def test_random_problems(check, seed):
    with instructions(seed % 3):
        check(seed)


@pytest.mark.parametrize("seed", range(4))
def test_factors_with_wide_panels(seed):
    large.check_sparse_factor(seed, 300)


def test_hubs_take_the_factor_after_dense_storage_and_threads_change_no_bit():
    data = hub_data(200, 6000, strongest=0.7)
    one, two = (hg.glasso_path(data, lambdas=[0.6, 0.4], n_threads=count)[-1] for count in (1, 2))
    assert "factor" in one.route and one.converged
    assert_array_equal(one.precision.data, two.precision.data)


@pytest.mark.parametrize("tol", [1e-5, 1e-11])
def test_the_factors_certificate_covers_pairs_that_are_uncorrelated(tol):
    data = hub_data(390, 400, cancelling=1)
    r = correlation(data)
    with by_factor():
        fit = hg.glasso_path(data, lambdas=0.12, tol=tol)[0]
    assert fit.route == ("factor",)
    assert dense(fit.adjacency)[np.abs(r) < 0.09].any()
    assert glasso_residual(r, fit.precision, 0.12) <= fit.residual <= tol


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_factor_goes_on_below_a_grid():
    data = hub_data(100, 120)
    with by_factor():
        path = hg.select(hg.glasso_path(data, n_lambdas=3, lambda_min_ratio=0.6), "bic").path
    assert len(path) > 3 and path[3].route == ("factor",)
    assert glasso_residual(correlation(data), path[3].precision, path[3].lam) <= 1e-5


def test_an_indefinite_s_without_a_minimiser_is_still_refused():
    s = np.eye(12) + 0.9 * (np.eye(12, k=1) + np.eye(12, k=-1))
    s[0, 2] = s[2, 0] = -0.9
    with by_factor(), pytest.raises(hg.NoSolutionError):
        hg.glasso_path(cov=s, lambdas=0.1)


def test_a_graph_of_random_edges_is_given_up_before_all_of_it_is_ordered(monkeypatch):
    ends = np.sort(np.random.default_rng(0).integers(30_000, size=(120_000, 2)), axis=1)
    heads, tails = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0).T
    ordered = []
    order = sparse_factor.elimination_ranks
    monkeypatch.setattr(sparse_factor, "elimination_ranks", lambda *graph: ordered.append(graph[1]) or order(*graph))
    with working_team(1, 0) as team:
        assert sparse_factor.affordable_factor(30_000, heads, tails, 0.02, 0, team) is None
    assert max(map(len, ordered)) < len(heads) / 3


@pytest.mark.parametrize(("p", "degree"), [(300, 2), (300, 40), (2500, 3)])
def test_log_determinants_whether_or_not_the_factor_is_sparse(p, degree):
    upper = sparse.triu(sparse.random_array((p, p), density=degree / p, rng=0), 1)
    block = upper + upper.T + (4 + degree) * sparse.eye_array(p)
    expected = np.linalg.slogdet(block.toarray())[1]
    assert log_determinant(compress(sparse.block_diag([block, [[2]], block]))) == pytest.approx(
        2 * expected + np.log(2)
    )


def test_a_factor_that_does_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(sparse_factor, "available_memory", lambda: 2**16)
    heads, tails = np.triu_indices(200, 1)
    with working_team(1, 0) as team, pytest.raises(hg.MemoryLimitError, match="Cholesky factor of a graph of 200"):
        sparse_factor.SparseFactor(200, heads, tails, team).invert(np.ones(200 + len(heads)))


def strongest_pairs(data, count):
    sizes = np.triu(np.abs(correlation(data)), 1)
    return np.argwhere(sizes >= np.sort(sizes, axis=None)[-count])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("function", WEIGHTED)
@pytest.mark.parametrize("common", [1, 1.5, np.inf])
def test_listed_weights_give_what_their_matrix_does(function, common, tmp_path):
    data = hub_data(50, 60)
    pairs = strongest_pairs(data, 30)
    matrix = np.full((60, 60), float(common))
    np.fill_diagonal(matrix, 1)
    matrix[*pairs.T] = matrix[*pairs.T[::-1]] = np.tile([0, 0.5, 2], 10)
    is_stored = matrix != common
    np.fill_diagonal(is_stored, True)
    weights = sparse.coo_array((matrix[is_stored], np.nonzero(is_stored)))
    options = {"zeros": pairs[2::6], "n_lambdas": 4, "lambda_min_ratio": 0.3, "tol": 1e-9}
    stored = function(data, weights=matrix, **options)
    with sparse_storage():
        listed = function(data, weights=weights, common_weight=common, **options)
        listed.save(tmp_path / "path.npz", data=True)
        choices = [hg.select(hg.load(tmp_path / "path.npz"), name, seed=0) for name in ("ric", "fdr", "cv")]
    assert_allclose(listed.lambdas, stored.lambdas, rtol=1e-12)
    assert_allclose(dense(listed[-1].weights), dense(stored[-1].weights), atol=1e-6)
    for choice in choices:
        expected = hg.select(stored, choice.criterion, seed=0).best
        assert_allclose(dense(choice.best.weights), dense(expected.weights), atol=1e-5)


@pytest.mark.parametrize("common", [0.5, np.inf])
def test_the_top_lambda_of_listed_weights_beside_a_stored_s(common):
    s = np.corrcoef(chain_data(100, 30).T)
    strongest = np.nonzero(np.abs(s - np.eye(30)) > 0.5)
    listed = ListedWeights.of_entries(30, *strongest, np.full(len(strongest[0]), 3.0), common)
    expected = (np.abs(s - np.eye(30)) / np.asarray(listed)).max()
    assert Screen(np.ones(30), s, None).largest_ratio(listed, _ext.Team()) == pytest.approx(expected, rel=1e-14)


def test_sparse_weights_are_those_stored_beside_the_common_one():
    data = chain_data(100, 4)
    weights = sparse.coo_array(([0.0, 3.0], ([0, 2], [3, 1])), (4, 4))
    expected = [[2, 2, 2, 0], [2, 2, 3, 2], [2, 3, 2, 2], [0, 2, 2, 2]]
    assert_array_equal(hg.glasso_path(data, weights=weights, common_weight=2).estimator.weights, expected)
    band = sparse.diags_array([[0.0, 3.0, 0.0]], offsets=[1])
    assert_array_equal(hg.glasso_path(data, weights=band).estimator.weights.diagonal(-1), [0, 3, 0])


@pytest.mark.parametrize(
    ("entries", "options", "message"),
    [
        ([(0, 1, -1)], {}, "negative or missing"),
        ([(0, 1, np.nan)], {}, "negative or missing"),
        ([(0, 1, 1), (1, 0, 2)], {}, "not symmetric"),
        ([(2, 2, np.inf)], {}, "infinite on the diagonal"),
        ([(0, 1, 1)], {"common_weight": -1}, "common_weight must be"),
        ([(0, 1, 1)], {"weights": np.ones((4, 4)), "common_weight": 2}, "sparse weights"),
        ([(0, 1, 1)], {"weights": sparse.eye_array(5)}, "must be 4 x 4"),
    ],
)
def test_bad_sparse_weights(entries, options, message):
    rows, columns, values = zip(*entries)
    weights = sparse.coo_array((values, (rows, columns)), (4, 4))
    with pytest.raises(ValueError, match=message):
        hg.glasso_path(chain_data(50, 4), **{"weights": weights} | options)


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path])
def test_weights_and_zeros_need_no_square_array(function, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 2**28)
    monkeypatch.setattr(screen, "total_memory", lambda: 2**28)
    p = 9000
    data = chain_data(200, p)
    zeros = sparse.coo_array((np.ones(100, bool), (np.arange(100), np.arange(1, 101))), (p, p))
    tracemalloc.start()
    fit = function(data, lambdas=0.4, weights=sparse.coo_array(([0.0], ([5], [7000])), (p, p)), zeros=zeros)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * p * p
    assert fit.neighbors(5) == [7000] and 51 not in fit.neighbors(50) and 201 in fit.neighbors(200)


@pytest.mark.parametrize("function", [*WEIGHTED, hg.threshold_path])
@pytest.mark.parametrize("lambdas", [[0.7, 0.5], [0.45, 0.27]], ids=["in bytes", "in floats"])
def test_jobs_change_no_bit(function, lambdas):
    data = chain_data(100, 900)
    with sparse_storage(), joblib.parallel_config(backend="threading"):
        alone, shared = (function(data, lambdas=lambdas, n_jobs=count)[-1] for count in (None, 2))
    assert_array_equal(dense(alone.weights), dense(shared.weights))
    assert alone.residual == shared.residual
