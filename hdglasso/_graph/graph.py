"""A weighted graph as arrays of edges. These cost microseconds, where a SciPy array costs more than a small fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import Compressed, column_of_entries, expand
from hdglasso._base.schema import saved_as

MANY_EDGES = 2000  # from here on, SciPy's loops in linear time repay its overhead


@saved_as("graph", n_nodes="integer", sources="integers", targets="integers", weights="vector", is_directed="flag")
@dataclass(frozen=True, eq=False)
class Graph:
    """Edge k leads from ``sources[k]`` to ``targets[k]``. The edges are sorted by source, and then by target.

    An undirected graph lists each edge once, from the lower node to the higher. A directed one may have loops.
    An edge may have the weight zero, as when two coefficients cancel.
    """

    n_nodes: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    is_directed: bool = False

    @staticmethod
    def of_edges(
        n_nodes: int, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, *, is_directed: bool = False
    ) -> Graph:
        """From distinct edges in any order. Undirected ones must have the lower node as their source."""
        codes = sources * np.int64(n_nodes) + targets
        if (codes[1:] > codes[:-1]).all():
            return Graph(n_nodes, sources, targets, weights, is_directed)
        if len(codes) < MANY_EDGES:
            order = np.argsort(codes)
            return Graph(n_nodes, sources[order], targets[order], weights[order], is_directed)
        by_row = sparse.coo_array((weights, (sources, targets)), (n_nodes, n_nodes)).tocsr()  # a counting sort
        return Graph(n_nodes, column_of_entries(by_row.indptr), by_row.indices, by_row.data, is_directed)

    @staticmethod
    def of_codes(n_nodes: int, codes: np.ndarray, weights: np.ndarray, *, is_directed: bool = False) -> Graph:
        """From distinct, rising `codes`."""
        sources, targets = np.divmod(codes, n_nodes)
        return Graph(n_nodes, sources.astype(np.intc), targets.astype(np.intc), weights, is_directed)

    @staticmethod
    def of_symmetric(matrix: Compressed) -> Graph:
        """The stored entries off the diagonal of a symmetric matrix."""
        values, rows, indptr = matrix
        columns = column_of_entries(indptr)
        lower = rows > columns
        return Graph.of_edges(len(indptr) - 1, columns[lower], rows[lower], values[lower])

    @staticmethod
    def of_dense(matrix: np.ndarray, *, is_directed: bool = False) -> Graph:
        """The entries that are not zero: all of them if it is directed, and else those above the diagonal."""
        sources, targets = np.nonzero(matrix if is_directed else np.triu(matrix, 1))
        return Graph(len(matrix), sources, targets, matrix[sources, targets].astype(float), is_directed)

    def check_sizes(self) -> None:
        if not len(self.sources) == len(self.targets) == len(self.weights):
            raise ValueError("a graph's arrays differ in length")
        ends = np.concatenate([self.sources, self.targets])
        if ends.min(initial=0) < 0 or ends.max(initial=0) >= self.n_nodes:
            raise ValueError("a graph has a node that does not exist")

    @property
    def n_edges(self) -> int:
        return len(self.weights)

    @property
    def n_possible_edges(self) -> int:
        if self.is_directed:
            return self.n_nodes**2
        return self.n_nodes * (self.n_nodes - 1) // 2

    @property
    def density(self) -> float:
        return self.n_edges / max(self.n_possible_edges, 1)

    @property
    def codes(self) -> np.ndarray:
        """One number for each edge, ``source * n_nodes + target``. They rise."""
        return self.sources * np.int64(self.n_nodes) + self.targets

    def with_weights(self, weights: np.ndarray) -> Graph:
        return Graph(self.n_nodes, self.sources, self.targets, weights, self.is_directed)

    def keeping(self, kept: np.ndarray) -> Graph:
        """Only the edges that this mask marks."""
        return Graph(self.n_nodes, self.sources[kept], self.targets[kept], self.weights[kept], self.is_directed)

    def without_loops(self) -> Graph:
        return self.keeping(self.sources != self.targets) if self.is_directed else self

    def weights_at(self, codes: np.ndarray) -> np.ndarray:
        """The weights of the edges with these codes, and 0 for those that it lacks."""
        if not self.n_edges:
            return np.zeros(len(codes))
        own = self.codes
        nearest = np.minimum(own.searchsorted(codes), len(own) - 1)
        return np.where(own[nearest] == codes, self.weights[nearest], 0.0)

    def sum_at_nodes(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of one value for each edge that ends or begins there."""
        ends = np.concatenate([self.targets, self.sources])
        return np.bincount(ends, np.concatenate([values, values]), self.n_nodes).astype(float, copy=False)

    def to_scipy(self) -> sparse.csc_array:
        """A new matrix, with the edge from j to k at [j, k]. It is symmetric unless the graph is directed."""
        shape = self.n_nodes, self.n_nodes
        if self.n_edges >= MANY_EDGES and not self.is_directed and self.weights.all():  # a sum would drop zeros
            starts = self.sources.searchsorted(np.arange(self.n_nodes + 1, dtype=self.sources.dtype))
            lower = expand((self.weights, self.targets.astype(np.intc, copy=False), starts))
            return lower + lower.T
        rows = self.sources.astype(np.intc)
        columns = self.targets.astype(np.intc)
        values = self.weights
        if not self.is_directed:
            rows, columns = np.concatenate([rows, columns]), np.concatenate([columns, rows])
            values = np.concatenate([values, values])
        return sparse.coo_array((values, (rows, columns)), shape).tocsc()


def union_of(graphs: list[Graph]) -> tuple[np.ndarray, np.ndarray]:
    """The codes of the edges that any of the graphs has, and their weights by graph and edge."""
    codes = np.unique(np.concatenate([graph.codes for graph in graphs]))
    return codes, np.array([graph.weights_at(codes) for graph in graphs])
