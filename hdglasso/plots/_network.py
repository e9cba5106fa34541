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
from hdglasso._data.tables import Labels, as_finite
from hdglasso._graph.attributes import attribute_like
from hdglasso._graph.nodes import BRIDGES, CENTRALITIES, NO_PREDICTABILITY, PREDICTABILITY, Traits, node_measures
from hdglasso._graph.partition import given_partition, of_each_node
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.kinds import CompositeEstimate
from hdglasso.plots._edges import OPAQUE_QUANTILE, OPAQUE_SHARE, Arrows, EdgeScale, draw_lines
from hdglasso.plots._graphs import (
    as_graph,
    attribute_of,
    graph_weights,
    on_same_variables,
    texts_of,
    titled,
    undirected_sizes,
    unsigned_nodes,
)
from hdglasso.plots._layout import MOST_SPACED, network_layout
from hdglasso.plots._legends import draw_key, draw_legend, edge_entries, node_entries
from hdglasso.plots._nodes import RINGED_SCALE, draw_dots, draw_rings, label_beside, label_inside, short_labels
from hdglasso.plots._style import PAGE_WIDTH, as_text, left_out, new_figure, shown_once

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LABELS = 60
MOST_NODES = 1500
MOST_PANELS_IN_TWO_COLUMNS = 6
PANEL_SHAPE = 0.92  # its height over its width
HUBS = 10  # that are named in a graph with too many nodes for all
SMALLEST_NODE = 0.55  # of the largest's diameter
UNCROWDED_EDGES = 600  # in a panel; more are drawn thinner
FULL_PANEL = 6.5  # inches; in a narrower one, the edges are thinner
WIDEST_ARROW = 4  # points; a wider shaft would swallow its head
ROOM_FOR_LOOPS = 0.07  # a margin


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


def _measure_of(graph: Any, name: str) -> np.ndarray:
    """A node at which it has no meaning counts as 0."""
    if isinstance(graph, Estimate):
        check_choice("sizes", name, (*CENTRALITIES, *BRIDGES, PREDICTABILITY))
        return graph.nodes([name])[name].fillna(0).to_numpy()
    return node_measures(as_graph(graph), [check_choice("sizes", name, CENTRALITIES)], Traits(), None)[name]


def _ring_shares(rings: Any, graphs: list[Any], names: Labels) -> np.ndarray | None:
    """By graph and node. A graph that has no predictability, beside others that have, gets empty rings."""
    if rings is None or rings is False:
        return None
    if rings is True or (isinstance(rings, str) and check_choice("rings", rings, [PREDICTABILITY])):
        found = [getattr(graph, "own_predictability", None) for graph in graphs]
        if all(each is None for each in found):
            raise ValueError(NO_PREDICTABILITY)
        return np.array([np.full(len(names), np.nan) if each is None else each for each in found])
    shares = as_finite(of_each_node(rings, names, "rings"), "rings")
    if shares.max() > 1:
        raise ValueError(f"rings must be shares of at most 1, but has {shares.max():g}")
    return np.tile(shares, (len(graphs), 1))


def _node_scales(sizes: Any, graphs: list[Any], names: Labels) -> np.ndarray:
    """By graph and node: diameters, whose squares grow evenly with the sizes."""
    if sizes is None:
        return np.ones((len(graphs), len(names)))
    if isinstance(sizes, str):
        values = np.array([_measure_of(graph, sizes) for graph in graphs])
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
        remarks.append(left_out(p - len(shown), "components", min_component))
    if len(shown) > MOST_NODES and may_thin:
        shown = _in_components(union, shown[_nodes_of_strongest_edges(union[:, shown][shown])], min_component)
        remarks.append(f"the {len(shown):,} of {p:,} variables on the strongest edges")
    return shown, remarks


