"""Many graphs on the same variables, as one sparse table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import check_choice
from hdglasso._base.schema import saved_as
from hdglasso._data.tables import Labels
from hdglasso._graph.graph import Graph
from hdglasso._graph.nodes import (
    BRIDGES,
    BY_PATHS,
    CENTRALITIES,
    NO_PREDICTABILITY,
    PREDICTABILITY,
    Traits,
    path_measures,
    term_of,
)

if TYPE_CHECKING:
    import pandas as pd

ENTRIES_PER_BLOCK = 2**22  # of the table, that are dense at once


@saved_as("measure", names="list of value", values="matrix")
@dataclass(frozen=True, eq=False)
class Measure:
    """Numbers that were worked out with each graph, and that do not follow from it. They have a column for each."""

    names: Labels
    values: np.ndarray


@saved_as(
    "graph table",
    labels="list of value",
    union="graph",
    sizes="integers",
    edges="integers",
    weights="vector",
    unsigned="flags or null",
    communities="integers or null",
    measures="map of measure",
)
@dataclass(frozen=True, eq=False)
class GraphTable:
    """`union` has every edge of any graph. `weights` has a row for each of those, and a column for each graph."""

    labels: Labels
    union: Graph
    weights: sparse.csr_array
    traits: Traits
    measures: dict[str, Measure]
    progress: bool | None = None

    @staticmethod
    def of_graphs(
        graphs: Sequence[Graph], labels: Labels, traits: Traits, measures: dict[str, Measure], progress: bool | None
    ) -> GraphTable:
        codes, edges = _distinct(np.concatenate([graph.codes for graph in graphs]), len(labels) ** 2)
        union = Graph.of_codes(len(labels), codes, np.ones(len(codes)), is_directed=graphs[0].is_directed)
        sizes = [graph.n_edges for graph in graphs]
        weights = np.concatenate([graph.weights for graph in graphs])
        return GraphTable(labels, union, _table(union, sizes, edges, weights), traits, measures, progress)

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        by_graph = self.weights.tocsc()
        entries = {"sizes": np.diff(by_graph.indptr), "edges": by_graph.indices, "weights": by_graph.data}
        return {"labels": self.labels, "union": self.union, "measures": self.measures} | entries | self.traits._asdict()

    @staticmethod
    def from_record(
        labels: Labels, union: Graph, sizes: Any, edges: Any, weights: Any, measures: dict[str, Measure], **traits: Any
    ) -> GraphTable:
        lengths = {len(each) for each in (labels, *traits.values()) if each is not None}
        measures_fit = all(each.values.shape == (len(each.names), len(sizes)) for each in measures.values())
        if sizes.sum() != len(edges) or lengths != {union.n_nodes} or not measures_fit:
            raise ValueError("a table of graphs has arrays that do not fit each other")
        return GraphTable(labels, union, _table(union, sizes, edges, weights), Traits(**traits), measures)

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

    def marks(self) -> dict[str, Any]:
        """A column that marks the edges without a sign, if any can lack one."""
        return {} if self.traits.unsigned is None else {"signed": self.traits.are_signed(self.union)}

    def graphs(self, count: int | None = None) -> list[Graph]:
        """All of them, or the first so many."""
        union = self.union
        by_graph = self.weights[:, :count].tocsc()
        sources = union.sources[by_graph.indices]
        targets = union.targets[by_graph.indices]
        runs = [slice(first, end) for first, end in pairwise(by_graph.indptr.tolist())]
        return [Graph(union.n_nodes, sources[run], targets[run], by_graph.data[run], union.is_directed) for run in runs]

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
        return path_measures(edges, by_graph.indptr, self.progress)

    def _sums(self, name: str, traits: Traits) -> np.ndarray:
        terms = self.weights.copy()
        terms.data = term_of(name)(terms.data)
        union = self.union
        edges = np.flatnonzero(traits.counted_edges(name, union))
        places = np.append(union.sources[edges], union.targets[edges]), np.tile(edges, 2)
        incidence = sparse.csr_array((np.ones(2 * len(edges)), places), (union.n_nodes, union.n_edges))
        return traits.where_defined(name, (incidence @ terms).toarray())

    def statistic(
        self, name: str, communities: Any, number: Callable[[Any], np.ndarray]
    ) -> tuple[pd.Index, np.ndarray]:
        """The names of its rows, which as a rule are the nodes, and its values by row and graph.

        A bridge leads between the `communities` that a caller asks for, which `number` turns into a number for each
        node; or if those are None, between the table's own, if it has any.
        """
        import pandas as pd

        if name == PREDICTABILITY and name not in self.measures:
            raise ValueError(NO_PREDICTABILITY)
        if check_choice("statistic", name, [*CENTRALITIES, *BRIDGES, *self.measures]) in self.measures:
            return pd.Index(self.measures[name].names, tupleize_cols=False), self.measures[name].values
        if name in BY_PATHS:
            return self.names, self._by_paths[name]
        traits = self.traits
        if name in BRIDGES and (communities is not None or traits.communities is None):
            traits = traits._replace(communities=number(communities))
        return self.names, self._sums(name, traits)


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
