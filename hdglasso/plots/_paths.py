"""Curves along a path, and what selection makes of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._data.tables import as_finite
from hdglasso._graph.graph import Graph
from hdglasso._paths.path import GraphPath, decreasing_order
from hdglasso._selection import CRITERIA
from hdglasso._selection.result import NodewiseSelection, Selection
from hdglasso.plots._edges import colors_of
from hdglasso.plots._network import draw_networks, make_room, one_panel
from hdglasso.plots._style import (
    ACCENT,
    NEUTRAL,
    PAGE_WIDTH,
    POSITIVE,
    label_axes,
    lambda_axis,
    new_figure,
    say_why_empty,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_curve(ax: Any, lambdas: np.ndarray, values: Any, name: str) -> None:
    order = np.argsort(lambdas)
    ax.plot(lambdas[order], np.asarray(values)[order], ".-" if len(lambdas) <= 40 else "-", color=NEUTRAL)
    lambda_axis(ax, lambdas, name)


def plot_path(path: GraphPath, *, most_edges: int = 100, figsize: Any = None) -> Figure:
    """Draw the number of edges, and the weights of the strongest, against lambda.

    Parameters
    ----------
    path : GraphPath
        Of any method.
    most_edges : int
        How many weights to follow: those largest at the smallest lambda.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_path
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_path(hg.glasso_path(data)).savefig("figure.png")
    """
    figure, (left, right) = new_figure(PAGE_WIDTH, 3, 1, 2, figsize=figsize)
    draw_curve(left, path.lambdas, [estimate.n_edges for estimate in path], "edges")
    order = decreasing_order(path)
    last = path[order[-1]].graph
    strongest = last.codes[np.argsort(-np.abs(last.weights))[:most_edges]]
    if len(strongest):
        traces = np.array([path[i].graph.weights_at(strongest) for i in order])
        are_signed = path[0].traits.are_signed(Graph.of_codes(last.n_nodes, strongest, traces[-1]))
        for trace, color in zip(traces.T, colors_of(traces[-1], are_signed)):
            right.plot(path.lambdas[order], trace, "-" if len(path) > 1 else ".", color=color, lw=0.8, alpha=0.6)
    right.axhline(0, color=NEUTRAL, lw=0.6)
    right.set_title(f"the {len(strongest)} strongest edges", fontsize=10)
    lambda_axis(right, path.lambdas, path.estimator.weight_name)
    return figure


def plot_selection(selection: Selection, *, figsize: Any = None, **options: Any) -> Figure:
    """Draw the scores with the choice marked, above the chosen network.

    Parameters
    ----------
    selection : Selection
        From `hdglasso.select`.
    figsize, **options
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_selection
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_selection(hg.select(hg.glasso_path(data))).savefig("figure.png")
    """
    figure, (above, below) = new_figure(PAGE_WIDTH, 7.2, 2, 1, figsize=figsize, height_ratios=[1, 2.6])
    if CRITERIA[selection.criterion].uses_estimates:
        _draw_scores(above, selection)
    else:
        _draw_statistics(above, selection)
    title = options.pop("title", None)
    make_room(figure, draw_networks([below], one_panel(selection.best, title), **options), figsize)
    return figure


def _draw_statistics(ax: Any, selection: Selection) -> None:
    """The size of each edge's test statistic, the surest first."""
    sizes = -np.sort(-np.abs(selection.scores))
    ax.plot(1 + np.arange(len(sizes)), sizes, ".-" if len(sizes) <= 150 else "-", color=NEUTRAL)
    ax.set_ylim(bottom=0)
    ax.locator_params("x", integer=True)
    label_axes(ax, "edges, the surest first", "|z|")
    if not len(sizes):
        ax.set_yticks([])
        say_why_empty(ax, "no edge passed its test")


def _draw_scores(ax: Any, selection: Selection) -> None:
    path = selection.path
    name = CRITERIA[selection.criterion].score_name
    if isinstance(selection, NodewiseSelection):
        levels, counts = np.unique(selection.lambdas, return_counts=True)
        ax.vlines(levels, 0, counts, color=NEUTRAL, lw=3)
        ax.locator_params("y", integer=True)
        lambda_axis(ax, np.append(levels, path.lambdas), f"variables whose {name} chose this λ")
    elif selection.index is None:
        draw_curve(ax, path.lambdas, [estimate.n_edges for estimate in path], "edges")
    else:
        draw_curve(ax, path.lambdas, selection.scores, name)
    if "threshold" in selection.findings:
        ax.axhline(selection.findings["threshold"], color=NEUTRAL, ls=":", label="threshold")
    choice = "median" if isinstance(selection, NodewiseSelection) else "chosen"
    ax.axvline(selection.best.lam, color=ACCENT, ls="--", label=f"{choice} λ = {selection.best.lam:.3g}")
    ax.legend(frameon=False)


def plot_roc(false_positive_rates: Any, true_positive_rates: Any, *, figsize: Any = None) -> Figure:
    """Draw how well a path recovers a known graph.

    Parameters
    ----------
    false_positive_rates, true_positive_rates : sequence of float
        One of each for every lambda.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from hdglasso.plots import plot_roc
    >>> plot_roc([0, 0.1, 0.5], [0.3, 0.8, 1]).savefig("figure.png")
    """
    rates = (
        as_finite(false_positive_rates, "false_positive_rates"),
        as_finite(true_positive_rates, "true_positive_rates"),
    )
    figure, ax = new_figure(4.6, 4.4, figsize=figsize)
    x, y = np.array(sorted(zip(*rates))).T
    ax.plot([0, 1], [0, 1], ":", color=NEUTRAL, lw=0.8)
    ax.plot(x, y, ".-", color=POSITIVE, clip_on=False)
    ax.set(xlim=(-0.02, 1), ylim=(-0.02, 1.02), aspect="equal")
    label_axes(ax, "false positive rate", "true positive rate")
    return figure
