"""The maximum-likelihood fit of a known graph, checked by inverting it in NumPy."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso import _ext
from hdglasso._base.compressed import expand, to_dense
from hdglasso._base.resources import working_team
from hdglasso._base.sparse_factor import SparseFactor
from hdglasso._data.screen import Screen
from hdglasso._graph.graph import Graph
from hdglasso._solvers import known_graph
from hdglasso._solvers.elimination import Pattern


def rows_of(n, p, random_seed=0):
    """Standardised variables with three common factors, as rows whose products are correlations."""
    rng = np.random.default_rng(random_seed)
    rows = rng.normal(size=(p, 3)) @ rng.normal(size=(3, n)) + rng.normal(size=(p, n))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def random_graph(p, degree, random_seed=0):
    return np.triu(np.random.default_rng(random_seed).random((p, p)) < degree / p, 1)


def ring(p):
    return np.eye(p, k=1, dtype=bool) | np.eye(p, k=p - 1, dtype=bool)


def pattern_of(edges):
    heads, tails = np.nonzero(edges)
    return Pattern(len(edges), heads.astype(np.intc), tails.astype(np.intc))


def stored(s):
    return Screen(s.diagonal().copy(), s, None)


def implied(rows):
    return Screen((rows**2).sum(axis=1), None, rows)


def solve(screen, edges, tol=1e-8, max_iter=1000, n_threads=1):
    graph = edges if isinstance(edges, Graph) else Graph.of_dense(edges)
    with working_team(n_threads, screen.p, small=False) as team:
        return known_graph.solve_known_graph(screen, graph, tol, max_iter, team)


def audit(s, edges, solution, tol=1e-8):
    precision = to_dense(solution.precision)
    on_graph = edges | edges.T | np.eye(len(s), dtype=bool)
    expected = sparse.csc_array(on_graph)
    assert_array_equal(solution.precision[1], expected.indices)
    assert_array_equal(solution.precision[2], expected.indptr)
    assert_array_equal(precision, precision.T)
    spreads = np.outer(np.sqrt(s.diagonal()), np.sqrt(s.diagonal()))
    assert np.linalg.eigvalsh(precision * spreads)[0] > 0
    residual = np.abs(np.linalg.inv(precision * spreads) - s / spreads)[on_graph].max()
    assert solution.residual == pytest.approx(residual, abs=1e-10)
    assert solution.residual <= tol


@seed(0)
@settings(max_examples=60, deadline=None, database=None)
@given(st.integers(1, 300), st.floats(0, 7), st.booleans(), st.integers(0, 100), st.integers(0, 1000))
def test_random_graphs_in_any_units(p, degree, is_stored, decades, random_seed):
    units = 10 ** np.random.default_rng(random_seed).uniform(-decades, decades, (p, 1))
    rows = rows_of(40, p, random_seed) * units
    s = rows @ rows.T
    edges = random_graph(p, degree, random_seed)
    audit(s, edges, solve(stored(s) if is_stored else implied(rows), edges))


@pytest.mark.parametrize(("tol", "route"), [(1e-3, ("float32",)), (1e-9, ("float32", "float64"))])
def test_a_large_w_starts_in_single_precision_whatever_the_threads(tol, route):
    rows = rows_of(60, 1300)
    edges = random_graph(1300, 5)
    alone = solve(implied(rows), edges, tol)
    audit(rows @ rows.T, edges, alone, tol)
    assert alone.route == ("exact", *route)
    assert_array_equal(solve(implied(rows), edges, tol, n_threads=3).precision[0], alone.precision[0])


@pytest.fixture
def quasi_newton(monkeypatch):
    """Quasi-Newton steps on problems that are far too small for them."""
    monkeypatch.setattr(known_graph, "SMALLEST_FOR_QUASI_NEWTON", 100)
    monkeypatch.setattr(known_graph, "MOST_SECONDS_PER_ENTRY", np.inf)


@pytest.mark.parametrize("is_stored", [False, True])
def test_quasi_newton_steps_whatever_the_units_and_the_threads(quasi_newton, is_stored):
    rows = rows_of(30, 200) * np.geomspace(1e-3, 1e3, 200)[:, None]
    s = rows @ rows.T
    screen = stored(s) if is_stored else implied(rows)
    edges = random_graph(200, 4)
    edges[0, 1:100] = True  # a hub that gets no block
    edges[1, 2:40] = True  # and one on whose neighbours S is singular
    alone = solve(screen, edges)
    audit(s, edges, alone)
    assert alone.route[-1] == "quasi-newton"
    if is_stored:
        audit(s, edges, solve(screen, edges, max_iter=2), np.inf)
    else:
        assert_array_equal(solve(screen, edges, n_threads=2).precision[0], alone.precision[0])


def test_sweeps_take_over_where_quasi_newton_steps_fail(quasi_newton):
    rows = rows_of(50, 120)
    rows[2] = rows[0] + rows[1]
    edges = random_graph(120, 6)
    edges[[0, 0, 1], [1, 2, 2]] = True
    with pytest.raises(hg.NoSolutionError, match="singular"):
        solve(implied(rows), edges)


@pytest.mark.parametrize("shape", ["chain", "hub", "tree"])
def test_trees_have_a_closed_form_and_need_no_dense_matrix(shape):
    p = 5000
    children = np.arange(1, p)
    parents = {"chain": children - 1, "hub": 0 * children, "tree": children // 3}[shape]
    rows = rows_of(20, p)
    tracemalloc.start()
    try:
        solution = solve(implied(rows), Graph.of_edges(p, parents, children, np.ones(p - 1)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    r = (rows[parents] * rows[children]).sum(axis=1)
    assert_allclose(expand(solution.precision)[parents, children], -r / (1 - r**2), atol=1e-10)
    assert solution.route == ("exact",)
    assert solution.residual < 1e-9
    assert peak < p * p


def test_a_hub_may_have_more_neighbours_than_there_are_samples():
    rows = rows_of(15, 100)
    edges = ring(100)
    edges[0, 1:] = True
    edges[1, 99] = True
    audit(rows @ rows.T, edges, solve(implied(rows), edges))


def test_a_dense_graph():
    rows = rows_of(400, 150)
    edges = random_graph(150, 142)
    edges[:, -1] = edges[:, -2] = np.arange(150) < 148
    audit(rows @ rows.T, edges, solve(implied(rows), edges))


@pytest.mark.parametrize("p", [8, 100])
def test_only_the_edges_of_an_indefinite_s_matter(p):
    edges = ring(p)
    s = np.where(edges | edges.T, 0.6, -0.9)
    np.fill_diagonal(s, 1)
    audit(s, edges, solve(stored(s), edges))


def test_an_edge_whose_precision_is_zero_is_stored_but_is_no_edge_of_the_estimate():
    audit(np.eye(5), ring(5), solve(stored(np.eye(5)), ring(5)))
    assert hg.graph_mle(np.eye(5), ring(5)).n_edges == 0


@pytest.mark.parametrize("p", [12, 700])
@pytest.mark.parametrize("degree", [0, 5])
@pytest.mark.parametrize("fault", ["duplicate", "singular", "indefinite"])
def test_a_clique_on_which_s_is_not_definite_has_no_fit(p, degree, fault, monkeypatch):
    rows = rows_of(50, p)
    if fault == "duplicate":
        rows[1] = rows[0]
    if fault == "singular":
        rows[2] = rows[0] + rows[1]
    s = rows @ rows.T
    if fault == "indefinite":
        s[:3, :3] = 1.7 * np.eye(3) - 0.7
    edges = random_graph(p, degree)
    edges[[0, 0, 1], [1, 2, 2]] = True
    monkeypatch.delattr(known_graph, "solve_glasso")  # which would take long to find it
    with pytest.raises(hg.NoSolutionError, match="semidefinite" if fault == "indefinite" else "singular"):
        solve(stored(s), edges)


def test_a_cycle_with_no_definite_completion_has_no_fit():
    s = np.eye(4) + 0.9 * (ring(4) | ring(4).T)
    s[0, 3] = s[3, 0] = -0.9
    with pytest.raises(hg.NoSolutionError):
        solve(stored(s), ring(4))


@pytest.mark.parametrize("p", [30, 1200])
def test_a_fit_that_is_stopped_early_is_definite_with_its_true_residual(p):
    rows = rows_of(60, p)
    edges = random_graph(p, 6)
    solution = solve(implied(rows), edges, max_iter=1)
    audit(rows @ rows.T, edges, solution, np.inf)
    assert solution.residual > 1e-8


def factor_of(pattern, team):
    return SparseFactor(pattern.size, pattern.heads, pattern.tails, team)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_selected_inverse_refuses_an_indefinite_matrix(dtype):
    with working_team(1, 200) as team:
        factor = factor_of(pattern_of(ring(200)), team)
        for edge in 0.5001, 0.9:  # only the last pivots show the first, and an early one the second
            assert factor.invert(np.repeat([1, edge], 200), dtype) is None


@pytest.mark.parametrize("rank", [0, 1, 2])
@pytest.mark.parametrize(("dtype", "accuracy"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_the_selected_inverse_and_its_product_with_every_instruction_set(rank, dtype, accuracy):
    rng = np.random.default_rng(1)
    edges = random_graph(301, 10)
    pattern = pattern_of(edges)
    upper = edges * rng.uniform(-0.15, 0.15, edges.shape)
    matrix = np.eye(301) + upper + upper.T
    vectors = rng.normal(size=(301, 3)).astype(dtype)
    try:
        _ext.use_instructions(rank)
        with working_team(2, 301, small=False) as team:
            factor = factor_of(pattern, team)
            on_pattern = factor.invert(matrix[pattern.entries()], dtype)
            product = factor.inverse_times(vectors)
    finally:
        _ext.use_instructions(0)
    inverse = np.linalg.inv(matrix)
    assert_allclose(on_pattern, inverse[pattern.entries()], atol=accuracy, rtol=0)
    assert_allclose(product, inverse @ vectors, atol=accuracy, rtol=0)


def test_a_sparse_adjacency_gives_the_fit_of_a_dense_one():
    rows = rows_of(50, 20)
    edges = random_graph(20, 4)
    lower = sparse.csr_array(edges.T + np.eye(20))
    expected = hg.graph_mle(rows @ rows.T, edges).precision.toarray()
    assert_array_equal(hg.graph_mle(rows @ rows.T, lower).precision.toarray(), expected)
    with pytest.raises(ValueError, match="adjacency must be 20 x 20"):
        hg.graph_mle(rows @ rows.T, lower[:5])