def _nodes_to_name(labels: bool | Labels | None, names: Labels, union: sparse.csc_array) -> tuple[list[int], bool]:
    """Their positions, and whether their labels go inside them."""
    if labels is None and len(names) > MOST_LABELS:
        degrees = np.diff(sparse.csc_array(union).indptr)
        return sorted(j for j in np.argsort(-degrees, kind="stable")[:HUBS].tolist() if degrees[j] > 2), False
    if labels is False:
        return [], False
    wanted = set(names if labels is True or labels is None else labels)
    named = [j for j, name in enumerate(names) if name in wanted]
    return named, bool(named) and len(names) <= MOST_SPACED


def _texts(graph: Any, asked: Any, usual: str | None, labels: Labels, what: str) -> dict[int, str]:
    """Those that are asked for, or by default the values of the `usual` attribute, if the graph has that."""
    if asked is None and usual is not None:
        asked = attribute_like(graph, usual)
    return {} if asked is None or asked is False else texts_of(graph, asked, labels, what)


def _marked_if_reversed(wordings: dict[int, str], graph: Any) -> dict[int, str]:
    """A keyed item's edges have the opposite signs to those that its wording suggests."""
    columns = graph.variable_info.columns if isinstance(graph, Estimate) else None
    keyed = {} if columns is None else dict(columns.reversed)
    return {j: f"{text} (reversed)" if j in keyed else text for j, text in wordings.items()}


def _meanings(shown: dict[int, str], abbreviated: dict[int, str], wording: dict[int, str]) -> dict[int, str]:
    """By node, its line in the key: its wording, or else the label that it abbreviates."""
    explained = abbreviated | {j: text for j, text in wording.items() if j in shown and text != shown[j]}
    return {j: "{}: {}".format(shown[j].replace("\n", " "), explained[j]) for j in sorted(explained)}


def _edge_scale(
    matrices: list[sparse.csc_array], cut: float, maximum: float | None, inside: bool, inches: float
) -> EdgeScale | None:
    """One scale for all the graphs, in panels so wide; None if they have no weights."""
    values = np.concatenate([matrix.data for matrix in matrices])
    top = np.abs(values).max(initial=0) if maximum is None else check_number("maximum", maximum, above=True)
    if not top or (values == 1).all():
        return None
    if inside:
        widest = min(8, 42 / matrices[0].shape[0] ** 0.5) * min(inches / FULL_PANEL, 1) ** 0.7
    else:
        widest = 3 * min(1, (UNCROWDED_EDGES * len(matrices) / len(values)) ** 0.3)
    opaque = OPAQUE_SHARE * top
    if maximum is None and values.any():
        opaque = min(opaque, np.quantile(np.abs(values[values != 0]), OPAQUE_QUANTILE))
    return EdgeScale(maximum=top, cut=check_number("cut", cut), widest=widest, opaque=opaque)


