"""The outcome of choosing lambda."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.archive import File, stored, write_archive
from hdglasso._base.arguments import check_flag
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath, decreasing_order

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@stored("selection")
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
        resample had no solution, and where StARS had already stopped. By lambda and variable if chosen node
        by node. For RIC, each shift's largest correlation.
    criterion : str
        The name given to `select`.
    path : GraphPath
        The path that was searched, to which `index` and `scores` refer. It may go on below the one given.
    details : dict
        For StARS, ``frequencies`` (each lambda's sparse matrix of edge frequencies, or None where it has no score)
        and ``threshold``. For cross-validation, ``fold_scores``, by fold and lambda. For EBIC, ``gamma``.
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

    def _columns(self) -> dict[str, np.ndarray]:
        if self.index is None:
            return {}
        return {self.criterion: self.scores, "selected": np.arange(len(self.path)) == self.index}

    def summary(self) -> pd.DataFrame:
        """The path's summary, with each lambda's score and whether it was chosen, where those apply."""
        return self.path.summary().assign(**self._columns())

    def save(self, file: File, *, data: bool = False) -> None:
        """Write it, with its path, as `GraphPath.save` does."""
        write_archive(self, file, check_flag("data", data))

    def plot(self, **options: Any) -> Figure:
        """Draw the scores beside the chosen network. The options are those of `plots.plot_network`."""
        from hdglasso.plots import plot_selection

        return plot_selection(self, **options)


@stored("nodewise selection")
@dataclass(frozen=True, repr=False)
class NodewiseSelection(Selection):
    """Each variable has its own place on the path."""

    lambdas: np.ndarray = field(kw_only=True)

    def _columns(self) -> dict[str, np.ndarray]:
        return {self.criterion: self.scores.sum(axis=1)}


def lowest_score(path: GraphPath, scores: np.ndarray) -> np.ndarray:
    """In each column, if there are several. Ties go to the larger lambda."""
    order = decreasing_order(path)
    return order[np.nanargmin(scores[order], axis=0)]
