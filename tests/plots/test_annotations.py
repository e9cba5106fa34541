"""Rings, wording, names, edges without a sign, and figures that print on a page."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.text import Text
from scipy import sparse

import hdglasso as hg
from hdglasso import plots
from hdglasso.plots._nodes import RING
from hdglasso.plots._style import UNSIGNED
from tests.mixed import markov_field

DATA = pd.DataFrame(hg.simulate(400, 25, "cluster", seed=0).data).add_prefix("Q")
CHOSEN = hg.select(hg.glasso_path(DATA))
FIT = CHOSEN.best


def texts_in(figure):
    figure.draw_without_rendering()
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def words_in(figure):
    return [" ".join(text.get_text().split()) for text in texts_in(figure)]


def test_rings_are_filled_to_each_share():
    shares = np.linspace(0, 0.96, 25)
    for rings, expected in ((shares, shares), (True, FIT.predictability().to_numpy())):
        figure = FIT.plot(rings=rings)
        (filled,) = [each for each in figure.axes[0].collections[1:] if to_hex(each.get_facecolor()[0]) == RING]
        ends = np.array([path.vertices[0] for path in filled.get_paths()])  # an arc runs from there up to the top
        found = (90 - np.degrees(np.arctan2(ends[:, 1], ends[:, 0]))) % 360 / 360
        assert np.allclose(found, expected[expected > 0])
    assert "predictability" in words_in(figure)
    with pytest.raises(ValueError, match="has no predictability"):
        plots.plot_network(FIT.weights, rings=True)
    with pytest.raises(ValueError, match="shares of at most 1"):
        FIT.plot(rings=100 * shares)


def test_the_wording_is_in_a_key_that_stays_on_the_figure():
    wording = {label: f"I spend $1 or $2 on thing {label}, " + "and so on " * (j % 9) for j, label in enumerate(DATA)}
    described = FIT.with_attributes({"description": wording})
    for figure in (FIT.plot(wording=wording), described.plot(), plots.plot_networks([described, FIT])):
        assert r"Q1: I spend \$1 or \$2 on thing Q1, and so on" in words_in(figure)
        box = figure.legends[0].get_window_extent()
        assert box.x0 >= 0 and box.x1 <= figure.bbox.x1 and box.y1 <= figure.axes[0].bbox.y0
    assert not described.plot(wording=False).legends


def test_the_key_marks_a_reversed_item():
    figure = hg.find_graph(DATA, reverse="Q1").plot(wording={"Q1": "I sleep badly", "Q2": "I eat well"})
    assert {"Q1: I sleep badly (reversed)", "Q2: I eat well"} <= set(words_in(figure))


def test_one_outstanding_edge_does_not_make_the_others_pale():
    weights = np.diag([10] + [0.5] * 19, 1)
    (lines,) = [
        each for each in plots.plot_network(weights + weights.T).axes[0].collections if isinstance(each, LineCollection)
    ]
    assert (lines.get_alpha() == 1).all()


def test_on_the_callers_axes_the_key_and_the_legend_both_stay():
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    FIT.plot(ax=figure.subplots(), wording={"Q1": "sleep"})
    assert {"Q1: sleep", "negative"} <= set(words_in(figure))


def test_hubs_show_their_genus():
    fit = hg.find_graph(pd.DataFrame(hg.simulate(400, 120, "hub", seed=0).data).add_prefix("OTU"))
    fit = fit.with_attributes({"genus": {"OTU0": "Prevotella", "OTU1": "Blautia"}, "family": {"OTU20": "Bacillaceae"}})
    assert {"Prevotella", "OTU20"} <= set(words_in(fit.plot())) and "Blautia" not in words_in(fit.plot())
    assert {"OTU0", "Bacillaceae"} <= set(words_in(fit.plot(names="family")))


def test_two_communities_never_share_a_look():
    correlations = sparse.block_diag([np.full((3, 3), 0.5) + np.eye(3) / 2] * 70 + [np.eye(2)]).toarray()
    figure = hg.glasso_path(cov=correlations, lambdas=0.1)[0].plot(groups="community")
    colors = [to_hex(each.get_facecolor()[0]) for each in figure.axes[0].collections[1:]]
    assert len(colors) == len(set(colors)) == 71
    assert "and 52 more" in words_in(figure)


def test_edges_without_a_sign_are_grey():
    table, kinds, _ = markov_field(600, 9)
    chosen = hg.select(hg.mixed_path(table, kinds=kinds))
    figure = chosen.best.plot()
    (lines,) = figure.findobj(LineCollection)
    assert [to_hex(color) for color in lines.get_colors()].count(UNSIGNED) == (~chosen.best.edges()["signed"]).sum() > 0
    assert "no sign" in words_in(figure)
    for other in (hg.bootstrap(chosen, n_resamples=5, seed=0).plot(), plots.plot_matrix(chosen.best)):
        assert any("no sign" in words for words in words_in(other))


@pytest.mark.parametrize(
    "draw",
    [
        lambda **size: FIT.plot(groups="community", rings=True, **size),
        CHOSEN.plot,
        CHOSEN.path.plot,
        lambda **size: plots.plot_networks([FIT] * 3, groups="walktrap", **size),
        lambda **size: plots.plot_centrality(FIT, **size),
        lambda **size: plots.plot_matrix(FIT, **size),
        lambda **size: hg.bootstrap(CHOSEN, n_resamples=5, seed=0).plot(**size),
        lambda **size: hg.case_dropping(CHOSEN, n_resamples=10, seed=0).plot(**size),
        lambda **size: hg.compare_networks(CHOSEN, [0, 1] * 200, n_permutations=5, seed=0).plot(**size),
    ],
)
def test_the_default_size_prints_legibly(draw):
    figure = draw()
    assert figure.get_figwidth() <= 7 and figure.get_figheight() <= 9.5
    assert min(text.get_fontsize() for text in texts_in(figure)) >= 6
    assert draw(figsize=(4, 5)).get_size_inches().tolist() == [4, 5]


def test_a_size_that_cannot_be():
    for figsize in (5, (5, -1)):
        with pytest.raises(ValueError, match="figsize"):
            FIT.plot(figsize=figsize)


@pytest.mark.parametrize("figsize", [None, (5.5, 4), (3.5, 4)])
def test_the_legend_of_case_dropping_hides_no_curve_and_tells_them_apart(figsize):
    study = hg.run_study(CHOSEN, case_dropping=10, seed=0)
    figure = study.case_dropping.plot(figsize=figsize)
    figure.draw_without_rendering()
    (legend,) = figure.legends
    box = legend.get_window_extent()
    assert not box.overlaps(figure.axes[0].bbox) and box.x0 >= 0 and box.x1 <= figure.bbox.x1
    assert len({line.get_color() for line in legend.get_lines()}) == len(study.case_dropping.coefficients) == 8


def test_the_name_of_a_statistic_stays_text():
    statistics = {"$a^$": lambda fit: fit.nodes(["strength"])["strength"]}
    figure = hg.case_dropping(CHOSEN, n_resamples=10, statistics=statistics, seed=0).plot()
    assert any(words.startswith(r"\$a^\$: CS") for words in words_in(figure))


def test_a_panel_with_nothing_to_show_says_why():
    two_chains = sparse.block_diag([np.linalg.inv(np.eye(3) + 0.4 * (np.eye(3, k=1) + np.eye(3, k=-1)))] * 2)
    in_pieces = hg.find_graph(cov=two_chains.toarray(), n_samples=1000)
    reasons = [words for words in words_in(plots.plot_centrality(in_pieces)) if "all nodes" in words]
    assert reasons == ["0 for all nodes, as the graph is not connected"]
    connected = hg.glasso_path(DATA, lambdas=0.05)[0]
    assert not any("all nodes" in words for words in words_in(plots.plot_centrality(connected)))
    empty = hg.select(hg.glasso_path(cov=np.eye(5), n_samples=100, lambdas=0.1))
    assert "no edge passed its test" in words_in(empty.plot())
    assert "no edge passed its test" not in words_in(CHOSEN.plot())


def test_a_measure_that_is_not_defined_is_not_called_zero():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((400, 3)) < 0.7, rng.integers(3, size=(400, 1)), rng.integers(3, size=(400, 3)))
    unsigned = hg.mixed_path(pd.DataFrame(np.array(list("abc"))[codes]))[-1]
    words = words_in(plots.plot_centrality(unsigned, ["strength", "expected_influence"]))
    assert "not defined" in words and "0 for all nodes" not in words
    partly = words_in(plots.plot_centrality(FIT, ["bridge_strength"], communities={"A": ["Q0", "Q1"]}))
    assert not {"not defined", "0 for all nodes"} & set(partly)


def test_an_unpenalised_fit_has_a_path_figure_and_find_graph_has_none():
    assert "path" in hg.run_study(hg.glasso_path(DATA, lambdas=0), None).figures()
    assert "path" not in hg.run_study(hg.find_graph(DATA)).figures()
