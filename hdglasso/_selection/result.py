"""The outcome of choosing lambda."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._estimate import Estimate
from hdglasso._path import GraphPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Selection:
    """A chosen graph, and the scores that chose it.

    Attributes
    ----------
    best : Estimate
        The chosen graph.
    index : int, ndarray or None
        Its position in the path. For an Ising graph chosen node by node, one for each variable.
        None for RIC, whose lambda is not on the path.
    scores : ndarray
        In the path's order: the criterion, the held-out loss, or StARS's instability; NaN where some
        resample had no solution. By lambda and variable if chosen node by node. For RIC, each shift's
        largest correlation.
    criterion : str
        The name given to `select`.
    path : GraphPath
        The path that was searched, to which `index` and `scores` refer. It may go on below the one given.
    details : dict
        For StARS, ``frequencies`` (each lambda's sparse matrix of edge frequencies) and ``threshold``.
        For cross-validation, ``fold_scores``, by fold and lambda. For EBIC, ``gamma``.
    """

    best: Estimate
    index: Any
    scores: np.ndarray
    criterion: str
    path: GraphPath
    details: dict[str, Any] = field(default_factory=dict)
    _at_end: str | None = None  # which end of the path was chosen, if that casts doubt on the choice

    def __repr__(self) -> str:
        choice = f"lambda={self.best.lam:.6g}, edges={self.best.n_edges}"
        return f"Selection({self.criterion}: {choice}{self.path._describe_samples()})"

    def plot(self, **options: Any) -> Figure:
        """Draw the scores beside the chosen network. The options are those of `plots.plot_network`."""
        from hdglasso.plots import plot_selection

        return plot_selection(self, **options)


def decreasing_order(path: GraphPath) -> np.ndarray:
    return np.argsort(-path.lambdas, kind="stable")


def lowest_score(path: GraphPath, scores: np.ndarray) -> int:
    """Ties go to the larger lambda."""
    order = decreasing_order(path)
    return int(order[np.nanargmin(scores[order])])
