"""The graphs of several groups, fitted together."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from scipy import sparse

from hdglasso._base.archive import stored
from hdglasso._base.compressed import Compressed, compress, entries_of
from hdglasso._paths.estimate import Estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def weights_at(parts: list[Estimate], heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    return np.array([entries_of(part._make_weights(), heads, tails) for part in parts])


def held_by_all(weights: np.ndarray) -> np.ndarray:
    """Of weights by group and edge: which edges every group has, with the same sign."""
    return np.abs(np.sign(weights).sum(axis=0)) == len(weights)


def mean_graph(parts: list[Estimate]) -> Compressed:
    """An edge whose weights cancel stays, with a weight of zero."""
    graphs = [part._make_adjacency() for part in parts]
    union = sum(graphs[1:], graphs[0]).tocoo()
    return compress(sparse.csc_array((weights_at(parts, *union.coords).mean(axis=0), union.coords), union.shape))


@stored("joint estimate")
@dataclass(frozen=True, eq=False, repr=False)
class JointEstimate(Estimate):
    """The fit of all groups at one lambda. ``fit[group]`` is that group's `Estimate`, with its precision matrix.

    Its own ``adjacency`` and ``n_edges`` are of the union of their graphs, and its ``weights`` are the means of their
    partial correlations. `edges` also has each group's, as ``weight_<group>``.

    Attributes
    ----------
    groups : list
        Their names, in the order of the fit.
    coupling, similarity : str, float
        As in `joint_glasso_path`.
    """

    groups: list[Hashable]
    coupling: str
    similarity: float
    _parts: list[Estimate]

    def __getitem__(self, group: Hashable) -> Estimate:
        if group not in self.groups:
            raise KeyError(f"no group is called {group!r}; the groups are {', '.join(map(repr, self.groups))}")
        return self._parts[self.groups.index(group)]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.groups)

    def __repr__(self) -> str:
        counts = ", ".join(f"{name!r}: {part.n_edges}" for name, part in zip(self.groups[:6], self._parts))
        edges = f"edges={self.n_edges} ({counts}{', ...' * (len(self.groups) > 6)})"
        return "Joint" + super().__repr__().replace(f"edges={self.n_edges}", edges)

    def _layers(self) -> list[Estimate]:
        return [self, *self._parts]

    def _with_stability(self, shares: sparse.csc_array | None) -> Estimate:
        p = self.n_variables
        own, *others = (None if shares is None else shares[:, k * p : k * p + p] for k in range(1 + len(self.groups)))
        return replace(
            self, _stability=own, _parts=[each._with_stability(its) for each, its in zip(self._parts, others)]
        )

    def _edge_columns(self, heads: np.ndarray, tails: np.ndarray) -> dict[str, Any]:
        by_group = {f"weight_{name}": own for name, own in zip(self.groups, weights_at(self._parts, heads, tails))}
        return by_group | super()._edge_columns(heads, tails)

    def _facts(self) -> dict[str, float]:
        return {"similarity": self.similarity, "shared": len(self.shared_edges())}

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"shared_edges": self.shared_edges(), "differing_edges": self.differing_edges()}

    def _required_precision(self, purpose: str) -> NoReturn:
        raise ValueError(f"{purpose} is for one group of a joint fit; take that first, as in fit[{self.groups[0]!r}]")

    def _split_edges(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        weights = (edges := self.edges()).iloc[:, 3 : 3 + len(self.groups)].to_numpy(float)
        return edges, held_by_all(weights.T), np.ptp(weights, axis=1)

    def shared_edges(self) -> pd.DataFrame:
        """The rows of `edges` that every group has, with the same sign."""
        edges, is_shared, _ = self._split_edges()
        return edges[is_shared].reset_index(drop=True)

    def differing_edges(self) -> pd.DataFrame:
        """The other rows, by falling ``difference``: the largest of the groups' weights less the least.

        This describes the fit, and tests nothing. `edge_tests` and `compare_networks` do.
        """
        edges, is_shared, differences = self._split_edges()
        edges = edges.assign(difference=differences)[~is_shared]
        return edges.sort_values("difference", ascending=False, kind="stable", ignore_index=True)

    def with_attributes(self, attributes: Any) -> Estimate:
        """The same fit, with facts about each variable in every group, as in `Estimate.with_attributes`."""
        parts = [part.with_attributes(attributes) for part in self._parts]
        return replace(self, _attributes=parts[0]._attributes, _parts=parts)

    def in_data_units(self) -> Estimate:
        """The same fit, with each group's matrices in the units of the data."""
        return replace(self, _parts=[part.in_data_units() for part in self._parts])

    def plot(self, **options: Any) -> Figure:
        """Draw the groups, what they share and what not, on one layout. See `hdglasso.plots.plot_groups`."""
        from hdglasso.plots import plot_groups

        return plot_groups(self, **options)
