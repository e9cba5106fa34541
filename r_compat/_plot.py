"""huge.plot, and the plots of huge's results."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_integer
from hdglasso.plots import network_layout, plot_network
from hdglasso.plots._graphs import graph_weights
from hdglasso.plots._network import MOST_NODES
from hdglasso.plots._paths import draw_curve
from hdglasso.plots._style import ACCENT, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def huge_plot(
    G: Any, epsflag: bool = False, graph_name: str = "default", cur_num: int = 1, location: Any = None
) -> Figure:
    """R's ``huge.plot``: draw the non-zeros of a matrix as an undirected graph.

    Parameters
    ----------
    G : square matrix
        Dense or sparse.
    epsflag : bool
        Also write the 8 x 8 inch file ``<graph_name><cur_num>.eps``, and print its path.
    graph_name, cur_num : str, int
        The file's name.
    location : path, optional
        Its folder; by default a new temporary one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from hdglasso.r_compat import huge_plot
    >>> huge_plot([[0, 1, 0], [1, 0, 1], [0, 1, 0]]).savefig("graph.png")
    """
    name = f"{graph_name}{check_integer('cur_num', cur_num, 0)}.eps"
    figure, ax = new_figure(8, 8)
    plot_network(graph_weights(G)[0] != 0, labels=False, title="", ax=ax)
    if epsflag:
        for collection in ax.collections:
            collection.set_alpha(None)  # PostScript has no transparency
        file = Path(tempfile.mkdtemp() if location is None else location) / name
        figure.savefig(file)
        print(f"Wrote {file}")
    return figure


def _graphs_to_show(sparsity: np.ndarray) -> list[int]:
    """The first that reach 3%, 7% and 15% of the range, pushed apart where they coincide."""
    if len(sparsity) <= 3:
        return list(range(len(sparsity)))
    levels = sparsity.min() + np.array([0.03, 0.07, 0.15]) * np.ptp(sparsity)
    shown = {int(np.argmax(sparsity >= level)) for level in levels}
    following = min(shown)
    while len(shown) < 3:
        following += 1
        shown.add(following)
    overshoot = max(0, max(shown) - len(sparsity) + 1)
    return [index - overshoot for index in sorted(shown)]


def plot_huge(fit: Any, align: bool) -> Figure:
    order = np.argsort(-fit.lambda_, kind="stable")
    shown = order[_graphs_to_show(fit.sparsity[order])]
    figure, axes = new_figure(3.4 * (1 + len(shown)), 3.5, 1, 1 + len(shown))
    draw_curve(axes[0], fit.lambda_, fit.sparsity, "sparsity level")
    axes[0].plot(fit.lambda_[shown], fit.sparsity[shown], "o", color=ACCENT)
    positions = network_layout(fit.path[shown[-1]]) if align and fit.path[0].shape[0] <= MOST_NODES else None
    for ax, index in zip(axes[1:], shown):
        plot_network(fit.path[index], labels=False, positions=positions, title=f"λ = {fit.lambda_[index]:.3g}", ax=ax)
    return figure


def plot_select(fit: Any) -> Figure:
    figure, (left, right) = new_figure(10, 4.6, 1, 2)
    plot_network(fit.refit, labels=False, title=f"chosen by {fit.criterion}: {fit.refit.nnz // 2} edges", ax=left)
    draw_curve(right, fit.lambda_, fit.sparsity, "sparsity level")
    right.plot(fit.opt_lambda, fit.opt_sparsity, "o", color=ACCENT, label=f"λ = {fit.opt_lambda:.3g}")
    right.legend(frameon=False)
    return figure
