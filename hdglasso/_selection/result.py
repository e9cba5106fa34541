"""The outcome of choosing lambda."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_flag
from hdglasso._base.schema import File, saved_as
from hdglasso._data.rows import WithheldRows
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath, decreasing_order, describe_samples, summary_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@saved_as(
    "selection",
    best="estimate",
    index="value",
    scores="vector or matrix",
    criterion="text",
    path="path",
    options="map of value or null",
    refit="flag",
    findings="map of value",
    at_end="text or null",
    noise_edges="integer or null",
)
@dataclass(frozen=True, repr=False, kw_only=True)
class Selection:
    """A chosen graph, and the scores that chose it.

    Attributes
    ----------
    best : Estimate
        The chosen graph.
    index : int, ndarray or None
        Its position in the path. For an Ising graph chosen node by node, one for each variable.
        None for "fdr", which has no penalty, and for RIC, whose lambda is not on the path.
    scores : ndarray
        In the path's order: the criterion, the held-out loss, or StARS's instability; NaN where some
        resample had no solution, and where StARS had already stopped. By lambda and variable if chosen node
        by node. For RIC, each shift's largest correlation. For "fdr", the z of the edges.
    criterion : str
        The name given to `select`.
    path : GraphPath
        The path that was searched, to which `index` and `scores` refer. It may go on below the one given.
    options : dict or None
        The criterion's options, as they were used. None in a file that does not record them.
    refit : bool
        Whether `best` is the unpenalised fit of the chosen graph.
    details : dict
        For StARS, ``frequencies`` (each lambda's sparse matrix of edge frequencies, or None where it has no score)
        and ``threshold``. For cross-validation, ``fold_scores``, by fold and lambda. For EBIC, ``gamma``.
        For "fdr", the rate and the ``effective_n``.
        After a search of a second penalty, ``searched`` has its ``name``, its ``values``, each one's least of the
        ``scores``, and the ``chosen`` value. A joint fit's frequencies are p columns of the union, then of each group.
    """

    best: Estimate
    index: Any
    scores: np.ndarray
    criterion: str
    path: GraphPath
    options: dict[str, Any] | None = None
    refit: bool = False
    findings: dict[str, Any] = field(default_factory=dict)  # the `details` that are known at once
    at_end: str | None = None  # which end of the path was chosen, if that casts doubt on the choice
    n_jobs: int | None = None  # the caller's limit, which `noise_edges` keeps to; it is not saved

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        record = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "n_jobs"}
        if not with_rows and self.options is not None:  # folds and subjects tell of single rows
            of_rows = {"cv", "groups"}
            record["options"] = {name: value for name, value in self.options.items() if name not in of_rows}
        # With the rows, the noise can be counted later, if anybody asks.
        return record | {"noise_edges": vars(self).get("noise_edges") if with_rows else self.noise_edges}

    @classmethod
    def from_record(cls, noise_edges: int | None, **others: Any) -> Selection:
        selection = cls(**others)
        can_count = selection.options is not None and not isinstance(selection.path.input, WithheldRows)
        if noise_edges is not None or not can_count:
            vars(selection)["noise_edges"] = noise_edges
        return selection

    @cached_property
    def details(self) -> dict[str, Any]:
        return dict(self.findings)

    @cached_property
    def noise_edges(self) -> int | None:
        """How many edges the whole procedure finds in noise with the data's margins, serial correlation or shared tail.

        Near the chosen graph's own count, it says that the graph may be all noise. It takes one more selection, and is
        None if that has no fit. For a covariance, a memory map or a Dask array, the noise is Gaussian.
        """
        from hdglasso._selection.noise import count_noise_edges  # which needs the criteria, as they need this

        return count_noise_edges(self)

    def __repr__(self) -> str:
        choice = f"lambda={self.best.lam:.6g}, edges={self.best.n_chosen_edges}"
        if "fdr" in self.findings:
            choice = f"rate={self.findings['fdr']:g}, edges={self.best.n_chosen_edges}"
        if "searched" in self.findings:
            choice = "{name}={chosen:g}, ".format(**self.findings["searched"]) + choice
        return f"Selection({self.criterion}: {choice}{describe_samples(self.path)})"

    def _columns(self) -> dict[str, np.ndarray]:
        if self.index is None:
            return {}
        return {self.criterion: self.scores, "selected": np.arange(len(self.path)) == self.index}

    def summary(self) -> pd.DataFrame:
        """The path's summary, with each lambda's score and whether it was chosen, where those apply.

        The row of the chosen lambda, or else the nearest, has the chosen one's `noise_edges`. A graph chosen by tests
        is not on the path, so it has a last row of its own.
        """
        import pandas as pd

        if "fdr" in self.findings:
            table = summary_table([*self.path, self.best], np.append(self.path.lambdas, self.best.lam))
            chosen_row = len(self.path)
            table["selected"] = table.index == chosen_row
        else:
            table = self.path.summary().assign(**self._columns())
            chosen_row = int(np.abs(self.path.lambdas - self.best.lam).argmin())
        return table.assign(noise_edges=pd.Series(self.noise_edges, [chosen_row], "Int64"))

    def save(self, file: File, *, data: bool = False) -> None:
        """Write it, with its path, as `GraphPath.save` does."""
        from hdglasso._io.archive import write_archive

        write_archive(self, file, with_rows=check_flag("data", data))

    def plot(self, **options: Any) -> Figure:
        """Draw the scores above the chosen network. The options are those of `plots.plot_network`."""
        from hdglasso.plots import plot_selection

        return plot_selection(self, **options)


@saved_as("nodewise selection", lambdas="vector")
@dataclass(frozen=True, repr=False, kw_only=True)
class NodewiseSelection(Selection):
    """Each variable has its own place on the path."""

    lambdas: np.ndarray

    def _columns(self) -> dict[str, np.ndarray]:
        return {self.criterion: self.scores.sum(axis=1)}


def lowest_score(path: GraphPath, scores: np.ndarray) -> np.ndarray:
    """The position of the lowest score, in each column if there are several. Ties go to the larger lambda."""
    order = decreasing_order(path)
    return order[np.nanargmin(scores[order], axis=0)]
