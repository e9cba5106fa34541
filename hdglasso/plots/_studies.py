"""Figures of what follows a fit: centralities, their stability, and differences between groups."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_integer
from hdglasso._base.optional import optional_module
from hdglasso._graph.nodes import BRIDGES, CENTRALITIES, PREDICTABILITY, check_statistics
from hdglasso.plots._graphs import graph_weights, on_same_variables, titled
from hdglasso.plots._network import draw_networks, make_room, named_panels, panel_grid
from hdglasso.plots._style import (
    ACCENT,
    LINE_COLORS,
    NEUTRAL,
    PAGE_WIDTH,
    POSITIVE,
    as_text,
    draw_bars,
    label_axes,
    legend_of,
    new_figure,
    say_why_empty,
    telling_parts,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from hdglasso._study.comparison import NetworkComparison
    from hdglasso._study.stability import CaseDropping

MOST_NAMED_ROWS = 70  # more names would make the figure too tall, or overlap
MOST_IN_LARGE_FONT = 40  # names along the side of a square
LONGEST_NAME = 44  # letters; longer names leave less room for the figure
LETTERS_UNDER_A_PANEL = 15
TESTS_HEIGHT = 1.8  # inches, below the networks of a comparison
WIDTH_FOR_TWO_COLUMNS = 5.5  # inches; in a narrower figure, the legend of case dropping has one column
INCHES_PER_ROW = 0.16
TALLEST = 9.5  # inches, as a page has them
INCHES_PER_LETTER = 0.05
PANEL_HEIGHT = 440  # points, about, that rows without names share
GAP_BETWEEN_PANELS = 0.06  # as a share of their width
SHAPES = "osD^v"
GRID = {"color": "#e8e8e8", "lw": 0.6}


def _in_words(statistic: str) -> str:
    return statistic.replace("_", " ")


def _names_of(items: Iterable[Any], are_edges: bool, are_directed: bool = False) -> list[str]:
    """Short names for nodes or, if `are_edges`, for pairs of them."""
    items = list(items)
    if not are_edges:
        short = _shortened(items, LONGEST_NAME)
        return [short[item] for item in items]
    ends = list(dict.fromkeys(end for edge in items for end in edge))
    short = _shortened(ends, LONGEST_NAME // 2)
    link = "→" if are_directed else "–"
    return [f"{short[source]} {link} {short[target]}" for source, target in items]


def _are_directed(edges: Any) -> bool:
    """As the bootstrap marks its tables."""
    return bool(edges.attrs.get("is_directed"))


def _shortened(labels: list[Any], longest: int) -> dict[Any, str]:
    return dict(zip(labels, telling_parts(list(map(str, labels)), longest)))


def _rows_figure(width: float, names: list[str], noun: str, panels: int, **options: Any) -> tuple[Figure, Any]:
    """Panels that share a row for each name, from the bottom up. Too many names give way to a count of the `noun`."""
    if len(names) <= MOST_NAMED_ROWS:
        width += INCHES_PER_LETTER * max(map(len, names), default=0)
        height = min(1.5 + INCHES_PER_ROW * len(names), TALLEST)
        shown = list(map(as_text, names))
        caption = ""
    else:
        height = 7
        shown = []
        caption = f"{len(names):,} {noun}, in order"
    figure, (axes,) = new_figure(min(width, PAGE_WIDTH), height, 1, panels, sharey=True, squeeze=False, **options)
    axes[0].set_yticks(range(len(shown)), shown, fontsize=8 if height < TALLEST else 7)
    axes[0].set_ylim(-1, len(names))
    for ax in axes[1:]:
        ax.yaxis.set_visible(False)  # its ticks have no names, but would take as long to make
    figure.get_layout_engine().set(wspace=GAP_BETWEEN_PANELS)
    figure.supylabel(caption, fontsize=10)
    return figure, axes


def plot_edge_intervals(edges: pd.DataFrame, *, most_edges: int | None = None, figsize: Any = None) -> Figure:
    """Draw each edge's bootstrap interval and how often it was chosen. Up to 70 edges are named.

    Parameters
    ----------
    edges : DataFrame
        From `hdglasso.Bootstrap.edges`.
    most_edges : int, optional
        Show only so many, those with the largest mean weight in size, and say so. By default all are shown.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_edge_intervals
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_edge_intervals(hg.bootstrap_edges(hg.glasso_path(data), n_resamples=50)).savefig("figure.png")
    """
    count = len(edges) if most_edges is None else check_integer("most_edges", most_edges)
    strongest = np.argsort(-edges["mean"].abs().to_numpy())[:count]
    shown = edges.iloc[strongest].sort_values(["weight", "mean"])
    rows = np.arange(len(shown))
    names = _names_of(zip(shown["source"], shown["target"]), are_edges=True, are_directed=_are_directed(edges))
    if "signed" in shown:
        names = [name if is_signed else f"{name} (no sign)" for name, is_signed in zip(names, shown["signed"])]
    figure, (left, right) = _rows_figure(PAGE_WIDTH, names, "edges", 2, figsize=figsize, width_ratios=[3, 1])
    few = len(shown) <= MOST_NAMED_ROWS
    if few:
        thickness = 3.0
        mean_style = {"marker": "|", "ms": 6}
        weight_size = 3.5
    else:
        thickness = max(0.3, PANEL_HEIGHT / len(shown))
        mean_style = {"marker": ".", "ms": 2}
        weight_size = 1.6
    left.hlines(rows, shown["lower"], shown["upper"], color="#c4c4c4", lw=thickness, label="interval")
    left.plot(shown["mean"], rows, ls="none", color="black", label="bootstrap mean", **mean_style)
    left.plot(shown["weight"], rows, "o", color=ACCENT, ms=weight_size, label="full data")
    left.axvline(0, color=NEUTRAL, lw=0.6)
    if len(shown) < len(edges):
        left.set_title(f"the {len(shown):,} strongest of {len(edges):,} edges", fontsize=10)
    legend = figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, markerscale=1 if few else 3)
    legend.get_lines()[0].set_linewidth(3)
    if few:
        draw_bars(right, shown["frequency"], POSITIVE, 0.6)
    else:
        right.fill_betweenx(rows, shown["frequency"], step="mid", color=POSITIVE, lw=0)
    right.set_xlim(0, 1)
    label_axes(left, "edge weight", "")
    label_axes(right, "share of resamples", "")
    return figure


def _why_nothing_to_show(statistic: str, values: np.ndarray) -> str | None:
    """The caption of a panel whose values are all undefined or all 0, and None for any other."""
    if np.isnan(values).all():
        return "not defined"
    if not (values == 0).all():
        return None
    return "0 for all nodes,\nas the graph is\nnot connected" if statistic == "closeness" else "0 for all nodes"


def plot_centrality(
    estimates: Any,
    statistics: Iterable[str] = ("strength", "expected_influence", "closeness", "betweenness"),
    *,
    communities: Any = None,
    figsize: Any = None,
) -> Figure:
    """Draw the nodes' centralities, a panel for each, in the order of the first. Up to 70 nodes are named.

    Parameters
    ----------
    estimates : Estimate, or mapping of them
        Several must have the same variables; the keys go in the legend.
    statistics : sequence of str
        Columns of `Estimate.nodes`.
    communities : str, sequence or mapping, optional
        For the bridges, as in `Estimate.nodes`.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_centrality
    >>> fit = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)[-1]
    >>> plot_centrality(fit).savefig("figure.png")
    """
    statistics = check_statistics(statistics, (*CENTRALITIES, *BRIDGES, PREDICTABILITY))
    estimates = titled(estimates)
    on_same_variables([graph_weights(estimate) for estimate in estimates.values()])
    tables = [estimate.nodes(statistics, communities=communities) for estimate in estimates.values()]
    order = np.argsort(sum(table[statistics[0]].to_numpy() for table in tables), kind="stable")
    names = _names_of(tables[0].index[order], are_edges=False)
    figure, axes = _rows_figure(1.2 + 2.1 * len(statistics), names, "nodes", len(statistics), figsize=figsize)
    marker_size = 4.5 if len(names) <= MOST_NAMED_ROWS else 1.5
    for ax, statistic in zip(axes, statistics):
        by_estimate = np.array([table[statistic] for table in tables])
        reason = _why_nothing_to_show(statistic, by_estimate)
        shown = order[:0] if reason else order  # an empty line is still drawn, since the legend takes its marker
        for k, values in enumerate(by_estimate):
            shape = SHAPES[k % len(SHAPES)]
            color = LINE_COLORS[k % len(LINE_COLORS)]
            ax.plot(values[shown], range(len(shown)), shape, color=color, ms=marker_size)
        ax.xaxis.grid(**GRID)
        ax.hlines(axes[0].get_yticks(), 0, 1, transform=ax.get_yaxis_transform(), zorder=1.5, **GRID)
        n_intervals = 2 if statistic == "closeness" else 3  # whose ticks have many digits
        ax.locator_params("x", nbins=n_intervals, steps=[1, 2, 5, 10])
        ax.tick_params("x", labelsize=8)
        label_axes(ax, textwrap.fill(_in_words(statistic), LETTERS_UNDER_A_PANEL, break_long_words=False), "")
        ax.xaxis.label.set_fontsize(9)
        if reason:
            say_why_empty(ax, reason)
    if len(tables) > 1:
        legend_of(figure, axes[0].lines, map(as_text, estimates), loc="outside upper center", ncols=len(tables))
    return figure


def plot_differences(differences: pd.DataFrame, *, figsize: Any = None) -> Figure:
    """Draw which nodes, or which edges, differ from each other in the bootstrap.

    Parameters
    ----------
    differences : DataFrame
        From `hdglasso.Bootstrap.differences`.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_differences
    >>> resampled = hg.bootstrap(hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data), n_resamples=50)
    >>> plot_differences(resampled.differences("strength")).savefig("figure.png")
    """
    first = differences["first"].tolist()
    second = differences["second"].tolist()
    place = {item: j for j, item in enumerate(dict.fromkeys([*first, *second]))}
    rows = [place[item] for item in first]
    columns = [place[item] for item in second]

    # A cell is 0 on the diagonal, 1 for a pair that does not differ, and 2 for one that does.
    alike_color = "#dcdcdc"
    palette = optional_module("matplotlib.colors").ListedColormap(["white", alike_color, POSITIVE])
    side = max(len(place), 1)
    cells = np.ones((side, side))
    cells[rows, columns] = cells[columns, rows] = 1 + differences["significant"].to_numpy(int)
    np.fill_diagonal(cells, 0)
    figure, ax = new_figure(6.8, 6.8, figsize=figsize)
    ax.imshow(cells, cmap=palette, vmin=0, vmax=2, interpolation="none")

    are_edges = all(isinstance(item, tuple) and len(item) == 2 for item in place)
    names = list(map(as_text, _names_of(place, are_edges, _are_directed(differences))))
    shown = names if len(names) <= MOST_NAMED_ROWS else []
    fontsize = 8 if len(names) <= MOST_IN_LARGE_FONT else 5.5
    ax.set_xticks(range(len(shown)), shown, rotation=90, fontsize=fontsize)
    ax.set_yticks(range(len(shown)), shown, fontsize=fontsize)
    statistic = as_text(_in_words(differences.attrs.get("statistic", "value")))
    ax.set_xlabel(
        f"all {len(names):,} {'edges' if are_edges else 'nodes'}, from the largest {statistic} to the smallest"
    )
    patch = optional_module("matplotlib.patches").Patch
    patches = [patch(color=POSITIVE), patch(color=alike_color)]
    meanings = ["interval of the difference excludes 0", "includes 0"]
    legend_of(figure, patches, meanings, loc="outside upper center", ncols=2)
    return figure


def plot_case_dropping(result: CaseDropping, *, figsize: Any = None) -> Figure:
    """Draw each statistic's mean correlation with the full data, and a band with 90% of the subsamples.

    Parameters
    ----------
    result : CaseDropping
        From `hdglasso.case_dropping`. A statistic's coefficient is about where its band's lower edge meets the
        dotted threshold.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_case_dropping
    >>> path = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)
    >>> plot_case_dropping(hg.case_dropping(path, n_resamples=50)).savefig("figure.png")
    """
    figure, ax = new_figure(PAGE_WIDTH, 4.8, figsize=figsize)
    by_share = result.correlations.groupby("dropped")
    means = by_share.mean()
    low = by_share.quantile(0.05)
    high = by_share.quantile(0.95)
    for k, (name, coefficient) in enumerate(result.coefficients.items()):
        color = LINE_COLORS[k % len(LINE_COLORS)]
        label = f"{as_text(_in_words(name))}: CS = {coefficient:.2f}"
        ax.fill_between(means.index, low[name], high[name], color=color, alpha=0.12, lw=0)
        ax.plot(means.index, means[name], marker=SHAPES[k % len(SHAPES)], ms=4, color=color, label=label)
    ax.axhline(result.threshold, color=NEUTRAL, ls=":")
    ax.set_ylim(min(0, ax.get_ylim()[0]), 1.02)
    ax.xaxis.set_major_formatter("{x:.0%}")
    n_columns = 2 if figure.get_figwidth() >= WIDTH_FOR_TWO_COLUMNS else 1
    figure.legend(loc="outside upper center", ncols=n_columns, frameon=False, fontsize=9)
    label_axes(ax, "cases dropped", "correlation with the full data")
    return figure


def plot_comparison(result: NetworkComparison, *, figsize: Any = None, **options: Any) -> Figure:
    """Draw each group's network on one layout and scale, above the permutations of the two tests.

    Parameters
    ----------
    result : NetworkComparison
        From `hdglasso.compare_networks`.
    figsize, **options
        The other parameters of `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_comparison
    >>> path = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)
    >>> plot_comparison(hg.compare_networks(path, [0, 1] * 250, n_permutations=20)).savefig("figure.png")
    """
    rows, columns, height = panel_grid(len(result.estimates))
    figure, whole = new_figure(PAGE_WIDTH, height + TESTS_HEIGHT, figsize=figsize)
    whole.remove()
    grid = figure.add_gridspec(2, 1, height_ratios=[height, TESTS_HEIGHT])
    above, below = map(figure.add_subfigure, (grid[0], grid[1]))
    axes = [above.add_subplot(rows, columns, k + 1) for k in range(len(result.estimates))]
    of_legends = draw_networks(axes, named_panels(result.estimates), **options)
    grid.set_height_ratios([height + of_legends, TESTS_HEIGHT])
    make_room(figure, of_legends, figsize)
    tests = {"structure": "largest difference of an edge", "strength": "difference in global strength"}
    for ax, (name, meaning) in zip(below.subplots(1, 2), tests.items()):
        observed = getattr(result, name)
        p = getattr(result, f"p_{name}")
        ax.hist(result.permutations[name], 30, color="#bbbbbb")
        ax.axvline(observed, color=ACCENT, lw=2, label=f"observed: {observed:.3g}, p = {p:.3g}")
        ax.legend(frameon=False, fontsize=9, loc="lower right", bbox_to_anchor=(1, 0.97))
        label_axes(ax, meaning, "permutations")
    return figure
