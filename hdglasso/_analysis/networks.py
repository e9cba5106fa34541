"""Many graphs on the same variables, as one sparse table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.progress import Progress
from hdglasso._data.tables import Labels
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.nodes import BY_PATHS, LOCAL, path_measures

if TYPE_CHECKING:
    import pandas as pd

Edges = tuple[np.ndarray, np.ndarray]  # each as the number (layer * p + row) * p + column, and its weight

ENTRIES_PER_BLOCK = 2**22


def edges_of(estimate: Estimate) -> Edges:
    codes, weights, p = [], [], estimate.n_variables
    for number, layer in enumerate(estimate._layers()):
        entries = layer.weights.tocoo()
        upper = entries.row < entries.col
        codes.append((entries.row[upper].astype(np.int64) + number * p) * p + entries.col[upper])
        weights.append(entries.data[upper])
    return np.concatenate(codes), np.concatenate(weights)


class Networks:
    """`table` has a row for each edge that any of them has in this layer, and a column for each graph."""

    def __init__(self, graphs: Sequence[Edges], labels: Labels, progress: bool | None, layer: int = 0) -> None:
        self.labels, self.p, self._progress = labels, len(labels), progress
        kept = [codes // self.p**2 == layer for codes, _ in graphs]
        graphs = [(codes[own] % self.p**2, weights[own]) for (codes, weights), own in zip(graphs, kept)]
        codes, edge = np.unique(np.concatenate([codes for codes, _ in graphs]), return_inverse=True)
        graph = np.repeat(np.arange(len(graphs)), [len(codes) for codes, _ in graphs])
        weights = np.concatenate([weights for _, weights in graphs])
        self.table = sparse.csr_array((weights, (edge, graph)), (len(codes), len(graphs)))
        self.heads, self.tails = np.divmod(codes, self.p)

    @property
    def names(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.labels, tupleize_cols=False)

    def ends(self) -> dict[str, Any]:
        return {"source": self.names[self.heads], "target": self.names[self.tails]}

    def blocks(self) -> Iterator[np.ndarray]:
        """The table, dense, some rows at a time. There is always one."""
        step = 1 + ENTRIES_PER_BLOCK // self.table.shape[1]
        return (self.table[first : first + step].toarray() for first in range(0, max(len(self.heads), 1), step))

    @cached_property
    def _by_paths(self) -> dict[str, np.ndarray]:
        table, found = self.table.tocsc(), []
        with Progress(table.shape[1], "shortest paths", self._progress) as bar:
            for own in map(slice, table.indptr, table.indptr[1:]):
                ends = self.heads[table.indices[own]], self.tails[table.indices[own]]
                both_ways = np.concatenate(ends).astype(np.intc), np.concatenate(ends[::-1]).astype(np.intc)
                found.append(path_measures(sparse.csc_array((np.tile(table.data[own], 2), both_ways), (self.p,) * 2)))
                bar.advance()
        return {name: np.column_stack([each[name] for each in found]) for name in BY_PATHS}

    def centrality(self, name: str) -> np.ndarray:
        """By node and graph."""
        if name in BY_PATHS:
            return self._by_paths[name]
        terms, count = self.table.copy(), len(self.heads)
        terms.data = LOCAL[name](terms.data)
        places = np.append(self.heads, self.tails), np.tile(np.arange(count), 2)
        return (sparse.csr_array((np.ones(2 * count), places), (self.p, count)) @ terms).toarray()
