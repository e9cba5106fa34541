from unittest import mock

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso._graph import nodes


@given(st.integers(0, 10**6), st.integers(1, 14), st.booleans(), st.sampled_from([1, 2**21]))
def test_the_measures_are_networkxs(seed, p, has_ties, block):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([0.25, 0.5], (p, p)) if has_ties else rng.uniform(0.01, 0.9, (p, p))
    upper = np.triu(sizes * rng.choice([-1, 1], (p, p)) * (rng.random((p, p)) < rng.random()), 1)
    fit = hg.threshold_path(cov=upper + upper.T + np.eye(p), lambdas=0)[0]
    with mock.patch.object(nodes, "FEWEST_SOURCES", block):
        table, graph = fit.nodes(), fit.to_networkx()
    distances = nx.floyd_warshall_numpy(graph, weight="distance").sum(axis=0)
    expected = {
        "degree": dict(graph.degree()).values(),
        "strength": dict(graph.degree(weight="strength")).values(),
        "expected_influence": dict(graph.degree(weight="weight")).values(),
        "closeness": 1 / distances if p > 1 else [0],
        "betweenness": nx.betweenness_centrality(graph, weight="distance", normalized=False).values(),
    }
    assert list(table) == [*expected, "community"]
    for name, values in expected.items():
        assert_allclose(table[name], list(values), atol=1e-12)


def test_communities_are_the_clusters_whatever_the_signs():
    data = hg.simulate(2000, 30, "cluster", groups=3, probability=0.8, seed=0).data * np.resize([1, -1], 30)
    fit = hg.glasso_path(data, lambdas=0.03)[0]
    assert nx.is_connected(fit.to_networkx()) and fit.nodes()["community"].tolist() == [0] * 10 + [1] * 10 + [2] * 10


def test_labels_and_a_choice_of_columns(frame):
    fit = hg.ising_path(frame > 0)[-1]
    assert fit.nodes().index.tolist() == list(frame) and list(fit.nodes("strength")) == ["strength"]
    with pytest.raises(ValueError, match="not 'power'"):
        fit.nodes(["power"])