def draw_networks(
    axes: list[Any],
    graphs: dict[Any, Any],
    *,
    is_own_figure: bool = True,
    groups: Any = None,
    labels: bool | Labels | None = None,
    names: Any = None,
    wording: Any = None,
    sizes: Any = None,
    rings: Any = None,
    min_component: int = 1,
    minimum: float = 0,
    cut: float = 0,
    maximum: float | None = None,
    positions: Any = None,
    legend: bool = True,
    seed: int = 0,
) -> float:
    """Each graph under its title on its own axes, with one layout, one scale and one legend.

    Returns the inches of height that the legends take.
    """
    drawn = list(graphs.values())
    given = [graph_weights(graph) for graph in drawn]
    matrices = on_same_variables(given)
    variables = given[0][1]
    p = len(variables)
    scales = _node_scales(sizes, drawn, variables)
    shares = _ring_shares(rings, drawn, variables)
    if isinstance(groups, str):
        groups = attribute_of(drawn[0], groups)
    numbers, kinds = (np.full(p, -1), []) if groups is None else given_partition(groups, variables, "groups")

    # Which nodes, and where.
    union = undirected_sizes(matrices)
    shown, remarks = _nodes_to_show(union, check_integer("min_component", min_component), positions is None)
    if positions is not None:
        positions = as_finite(positions, "positions")
        if positions.shape != (p, 2):
            raise ValueError(f"positions must have the shape ({p}, 2), not {positions.shape}")
        positions = positions[shown]
    if len(shown) < p:
        matrices = [matrix[:, shown][shown] for matrix in matrices]
        union = union[:, shown][shown]
    numbers = numbers[shown]
    unsigned = unsigned_nodes(drawn[0], p)[shown]
    if positions is None:
        positions = network_layout(union, seed=seed)

    # What they are called.
    wanted = set() if labels is None or isinstance(labels, bool) else set(labels)
    if wanted and wanted.isdisjoint(variables):
        raise ValueError("labels lists none of the variables; to write other texts in the nodes, pass names")
    named, inside = _nodes_to_name(labels, [variables[j] for j in shown], union)
    other_names = _texts(drawn[0], names, None if inside else "genus", variables, "names")
    wordings = _texts(drawn[0], wording, "description" if inside else None, variables, "wording")
    wordings = _marked_if_reversed(wordings, drawn[0])
    texts = {k: other_names.get(shown[k], str(variables[shown[k]])) for k in named}
    texts, abbreviated = short_labels(texts) if inside else (texts, {})
    meanings = _meanings(texts, abbreviated, {k: wordings[shown[k]] for k in named if shown[k] in wordings})

    # Which edges, and how wide.
    if check_number("minimum", minimum):
        matrices = [sparse.csc_array(matrix.multiply(abs(matrix) >= minimum)) for matrix in matrices]
        remarks.append(f"edges below {minimum:g} are hidden")
    inches = axes[0].bbox.width / axes[0].figure.dpi
    scale = _edge_scale(matrices, cut, maximum, inside, inches)
    is_directed = [isinstance(graph, Estimate) and graph.is_directed for graph in drawn]
    if scale is not None and any(is_directed):
        scale = replace(scale, widest=min(scale.widest, WIDEST_ARROW))
    margin = 0.01 if inside else 0.04

    size = float(np.clip(90 * inches / len(shown) ** 0.55, 7, 130))  # a dot's area
    for k, (ax, title, matrix) in enumerate(zip(axes, graphs, matrices)):
        has_rings = shares is not None and not np.isnan(shares[k]).all()
        own_scales = scales[k, shown] * (RINGED_SCALE if has_rings else 1)
        arrows = None
        if is_directed[k]:
            arrows = Arrows(ax, matrix, positions, scale, own_scales)
            arrows.fit_to(size**0.5)
        else:
            draw_lines(ax, matrix, positions, scale, unsigned)
        dots = draw_dots(ax, positions, own_scales, numbers, size)
        if shares is not None and has_rings:
            dots += draw_rings(ax, positions, own_scales, shares[k, shown], size)
        if inside:
            label_inside(ax, positions, texts, dots, own_scales, arrows)
        else:
            label_beside(ax, positions, texts, size)
        lines = [title, *(f"({remark})" for remark in remarks)]
        ax.set_title("\n".join(lines).strip(), fontsize=10 if len(axes) == 1 else 9, pad=6, y=1)
        ax.set_aspect("equal", "datalim")
        ax.margins(margin + ROOM_FOR_LOOPS if any(is_directed) else margin)
        ax.set_axis_off()
    if not legend:
        return 0
    entries = [matrix.tocoo() for matrix in matrices]
    values = np.concatenate([each.data for each in entries])
    are_signed = np.concatenate([~(unsigned[each.row] | unsigned[each.col]) for each in entries])
    ring = None if shares is None else PREDICTABILITY if isinstance(rings, bool | str) else "share"
    height = draw_key(axes[0], [(text, numbers[k]) for k, text in meanings.items()], of_whole_figure=is_own_figure)
    return height + draw_legend(axes, edge_entries(values, are_signed, scale) + node_entries(numbers, kinds, ring))


def make_room(figure: Any, inches: float, figsize: Any) -> None:
    """Heighten the figure for its legends, unless the caller has given its size."""
    if figsize is None:
        figure.set_figheight(figure.get_figheight() + inches)


