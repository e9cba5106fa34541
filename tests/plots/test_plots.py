import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hdglasso.r_compat._plot import _graphs_to_show
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import hdglasso as hg
from hdglasso import coding, covariance, plots, r_compat
from hdglasso.plots._style import NEGATIVE, POSITIVE
from tests.problems import chain_data

FIGURES = {
    "path": lambda f: hg.glasso_path(f).plot(),
    "empty path": lambda f: hg.glasso_path(f, lambdas=[0.99]).plot(),
    "path to zero": lambda f: hg.neighborhood_path(f, lambdas=[0.3, 0]).plot(),
    "empty graph": lambda f: hg.glasso_path(f)[0].plot(),
    "ebic": lambda f: hg.select(hg.glasso_path(f), "ebic").plot(),
    "stars": lambda f: hg.select(hg.tiger_path(f), "stars", seed=0, threshold=0.3).plot(),
    "ric": lambda f: hg.select(hg.threshold_path(f), "ric").plot(),
    "ising": lambda f: hg.select(hg.ising_path(f > 0), "ebic").plot(),
    "intervals": lambda f: plots.plot_edge_intervals(hg.bootstrap_edges(hg.glasso_path(f), "ebic", n_resamples=5)),
    "no intervals": lambda f: hg.bootstrap(hg.glasso_path(f, lambdas=0.99), None, n_resamples=5).plot(),
    "centrality": lambda f: plots.plot_centrality(dict(zip(["_a", "$b^$"], hg.glasso_path(f)[::9]))),
    "differences": lambda f: plots.plot_differences(
        hg.bootstrap(hg.glasso_path(f), "ebic", n_resamples=5).differences("edge")
    ),
    "case dropping": lambda f: hg.case_dropping(hg.glasso_path(f), "ebic", n_resamples=10).plot(),
    "comparison": lambda f: hg.compare_networks(
        hg.glasso_path(f), [*"$ab$", *"cd$e"] * 25, "ebic", n_permutations=3
    ).plot(),
    "several": lambda f: plots.plot_networks(hg.glasso_path(f)[::3], sizes="strength"),
    "simulation": lambda f: hg.simulate(30, 10, model="ising").plot(),
    "thresholding": lambda f: covariance.threshold_covariance(f).plot(),
    "factors": lambda f: covariance.latent_factor_covariance(f, 2).plot(),
    "atoms": lambda f: coding.sparse_coding(f, 3, 0.1, seed=0).plot((2, 4)),
    "matrix atoms": lambda f: coding.covariance_sparse_coding([f[:100], f[100:]], 2, 0.001, seed=0).plot(),
    "huge": lambda f: r_compat.huge(f).plot(align=True),
    "huge_select": lambda f: r_compat.huge_select(r_compat.huge(f)).plot(),
    "huge_generator": lambda f: r_compat.huge_generator(20, 10).plot(),
    "huge_roc": lambda f: r_compat.huge_roc(r_compat.huge(f).path, np.eye(8, k=1) + np.eye(8, k=-1)).plot(),
}


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_renders_even_with_awkward_labels(frame, name):
    figure, image = FIGURES[name](frame.rename(columns={"a": r"$\oops^$"})), io.BytesIO()
    figure.savefig(image, dpi=40)
    assert isinstance(figure, Figure) and image.getvalue().startswith(b"\x89PNG")


