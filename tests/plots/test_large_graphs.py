import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from hdglasso import plots

STAR = np.zeros((100, 100))
STAR[7, 20:30] = STAR[20:30, 7] = 0.3
STAR[0, 1] = STAR[1, 0] = -0.1


def test_small_components_are_left_out_and_hubs_are_named():
    ax = plots.plot_network(STAR, min_component=3).axes[0]
    assert "89 nodes in components of fewer than 3" in ax.get_title()
    assert [text.get_text() for text in plots.plot_network(STAR).axes[0].texts] == ["7"]


def test_the_matrix_is_ordered_by_community():
    ax = plots.plot_matrix(STAR).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(map(str, [7, *range(20, 30), 0, 1]))


SHAPES = {
    "chain": nx.path_graph,
    "ring": nx.cycle_graph,
    "tree": lambda size: nx.barabasi_albert_graph(size, 1, seed=0),
    "ladder": lambda size: nx.ladder_graph(size // 2),
}


@pytest.mark.parametrize("size", [102, 300, 302, 600])
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbours_are_drawn_close_together_at_every_size(shape, size):
    edges = nx.to_scipy_sparse_array(SHAPES[shape](size), dtype=float, format="coo")
    points = plots.network_layout(edges)
    lengths = np.linalg.norm(points[edges.row] - points[edges.col], axis=1)
    assert lengths.mean() < 0.2 * pdist(points).mean()
    assert np.ptp(points, axis=0).min() > 0.3 * np.ptp(points, axis=0).max()


@pytest.mark.parametrize("graph", [nx.star_graph(150), nx.complete_graph(150)], ids=["star", "complete"])
def test_nodes_with_the_same_neighbours_get_places_of_their_own(graph):
    weights = nx.to_numpy_array(graph)
    points = plots.network_layout(weights)
    assert pdist(points).min() > 0.1
    assert np.array_equal(points, plots.network_layout(weights))