def _describe(graph: Any) -> str:
    count = as_graph(graph).n_edges
    part = graph.own_part if isinstance(graph, Estimate) else None
    noun = "edge" if part is None else f"{part} edge"
    edges = f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
    has_penalty = isinstance(graph, Estimate) and graph.lam > 0
    return f"λ = {graph.lam:.3g}, {edges}" if has_penalty else edges


def one_panel(graph: Any, title: str | None) -> dict[str, Any]:
    return {_describe(graph) if title is None else title: graph}


def plot_network(
    graph: Any, *, title: str | None = None, figsize: Any = None, ax: Any = None, **options: Any
) -> Figure:
    """Draw a graph. Positive edges are blue and negative ones red, and the weaker are thinner and paler.

    Edges without a sign are grey. A directed graph has arrows and loops.

    Parameters
    ----------
    graph : Estimate or square matrix
        Beyond 1,500 variables, only those on the strongest edges are drawn, and the title says so.
    title : str, optional
        By default lambda and the number of edges.
    figsize : (float, float), optional
        The width and the height in inches. By default it is 7 wide, so that it prints on a page as it is.
    ax : matplotlib Axes, optional
        Where to draw.

    Other Parameters
    ----------------
    groups : sequence, mapping or str
        Colours the nodes: each variable's group, by position or by label, or each group's list of labels.
        Or the name of one of an estimate's attributes; or "louvain" (also called "community") or "walktrap".
    labels : bool or list
        Whether to name the nodes, or the labels of those to name. By default, all of up to 60, and else the ten
        hubs. They go inside up to 100 nodes, where a long one is abbreviated and explained in the legend.
    names : str, sequence, mapping or False
        What to write in place of the labels: an attribute, or a text for each variable. By default, the hubs of a large
        graph show their "genus", if they have that attribute.
    wording : str, sequence, mapping or False
        Each item's wording, for a key below the drawing: likewise. By default the attribute "description", if the
        labels are inside the nodes.
    sizes : str, sequence or mapping
        Sets the nodes' areas: a measure of `Estimate.nodes`, such as "strength", or a number for each.
    rings : bool, sequence or mapping
        True draws each node's predictability as a ring round it. Or a share from 0 to 1 for each.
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
    panel = one_panel(graph, title)
    if ax is None:
        figure, ax = new_figure(PAGE_WIDTH, 5.6, figsize=figsize)
        make_room(figure, draw_networks([ax], panel, **options), figsize)
    elif figsize is not None:
        raise ValueError("figsize is for a new figure, so it does not go with ax")
    else:
        draw_networks([ax], panel, is_own_figure=False, **options)
    return shown_once(ax.figure)


def named_panels(graphs: Any) -> dict[str, Any]:
    return {as_text(f"{name}: {_describe(graph)}"): graph for name, graph in titled(graphs).items()}


def panel_grid(count: int) -> tuple[int, int, float]:
    """The rows and the columns of so many panels, and their height in inches on a page."""
    columns = min(max(count, 1), 2) if count <= MOST_PANELS_IN_TWO_COLUMNS else 3
    rows = max(math.ceil(count / columns), 1)
    return rows, columns, rows * PANEL_SHAPE * PAGE_WIDTH / columns


def plot_networks(graphs: Any, *, figsize: Any = None, **options: Any) -> Figure:
    """Draw several graphs side by side, with one layout and one scale.

    Parameters
    ----------
    graphs : mapping or sequence
        Estimates or matrices on the same variables. A mapping's keys are their titles.
    figsize, **options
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
    rows, columns, height = panel_grid(len(panels))
    figure, axes = new_figure(PAGE_WIDTH, height, rows, columns, figsize=figsize, squeeze=False)
    for unused in axes.flat[len(panels) :]:
        unused.remove()
    make_room(figure, draw_networks(list(axes.flat)[: len(panels)], panels, **options), figsize)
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
