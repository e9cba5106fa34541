"""The usual kinds of estimate, by what a model fits: a graph, a precision matrix, regressions, or several of those."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hdglasso._base.compressed import (
    Compressed,
    column_of_entries,
    compress,
    expand,
    off_diagonal,
    pair_codes,
    scale_entries,
    to_dense,
)
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as
from hdglasso._graph.graph import Graph
from hdglasso._paths.estimate import Estimate, partial_correlations_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@saved_as("graph estimate", fitted_graph="graph")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphEstimate(Estimate):
    """Holds a graph and nothing else."""

    fitted_graph: Graph

    @property
    def n_variables(self) -> int:
        return self.fitted_graph.n_nodes

    def make_graph(self) -> Graph:
        return self.fitted_graph


@saved_as("precision estimate", matrix="sparse matrix")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrecisionEstimate(Estimate):
    """Holds a precision matrix, whose partial correlations are its graph."""

    matrix: Compressed

    @property
    def n_variables(self) -> int:
        return len(self.matrix[2]) - 1

    @property
    def n_edges(self) -> int:
        return (len(self.matrix[0]) - self.n_variables) // 2

    @property
    def density(self) -> float:
        p = self.n_variables
        return self.n_edges / max(p * (p - 1) // 2, 1)  # without making the graph, as a large path would for each

    def make_graph(self) -> Graph:
        return partial_correlations_of(self.matrix)

    def raw_precision(self) -> Compressed:
        return self.matrix

    def raw_coef(self) -> Compressed:
        precision = expand(self.matrix).sorted_indices()
        return compress(scale_entries(off_diagonal(precision), -np.ones(self.n_variables), 1 / precision.diagonal()))

    def check_sizes(self) -> None:
        super().check_sizes()
        _, rows, indptr = self.matrix
        if np.count_nonzero(rows == column_of_entries(indptr)) != self.n_variables:
            raise ValueError("a precision matrix lacks a part of its diagonal")

    def dense_pair(self) -> tuple[np.ndarray, np.ndarray]:
        """The covariance and the precision as dense arrays, on the scale of the fit."""
        require_memory(24.0 * self.n_variables**2, "a dense precision matrix with its inverse")
        return inverse_of_sparse(self.matrix), to_dense(self.matrix)

    def without_entries_below(self, level: float) -> PrecisionEstimate:
        """The same fit, with the precision's off-diagonal entries of a smaller size set to zero."""
        precision = to_dense(self.matrix)
        precision[(np.abs(precision) < level) & ~np.eye(len(precision), dtype=bool)] = 0
        return replace(self, matrix=compress(precision))


@saved_as("regression estimate", coefficients="sparse matrix", rule="text")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionEstimate(Estimate):
    """Holds each variable's coefficients, in its column. By the `rule`, an edge needs one of its two, or both."""

    coefficients: Compressed
    rule: str

    @property
    def n_variables(self) -> int:
        return len(self.coefficients[2]) - 1

    def raw_coef(self) -> Compressed:
        return self.coefficients

    def mean_over_ends(self, values: np.ndarray) -> Graph:
        """The graph, given one value for each coefficient: an edge's weight is half the sum of its two."""
        _, predictors, indptr = self.coefficients
        responses = column_of_entries(indptr)
        p = self.n_variables
        pairs = pair_codes(predictors, responses, p)
        codes, edges, n_ends = np.unique(pairs, return_inverse=True, return_counts=True)
        graph = Graph.of_codes(p, codes, np.bincount(edges, values, len(codes)) / 2)
        return graph if self.rule == "or" else graph.keeping(n_ends == 2)

    def make_graph(self) -> Graph:
        return self.mean_over_ends(self.coefficients[0])


@saved_as("composite estimate")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CompositeEstimate(Estimate):
    """Holds several graphs on the same variables as its `parts`. The first is its own, unless a subclass says."""

    part_noun: ClassVar[str] = "graph"

    @property
    def _first(self) -> Estimate:
        return next(iter(self.parts.values()))

    @property
    def n_variables(self) -> int:
        return self._first.n_variables

    def make_graph(self) -> Graph:
        return self._first.graph

    def tables(self) -> dict[str, pd.DataFrame]:
        return {f"{name}_edges": part.edges() for name, part in self.parts.items()}

    def panels(self, only: Sequence[Hashable] | None = None) -> dict[Hashable, Estimate]:
        return {name: self[name] for name in (self.parts if only is None else only)}  # what `plot` draws, by title

    def __getitem__(self, name: Hashable) -> Estimate:
        if name not in self.parts:
            noun = self.part_noun
            raise KeyError(f"no {noun} is called {name!r}; the {noun}s are {', '.join(map(repr, self.parts))}")
        return self.parts[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.parts)

    def require_precision(self, purpose: str) -> Compressed:
        first = next(iter(self.parts))
        raise ValueError(f"{purpose} is for one {self.part_noun} of this fit; take that first, as in fit[{first!r}]")

    def in_data_units(self) -> Estimate:
        """The same fit, with each part's matrices in the units of the data."""
        return replace(self, parts={name: part.in_data_units() for name, part in self.parts.items()})

    def plot(self, **options: Any) -> Figure:
        """Draw the graphs side by side, on one layout. See `hdglasso.plots.plot_groups`."""
        from hdglasso.plots import plot_groups

        return plot_groups(self, **options)
