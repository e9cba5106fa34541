import numpy as np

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
