import io

import numpy as np
import pytest
from hdglasso.r_compat._plot import _graphs_to_show
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import hdglasso as hg
from hdglasso import coding, covariance, plots, r_compat
from hdglasso.plots._style import NEGATIVE, POSITIVE

FIGURES = {
    "path": lambda f: hg.glasso_path(f).plot(),
    "empty path": lambda f: hg.glasso_path(f, lambdas=[0.99]).plot(),
    "path to zero": lambda f: hg.neighborhood_path(f, lambdas=[0.3, 0]).plot(),
    "empty graph": lambda f: hg.glasso_path(f)[0].plot(),
    "ebic": lambda f: hg.select(hg.glasso_path(f)).plot(),
    "stars": lambda f: hg.select(hg.tiger_path(f), "stars", seed=0, threshold=0.3).plot(),
    "ric": lambda f: hg.select(hg.threshold_path(f), "ric").plot(),
    "ising": lambda f: hg.select(hg.ising_path(f > 0)).plot(),
    "intervals": lambda f: plots.plot_edge_intervals(hg.bootstrap_edges(hg.glasso_path(f), n_resamples=5)),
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
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["positive", "negative", "x", "y"]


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