def test_a_network_shows_labels_signs_and_groups(frame):
    fit = hg.glasso_path(frame.assign(a=-frame["a"]), lambdas=0.45)[0]
    ax = fit.plot(groups=dict(zip("abcdefgh", "xxxyyyyy"))).axes[0]
    edges, first, second = ax.collections
    assert sorted(to_hex(color) for color in edges.get_colors()) == [POSITIVE] * 6 + [NEGATIVE]
    assert [len(dots.get_offsets()) for dots in (first, second)] == [3, 5]
    assert [text.get_text() for text in ax.texts] == list("abcdefgh")
    legend = ["positive", "negative", "0.1", "0.05", "0.01", "x", "y"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == legend


def drawn(figure, panel=0):
    """The axes, and the nodes' centres and radii in pixels."""
    figure.canvas.draw()
    ax = figure.axes[panel]
    dots = [each for each in ax.collections if isinstance(each, PathCollection)]
    centres = ax.transData.transform(np.vstack([each.get_offsets() for each in dots]))
    return ax, centres, np.concatenate([each.get_sizes() for each in dots]) ** 0.5 / 2 * figure.dpi / 72


def key_of(figure):
    return [text.get_text().replace("\n", " ") for legend in figure.legends for text in legend.get_texts()]


@pytest.mark.parametrize(("p", "graph"), [(2, "band"), (12, "hub"), (25, "cluster"), (60, "random")])
@pytest.mark.parametrize("name", ["V{}", "how often do you {}"])
def test_nodes_do_not_overlap_and_hold_their_labels(p, graph, name):
    data = pd.DataFrame(hg.simulate(300, p, graph, seed=0).data).rename(columns=name.format)
    figure = pickle.loads(pickle.dumps(hg.glasso_path(data, lambdas=0.12)[0].plot()))
    ax, centres, radii = drawn(figure)
    assert pdist(centres).min() > 2 * radii.max() and len({text.get_text() for text in ax.texts}) == p
    for text, centre, radius in zip(ax.texts, centres, radii):
        assert np.abs(text.get_window_extent().get_points() - centre)[:, 0].max() < radius
    explained = [line for line in key_of(figure) if "how often" in line]
    assert len(explained) == (p if "how" in name else 0)


@pytest.mark.filterwarnings("error")
def test_long_labels_with_one_stem_stay_apart(frame):
    topics = ["sleep", "mood", "appetite", "worry", "trouble with concentrating on things", "pain", "energy", "guilt"]
    stem = "Over the last two weeks, how often have you been bothered by "
    path = hg.glasso_path(frame.set_axis([stem + topic for topic in topics], axis=1), lambdas=0.3)
    ax = drawn(path[0].plot())[0]
    assert [text.get_text() for text in ax.texts[:3]] == ["sleep", "mood", "Appe"]
    assert f"TWCO: {topics[4]}" in key_of(ax.figure)
    (figure := hg.bootstrap(path, None, n_resamples=3).plot()).canvas.draw()
    assert "sleep – mood" in [text.get_text() for text in figure.axes[0].get_yticklabels()]


def test_groups_sizes_and_the_scale_of_edges(frame):
    fit = hg.glasso_path(frame, lambdas=0.03)[0]
    sizes = np.sort(np.abs(fit.edges()["weight"]))
    options = {"groups": {"late": ["g", "h"], "early": ["a"]}, "sizes": dict(zip(frame, range(8)))}
    ax, _, radii = drawn(fit.plot(minimum=0.01, cut=0.1, maximum=0.3, **options))
    assert [len(dots.get_offsets()) for dots in ax.collections[1:]] == [5, 2, 1] and "below 0.01" in ax.get_title()
    assert radii.argmin() == 7 and radii.argmax() == 6
    widths, shown = np.array(ax.collections[0].get_linewidths()), sizes[sizes >= 0.01]
    assert len(set(widths[shown < 0.1])) == len(set(widths[shown > 0.3])) == 1 and widths.max() > 10 * widths.min()
    with pytest.raises(ValueError, match="'z', which is not"):
        fit.plot(groups={"x": ["a", "z"]})


def test_several_networks_share_layout_and_scale(frame):
    weights = hg.glasso_path(frame, lambdas=0.2)[0].weights
    weak, strong = plots.plot_networks([weights / 2, weights]).axes
    alone = plots.plot_networks([weights, weights]).axes[0]
    assert np.array_equal(weak.collections[1].get_offsets(), strong.collections[1].get_offsets())
    widest = [max(ax.collections[0].get_linewidths()) for ax in (weak, strong, alone)]
    assert 2 * widest[0] < widest[1] == widest[2]


def test_intervals_show_every_edge_or_say_so():
    edges = hg.bootstrap_edges(hg.glasso_path(chain_data(100, 20), lambdas=0.05), None, n_resamples=10, seed=0)
    assert len(plots.plot_edge_intervals(edges).axes[0].collections[0].get_segments()) == len(edges) > 100
    assert (
        plots.plot_edge_intervals(edges, most_edges=5).axes[0].get_title() == f"the 5 strongest of {len(edges)} edges"
    )


def test_huge_plot_writes_an_eps_file(tmp_path):
    r_compat.huge_plot(np.eye(5, k=1), True, "net", 2, tmp_path)
    assert b"BoundingBox: 0 0 576 576" in (tmp_path / "net2.eps").read_bytes()


@pytest.mark.parametrize(
    ("sparsity", "shown"),
    [
        ([0, 4, 8, 16, 100], [1, 2, 3]),
        ([0, 50, 60, 70, 100], [1, 2, 3]),
        ([0, 4, 5, 6, 100], [1, 2, 4]),
        ([0, 0, 0, 100], [1, 2, 3]),
    ],
)
def test_which_graphs_of_a_path_are_drawn(sparsity, shown):
    assert _graphs_to_show(np.array(sparsity)) == shown
