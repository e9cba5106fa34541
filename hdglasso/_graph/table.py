"""Many graphs on the same variables, as one sparse table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.schema import saved_as
from hdglasso._data.tables import Labels
from hdglasso._graph.graph import Graph
from hdglasso._graph.nodes import BY_PATHS, LOCAL, path_measures

if TYPE_CHECKING:
    import pandas as pd

ENTRIES_PER_BLOCK = 2**22  # of the table, that are dense at once


@saved_as("graph table", labels="list of value", union="graph", sizes="integers", edges="integers", weights="vector")
class GraphTable:
    """`union` has every edge of any graph. `weights` has a row for each of those, and a column for each graph."""

    def __init__(self, labels: Labels, union: Graph, weights: sparse.csr_array, progress: bool | None = None) -> None:
        self.labels = labels
        self.union = union
        self.weights = weights
        self._progress = progress

    @staticmethod
    def of_graphs(graphs: Sequence[Graph], labels: Labels, progress: bool | None) -> GraphTable:
        codes, edges = _distinct(np.concatenate([graph.codes for graph in graphs]), len(labels) ** 2)
        union = Graph.of_codes(len(labels), codes, np.ones(len(codes)), is_directed=graphs[0].is_directed)
        sizes = [graph.n_edges for graph in graphs]
        weights = np.concatenate([graph.weights for graph in graphs])
        return GraphTable(labels, union, _table(union, sizes, edges, weights), progress)

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        by_graph = self.weights.tocsc()
        entries = {"sizes": np.diff(by_graph.indptr), "edges": by_graph.indices, "weights": by_graph.data}
        return {"labels": self.labels, "union": self.union} | entries

    @staticmethod
    def from_record(labels: Labels, union: Graph, sizes: Any, edges: np.ndarray, weights: np.ndarray) -> GraphTable:
        if sizes.sum() != len(edges) or len(labels) != union.n_nodes:
            raise ValueError("a table of graphs has arrays that do not fit each other")
        return GraphTable(labels, union, _table(union, sizes, edges, weights))

    @property
    def n_graphs(self) -> int:
        return self.weights.shape[1]

    @property
    def names(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.labels, tupleize_cols=False)

    def ends(self) -> dict[str, Any]:
        """The columns that name each row's edge."""
        return {"source": self.names[self.union.sources], "target": self.names[self.union.targets]}

    def blocks(self) -> Iterator[np.ndarray]:
        """The table, dense, some rows at a time. There is always at least one block."""
        step = 1 + ENTRIES_PER_BLOCK // self.n_graphs
        for first in range(0, max(self.union.n_edges, 1), step):
            yield self.weights[first : first + step].toarray()

    @cached_property
    def _by_paths(self) -> dict[str, np.ndarray]:
        union = self.union
        by_graph = self.weights.tocsc()
        ends = union.sources[by_graph.indices], union.targets[by_graph.indices]
        edges = Graph(union.n_nodes, *ends, by_graph.data, union.is_directed)
        return path_measures(edges, by_graph.indptr, self._progress)

    def centrality(self, name: str) -> np.ndarray:
        """By node and graph."""
        if name in BY_PATHS:
            return self._by_paths[name]
        terms = self.weights.copy()
        terms.data = LOCAL[name](terms.data)
        union = self.union
        edges = np.flatnonzero(union.sources != union.targets)
        places = np.append(union.sources[edges], union.targets[edges]), np.tile(edges, 2)
        incidence = sparse.csr_array((np.ones(2 * len(edges)), places), (union.n_nodes, union.n_edges))
        return (incidence @ terms).toarray()


def _distinct(codes: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The rising distinct codes, all below the limit, and each one's place among those."""
    if limit > len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes) > 0  # which is far quicker than sorting many small graphs' edges
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[codes]


def _table(union: Graph, sizes: Any, edges: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """From each graph's number of edges, and the rows and the weights of those, graph by graph."""
    graphs = np.repeat(np.arange(len(sizes)), sizes)
    return sparse.csr_array((weights, (edges, graphs)), (union.n_edges, len(sizes)))
