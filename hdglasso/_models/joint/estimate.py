"""The graphs of several groups, fitted together."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hdglasso._base.errors import naming_group_in_warnings
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.graph import Graph, union_of
from hdglasso._models.joint.sample import GroupedSample
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.kinds import CompositeEstimate, GraphEstimate

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS_IN_REPR = 6
MOST_GROUP_PANELS = 7  # with the shared and the other edges, they fill three rows of three


def _held_by_all(weights: np.ndarray) -> np.ndarray:
    """From the weights by group and edge: which edges every group has, with the same sign."""
    return np.abs(np.sign(weights).sum(axis=0)) == len(weights)


@saved_as("joint estimate", coupling="text", similarity="number")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointEstimate(CompositeEstimate):
    """The fit of all groups at one lambda. ``fit[group]`` is that group's `Estimate`, with its precision matrix.

    Its own ``adjacency`` and ``n_edges`` are of the union of their graphs, and its ``weights`` are the means of their
    partial correlations. `edges` also has each group's, as ``weight_<group>``. Where tests chose the edges, its ``z``
    is the strongest of the groups' own.

    Attributes
    ----------
    groups : list
        Their names, in the order of the fit.
    coupling, similarity : str, float
        As in `joint_glasso_path`.
    """

    part_noun = "group"

    coupling: str
    similarity: float

    @property
    def groups(self) -> list[Hashable]:
        return list(self.parts)

    def _weights_by_group(self, codes: np.ndarray) -> np.ndarray:
        return np.array([part.graph.weights_at(codes) for part in self.parts.values()])

    def make_graph(self) -> Graph:
        codes, weights = union_of([part.graph for part in self.parts.values()])
        return Graph.of_codes(self.n_variables, codes, weights.mean(axis=0))

    def note_sample(self, sample: SampleCovariance) -> None:
        if isinstance(sample, GroupedSample):
            for part, own in zip(self.parts.values(), sample.parts):
                part.note_sample(own)

    def __repr__(self) -> str:
        counts = [f"{name!r}: {part.n_edges}" for name, part in self.parts.items()]
        if len(counts) > MOST_GROUPS_IN_REPR:
            counts[MOST_GROUPS_IN_REPR:] = ["..."]
        edges = f"edges={self.n_edges}"
        return "Joint" + super().__repr__().replace(edges, f"{edges} ({', '.join(counts)})")

    def edge_columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        by_group = {f"weight_{name}": own for name, own in zip(self.parts, self._weights_by_group(codes))}
        return by_group | super().edge_columns(codes)

    def facts(self) -> dict[str, float]:
        n_shared = int(_held_by_all(self._weights_by_group(self.graph.codes)).sum())
        return {"similarity": self.similarity, "shared": n_shared}

    def warn_of_doubts(self) -> None:
        for name, part in self.parts.items():
            with naming_group_in_warnings(name):
                part.warn_of_doubts()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"shared_edges": self.shared_edges(), "differing_edges": self.differing_edges()}

    def panels(self, only: Sequence[Hashable] | None = None) -> dict[Hashable, Estimate]:
        weights = self._weights_by_group(self.graph.codes)
        is_shared = _held_by_all(weights)
        if len(weights) == 2:
            how = f"{self.groups[1]} less {self.groups[0]}"
            differences = weights[1] - weights[0]
        else:
            how = "by their range"
            differences = np.ptp(weights, axis=0)
        graphs = {
            "shared edges": self.graph.keeping(is_shared),
            f"the others, {how}": self.graph.with_weights(differences).keeping(~is_shared),
        }
        panels = super().panels(self.groups[:MOST_GROUP_PANELS] if only is None else only)
        for title, graph in graphs.items():
            panels[title] = GraphEstimate(fitted_graph=graph, lam=self.lam, variable_info=self.variable_info)
        return panels

    def _edges_with_weights(self) -> tuple[pd.DataFrame, np.ndarray]:
        """`edges`, and its weights by group and edge."""
        edges = self.edges()
        return edges, edges.iloc[:, 3 : 3 + len(self.parts)].to_numpy(float).T

    def shared_edges(self) -> pd.DataFrame:
        """The rows of `edges` that every group has, with the same sign."""
        edges, weights = self._edges_with_weights()
        return edges[_held_by_all(weights)].reset_index(drop=True)

    def differing_edges(self) -> pd.DataFrame:
        """The other rows, by falling ``difference``: the largest of the groups' weights less the least.

        This describes the fit, and tests nothing. `edge_tests` and `compare_networks` do.
        """
        edges, weights = self._edges_with_weights()
        edges = edges.assign(difference=np.ptp(weights, axis=0))[~_held_by_all(weights)]
        return edges.sort_values("difference", ascending=False, kind="stable", ignore_index=True)
