"""Figures made of matrices: simulations, covariance estimates and dictionaries."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_integer
from hdglasso._base.optional import optional_module
from hdglasso._data.centering import correlations_of
from hdglasso._data.tables import Labels
from hdglasso.plots._graphs import communities_in, graph_weights, unsigned_nodes
from hdglasso.plots._network import plot_network
from hdglasso.plots._style import (
    ACCENT,
    DIVERGING,
    NEGATIVE,
    NEUTRAL,
    PAGE_WIDTH,
    POSITIVE,
    as_text,
    draw_bars,
    label_axes,
    left_out,
    new_figure,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hdglasso._study.simulate import Simulation
    from hdglasso.coding._alternation import Coding
    from hdglasso.covariance import FactorCovariance, ThresholdedCovariance

MOST_TICK_LABELS = 40  # more would overlap
MOST_ATOMS = 144  # more would be too small to see
FULL_COLOR_QUANTILE = 0.9  # of the edges' sizes; at the maximum, a few strong edges would make all others pale
MATRIX_SIDE = 50  # points for each inch of the figure's width, about; each edge's dot fills its cell
SMALLEST_DOT = 1.2  # points, so that an edge stays visible in a large matrix
MOST_IN_VECTOR_FORM = 500  # variables; with more, the dots are stored as an image, to keep the file small
BOXES_PER_SIDE = 100  # a community gets a box if it is longer than the side over this
MOST_SPACED_BARS = 100  # more bars touch each other, since the gaps would be too thin to draw
SIGNED = [(0, NEGATIVE), (0.499, "#f4b6a0"), (0.501, "#a9d0e6"), (1, POSITIVE)]  # no edge fades into the background


def _draw_matrix(ax: Any, matrix: np.ndarray, title: str, limit: float | None = None, **options: Any) -> None:
    limit = limit or np.abs(matrix).max() or 1
    image = ax.imshow(matrix, cmap=DIVERGING, vmin=-limit, vmax=limit, interpolation="nearest", **options)
    ax.figure.colorbar(image, ax=ax, shrink=0.8)
    ax.set_title(title, fontsize=11)
    ax.locator_params(integer=True)


def _name_ticks(axis: Any, labels: Labels, **options: Any) -> None:
    if len(labels) <= MOST_TICK_LABELS:
        axis.set_ticks(range(len(labels)), [as_text(label) for label in labels], fontsize=8, **options)


def plot_matrix(graph: Any, *, min_community: int = 2, title: str | None = None, figsize: Any = None) -> Figure:
    """Draw a graph as its matrix, ordered by community. It stays readable where a network would be a tangle.

    Parameters
    ----------
    graph : Estimate or square matrix
        It is never made dense: each edge is a dot.
    min_community : int
        Smaller communities are left out, which the title says. The default drops the isolated nodes.
    title : str, optional
        By default the number of edges.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_matrix
    >>> fit = hg.glasso_path(hg.simulate(300, 100, "cluster", seed=0).data, lambdas=0.15)[0]
    >>> plot_matrix(fit).savefig("figure.png")
    """
    weights, names = graph_weights(graph)
    community = communities_in(weights)
    sizes = np.bincount(community)
    sizes = sizes[sizes >= check_integer("min_community", min_community)]  # they are numbered from the largest
    degrees = np.diff(weights.indptr)
    order = np.lexsort((-degrees, community))[: sizes.sum()]
    entries = weights[:, order][order].tocoo()
    side = max(len(order), 1)

    figure, ax = new_figure(PAGE_WIDTH, 6.2, figsize=figsize)
    drawn = np.argsort(np.abs(entries.data))  # the strongest last, and so on top
    limit = np.quantile(np.abs(entries.data), FULL_COLOR_QUANTILE) if entries.nnz else 1
    colors = optional_module("matplotlib.colors").LinearSegmentedColormap.from_list("signs", SIGNED)
    dots = ax.scatter(
        entries.col[drawn],
        entries.row[drawn],
        s=max(MATRIX_SIDE * figure.get_figwidth() / side, SMALLEST_DOT) ** 2,
        c=entries.data[drawn],
        marker="s",
        linewidths=0,
        cmap=colors,
        vmin=-limit,
        vmax=limit,
        rasterized=side > MOST_IN_VECTOR_FORM,
    )
    unsigned = unsigned_nodes(graph, len(names))[order]
    if (lacks_sign := unsigned[entries.row] | unsigned[entries.col]).any():
        places = entries.col[lacks_sign], entries.row[lacks_sign]
        greys = {"c": entries.data[lacks_sign], "cmap": "Greys", "vmin": -limit / 4, "vmax": 1.5 * limit}
        ax.scatter(*places, s=dots.get_sizes(), marker="s", linewidths=0, **greys)
    rectangle = optional_module("matplotlib.patches").Rectangle
    for start, size in zip(sizes.cumsum() - sizes - 0.5, sizes):
        if size > side / BOXES_PER_SIDE:
            ax.add_patch(rectangle((start, start), size, size, fill=False, lw=0.5, color=NEUTRAL))
    figure.colorbar(dots, ax=ax, shrink=0.6, extend="both", label="edge weight")

    if title is None:
        title = f"{weights.nnz // 2:,} edges"
    if lacks_sign.any():
        title += "\n(grey ones have no sign)"
    n_hidden = len(names) - len(order)
    if n_hidden:
        title += f"\n({left_out(n_hidden, 'communities', min_community)})"
    ax.set_title(title, fontsize=11)
    ax.set(xlim=(-0.5, side - 0.5), ylim=(side - 0.5, -0.5), aspect="equal", xlabel="variables, by community")
    _name_ticks(ax.xaxis, [names[j] for j in order], rotation=90)
    _name_ticks(ax.yaxis, [names[j] for j in order])
    return figure


def plot_simulation(simulation: Simulation, *, figsize: Any = None) -> Figure:
    """Draw a `Simulation`: its adjacency matrix, its model, its graph and its sample correlations.

    `figsize` is as in `plot_network`.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.plots import plot_simulation
    >>> plot_simulation(hg.simulate(100, 20, "hub")).savefig("figure.png")
    """
    figure, ((adjacency, model), (network, sample)) = new_figure(PAGE_WIDTH, 6.4, 2, 2, figsize=figsize)
    adjacency.imshow(simulation.adjacency.toarray(), cmap="Greys", vmin=0, vmax=1, interpolation="nearest")
    adjacency.set_title("adjacency matrix", fontsize=11)
    adjacency.locator_params(integer=True)
    if simulation.couplings is not None:
        _draw_matrix(model, simulation.couplings.toarray(), "couplings")
    elif simulation.covariance is not None:
        _draw_matrix(model, simulation.covariance, "true correlations", 1)
    plot_network(simulation.adjacency, labels=False, title=f"{simulation.graph} graph", ax=network)
    _draw_matrix(sample, correlations_of(simulation.data.astype(float)), "sample correlations", 1)
    return figure


def plot_thresholding(result: ThresholdedCovariance, *, figsize: Any = None) -> Figure:
    """Draw a `ThresholdedCovariance`, beside its risk curve if the threshold was chosen.

    `figsize` is as in `plot_network`.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.covariance import threshold_covariance
    >>> from hdglasso.plots import plot_thresholding
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_thresholding(threshold_covariance(data)).savefig("figure.png")
    """
    panels = 1 if result.risk is None else 2
    figure, axes = new_figure(
        min(5.2 * panels, PAGE_WIDTH), 4.3 if panels == 1 else 3, 1, panels, figsize=figsize, squeeze=False
    )
    if result.risk is not None:
        axes[0, 0].plot(result.thresholds, result.risk, color=NEUTRAL)
        axes[0, 0].axvline(result.threshold, color=ACCENT, ls="--", label=f"chosen: {result.threshold:.3g}")
        axes[0, 0].legend(frameon=False)
        label_axes(axes[0, 0], "threshold", "squared distance between halves")
    _draw_matrix(axes[0, -1], result.covariance.toarray(), "thresholded covariance")
    _name_ticks(axes[0, -1].xaxis, result.labels, rotation=90)
    _name_ticks(axes[0, -1].yaxis, result.labels)
    return figure


def plot_factors(result: FactorCovariance, *, figsize: Any = None) -> Figure:
    """Draw a `FactorCovariance`: its loadings on the correlation scale, and its uniquenesses.

    `figsize` is as in `plot_network`.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.covariance import factor_covariance
    >>> from hdglasso.plots import plot_factors
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_factors(factor_covariance(data[:, 2:], data[:, :2])).savefig("figure.png")
    """
    p = len(result.loadings)
    figure, (left, right) = new_figure(
        PAGE_WIDTH, min(8, 2 + 0.17 * p), 1, 2, figsize=figsize, sharey=True, width_ratios=[2, 1]
    )
    common_variances = ((result.loadings @ result.factor_covariance) * result.loadings).sum(axis=1)
    spread = np.sqrt(common_variances + result.noise_variances)
    factor_spread = np.sqrt(result.factor_covariance.diagonal())
    standardized = result.loadings * factor_spread / np.where(spread, spread, 1)[:, None]
    _draw_matrix(left, standardized, "standardised loadings", 1, aspect="auto")
    _name_ticks(left.xaxis, result.factor_labels)
    _name_ticks(left.yaxis, result.labels)
    left.set_xlabel("factor")
    draw_bars(right, result.uniquenesses, NEUTRAL, 0.7 if p <= MOST_SPACED_BARS else 1)
    right.set(xlim=(0, 1), ylim=(p - 0.5, -0.5))
    label_axes(right, "uniqueness", "")
    return figure


def _mosaic(atoms: np.ndarray) -> np.ndarray:
    """One image with all the atoms on a square grid, each scaled to a largest size of 1, and NaN between them."""
    count, height, width = atoms.shape
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    tiles = np.full((down * across, height + 1, width + 1), np.nan)
    tiles[:count, :height, :width] = atoms / np.maximum(np.abs(atoms).max(axis=(1, 2), keepdims=True), 1e-300)
    grid = tiles.reshape(down, across, height + 1, width + 1)
    mosaic = grid.swapaxes(1, 2).reshape(down * (height + 1), -1)
    return mosaic[:-1, :-1]


def plot_dictionary(coding: Coding, shape: tuple[int, int] | None = None, *, figsize: Any = None) -> Figure:
    """Draw a coding's atoms, the most used first, beside its objective.

    Parameters
    ----------
    coding : SignalCoding, ConditionalCoding or CovarianceCoding
        A fitted coding.
    shape : (rows, columns), optional
        How to fold vector atoms into images. By default into squares, if their length allows.
    figsize : (float, float), optional
        As in `plot_network`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.coding import sparse_coding
    >>> from hdglasso.plots import plot_dictionary
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> plot_dictionary(sparse_coding(data, n_atoms=3, lam=0.1)).savefig("figure.png")
    """
    usage = np.abs(coding.codes).sum(axis=0)
    atoms = coding.dictionary[np.argsort(-usage, kind="stable")[:MOST_ATOMS]]
    are_vectors = atoms.ndim == 2
    side = math.isqrt(atoms.shape[1])
    if are_vectors and (shape or side**2 == atoms.shape[1]):
        atoms = atoms.reshape(len(atoms), *(shape or (side, side)))
    figure, (left, right) = new_figure(PAGE_WIDTH, 4, 1, 2, figsize=figsize, width_ratios=[1.7, 1])
    if atoms.ndim == 2:
        _draw_matrix(left, atoms, "atoms, one in each row", aspect="auto")
    else:
        colors = "gray" if are_vectors else DIVERGING
        left.imshow(_mosaic(atoms), cmap=colors, vmin=-1, vmax=1, interpolation="nearest")
        left.set_title(f"{len(atoms)} atoms, each on its own scale", fontsize=11)
        left.set_axis_off()
    right.plot(coding.objectives, color=NEUTRAL)
    right.set_box_aspect(1)
    label_axes(right, "round", "objective")
    return figure
