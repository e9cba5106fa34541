"""A graph of arrays says what its matrix does."""

import networkx as nx
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso._base.compressed import compress
from hdglasso._graph.counting import EdgeCounter, keys_of_graphs
from hdglasso._graph.graph import Graph
from hdglasso._graph.nodes import Traits, node_measures

CASES = (st.integers(0, 999), st.integers(1, 9), st.booleans())


def random_matrix(rng, p, is_directed):
    matrix = rng.normal(size=(p, p)) * (rng.random((p, p)) < 0.4)
    return matrix if is_directed else np.triu(matrix, 1) + np.triu(matrix, 1).T


@given(*CASES)
@example(0, 150, False)
@example(0, 150, True)
def test_its_matrix_and_its_weights(seed, p, is_directed):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, p, is_directed)
    graph = Graph.of_dense(matrix, is_directed=is_directed)
    assert_array_equal(graph.to_scipy().toarray(), matrix)
    assert_array_equal(graph.weights_at(np.arange(p * p)), (matrix if is_directed else np.triu(matrix)).ravel())
    order = rng.permutation(graph.n_edges)
    shuffled = Graph.of_edges(p, graph.sources[order], graph.targets[order], graph.weights[order])
    assert_array_equal(shuffled.weights, graph.weights)
    if not is_directed:
        assert_array_equal(Graph.of_symmetric(compress(matrix + np.eye(p))).codes, graph.codes)


@given(*CASES)
def test_its_node_measures_are_those_of_networkx(seed, p, is_directed):
    matrix = random_matrix(np.random.default_rng(seed), p, is_directed)
    found = node_measures(
        Graph.of_dense(matrix, is_directed=is_directed), ["degree", "strength", "betweenness"], Traits(), False
    )
    np.fill_diagonal(matrix, 0)
    network = nx.from_numpy_array(np.abs(matrix), create_using=nx.DiGraph if is_directed else nx.Graph)
    assert_array_equal(found["degree"], [degree for _, degree in network.degree])
    assert_allclose(found["strength"], [strength for _, strength in network.degree(weight="weight")])
    expected = nx.betweenness_centrality(network, normalized=False, weight=lambda _, __, edge: 1 / edge["weight"])
    assert_allclose(found["betweenness"], list(expected.values()), atol=1e-9)


@given(*CASES)
def test_counting_over_resamples(seed, p, is_directed):
    rng = np.random.default_rng(seed)
    matrices = np.array([[random_matrix(rng, p, is_directed) for _ in range(3)] for _ in range(5)])
    counter = EdgeCounter(p, 3 if seed % 2 else 10**6)
    for resample in matrices:
        counter.add(keys_of_graphs([Graph.of_dense(matrix, is_directed=is_directed) for matrix in resample]))
    for place in range(3):
        counts = counter.counts(place, is_directed=is_directed).to_scipy().toarray()
        assert_array_equal(counts, (matrices[:, place] != 0).sum(axis=0))
