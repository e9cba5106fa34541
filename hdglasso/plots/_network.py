"""Network drawings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso._base.arguments import check_choice, check_integer, check_number
from hdglasso._base.optional import optional_module
from hdglasso._data.tables import Labels, as_finite
from hdglasso._graph.nodes import CENTRALITIES, node_measures
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.kinds import CompositeEstimate
from hdglasso.plots._edges import Arrows, EdgeScale, draw_lines
from hdglasso.plots._graphs import (
    as_graph,
    attribute_of,
    graph_weights,
    group_of_each,
    of_each_node,
    on_same_variables,
    titled,
    undirected_sizes,
)
from hdglasso.plots._layout import MOST_SPACED, network_layout
from hdglasso.plots._nodes import OUTLINE, draw_dots, label_beside, label_inside, look_of_group
from hdglasso.plots._style import NEGATIVE, POSITIVE, as_text, legend_of, new_figure, shown_once

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LABELS = 60
MOST_NODES = 1500
MOST_PANELS_ACROSS = 3
KEY_LINES = 36  # in a column of the legend
HUBS = 10  # that are named in a graph with too many nodes for all
SMALLEST_NODE = 0.55  # of the largest's diameter
UNCROWDED_EDGES = 600  # in a panel; more are drawn thinner
WIDEST_ARROW = 4  # points; a wider shaft would swallow its head
ROOM_FOR_LOOPS = 0.07  # a margin


def _draw_legend(
    ax: Any, values: np.ndarray, scale: EdgeScale | None, kinds: dict[int, str], key: dict[str, str]
) -> None:
    line = optional_module("matplotlib.lines").Line2D
    entries = []
    if scale:
        signs = [("positive", POSITIVE, values > 0), ("negative", NEGATIVE, values < 0)]
        entries += [(name, {"color": color, "lw": 2.5}) for name, color, which in signs if which.any()]
        for size, width, opacity in zip(sizes := scale.key(), scale.widths(sizes), scale.opacities(sizes)):
            entries.append((f"{size:.2g}", {"color": "#222222", "lw": width, "alpha": opacity}))
    for number, kind in kinds.items():
        color, marker = look_of_group(number)
        entries.append((as_text(kind), {"ls": "", "marker": marker, "ms": 9, "mfc": color, "mec": OUTLINE, "mew": 0.6}))
    entries += [(as_text(f"{short}: {full}"), {"ls": ""}) for short, full in key.items()]
    if entries:
        handles = [line([], [], solid_capstyle="butt", **style) for _, style in entries]
        place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(entries) // KEY_LINES}
        legend_of(ax, handles, [name for name, _ in entries], **place, fontsize=7.5 if key else 9)


def _nodes_of_strongest_edges(weights: sparse.csc_array) -> np.ndarray:
    edges = sparse.triu(weights, 1, format="coo")
    ends = np.column_stack([edges.row, edges.col])[np.argsort(-np.abs(edges.data), kind="stable")].ravel()
    nodes, first = np.unique(np.append(ends, np.arange(0 if len(ends) else MOST_NODES)), return_index=True)
    return np.sort(nodes[np.argsort(first)[:MOST_NODES]])


def _in_components(union: sparse.csc_array, nodes: np.ndarray, least: int) -> np.ndarray:
    component = connected_components(union[:, nodes][nodes], directed=False)[1]
    if (sizes := np.bincount(component)).max() < least:
        raise ValueError(f"min_component is {least}, but the largest has {sizes.max()} nodes")
    return nodes[sizes[component] >= least]


def _node_scales(sizes: Any, graphs: list[Any], names: Labels) -> np.ndarray:
    """By graph and node: diameters, whose squares grow evenly with the sizes."""
    if sizes is None:
        return np.ones((len(graphs), len(names)))
    if isinstance(sizes, str):
        check_choice("sizes", sizes, CENTRALITIES)
        values = np.array([node_measures(as_graph(graph), [sizes], None)[sizes] for graph in graphs])
    else:
        values = np.tile(as_finite(of_each_node(sizes, names, "sizes"), "sizes"), (len(graphs), 1))
    shares = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.ones(values.shape)
    return np.sqrt(SMALLEST_NODE**2 + (1 - SMALLEST_NODE**2) * shares)


def _nodes_to_show(union: sparse.csc_array, min_component: int, may_thin: bool) -> tuple[np.ndarray, list[str]]:
    """Their positions among the variables, and what the title should say of the others."""
    p = union.shape[0]
    remarks = []
    shown = _in_components(union, np.arange(p), min_component)
    if len(shown) < p:
        remarks.append(f"{p - len(shown):,} nodes in components of fewer than {min_component} are left out")
    if len(shown) > MOST_NODES and may_thin:
        shown = _in_components(union, shown[_nodes_of_strongest_edges(union[:, shown][shown])], min_component)
        remarks.append(f"the {len(shown):,} of {p:,} variables on the strongest edges")
    return shown, remarks


def _nodes_to_name(labels: bool | Labels | None, names: Labels, union: sparse.csc_array) -> tuple[set[Any], bool]:
    """Their labels, and whether those go inside the nodes."""
    if labels is None and len(names) > MOST_LABELS:
        degrees = np.diff(sparse.csc_array(union).indptr)
        return {names[j] for j in np.argsort(-degrees, kind="stable")[:HUBS] if degrees[j] > 2}, False
    if labels is False:
        return set(), False
    named = set(names) if labels is True or labels is None else set(labels) & set(names)
    return named, bool(named) and len(names) <= MOST_SPACED


def _edge_scale(matrices: list[sparse.csc_array], cut: float, maximum: float | None, inside: bool) -> EdgeScale | None:
    """One scale for all the graphs; None if they have no weights."""
    values = np.concatenate([matrix.data for matrix in matrices])
    top = np.abs(values).max(initial=0) if maximum is None else check_number("maximum", maximum, above=True)
    if not top or (values == 1).all():
        return None
    if inside:
        widest = min(8, 42 / matrices[0].shape[0] ** 0.5)
    else:
        widest = 3 * min(1, (UNCROWDED_EDGES * len(matrices) / len(values)) ** 0.3)
    return EdgeScale(top, check_number("cut", cut), widest)


def draw_networks(
    axes: Any,
    graphs: dict[Any, Any],
    *,
    groups: Any = None,
    labels: bool | Labels | None = None,
    sizes: Any = None,
    min_component: int = 1,
    minimum: float = 0,
    cut: float = 0,
    maximum: float | None = None,
    positions: Any = None,
    legend: bool = True,
    seed: int = 0,
) -> None:
    """Each graph under its title on its own axes, with one layout, one scale and one legend."""
    drawn = list(graphs.values())
    given = [graph_weights(graph) for graph in drawn]
    matrices = on_same_variables(given)
    names = given[0][1]
    scales = _node_scales(sizes, drawn, names)
    if isinstance(groups, str):
        groups = attribute_of(drawn[0], groups)
    numbers, kinds = (np.full(len(names), -1), []) if groups is None else group_of_each(groups, names)

    # Which nodes, and where.
    union = undirected_sizes(matrices)
    shown, remarks = _nodes_to_show(union, check_integer("min_component", min_component), positions is None)
    if positions is not None:
        positions = as_finite(positions, "positions")
        if positions.shape != (len(names), 2):
            raise ValueError(f"positions must have the shape ({len(names)}, 2), not {positions.shape}")
        positions = positions[shown]
    if len(shown) < len(names):
        matrices = [matrix[:, shown][shown] for matrix in matrices]
        union = union[:, shown][shown]
        names = [names[j] for j in shown]
        numbers = numbers[shown]
        scales = scales[:, shown]
    if positions is None:
        positions = network_layout(union, seed=seed)

    # Which edges, and how wide.
    if check_number("minimum", minimum):
        matrices = [sparse.csc_array(matrix.multiply(abs(matrix) >= minimum)) for matrix in matrices]
        remarks.append(f"edges below {minimum:g} are hidden")
    named, inside = _nodes_to_name(labels, names, union)
    scale = _edge_scale(matrices, cut, maximum, inside)
    is_directed = [isinstance(graph, Estimate) and graph.is_directed for graph in drawn]
    if scale is not None and any(is_directed):
        scale = replace(scale, widest=min(scale.widest, WIDEST_ARROW))
    margin = 0.01 if inside else 0.04

    key = {}
    for ax, title, matrix, own_scales, has_arrows in zip(axes, graphs, matrices, scales, is_directed):
        size = float(np.clip(90 * ax.bbox.width / ax.figure.dpi / len(names) ** 0.55, 7, 130))  # a dot's area
        arrows = None
        if has_arrows:
            arrows = Arrows(ax, matrix, positions, scale, own_scales)
            arrows.fit_to(size**0.5)
        else:
            draw_lines(ax, matrix, positions, scale)
        dots = draw_dots(ax, positions, own_scales, numbers, size)
        if inside:
            key = label_inside(ax, positions, names, named, dots, own_scales, arrows)
        else:
            label_beside(ax, positions, names, named, size)
        ax.set_title("\n".join([title, *(f"({remark})" for remark in remarks)]).strip(), fontsize=11, pad=6, y=1)
        ax.set_aspect("equal", "datalim")
        ax.margins(margin + ROOM_FOR_LOOPS if any(is_directed) else margin)
        ax.set_axis_off()
    if legend:
        present = sorted(set(numbers), key=lambda number: (number < 0, number)) if kinds else []
        values = np.concatenate([matrix.data for matrix in matrices])
        _draw_legend(ax, values, scale, {number: [*kinds, "other"][number] for number in present}, key)


def _describe(graph: Any) -> str:
    count = as_graph(graph).n_edges
    part = graph.own_part if isinstance(graph, Estimate) else None
    noun = "edge" if part is None else f"{part} edge"
    edges = f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
    has_penalty = isinstance(graph, Estimate) and graph.lam > 0
    return f"λ = {graph.lam:.3g}, {edges}" if has_penalty else edges


def plot_network(graph: Any, *, title: str | None = None, ax: Any = None, **options: Any) -> Figure:
    """Draw a graph. Positive edges are blue and negative ones red, and the weaker are thinner and paler.

    A directed graph has arrows and loops.

    Parameters
    ----------
    graph : Estimate or square matrix
        Beyond 1,500 variables, only those on the strongest edges are drawn, and the title says so.
    title : str, optional
        By default lambda and the number of edges.
    ax : matplotlib Axes, optional
        Where to draw.

    Other Parameters
    ----------------
    groups : sequence, mapping or str
        Colours the nodes: each variable's group, by position or by label, or each group's list of labels.
        Or the name of one of an estimate's attributes, or "community".
    labels : bool or list
        Whether to name the nodes, or the labels of those to name. By default, all of up to 60, and else the ten
        hubs. They go inside up to 100 nodes, where a long one is abbreviated and explained in the legend.
    sizes : str, sequence or mapping
        Sets the nodes' areas: a centrality of `Estimate.nodes`, such as "strength", or a number for each.
    min_component : int
        Smaller components are left out, which the title says; 2 drops the isolated nodes.
    minimum, cut, maximum : float
        Edges weaker than `minimum` are hidden, which the title says. Those below `cut` are faint hairlines. One of
        size `maximum`, by default the strongest, is the widest.
    positions : array of shape (p, 2)
        By default from `network_layout`.
    legend : bool
        Whether to explain the colours and the widths. True by default.
    seed : int
        For the layout.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_network
    >>> fit = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)[-1]
    >>> plot_network(fit, groups={"first": [0, 1, 2], "last": [3, 4, 5]}, sizes="strength").savefig("figure.png")
    """
    ax = new_figure(8.6, 6.6)[1] if ax is None else ax
    draw_networks([ax], {_describe(graph) if title is None else title: graph}, **options)
    return shown_once(ax.figure)


def named_panels(graphs: Any) -> dict[str, Any]:
    return {as_text(f"{name}: {_describe(graph)}"): graph for name, graph in titled(graphs).items()}


def panel_grid(count: int) -> tuple[int, int]:
    rows = max(1, math.ceil(count / MOST_PANELS_ACROSS))
    return rows, max(1, math.ceil(count / rows))


def plot_networks(graphs: Any, **options: Any) -> Figure:
    """Draw several graphs side by side, with one layout and one scale.

    Parameters
    ----------
    graphs : mapping or sequence
        Estimates or matrices on the same variables. A mapping's keys are their titles.
    **options
        The other parameters of `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_networks
    >>> path = hg.glasso_path(hg.simulate(500, 6, "band", seed=0).data)
    >>> plot_networks({"sparse": path[2], "dense": path[-1]}).savefig("figure.png")
    """
    panels = named_panels(graphs)
    rows, columns = panel_grid(len(panels))
    figure, axes = new_figure(5.4 * columns + 1.8, 5 * rows, rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    draw_networks(axes.flat, panels, **options)
    return figure


def plot_groups(fit: CompositeEstimate, *, only: Sequence[Any] | None = None, **options: Any) -> Figure:
    """Draw the groups of a joint fit, the shared edges' mean weights and the others' differences, on one layout.

    Parameters
    ----------
    fit : JointEstimate
        From `hdglasso.joint_glasso_path`. Any other fit with several ``parts`` gets a panel for each.
    only : sequence, optional
        The groups to draw. By default all, or the first seven.
    **options
        The other parameters of `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_groups
    >>> path = hg.joint_glasso_path(hg.simulate(500, 6, "band", seed=0).data, ["ill", "well"] * 250)
    >>> plot_groups(path[-1]).savefig("figure.png")
    """
    if isinstance(options.get("groups"), str):  # communities are those of all the groups together
        options["groups"] = attribute_of(fit, options["groups"])
    return plot_networks(fit.panels(only), **options)
