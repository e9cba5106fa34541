"""Network drawings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hdglasso._base.arguments import check_choice, check_integer, check_number
from hdglasso._base.compressed import compress
from hdglasso._base.optional import optional_module
from hdglasso._data.tables import Labels, as_finite
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.joint import JointEstimate, held_by_all, weights_at
from hdglasso._paths.nodes import CENTRALITIES, node_measures
from hdglasso.plots._graphs import attribute_of, graph_weights, group_of_each, of_each_node, on_same_variables, titled
from hdglasso.plots._layout import MOST_SPACED, network_layout
from hdglasso.plots._nodes import OUTLINE, draw_dots, label_beside, label_inside, look_of_group
from hdglasso.plots._style import NEGATIVE, NEUTRAL, POSITIVE, as_text, legend_of, new_figure, shown_once

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LABELS = 60
MOST_NODES = 1500
MOST_PANELS_ACROSS = 3
MOST_GROUP_PANELS = 7
KEY_LINES = 36  # in a column of the legend
OPAQUE_SHARE = 0.4  # of the maximum: stronger edges are at full colour
LEAST_POSITIVE, LEAST_NEGATIVE = 0.28, 0.35  # in a large graph: as opacity, and as width in points
FEW_NEGATIVE = 0.2  # as a share of the edges; more need no help to be seen
HUBS = 10
SMALLEST_NODE = 0.55  # of the largest's diameter


@dataclass(frozen=True)
class _EdgeScale:
    maximum: float
    cut: float
    widest: float  # points

    def widths(self, sizes: np.ndarray) -> np.ndarray:
        above = np.clip((sizes - self.cut) / max(self.maximum - self.cut, 1e-300), 0, 1)
        return self.widest * (0.06 + 0.94 * above**1.2)

    def opacities(self, sizes: np.ndarray) -> np.ndarray:
        opacities = 0.11 + 0.89 * np.minimum(sizes / (OPAQUE_SHARE * self.maximum), 1) ** 1.5
        return np.where(sizes < self.cut, np.minimum(opacities, 0.2), opacities)

    def key(self) -> np.ndarray:
        """Three round sizes."""
        step = 10 ** math.floor(math.log10(self.maximum))
        top = step * math.floor(self.maximum / step * (1 + 1e-9))
        return np.array([top, top / 2, top / 10 if top / step in (1, 2) else step / 2])


def _draw_edges(ax: Any, weights: sparse.csc_array, positions: np.ndarray, scale: _EdgeScale | None) -> None:
    """Without a scale, the graph has no weights."""
    edges = sparse.triu(weights, 1, format="coo")
    if not edges.nnz:
        return
    # In a large graph, a few negative edges would drown. They go on top, and fade only so far.
    stands_out = (edges.data < 0) & (weights.shape[0] > MOST_LABELS) & (np.mean(edges.data < 0) < FEW_NEGATIVE)
    order = np.lexsort((np.abs(edges.data), stands_out))
    values, sizes = edges.data[order], np.abs(edges.data[order])
    is_sparse = weights.shape[0] > MOST_LABELS / 2 and edges.nnz < 4 * weights.shape[0]  # no node may look isolated
    least = np.where(stands_out[order], LEAST_NEGATIVE, LEAST_POSITIVE * is_sparse)
    lines = optional_module("matplotlib.collections").LineCollection(
        np.stack([positions[edges.row[order]], positions[edges.col[order]]], axis=1),
        colors=np.where(values < 0, NEGATIVE, POSITIVE).tolist() if scale else NEUTRAL,
        linewidths=np.maximum(scale.widths(sizes), least) if scale else 0.9 * min(1, (300 / edges.nnz) ** 0.3),
        alpha=np.maximum(scale.opacities(sizes), least) if scale else 0.7,
        zorder=1,
    )
    ax.add_collection(lines)


def _draw_legend(
    ax: Any, values: np.ndarray, scale: _EdgeScale | None, kinds: dict[int, str], key: dict[str, str]
) -> None:
    line, entries = optional_module("matplotlib.lines").Line2D, []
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


def _node_scales(sizes: Any, matrices: list[sparse.csc_array], names: Labels) -> np.ndarray:
    """By graph and node: diameters, whose squares grow evenly with the sizes."""
    if sizes is None:
        return np.ones((len(matrices), len(names)))
    if isinstance(sizes, str):
        check_choice("sizes", sizes, CENTRALITIES)
        values = np.array([node_measures(matrix, [sizes], None)[sizes] for matrix in matrices])
    else:
        values = np.tile(as_finite(of_each_node(sizes, names, "sizes"), "sizes"), (len(matrices), 1))
    shares = (values - values.min()) / np.ptp(values) if np.ptp(values) else np.ones(values.shape)
    return np.sqrt(SMALLEST_NODE**2 + (1 - SMALLEST_NODE**2) * shares)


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
    given = [graph_weights(graph) for graph in graphs.values()]
    matrices, names = on_same_variables(given), given[0][1]
    scales, remarks = _node_scales(sizes, matrices, names), []
    if isinstance(groups, str):
        groups = attribute_of(next(iter(graphs.values())), groups)
    numbers, kinds = (np.full(len(names), -1), []) if groups is None else group_of_each(groups, names)
    union = sum(map(abs, matrices[1:]), abs(matrices[0]))
    shown = _in_components(union, np.arange(len(names)), check_integer("min_component", min_component))
    if len(shown) < len(names):
        remarks.append(f"{len(names) - len(shown):,} nodes in components of fewer than {min_component} are left out")
    if len(shown) > MOST_NODES and positions is None:
        shown = _in_components(union, shown[_nodes_of_strongest_edges(union[:, shown][shown])], min_component)
        remarks.append(f"the {len(shown):,} of {len(names):,} variables on the strongest edges")
    if positions is not None:
        if (positions := as_finite(positions, "positions")).shape != (len(names), 2):
            raise ValueError(f"positions must have the shape ({len(names)}, 2), not {positions.shape}")
        positions = positions[shown]
    if len(shown) < len(names):
        matrices, names = [matrix[:, shown][shown] for matrix in matrices], [names[j] for j in shown]
        numbers, scales, union = numbers[shown], scales[:, shown], union[:, shown][shown]
    positions = network_layout(*matrices, seed=seed) if positions is None else positions
    if check_number("minimum", minimum):
        matrices = [sparse.csc_array(matrix.multiply(abs(matrix) >= minimum)) for matrix in matrices]
        remarks.append(f"edges below {minimum:g} are hidden")
    by_default = labels is None and len(names) > MOST_LABELS
    if by_default:
        degrees = np.diff(sparse.csc_array(union).indptr)
        labels = [names[j] for j in np.argsort(-degrees, kind="stable")[:HUBS] if degrees[j] > 2]
    named = set(names if labels is True or labels is None else () if labels is False else labels) & set(names)
    inside = bool(named) and len(names) <= MOST_SPACED and not by_default
    values = np.concatenate([matrix.data for matrix in matrices])
    top = np.abs(values).max(initial=0) if maximum is None else check_number("maximum", maximum, above=True)
    crowding = min(1, (600 * len(matrices) / max(len(values), 1)) ** 0.3)
    widest = min(8, 42 / len(names) ** 0.5) if inside else 3 * crowding
    scale = _EdgeScale(top, check_number("cut", cut), widest) if top and (values != 1).any() else None
    for ax, title, matrix, own in zip(axes, graphs, matrices, scales):
        _draw_edges(ax, matrix, positions, scale)
        size = float(np.clip(90 * ax.bbox.width / ax.figure.dpi / len(names) ** 0.55, 7, 130))
        dots, key = draw_dots(ax, positions, own, numbers, size), {}
        if inside:
            key = label_inside(ax, positions, names, named, dots, own)
        else:
            label_beside(ax, positions, names, named, size)
        ax.set_title("\n".join([title, *(f"({remark})" for remark in remarks)]).strip(), fontsize=11, pad=6)
        ax.set_aspect("equal", "datalim")
        ax.margins(0.01 if inside else 0.04)
        ax.set_axis_off()
    if legend:
        present = sorted(set(numbers), key=lambda number: (number < 0, number)) if kinds else []
        _draw_legend(ax, values, scale, {number: [*kinds, "other"][number] for number in present}, key)


def _describe(graph: Any) -> str:
    count = graph_weights(graph)[0].nnz // 2
    return (f"λ = {graph.lam:.3g}, " if isinstance(graph, Estimate) else "") + f"{count:,} edge{'s' * (count != 1)}"


def plot_network(graph: Any, *, title: str | None = None, ax: Any = None, **options: Any) -> Figure:
    """Draw a graph. Positive edges are blue and negative ones red, and the weaker are thinner and paler.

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
    rows, columns = panel_grid(len(panels := named_panels(graphs)))
    figure, axes = new_figure(5.4 * columns + 1.8, 5 * rows, rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.set_axis_off()
    draw_networks(axes.flat, panels, **options)
    return figure


def plot_groups(fit: JointEstimate, *, only: Sequence[Any] | None = None, **options: Any) -> Figure:
    """Draw the groups of a joint fit, the shared edges' mean weights and the others' differences, on one layout.

    Parameters
    ----------
    fit : JointEstimate
        From `hdglasso.joint_glasso_path`.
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
    panels: dict[Any, Any] = {name: fit[name] for name in (fit.groups[:MOST_GROUP_PANELS] if only is None else only)}
    edges = fit.weights.tocoo()
    weights = weights_at([fit[name] for name in fit], *edges.coords)
    is_shared = held_by_all(weights)
    if len(weights) == 2:
        how, differences = "{1} less {0}".format(*fit.groups), weights[1] - weights[0]
    else:
        how, differences = "by their range", np.ptp(weights, axis=0)
    for title, kept, values in (
        ("shared edges", is_shared, edges.data),
        (f"the others, {how}", ~is_shared, differences),
    ):
        graph = sparse.csc_array((values[kept], (edges.row[kept], edges.col[kept])), edges.shape)
        panels[title] = Estimate(fit.lam, 0, 0, 0, fit._variables, compress(graph))
    return plot_networks(panels, **options)
