"""Network drawings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import off_diagonal
from hdglasso._base.optional import optional_module
from hdglasso._data.tables import Labels, as_finite, as_sparse, name_columns
from hdglasso._paths.estimate import Estimate
from hdglasso.plots._layout import network_layout
from hdglasso.plots._style import NEGATIVE, NEUTRAL, POSITIVE, as_text, new_figure, shown_once

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LABELS = 60
MOST_NODES = 1500


def graph_weights(graph: Any) -> tuple[sparse.csc_array, Labels]:
    if isinstance(graph, Estimate):
        return graph.weights, graph.labels
    matrix, labels = as_sparse(graph, "graph")
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"graph must be a square matrix, but its shape is {matrix.shape}")
    matrix = off_diagonal(matrix)
    one_sided = matrix.T - matrix.T.multiply(matrix != 0)
    return sparse.csc_array(matrix + one_sided), labels or list(range(matrix.shape[0]))


def _nodes_of_strongest_edges(weights: sparse.csc_array) -> np.ndarray:
    edges = sparse.triu(weights, 1, format="coo")
    ends = np.column_stack([edges.row, edges.col])[np.argsort(-np.abs(edges.data), kind="stable")].ravel()
    nodes, first = np.unique(np.append(ends, np.arange(0 if len(ends) else MOST_NODES)), return_index=True)
    return np.sort(nodes[np.argsort(first)[:MOST_NODES]])


def _group_of_each(groups: Any, names: Labels) -> np.ndarray:
    if isinstance(groups, Mapping) or (hasattr(groups, "iloc") and set(names) <= set(groups.index)):
        if absent := [j for j, name in enumerate(names) if name not in groups]:
            raise ValueError(f"groups has no entry for {name_columns(absent, names)}")
        groups = [groups[name] for name in names]
    if len(groups) != len(names):
        raise ValueError(f"groups has {len(groups)} entries for {len(names)} variables")
    return np.array([str(group) for group in groups])


def _draw_edges(ax: Any, weights: sparse.csc_array, positions: np.ndarray) -> list[Any]:
    """Returns the legend's entries."""
    edges = sparse.triu(weights, 1, format="coo")
    if not edges.nnz:
        return []
    order = np.argsort(np.abs(edges.data))
    values, signed = edges.data[order], bool((edges.data != 1).any())
    strength, crowding = np.abs(values) / (np.abs(values).max() or 1), min(1, (300 / edges.nnz) ** 0.3)
    lines = optional_module("matplotlib.collections").LineCollection(
        np.stack([positions[edges.row[order]], positions[edges.col[order]]], axis=1),
        colors=np.where(values < 0, NEGATIVE, POSITIVE).tolist() if signed else NEUTRAL,
        linewidths=crowding * (0.4 + 2.6 * strength if signed else 0.9),
        alpha=0.25 + 0.65 * strength if signed else 0.7,
        zorder=1,
    )
    ax.add_collection(lines)
    kinds = [("positive", POSITIVE, values > 0), ("negative", NEGATIVE, values < 0)]
    line = optional_module("matplotlib.lines").Line2D
    return [line([], [], color=color, label=name) for name, color, which in kinds if signed and which.any()]


def plot_network(
    graph: Any,
    *,
    groups: Any = None,
    labels: bool | Labels | None = None,
    positions: Any = None,
    title: str | None = None,
    legend: bool = True,
    seed: int = 0,
    ax: Any = None,
) -> Figure:
    """Draw a graph, with blue positive and red negative edges whose widths show their strength.

    Parameters
    ----------
    graph : Estimate or square matrix
        Beyond 1,500 variables, only those on the strongest edges are drawn, and the title says so.
    groups : sequence or mapping, optional
        Each variable's group, by position or by label. It sets the node's colour.
    labels : bool or list, optional
        Whether to name the nodes, or the labels of those to name. By default, all of up to 60.
    positions : array of shape (p, 2), optional
        By default a force-directed layout.
    title : str, optional
        By default lambda and the number of edges.
    legend : bool
        Whether to explain the colours.
    seed : int
        For the layout.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_network
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_network(hg.glasso_path(data)[-1], groups=list("aaabbb")).savefig("figure.png")
    """
    weights, names = graph_weights(graph)
    if title is None:
        title = (f"λ = {graph.lam:.3g}, " if isinstance(graph, Estimate) else "") + f"{weights.nnz // 2:,} edges"
    group_of = np.full(len(names), "") if groups is None else _group_of_each(groups, names)
    if len(names) > MOST_NODES and positions is None:
        shown = _nodes_of_strongest_edges(weights)
        title += f"\n(the {len(shown):,} of {len(names):,} variables on the strongest edges)"
        weights, names, group_of = weights[:, shown][shown], [names[j] for j in shown], group_of[shown]
    positions = network_layout(weights, seed) if positions is None else as_finite(positions, "positions")
    if ax is None:
        ax = new_figure(7.5 if groups is None else 9, 6.8)[1]
    handles = _draw_edges(ax, weights, positions)
    size = float(np.clip(90 * ax.bbox.width / ax.figure.dpi / len(names) ** 0.55, 7, 130))
    kinds = np.unique(group_of)
    colormaps = optional_module("matplotlib").colormaps
    palette = (
        colormaps["tab10" if len(kinds) <= 10 else "tab20"]
        if len(kinds) <= 20
        else colormaps["turbo"].resampled(len(kinds))
    )
    for number, kind in enumerate(kinds):
        color = "#444444" if groups is None else palette(number)
        dots = ax.scatter(
            *positions[group_of == kind].T, size, color=color, edgecolors="white", linewidths=0.4, zorder=2
        )
        if groups is not None:
            dots.set_label(as_text(kind))
            handles.append(dots)
    labels = len(names) <= MOST_LABELS if labels is None else labels
    named = set(names if labels is True else () if labels is False else labels)
    halo = [optional_module("matplotlib.patheffects").withStroke(linewidth=2.5, foreground="white")]
    for name, position in zip(names, positions):
        if name in named:
            offset = {"xytext": (0, 2 + size**0.5 / 2), "textcoords": "offset points"}
            ax.annotate(as_text(name), position, ha="center", fontsize=8, path_effects=halo, **offset)
    if legend and handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    ax.set_title(title, fontsize=11, pad=10)
    ax.set_aspect("equal", "datalim")
    ax.margins(0.1 if len(named) > 2 else 0.03)
    ax.set_axis_off()
    return shown_once(ax.figure)
